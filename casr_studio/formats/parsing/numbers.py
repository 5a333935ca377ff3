"""Large tables of numbers, such as poses and sensor logs."""

import datetime
import io
import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from casr_studio.formats.parsing.source import Source
from casr_studio.formats.parsing.table import Row, Table, is_blank
from casr_studio.formats.parsing.times import number

_CHUNK_CELLS = 500_000


def measurement(cell: str) -> float | None:
    """Read a number, a truth value, a clock time, or a date and time as seconds."""
    if (value := number(cell)) is not None:
        return value
    try:
        moment = datetime.datetime.fromisoformat(cell.strip())
    except ValueError:
        return {"true": 1.0, "false": 0.0}.get(cell.strip().lower())
    return moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp()


def read_numbers(
    source: Source, split: str, first: int, header: Row, columns: Sequence[int]
) -> NDArray[np.float64]:
    """Return rows × `columns` from the `first` row onwards, with NaN for an empty cell."""
    plain = _plain_numbers(source, split, first)
    if plain is not None and plain.shape[1] == len(header):
        return plain[:, list(columns)]
    rows = islice(source.rows(split), first, None)
    chunks = [np.empty((0, len(columns)))]
    while chunk := list(islice(rows, _CHUNK_CELLS // len(header) + 1)):
        table = Table.of(source.name, header, iter(chunk))
        chunks.append(np.array([_column(table, column) for column in columns]).T)
    return np.concatenate(chunks)


def _plain_numbers(source: Source, split: str, first: int) -> NDArray[np.float64] | None:
    """Read a body that holds nothing but numbers and empty cells, as programs write it, in C."""
    if (found := source.body(split, first)) is None:
        return None
    body = found[0].rstrip("\n") + "\n"
    gap, filled = split * 2, f"{split}nan{split}"
    body = body.replace(gap, filled).replace(gap, filled).replace(f"{split}\n", f"{split}nan\n")
    with suppress(ValueError):
        return np.loadtxt(io.StringIO(body), delimiter=split, comments=None, ndmin=2)
    return None


def _column(table: Table, column: int) -> list[float]:
    cells = table.cells(column)
    try:
        return [float(cell) if cell else math.nan for cell in cells]
    except ValueError:
        values = [math.nan if is_blank(cell) else measurement(cell) for cell in cells]
    if None in values:
        index = values.index(None)
        found = f"{cells[index].strip()[:40]!r} under {table.header[column].strip()!r}"
        raise table.error(index, f"{found} is not a number. Correct it, or leave the cell empty.")
    return [value for value in values if value is not None]

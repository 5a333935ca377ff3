"""The one reader and writer of tables, as people and spreadsheets save them."""

from __future__ import annotations

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.errors import InputError
from casr_studio.formats.parsing.plain import PlainColumns, plain_columns
from casr_studio.formats.parsing.text import write_text
from casr_studio.formats.parsing.times import grouping_mark, number

Row = list[str]
Rows = Iterator[tuple[int, Row]]
"""Rows that are not empty, each with its line number."""

MOST_CELLS = 30_000_000
MISSING = frozenset({"NA", "<NA>", "NaN", "nan", "#N/A", "NULL"})
"""What R, pandas and spreadsheets write for no value."""
_END = "\uffff"
# A spreadsheet runs what starts with one of these signs, and readers trim spaces.
_UNSAFE = re.compile(r"\A'*[=+\-@\s]|\s\Z")


def text_rows(text: str, separator: str, file: str, *, whole: bool = True) -> Rows:
    """Split text at a separator; a space stands for any run of white space."""
    lines: Iterable[str] = io.StringIO(text, newline="")
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(chain(lines, [_END]), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            if row and row[-1].endswith(_END):
                if whole and row != [_END]:
                    raise csv.Error
                return
            if row and (row[0].strip() or "".join(row).strip()):
                yield line, row
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{file}, line {line}: a cell does not end. Look for a quotation mark left open."
        ) from None


def key_of(heading: str) -> str:
    """Reduce a heading to its letters and digits: 'Start (s)' is 'starts'."""
    return re.sub(r"[\W_]", "", heading[:80].casefold())


def is_blank(cell: str) -> bool:
    return cell.strip().lower() in ("", "-", "na", "n/a", "#n/a", "nan", "none", "null")


def is_remark(row: Row) -> bool:
    """Tell a comment, a code fence, or the line of frequencies under an Audacity label."""
    return row[0] == "\\" or (row[0].startswith(("#", "```")) and not "".join(row[1:]).strip(" \t"))


@dataclass(frozen=True)
class Table:
    """Rows under a header. Columns are asked for by the `key_of` their headings."""

    file: str
    header: Row
    columns: Sequence[list[str]]
    lines: Sequence[int]
    preamble: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    row_word: str = "line"
    keeps_missing: bool = False
    """Whether a cell such as NA is text, as in a table that we wrote."""
    _texts: dict[int, list[str]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(
        cls, file: str, header: Row, rows: Rows, *, spaced: bool = False, row_word: str = "line"
    ) -> Table:
        """Gather rows. In a `spaced` table, the last column takes the rest of the line."""
        width = len(header)
        lines: list[int] = []
        cells: list[str] = []
        table = cls(file, header, [], lines, row_word=row_word)
        for line, row in rows:
            # Files joined end to end repeat the header.
            if row == header or (row[0][:1] in "#\\`" and is_remark(row[:1] if spaced else row)):
                continue
            lines.append(line)
            if len(row) < width:
                row = row + [""] * (width - len(row))
            elif len(row) > width and spaced:
                row = [*row[: width - 1], " ".join(row[width - 1 :])]
            elif len(row) > width and "".join(row[width:]).strip():
                raise table.error(
                    -1,
                    f"there are {len(row)} cells where {width} belong. Put quotation marks "
                    "around any text or number that holds the separator.",
                )
            cells += row[:width]
            if len(cells) > MOST_CELLS:
                raise InputError(f"{file} has more than {MOST_CELLS:,} cells. Split it.")
        return replace(table, columns=[cells[c::width] for c in range(width)])._without_totals()

    @classmethod
    def of_plain(cls, file: str, header: Row, body: str, separator: str, line: int) -> Table | None:
        """Split text from its `line` on in one go, if it is as regular as programs write it."""
        if (found := plain_columns(body, separator, header)) is None:
            return None
        table = cls(file, header, found[0], range(line, line + found[1]))
        return table if 0 in found[0].numbers else table._without_totals()

    def plain_numbers(self, column: int) -> NDArray[Any] | None:
        """Return a column that is already known to hold only plain numbers, whole or not."""
        return self.columns.numbers.get(column) if isinstance(self.columns, PlainColumns) else None

    def _without_totals(self) -> Table:
        if not self.lines or key_of(self.columns[0][-1]) not in ("total", "totals", "sum"):
            return self
        note = f"{self.file}: line {self.lines[-1]} was taken for a row of totals."
        return replace(self.take(range(len(self.lines) - 1)), notes=[note])

    @cached_property
    def rows(self) -> list[Row]:
        return list(map(list, zip(*self.columns, strict=True)))

    def with_columns(self, columns: Iterable[tuple[str, list[str]]]) -> Table:
        """Return the same rows with other columns, each a heading and its cells."""
        header, cells = zip(*columns, strict=True)
        return replace(self, header=list(header), columns=cells)

    @cached_property
    def keys(self) -> list[str]:
        return [key_of(heading) for heading in self.header]

    def find(self, *keys: str) -> int | None:
        """Return the column of the first of these keys that the table has."""
        return next((self.keys.index(key) for key in keys if key in self.keys), None)

    def take(self, indices: Sequence[int]) -> Table:
        columns = [list(map(column.__getitem__, indices)) for column in self.columns]
        return replace(self, columns=columns, lines=[self.lines[i] for i in indices])

    def cells(self, column: int) -> list[str]:
        return self.columns[column]

    def texts(self, column: int | None) -> list[str]:
        """Return a column's text as its author typed it, or blanks for a missing column."""
        if column is None:
            return [""] * len(self.lines)
        if column not in self._texts:
            cells = self.cells(column)
            plain = {cell: unguarded(cell) for cell in set(cells)}
            if not self.keeps_missing:
                plain |= {cell: "" for cell, text in plain.items() if text in MISSING}
            is_plain = all(cell == text for cell, text in plain.items())
            self._texts[column] = cells if is_plain else [plain[cell] for cell in cells]
        return self._texts[column]

    def blanks(self, column: int, *, empty: bool = False) -> NDArray[np.bool_]:
        """Tell which cells hold no number or, with `empty`, no text."""
        if self.plain_numbers(column) is not None:
            return np.zeros(len(self.lines), bool)
        cells = self.texts(column) if empty else self.cells(column)
        if all(cells) and (empty or "".join(cells).replace(".", "").isdigit()):
            return np.zeros(len(cells), bool)
        blank = {""} if empty else set(filter(is_blank, set(cells)))
        return np.fromiter(map(blank.__contains__, cells), bool, len(cells))

    def joined(self, keys: Sequence[str], separator: str, but: int | None = None) -> list[str]:
        """Return each row's texts under these keys, as one."""
        found = [self.texts(c) for c, key in enumerate(self.keys) if key in keys and c != but]
        if len(found) < 2:
            return found[0] if found else self.texts(None)
        return [separator.join(filter(None, row)) for row in zip(*found, strict=True)]

    def numbers(
        self,
        column: int,
        *,
        blanks: bool = False,
        grouping: str | None = None,
        fps: float | None = None,
    ) -> NDArray[np.float64]:
        """Read a column as `times.number` does. With `blanks`, an empty cell is NaN."""
        known = self.plain_numbers(column)
        if known is not None and (known.dtype.kind == "i" or "." not in (grouping or "")):
            return known.astype(float)
        cells = self.cells(column)
        joined = "".join(cells)
        if not any(mark in joined for mark in f"_{grouping or ''}"):
            try:
                plain = np.fromiter(map(float, cells), float, len(cells))
                if np.isfinite(plain).all():
                    return plain
            except ValueError:
                pass
        if grouping is None:
            mark, sure = grouping_mark(cells)
            grouping = mark if sure else ""
        values = []
        for index, cell in enumerate(cells):
            value = number(cell, grouping, fps)
            if value is None and not (blanks and is_blank(cell)):
                raise self.error(
                    index,
                    f"{cell.strip()[:40]!r} under {self.header[column].strip()!r} is not a number "
                    "or a time. Write it as 75, 75.5 or 1:15.5.",
                )
            values.append(math.nan if value is None else value)
        return np.array(values)

    def error(self, index: int, cause: str) -> InputError:
        return InputError(f"{self.file}, {self.row_word} {self.lines[index]}: {cause}")


def guarded(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run, or a reader trim."""
    return f"'{text}" if _UNSAFE.search(text) else text


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _UNSAFE.search(cell[1:]) else cell.strip()


def write_table(path: Path, rows: Iterable[Sequence[object]], separator: str = ",") -> None:
    """Write rows, whose text stays text in a spreadsheet."""
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator).writerows(
        [guarded(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    text = buffer.getvalue()
    # Excel takes a file for UTF-8 only if it starts with the mark.
    write_text(path, text, "utf-8" if text.isascii() else "utf-8-sig")

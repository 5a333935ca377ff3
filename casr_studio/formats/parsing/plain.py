"""Tables as regular as programs write them, which NumPy splits and converts in one go."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

_WHOLE = re.compile(r"-?\d{1,15}")
_DECIMAL = re.compile(r"-?\d+\.\d*")
_ODD_START = re.compile(r"\n[#\\\s,;|]")
_ROWS_SAMPLED = 20


class PlainColumns(Sequence[list[str]]):
    """A table's columns. The text of a column of `numbers` is made only if it is asked for."""

    def __init__(self, lines: list[str], separator: str, kinds: list[str]) -> None:
        self._lines, self._separator = lines, separator
        self._found = self._load(kinds)
        self.numbers = {
            column: values
            for column, values in enumerate(self._found)
            if values.dtype != object and np.isfinite(values).all()
        }

    def _load(self, kinds: list[str]) -> list[NDArray[Any]]:
        dtype = [(str(column), kind) for column, kind in enumerate(kinds)]
        rows = np.loadtxt(self._lines, dtype, None, self._separator, ndmin=1)
        return [rows[name] for name, _ in dtype]

    @cached_property
    def _texts(self) -> list[NDArray[Any]]:
        return self._load(["O"] * len(self))

    def __len__(self) -> int:
        return len(self._found)

    def __getitem__(self, column: Any) -> Any:
        if isinstance(column, slice):
            return [self[index] for index in range(len(self))[column]]
        found = self._found[column]
        return (found if found.dtype == object else self._texts[column]).tolist()


def plain_columns(body: str, separator: str, header: list[str]) -> tuple[PlainColumns, int] | None:
    """Return the columns and the number of rows, or None if any row needs a closer look."""
    body = "\n" + body.rstrip("\n")
    signs = ('"', "\r", "\0", f"{separator} ", f"\n{header[0]}{separator}")
    if not body.strip() or any(sign in body for sign in signs) or _ODD_START.search(body):
        return None
    lines = body.split("\n")[1:]
    sample = [line.split(separator) for line in lines[:: len(lines) // _ROWS_SAMPLED + 1]]
    if any(len(row) != len(header) for row in sample):
        return None
    for kinds in (list(map(_kind, zip(*sample, strict=True))), ["O"] * len(header)):
        with suppress(ValueError):
            return PlainColumns(lines, separator, kinds), len(lines)
    return None


def _kind(cells: Sequence[str]) -> str:
    if all(map(_WHOLE.fullmatch, cells)):
        return "i8"
    return "f8" if all(_WHOLE.fullmatch(c) or _DECIMAL.fullmatch(c) for c in cells) else "O"

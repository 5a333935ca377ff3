"""A large array on disk, read as it is asked for.

It is not memory-mapped: touching the map of a file that was cut short kills the process.
"""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from casr_studio.core.errors import InputError
from casr_studio.formats.parsing.versions import changed, stamp_of

_WINDOW_BYTES = 16 * 2**20
_SKIPPED_BYTES = 8192
"""A gap that is cheaper to read through than to seek over."""


@dataclass(eq=False)
class FileRows:
    """Rows × width of `stored` numbers from byte `offset` on, given out as `dtype`."""

    path: Path
    stamp: str
    offset: int
    shape: tuple[int, int]
    stored: np.dtype[Any]
    by_columns: bool
    dtype: np.dtype[Any]
    _ahead: tuple[int, NDArray[Any]] | None = field(default=None, init=False, repr=False)

    def transpose(self) -> FileRows:
        return replace(self, shape=self.shape[::-1], by_columns=not self.by_columns)

    def astype(self, dtype: DTypeLike) -> FileRows:
        return replace(self, dtype=np.dtype(dtype))

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self._read(0, len(self)), dtype)

    def __getitem__(self, rows: Any) -> NDArray[Any]:
        if isinstance(rows, tuple):
            return self[rows[0]][(..., *rows[1:])]
        if isinstance(rows, slice) and rows.step in (None, 1):
            start, stop, _ = rows.indices(len(self))
            return self._span(start, max(start, stop))
        return self._scattered(np.arange(len(self))[rows])

    @property
    def _window(self) -> int:
        return max(1, _WINDOW_BYTES // (self.shape[1] * self.stored.itemsize))

    def _span(self, start: int, stop: int) -> NDArray[Any]:
        """Read ahead of a pass through the file, since each read costs a call per column."""
        if not self.by_columns or stop - start >= self._window:
            return self._read(start, stop)
        first, block = self._ahead or (-1, np.empty(0))
        if not first <= start <= stop <= first + len(block):
            goes_on = first <= start <= first + len(block)
            # A short pass is likely to be made again, so its first rows are kept too.
            first = first if goes_on and stop - first < self._window else start
            last = min(first + self._window, len(self)) if goes_on else stop
            block = self._read(first, last)
            self._ahead = first, block
        return block[start - first : stop - first]

    def _scattered(self, rows: NDArray[np.int64]) -> NDArray[Any]:
        wanted, places = np.unique(rows, return_inverse=True)
        row_bytes = self.stored.itemsize * (1 if self.by_columns else self.shape[1])
        apart = (np.diff(wanted) * row_bytes > _SKIPPED_BYTES) | (
            np.diff(wanted // self._window) > 0
        )
        parts = [np.empty((0, self.shape[1]), self.dtype)]
        for group in np.split(wanted, np.flatnonzero(apart) + 1) if len(wanted) else ():
            parts.append(self._read(group[0], group[-1] + 1)[group - group[0]])
        return np.concatenate(parts)[places.reshape(np.shape(rows))]

    def _read(self, start: int, stop: int) -> NDArray[Any]:
        (length, width), size = self.shape, self.stored.itemsize
        if self.by_columns:
            first, step, parts, each = start * size, length * size, width, stop - start
        else:
            first, step, parts, each = start * width * size, 0, 1, (stop - start) * width
        block = np.empty((parts, each), self.stored)
        try:
            with self.path.open("rb") as file:
                for index, part in enumerate(block.view(np.uint8)):
                    file.seek(self.offset + first + index * step)
                    if file.readinto(part.data) < len(part):
                        raise changed(self.path)
                if stamp_of(os.fstat(file.fileno())) != self.stamp:
                    raise changed(self.path)
        except OSError as error:
            raise InputError(f"{self.path} could not be read: {error.strerror}.") from error
        rows = (block.T if self.by_columns else block.reshape(-1, width)).astype(
            self.dtype, copy=False
        )
        rows.flags.writeable = False
        return rows

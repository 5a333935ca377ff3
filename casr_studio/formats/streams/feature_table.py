"""Features in tables: sensor logs and DeepLabCut poses, a row per step."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.errors import InputError
from casr_studio.core.words import counted
from casr_studio.formats.names import natural_order
from casr_studio.formats.parsing import columns
from casr_studio.formats.parsing.numbers import measurement, read_numbers
from casr_studio.formats.parsing.source import Source
from casr_studio.formats.parsing.table import Row, Table, is_blank, key_of

_MOST_ROWS_PER_ROW = 10
_NOT_FEATURES = {*columns.LABEL, *columns.TRACK, *columns.VIDEO} - {"value", "step", "phase"}
_COUNTERS = {"index", "idx", "sample", "row", "id", "no", "unnamed0", "scorer", "coords"}
_ALSO_MEASURES = {"t", "position", "no", "sample", "row", "ms", "fr"}
_CLOCKS = re.compile(
    r"(unix|epoch|elapsed)?(timestamp|time|t|datetime|date|seconds|millis)(elapsed)?(in)?(?P<unit>s|secs?|seconds|ms|millis(econds)?|us|µs|ns)?"
)
_PER_SECOND = {"s": 1.0, "m": 1e3, "u": 1e6, "μ": 1e6, "n": 1e9}


@dataclass(frozen=True)
class Layout:
    """Where a table's data starts, and which columns are features and which tell the time."""

    split: str
    first: int
    header: Row
    headed: bool
    features: list[int]
    clocks: list[int]
    texts: list[int]
    sample: list[Row]


class FeatureTable(NamedTuple):
    array: NDArray[np.float32]
    steps_per_second: float | None
    notes: tuple[str, ...]


def layout_of(source: Source) -> Layout | None:
    """Find the separator that gives the most columns of numbers, and the header above them."""
    layouts = [_layout(split, rows) for split, rows in source.openings]
    return max(filter(None, layouts), key=_merit, default=None)


def _merit(layout: Layout) -> tuple[bool, int]:
    # Split at its decimal commas, a table has more columns, but they do not fit its header.
    is_sure = layout.split in "\t;" and not layout.texts
    return is_sure, len(layout.features) + len(layout.clocks) - len(layout.texts)


def _layout(split: str, rows: list[Row]) -> Layout | None:
    rows = rows[:-1] if len(rows) > 3 else rows  # The last may be cut short.

    def is_data(row: Row) -> bool:
        filled = [cell for cell in row[:50] if not is_blank(cell)]
        return 2 * sum(measurement(cell) is not None for cell in filled) >= max(len(filled), 1)

    if not rows:
        return None
    width = int(np.median([len(row) for row in rows[len(rows) // 2 :]]))
    first = next((i for i, row in enumerate(rows) if len(row) >= width > 1 and is_data(row)), None)
    if first is None:
        return None
    numbered = [cell.strip() for cell in rows[first] if cell.strip()]
    if (
        len(numbered) > 1
        and numbered == [str(n) for n in range(len(numbered))]
        and len(rows) > first + 1
        and "." in "".join(rows[first + 1])
    ):
        first += 1  # The header that pandas gives an array.
    # Of a header, a row of units and the like, the one that names most tells most.
    above = [row for row in rows[max(0, first - 4) : first] if len(row) >= width]
    above = [row for row in above if sum(bool(cell.strip()) for cell in row) >= max(2, width - 2)]
    headed = bool(above)
    numbers = [f"column {n + 1}" for n in range(width)]
    header = max(
        above[::-1], key=lambda row: sum(_is_known(key_of(c)) for c in row), default=numbers
    )
    sample = Table.of("", header, enumerate(row[: len(header)] for row in rows[first : first + 20]))
    features, clocks, texts = [], [], []
    for column, key in enumerate(sample.keys):
        filled = [cell for cell in sample.cells(column) if not is_blank(cell)]
        values = [value for value in map(measurement, filled) if value is not None]
        counts = column == 0 and (not key or not headed) and _is_steady(values)
        if not filled and (not key or not headed):
            continue
        if 2 * len(values) < len(filled) or key in _NOT_FEATURES:
            texts.append(column)
        elif counts or (_is_known(key) and (key not in _ALSO_MEASURES or _is_steady(values))):
            clocks.append(column)
        else:
            features.append(column)
    if len({sample.keys[column] for column in features}) == len(features):
        # Named columns then mean the same in every recording, however each file orders them.
        features.sort(key=lambda column: natural_order(sample.keys[column]))
    return (
        Layout(split, first, header, headed, features, clocks, texts, sample.rows)
        if features
        else None
    )


def _is_known(key: str) -> bool:
    """Tell a heading that is not a feature's."""
    timed = _CLOCKS.fullmatch(key) or columns.moment_unit(key) is not None
    return bool(timed) or key in _COUNTERS or key in _NOT_FEATURES


def _is_steady(values: list[float]) -> bool:
    steps = np.diff(values)
    return (
        len(steps) > 1
        and steps.min() > 0
        and bool(np.mean(np.isclose(steps, np.median(steps), rtol=0.1)) > 0.7)
    )


@np.errstate(all="ignore")
def read_feature_table(path: Path, rows_wanted: int | None = None) -> FeatureTable:
    """Read a table and fill its gaps. Rows missing in time are added unless `rows_wanted` fit."""
    status = path.stat()
    layout, values = _parsed(path, status.st_mtime_ns, status.st_size)
    array, clocks = values[:, : len(layout.features)], values[:, len(layout.features) :]
    notes = []
    if unused := [
        repr(layout.header[c].strip() or "the first") for c in sorted(layout.clocks + layout.texts)
    ]:
        notes.append(f"columns that are not features: {', '.join(unused)}")
    if missing := int(np.isnan(array).sum()):
        notes.append(f"{counted(missing, 'missing value')} filled in from neighbouring rows")
    if empty := int(np.isnan(array).all(axis=0).sum()):
        notes.append(f"{counted(empty, 'empty column')} set to 0")

    positions, rate = np.arange(len(array), dtype=float), None
    if len(array) > 1 and (clock := _best_clock(layout, clocks)):
        times, per_second = clock
        if (np.diff(times) < 0).any():
            order = np.argsort(times, kind="stable")
            array, times = array[order], times[order]
            notes.append("the rows were put in order of time")
        steps = np.diff(times)
        step = float(np.median(steps))
        if step > 0 and len(array) != rows_wanted:
            positions[1:] = np.cumsum(np.where(steps > 1.75 * step, np.round(steps / step), 1))
        if per_second and times[-1] > times[0]:
            rate = round(float(positions[-1] / (times[-1] - times[0]) * per_second), 4) or None
    if not positions[-1] < _MOST_ROWS_PER_ROW * len(array):
        row = int(np.diff(positions).argmax()) + 1
        raise InputError(f"{path.name} jumps in time after its row {row:,}. Split the file there.")
    if added := int(positions[-1]) + 1 - len(array):
        notes.append(f"{counted(added, 'row')} missing in time filled in")

    filled = np.zeros((len(array) + added, array.shape[1]), np.float32)
    for column, known in enumerate(~np.isnan(array.T)):
        if known.any():
            filled[:, column] = np.interp(
                np.arange(len(filled)), positions[known], array[known, column]
            )
    return FeatureTable(filled, rate, tuple(f"{path.name}: {note}." for note in notes))


def _best_clock(
    layout: Layout, clocks: NDArray[np.float64]
) -> tuple[NDArray[np.float64], float | None] | None:
    """Return the rows' times and, where it is known, how many of their units make a second."""
    found = []
    for column, times in zip(layout.clocks, clocks.T, strict=True):
        known = np.flatnonzero(np.isfinite(times))
        if len(known) < 2 or np.ptp(times[known]) == 0:
            continue
        times = np.interp(np.arange(len(times)), known, times[known])
        key, per_second = key_of(layout.header[column]), None
        if clock := _CLOCKS.fullmatch(key):
            unit = clock["unit"] or ("m" if "millis" in key else "s" if "seconds" in key else "")
            if unit:
                per_second = _PER_SECOND[unit[0]]
            elif times.min() > 1e9:  # Since 1970, in seconds or a thousandth of the last unit.
                per_second = 1000.0 ** math.floor(math.log10(times.min()) / 3 - 3)
            elif np.median(abs(np.diff(times))) < 1:
                per_second = 1.0
        found.append((times, per_second))
    return max(found, key=lambda clock: clock[1] is not None, default=None)


@lru_cache(maxsize=2)
def _parsed(path: Path, *_version: int) -> tuple[Layout, NDArray[np.float64]]:
    """Return the feature columns, then the clock columns, with NaN for empty cells."""
    source = Source(path)
    layout = layout_of(source)
    if layout is None:
        raise InputError(f"{path.name} has no columns of numbers to use as features. Check it.")
    wanted = layout.features + layout.clocks
    return layout, read_numbers(source, layout.split, layout.first, layout.header, wanted)

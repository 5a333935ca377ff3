"""What the columns of a table with a row per step hold: measurements, clocks, text or answers.

Projects store only a table's path, so the choice and order of `features` may change only
for files that are read from now on, and not for those that the `first_release` recorded.
"""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.errors import InputError
from casr_studio.formats.names import natural_order
from casr_studio.formats.parsing import columns
from casr_studio.formats.parsing.numbers import measurement, read_numbers
from casr_studio.formats.parsing.source import Source
from casr_studio.formats.parsing.table import Row, Table, is_blank, key_of
from casr_studio.formats.parsing.versions import digest_of

_MOST_COLUMNS = 100_000
_NOT_FEATURES = {*columns.LABEL, *columns.TRACK, *columns.VIDEO} - {"value", "step", "phase"}
_COUNTERS = {"index", "idx", "sample", "row", "id", "no", "unnamed0", "scorer", "coords"}
_ALSO_MEASURES = {"t", "position", "no", "sample", "row", "ms", "fr"}
CLOCKS = re.compile(
    r"(unix|epoch|elapsed)?(timestamp|time|t|datetime|date|seconds|millis)(elapsed)?(in)?(?P<unit>s|secs?|seconds|ms|millis(econds)?|us|µs|ns)?"
)
NAMED_CLOCKS = re.compile(r"[a-z]+?time(stamp)?(in)?(?P<unit>s|secs?|seconds|ms|msec|us|ns)?")
"""Headings such as 'Recording time', which tell the time only where they rise steadily."""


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
    names: Row
    """The headings that tell the columns apart best. `header` may be a row of units."""


def layout_of(source: Source, *, first_release: bool = False) -> Layout | None:
    """Find the separator that gives the most columns of numbers, and the header above them."""
    layouts = {split: _layout(split, rows) for split, rows in source.openings}
    if not first_release and layouts.get("\t"):
        layouts.pop(" ", None)  # Spaces in headings and labels part no columns then.
    best = max(filter(None, layouts.values()), key=_merit, default=None)
    if best is None or first_release:
        return best
    # A column of labels may start with many empty cells.
    late = [
        column
        for column in best.features
        if key_of(best.header[column]) in columns.SURE_LABEL
        and all(is_blank(row[column]) for row in best.sample)
    ]
    clocks = best.clocks or [column for column in best.features if _is_named_clock(best, column)]
    features = [column for column in best.features if column not in late + clocks]
    if not features:
        return None
    return replace(best, features=features, clocks=clocks, texts=best.texts + late)


def _is_named_clock(layout: Layout, column: int) -> bool:
    if not NAMED_CLOCKS.fullmatch(key_of(layout.header[column])):
        return False
    return _is_steady([measurement(row[column]) or 0 for row in layout.sample])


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
    if first is None or width > _MOST_COLUMNS:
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
    wide = (row for row in above[::-1] if len(row) == len(header))
    names = max([header, *wide], key=lambda row: len(set(row)))
    return (
        Layout(split, first, header, headed, features, clocks, texts, sample.rows, names)
        if features
        else None
    )


def _is_known(key: str) -> bool:
    """Tell a heading that is not a feature's."""
    timed = CLOCKS.fullmatch(key) or columns.moment_unit(key) is not None
    return bool(timed) or key in _COUNTERS or key in _NOT_FEATURES


def _is_steady(values: list[float]) -> bool:
    steps = np.diff(values)
    return (
        len(steps) > 1
        and steps.min() > 0
        and bool(np.mean(np.isclose(steps, np.median(steps), rtol=0.1)) > 0.7)
    )


def read_columns(
    source: Source, *, first_release: bool = False
) -> tuple[Layout, dict[int, NDArray[np.float64]]]:
    """Return every feature and clock column by its number, with NaN for empty cells."""
    return _parsed(source.path, first_release, digest_of(source.path))


@lru_cache(maxsize=2)
def _parsed(
    path: Path, first_release: bool, _digest: str
) -> tuple[Layout, dict[int, NDArray[np.float64]]]:
    source = Source(path)
    layout = layout_of(source, first_release=first_release)
    if layout is None:
        raise InputError(f"{path.name} has no columns of numbers to use as features. Check it.")
    wanted = layout.features + layout.clocks
    values = read_numbers(source, layout.split, layout.first, layout.header, wanted)
    values.flags.writeable = False
    return layout, dict(zip(wanted, values.T, strict=True))

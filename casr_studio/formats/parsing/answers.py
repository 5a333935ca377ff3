"""The columns in a table of numbers that give labels, and not measurements."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise, takewhile

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.errors import InputError
from casr_studio.formats.parsing import columns
from casr_studio.formats.parsing.layout import Layout, layout_of, read_columns
from casr_studio.formats.parsing.numbers import measurement
from casr_studio.formats.parsing.source import Source
from casr_studio.formats.parsing.table import is_blank, key_of

_MOST_MARKS = 1000
_MOST_BESIDE_SPANS = 4
_LEAST_BOUT_ROWS = 3
_OF_A_POINT = re.compile(rf"(^|[_. ])([xyz]|{'|'.join(columns.SCORE)})$", re.IGNORECASE)
_OF_A_DEVICE = re.compile(
    r"(is|has)?(valid(ity)?|ok|good|bad|missing|lost|dropped|found|detected|visible|tracked|"
    r"success|interpolated|sync|trig(ger)?|ttl|status|flag|err(or)?|enabled?|connected|charging|"
    r"calibrated|recording|led|button|btn|switch|(gps)?fix|marker|d|di|din|digital(in)?)\d*"
)

Values = Mapping[int, NDArray[np.float64]]


@dataclass(frozen=True)
class Answers:
    """A table's columns, by what they hold."""

    layout: Layout
    classes: list[int]
    """A name or a number for each row's class, under a heading such as 'Activity' or 'Phase'."""
    marks: list[int]
    """The columns of 0 and 1 that start the table, end it as SimBA's do, or make all of it."""
    chances: list[int]
    """A classifier's probabilities for the marks."""
    measured: list[int]
    has_counts: bool = False
    """Whether some marks exceed 1, as where BORIS counts the point events in each row."""
    opening: Sequence[int] = ()
    """Those of the marks that stand before the measurements."""

    @property
    def beside_poses(self) -> bool:
        headings = (self.layout.names[column].strip().lower() for column in self.measured)
        return any(heading.endswith(("_p", " p")) for heading in headings)


def answers_in(source: Source) -> Answers | None:
    """Sort a table's columns, reading it whole only if its first rows could hold answers."""
    layout = layout_of(source)
    if layout is None:
        return None
    first_rows = {
        column: np.array([_sampled(row[column]) for row in layout.sample])
        for column in layout.features
    }
    found = sort_columns(layout, first_rows)
    measured = [column for column in layout.features if not np.isnan(first_rows[column]).all()]
    if (
        len(found.measured) == len(layout.features)
        and measured
        and not _opening_marks(layout, first_rows, found.measured)
    ):
        return found
    with suppress(InputError):
        return sort_columns(*read_columns(source))
    # Columns that start empty may turn out to hold text, as in Solomon Coder's sheets.
    return Answers(layout, found.classes, [], [], measured) if measured else None


def sort_columns(layout: Layout, values: Values) -> Answers:
    keys = [key_of(heading) for heading in layout.names]
    classes = [column for column in layout.texts if keys[column] in columns.SURE_LABEL]
    classes += [c for c in layout.features if keys[c] in columns.SURE_LABEL and _in_runs(values[c])]
    if not classes and _are_counts(layout, values):
        return Answers(layout, [], sorted(layout.features), [], [], has_counts=True)
    marks: dict[str, int] = {}
    chances = []
    for column in sorted(layout.features, reverse=True)[:_MOST_MARKS] if not classes else ():
        key = keys[column]
        if np.isnan(values[column]).all():
            continue
        if key.startswith("probability") and key.removeprefix("probability") in marks:
            chances.append(column)
        elif not _OF_A_POINT.search(layout.names[column].strip()) and _is_marks(values[column]):
            marks[key if key not in marks else f"{key} {column}"] = column
        else:
            break
    answers = {*classes, *marks.values(), *chances}
    if classes:  # A score or a start beside a label is no measurement.
        answers |= {
            c for c, key in enumerate(keys) if key in columns.SCORE or columns.is_time_heading(key)
        }
    if marks:
        answers |= {column for column in layout.features if np.isnan(values[column]).all()}
    measured = [column for column in layout.features if column not in answers]
    opening = [] if classes else _opening_marks(layout, values, measured)
    if not any(_has_bouts(values[column]) for column in opening):
        opening = []
    measured = [column for column in measured if column not in opening]
    marked = sorted([*opening, *marks.values()])
    return Answers(layout, classes, marked, chances, measured, opening=opening)


def _opening_marks(layout: Layout, values: Values, measured: list[int]) -> list[int]:
    """Return the columns of 0 and 1 before the measurements, without a device's own signals."""

    def could_be_marks(column: int) -> bool:
        return not _OF_A_POINT.search(layout.names[column].strip()) and _is_marks(values[column])

    first = takewhile(could_be_marks, sorted(measured)[:_MOST_MARKS] if layout.headed else ())
    return [
        column
        for column in first
        if not np.isnan(values[column]).all()
        and not _OF_A_DEVICE.fullmatch(key_of(layout.names[column]))
    ]


def _has_bouts(marks: NDArray[np.float64]) -> bool:
    """Tell marks that come and go, and last, from a constant, a pulse or noise."""
    present = marks == 1
    bouts = int(present[0]) + np.count_nonzero(present[1:] > present[:-1])
    return bool((marks == 0).any() and 0 < _LEAST_BOUT_ROWS * bouts <= present.sum())


def _sampled(cell: str) -> float:
    value = None if is_blank(cell) else measurement(cell)
    return np.nan if value is None else value


def _is_marks(values: NDArray[np.float64]) -> bool:
    return bool(np.isin(values[~np.isnan(values)], (-1, 0, 1)).all())


def _are_counts(layout: Layout, values: Values) -> bool:
    """Tell a timed table of whole numbers that are mostly, but not all, 0 and 1."""
    if not layout.headed or not layout.clocks:
        return False
    for column in layout.features:
        own = values[column]
        if not (np.isfinite(own) & (own >= 0) & (own == own.round())).all():
            return False
        if 4 * np.count_nonzero(own > 1) > len(own):
            return False
    return any((values[column] > 1).any() for column in layout.features)


def span_columns(layout: Layout) -> tuple[int, int] | None:
    """Find two neighbours beside text that take turns to rise, as starts and ends do.

    Spans of one length are a sensor's windows.
    """
    numbers = sorted(layout.features + layout.clocks)
    if not (layout.headed and layout.texts and len(layout.sample) > 1):
        return None
    for pair in pairwise(numbers) if len(numbers) <= _MOST_BESIDE_SPANS else ():
        steps = np.diff([_sampled(row[column]) for row in layout.sample for column in pair])
        lengths, gaps = steps[::2], steps[1::2]
        if (lengths[:-1] + gaps == 1).all():
            continue  # The first only numbers the rows.
        are_rising = (lengths > 0).all() and (gaps >= 0).all()
        if are_rising and pair[1] in layout.features and np.ptp(lengths) > 0.1 * lengths.max():
            return pair
    return None


def _in_runs(values: NDArray[np.float64]) -> bool:
    known = values[np.isfinite(values)]
    return not (known % 1).any() and 2 * int(np.count_nonzero(np.diff(known))) <= len(known)

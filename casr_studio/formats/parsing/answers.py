"""The columns of numbers in a table that give labels, and not measurements."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from casr_studio.formats.parsing import columns
from casr_studio.formats.parsing.layout import Layout
from casr_studio.formats.parsing.table import key_of

Values = Mapping[int, NDArray[np.float64]]


def answer_columns(layout: Layout, values: Values) -> list[int]:
    """Return the numbered classes, the marks, and a classifier's probability for each mark."""
    marks = mark_columns(layout, values)
    names = {f"probability{key_of(layout.header[column])}" for column in marks}
    chances = [column for column in layout.features if key_of(layout.header[column]) in names]
    return sorted({*class_columns(layout, values), *marks, *chances})


def mark_columns(layout: Layout, values: Values) -> list[int]:
    """Find the columns of 0 and 1 that end a table, as SimBA's answers do, or make all of it."""
    found: list[int] = []
    numbered = class_columns(layout, values)
    for column in sorted(layout.features, reverse=True):
        key = key_of(layout.header[column])
        if key in {f"probability{key_of(layout.header[mark])}" for mark in found}:
            continue
        is_marks = np.isin(values[column], (-1, 0, 1)) | np.isnan(values[column])
        if not is_marks.all() or column in numbered or key in columns.SCORE:
            break
        found.insert(0, column)
    return found


def class_columns(layout: Layout, values: Values) -> list[int]:
    """Find whole numbers that come in runs, under a heading such as 'Phase'."""
    return [
        column
        for column in layout.features
        if key_of(layout.header[column]) in columns.LABEL and _come_in_runs(values[column])
    ]


def _come_in_runs(values: NDArray[np.float64]) -> bool:
    known = values[np.isfinite(values)]
    return not (known % 1).any() and 2 * int(np.count_nonzero(np.diff(known))) <= len(known)

"""Tables of numbers that label every row: with a column of 0 and 1 per class, or a class column.

BORIS's binary tables hold nothing else. SimBA's tables and sensor logs also hold measurements.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tracks import Role
from casr_studio.formats.events import UNLABELLED_WORD, Event, Events
from casr_studio.formats.labels.class_ids import multi_hot_events
from casr_studio.formats.labels.tables import segments
from casr_studio.formats.labels.tables.units import TypedSheet
from casr_studio.formats.parsing import columns
from casr_studio.formats.parsing.answers import Answers, answers_in
from casr_studio.formats.parsing.layout import Layout, read_columns
from casr_studio.formats.parsing.source import Source
from casr_studio.formats.parsing.table import key_of, unguarded
from casr_studio.formats.sheet import Sheet
from casr_studio.formats.streams.placing import clock_of, from_zero


def read(source: Source) -> list[Sheet] | None:
    answers = answers_in(source)
    if answers is None or not (answers.marks or (answers.classes and answers.measured)):
        return None
    if not answers.layout.headed and source.options.kind not in ("labels", "both"):
        return None
    layout, values = read_columns(source)
    rows = len(values[layout.features[0]])
    by_class = answers.classes or source.options.label_column is not None
    events = _class_events(source, layout) if by_class else _mark_events(answers, values)
    role = Role.PREDICTION if answers.chances else Role.TRUTH
    sheet = source.sheet(events, in_seconds=False, length=rows, role=role)
    for column in sorted(layout.clocks, key=lambda c: _unit(layout, c) == "frames"):
        clock, unit = (
            clock_of(layout, column, values[column], extend=True),
            _unit(layout, column),
        )
        if clock is None or (np.diff(clock.times) < 0).any():
            continue
        if clock.per_second:
            seconds = clock.times / clock.per_second
            timed = replace(sheet, in_seconds=True, first_row_seconds=float(seconds[0]))
            return [_on_clock(timed, seconds)]
        if unit == "frames":
            frames = from_zero(layout.header[column], clock.times)
            return [sheet if frames[-1] == rows - 1 else _on_clock(sheet, frames)]
        if unit == "time" and not answers.measured:
            typed = TypedSheet(**vars(sheet), units=("seconds", "milliseconds"))
            return [_on_clock(typed, clock.times)]
    return [sheet]


def _unit(layout: Layout, column: int) -> str | None:
    return columns.moment_unit(key_of(layout.header[column]))


def _mark_events(answers: Answers, values: dict[int, NDArray[np.float64]]) -> Events:
    hot = np.stack([values[column] for column in answers.marks], axis=1)
    return multi_hot_events(hot, [unguarded(answers.layout.names[c]) for c in answers.marks])


def _class_events(source: Source, layout: Layout) -> Events:
    table = source.table_from(layout.split, layout.first, layout.header)
    labels = segments.label_texts(source, table, segments.label_column(source, table))
    return Events.of_segments(Segmentation.from_labels([label or None for label in labels]))


def _on_clock(sheet: Sheet, times: NDArray[np.float64]) -> Sheet:
    """Let each row last until the next. Nobody has seen the time before and after the rows."""
    edges = np.append(times, times[-1] + np.median(np.diff(times)))
    spans = [(0, edges[0])] * bool(edges[0] > 0) + [(edges[-1], np.inf)]
    around = Events.of([Event(start, stop, UNLABELLED_WORD) for start, stop in spans])
    events = sheet.events.at(edges[sheet.events.edges.astype(np.int64)])
    return replace(sheet, events=Events.joined([events, around]), length=None)

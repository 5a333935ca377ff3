"""Tables of numbers that label every row: with a column of 0 and 1 per class, or a class column.

BORIS's binary tables hold nothing else. SimBA's tables and sensor logs also hold measurements.
"""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.errors import InputError
from casr_studio.core.segmentation import Ints, Segmentation
from casr_studio.core.tracks import Role
from casr_studio.formats.events import UNLABELLED_WORD, Event, Events
from casr_studio.formats.labels.class_ids import multi_hot_events
from casr_studio.formats.labels.per_frame import role_by_name
from casr_studio.formats.labels.tables import row_texts
from casr_studio.formats.labels.tables.units import TypedSheet
from casr_studio.formats.lanes import indices_by_text
from casr_studio.formats.parsing import columns
from casr_studio.formats.parsing.answers import Answers, Values, answers_in, span_columns
from casr_studio.formats.parsing.layout import read_columns
from casr_studio.formats.parsing.source import Source, by_video
from casr_studio.formats.parsing.table import key_of, unguarded
from casr_studio.formats.parsing.videos import measured_videos, video_column
from casr_studio.formats.sheet import Sheet
from casr_studio.formats.streams.placing import Clock, clock_of, from_zero

_MOST_DROPPED_ROWS = 3


def read(source: Source) -> list[Sheet] | None:
    answers = answers_in(source)
    if answers is None or not (answers.marks or (answers.classes and answers.measured)):
        return None
    is_told = source.options.kind in ("labels", "both")
    if not (answers.layout.headed or is_told):
        return None
    if span_columns(answers.layout) and source.options.kind != "both":
        return None
    values = read_columns(source)[1]
    by_class = answers.classes or source.options.label_column is not None
    labels = _classes(source, answers) if by_class else _marks(answers, values)
    rows = _Rows(source, answers, values, labels)
    return [
        _joined(video, {track: rows.sheet(own) for track, own in tracks.items()})
        for video, tracks in _groups(source, answers, values).items()
    ]


@dataclass(frozen=True)
class _Rows:
    """A table's numbers by column, and its `labels`: a name, or a mark per class, in each row."""

    source: Source
    answers: Answers
    values: Values
    labels: NDArray[Any]

    def sheet(self, rows: Ints) -> Sheet:
        """Read the rows of one video and subject, at the frames or times that they give."""
        layout = self.answers.layout
        if (found := self._clock(rows)) is None:
            return self._in_order(rows)
        column, clock = found
        order = np.argsort(clock.times, kind="stable")
        sheet, times = self._in_order(rows[order]), clock.times[order]
        if clock.per_second:
            seconds = times / clock.per_second
            timed = replace(sheet, in_seconds=True, first_row_seconds=float(seconds[0]))
            return _on_clock(timed, seconds)
        if self._unit(column) == "frames":
            return on_frames(sheet, layout.header[column], times)
        return _on_clock(TypedSheet(**vars(sheet), units=("seconds", "milliseconds")), times)

    def _in_order(self, rows: Ints) -> Sheet:
        answers, labels = self.answers, self.labels[rows]
        if labels.ndim == 1:
            events = Events.of_segments(Segmentation.from_labels(labels.tolist()))
        else:
            names = [unguarded(answers.layout.names[column]) for column in answers.marks]
            events = multi_hot_events(labels, names)
        role = Role.PREDICTION if answers.chances else role_by_name(self.source)
        return self.source.sheet(events, in_seconds=False, length=len(rows), role=role)

    def _clock(self, rows: Ints) -> tuple[int, Clock] | None:
        """Choose a column that places the rows: one that rises, and times before frames."""
        layout, measured = self.answers.layout, self.answers.measured
        found = []
        for column in sorted(layout.clocks, key=lambda c: self._unit(c) == "frames"):
            clock = clock_of(layout, column, self.values[column][rows], extend=True)
            unit = self._unit(column)
            if clock and (
                clock.per_second or unit == "frames" or (unit == "time" and not measured)
            ):
                if (np.diff(clock.times) >= 0).all():
                    return column, clock
                found.append((column, clock))
        if not found:
            return None
        column, clock = found[0]
        if 4 * len(np.unique(clock.times)) > 3 * len(rows):
            return column, clock
        if measured:
            return None
        row = rows[(np.diff(clock.times) < 0).argmax() + 1] + 1
        raise InputError(
            f"{self.source.name}: {layout.header[column].strip()!r} starts again in row {row:,}. "
            "Split the file there, or say whose each row is in a 'video' or 'subject' column."
        )

    def _unit(self, column: int) -> str | None:
        layout = self.answers.layout
        key = key_of(layout.header[column])
        # Features lie in order whatever their rows are numbered, and their labels stay with them.
        if not key and not self.answers.measured and not (self.values[column] % 1).any():
            return "frames"
        return columns.moment_unit(key)


def _groups(source: Source, answers: Answers, values: Values) -> dict[str, dict[str, Ints]]:
    """Return the rows of each video and subject. Beside measurements, subjects are not parted."""
    layout = answers.layout
    if answers.measured and (videos := measured_videos(source, layout, values)):
        return {video: {"": rows} for video, rows in videos.items()}
    if answers.measured or not layout.texts:
        return {"": {"": np.arange(len(values[layout.features[0]]))}}
    table = source.table_from(layout.split, layout.first, layout.header)
    tracks = np.array(table.joined(columns.TRACK, " / "), object)
    videos = by_video(table.texts(video_column(table)))
    return {
        video: {track: rows[own] for track, own in indices_by_text(tracks[rows]).items()}
        for video, rows in videos.items()
    }


def _joined(video: str, by_track: dict[str, Sheet]) -> Sheet:
    first, *others = by_track.values()
    if not others:
        return replace(first, video_path=video)
    events = [e._replace(track=track) for track, own in by_track.items() for e in own.events]
    length = first.length if all(own.length == first.length for own in others) else None
    return replace(first, events=Events.of(events), video_path=video, length=length)


def _marks(answers: Answers, values: Values) -> NDArray[np.float64]:
    """Return rows × classes. Where a column spells out its zeros, nobody saw its empty cells."""
    hot = np.minimum(np.stack([values[column] for column in answers.marks], axis=1), 1)
    return np.where(np.isnan(hot) & (hot == 0).any(axis=0), -1, hot)


def _classes(source: Source, answers: Answers) -> NDArray[np.object_]:
    layout = answers.layout
    table = source.table_from(layout.split, layout.first, layout.header)
    column = row_texts.label_column(source, table, answers.classes)
    return np.array(
        [label or None for label in row_texts.label_texts(source, table, column)], object
    )


def on_frames(sheet: Sheet, heading: str, numbers: NDArray[np.float64]) -> Sheet:
    """Move a sheet that counts rows to the rising frame numbers under a heading."""
    frames = from_zero(heading, numbers)
    is_complete = frames[0] == 0 and frames[-1] == len(frames) - 1
    return sheet if is_complete else _on_clock(sheet, frames)


def _on_clock(sheet: Sheet, times: NDArray[np.float64]) -> Sheet:
    """Let each row last until the next. Nobody has seen the time around the rows, or a hole."""
    steps = np.diff(times) if len(times) > 1 else np.ones(1)
    step = np.median(steps)
    is_even = step > 0 and np.mean(abs(steps - step) <= 0.35 * step) >= 0.9
    # Features bridge a few dropped rows, and so do their labels.
    holes = np.flatnonzero(is_even & (steps > (_MOST_DROPPED_ROWS + 1.5) * step))
    ends = np.append(times[1:], times[-1] + step)
    ends[holes] = times[holes] + step
    seams = (holes + 1).tolist()
    events = [
        event._replace(start=times[start], stop=ends[stop - 1])
        for event in sheet.events
        for start, stop in pairwise(_cut(int(event.start), int(event.stop), seams))
    ]
    spans = [(0, times[0])] * bool(times[0] > 0)
    spans += [*zip(ends[holes], times[holes + 1], strict=True), (ends[-1], np.inf)]
    events += [Event(start, stop, UNLABELLED_WORD) for start, stop in spans]
    return replace(sheet, events=Events.of(events), length=None)


def _cut(start: int, stop: int, seams: list[int]) -> list[int]:
    return [start, *seams[bisect_right(seams, start) : bisect_left(seams, stop)], stop]

"""Features in tables, such as sensor logs and poses: a row per step."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.errors import InputError
from casr_studio.core.poses import Poses
from casr_studio.core.words import counted, listed
from casr_studio.formats.lanes import indices_by_text
from casr_studio.formats.names import TABLE_SUFFIXES
from casr_studio.formats.parsing import columns
from casr_studio.formats.parsing.answers import sort_columns
from casr_studio.formats.parsing.layout import Layout, read_columns
from casr_studio.formats.parsing.source import HEAD_CHARACTERS, Source
from casr_studio.formats.parsing.table import key_of
from casr_studio.formats.parsing.videos import measured_videos
from casr_studio.formats.streams import placing
from casr_studio.formats.streams.placing import Clock, Floats
from casr_studio.formats.streams.pose_columns import frame_numbers, refuse_repeats
from casr_studio.formats.streams.pose_table import PoseLayout, pose_layout, read_pose_table
from casr_studio.formats.streams.stream import Stream, Wanted

_MOST_ROWS_PER_ROW = 10
_LATEST_FIRST_FRAME = 1_000_000


def claims(source: Source) -> bool:
    return source.path.suffix.lower() in TABLE_SUFFIXES


def holds_poses(source: Source) -> bool:
    return pose_layout(source) is not None


def read_poses(source: Source) -> Poses:
    return read_pose_table(source)


@np.errstate(all="ignore")
def read(source: Source, wanted: Wanted) -> Stream:
    """Read a table and fill its gaps. Rows missing in time are added unless `wanted.steps` fit."""
    layout, values = read_columns(source, first_release=wanted.first_release)
    if not wanted.is_stored and (videos := measured_videos(source, layout, values)):
        raise InputError(
            f"{source.name} has measurements of several videos, {listed(list(videos))}. Split it "
            "into a file for each, named after its video."
        )
    answers = _answer_columns(layout, values, wanted)
    features = [column for column in layout.features if column not in answers]
    if not features:
        raise InputError(f"{source.name} holds only labels, and no measurements. Add it as labels.")
    array = np.stack([values[column] for column in features], axis=1)
    notes = _column_notes(layout, answers, array)

    found = (placing.clock_of(layout, c, values[c], extend=wanted.placed) for c in layout.clocks)
    clock = max(filter(None, found), key=lambda own: own.per_second is not None, default=None)
    poses = pose_layout(Source(source.path, most=HEAD_CHARACTERS)) if wanted.placed else None
    counters = [
        c for c in layout.clocks if columns.moment_unit(key_of(layout.header[c])) == "frames"
    ]
    # As many rows as labels or frames pair off one to one, whatever they are numbered.
    in_order = len(array) == wanted.steps and len(set((poses and poses.owners(source)) or "")) < 2
    if in_order:
        stream = replace(_by_clock(source, array, clock, wanted, notes), placed=False)
    elif poses and poses.frame in values:
        stream = _by_frame(source, array, poses, values[poses.frame])
        if clock and clock.per_second:
            frames = placing.from_zero(poses.header[poses.frame], values[poses.frame])
            stream = _with_rate(stream, frames, clock.times / clock.per_second)
    elif wanted.placed and counters and not (clock and clock.per_second):
        stream = _by_counter(source, array, layout, counters[0], values[counters[0]], notes)
    else:
        stream = _by_clock(source, array, clock, wanted, notes)
    names = tuple(layout.header[column].strip() for column in features)
    return replace(
        stream,
        labelled=bool(answers),
        columns=names if layout.headed and len(names) == stream.array.shape[1] else (),
        notes=tuple(f"{source.name}: {note}." for note in [*notes, *stream.notes]),
    )


def _answer_columns(layout: Layout, values: dict[int, Floats], wanted: Wanted) -> list[int]:
    found = sort_columns(layout, values)
    answers = [c for c in layout.features if c in (*found.classes, *found.marks, *found.chances)]
    labelled = wanted.labelled
    closing = [column for column in answers if column not in found.opening]
    if labelled is None or (labelled and wanted.is_stored):
        # A model, or a project, gets the columns that it has always had.
        for left_out in ([], closing, answers):
            if wanted.width == len(layout.features) - len(left_out):
                return left_out
    if labelled is None:
        return closing if found.measured and (found.classes or found.beside_poses) else []
    return answers if labelled else []


def _column_notes(layout: Layout, answers: list[int], array: Floats) -> list[str]:
    notes = []
    others = sorted(layout.clocks + layout.texts + answers)
    if unused := [repr(layout.header[column].strip() or "the first") for column in others]:
        notes.append(f"columns that are not features: {', '.join(unused)}")
    if missing := int(np.isnan(array).sum()):
        notes.append(f"{counted(missing, 'missing value')} filled in from neighbouring rows")
    if empty := int(np.isnan(array).all(axis=0).sum()):
        notes.append(f"{counted(empty, 'empty column')} set to 0")
    return notes


def _by_frame(source: Source, array: Floats, poses: PoseLayout, numbers: Floats) -> Stream:
    """Give every frame from 0 a row, with the individuals side by side."""
    assert poses.frame is not None
    owners = indices_by_text(np.array(poses.owners(source) or [""] * len(array), object))
    numbers = placing.from_zero(poses.header[poses.frame], numbers)
    frames = frame_numbers(source.name, numbers, len(owners) * array.shape[1])
    steps, parts = int(frames.max()) + 1, []
    for name in sorted(owners):
        own = owners[name][np.argsort(frames[owners[name]], kind="stable")]
        refuse_repeats(source.name, frames[own])
        parts.append(placing.filled(array[own], numbers[own], steps))
    notes = [f"{listed(sorted(owners))} stand side by side"] if len(owners) > 1 else []
    if added := steps - len(np.unique(frames)):
        notes.append(f"{counted(added, 'frame')} without a row filled in")
    return Stream(np.hstack(parts), frames_per_step=1, notes=tuple(notes))


def _with_rate(stream: Stream, frames: Floats, seconds: Floats) -> Stream:
    if not np.ptp(frames):
        return stream
    rate = round(float(np.ptp(frames) / np.ptp(seconds)), 4)
    return replace(
        stream, steps_per_second=rate, start_seconds=float(seconds.min() - frames.min() / rate)
    )


def _by_counter(
    source: Source, array: Floats, layout: Layout, column: int, numbers: Floats, notes: list[str]
) -> Stream:
    """Place rows that give a frame number, perhaps only every few frames."""
    clock = placing.clock_of(layout, column, numbers, extend=True)
    stream = _by_clock(source, array, clock, Wanted(), notes)
    if clock is None:
        return stream
    frames = placing.from_zero(layout.header[column], np.sort(clock.times))
    refuse_repeats(source.name, frames)
    if not 0 <= frames[0] <= _LATEST_FIRST_FRAME:
        notes.append(f"its count starts at {frames[0]:,.0f}, which was taken for the first frame")
        return stream
    stride = float(np.ptp(frames) / (len(stream.array) - 1))
    if before := int(frames[0] / stride):
        notes.append(
            f"it starts at frame {frames[0]:,.0f}, and its first row fills the time before"
        )
    frame_numbers(source.name, np.array([before], float), array.shape[1])
    return Stream(np.pad(stream.array, ((before, 0), (0, 0)), "edge"), frames_per_step=stride)


def _by_clock(
    source: Source,
    array: NDArray[np.float64],
    clock: Clock | None,
    wanted: Wanted,
    notes: list[str],
) -> Stream:
    positions, rate, start = np.arange(len(array), dtype=float), None, None
    if clock is not None:
        times, per_second = clock
        if (np.diff(times) < 0).any():
            order = np.argsort(times, kind="stable")
            array, times = array[order], times[order]
            notes.append("the rows were put in order of time")
        positions = placing.counted_positions(times, fill=len(array) != wanted.steps)
        if per_second and times[-1] > times[0]:
            rate = round(float(positions[-1] / (times[-1] - times[0]) * per_second), 4) or None
        if rate and per_second and wanted.placed:
            start = round(float(times[0] / per_second), 6)
    if not positions[-1] < _MOST_ROWS_PER_ROW * len(array):
        row = int(np.diff(positions).argmax()) + 1
        raise InputError(
            f"{source.name} jumps in time after its row {row:,}. Split the file there."
        )
    steps = int(positions[-1]) + 1
    if added := steps - len(array):
        notes.append(f"{counted(added, 'row')} missing in time filled in")
    if start is not None and rate and per_second and len(array) != wanted.steps:
        positions = placing.without_drift(positions, times / per_second, rate)
    rows = placing.filled(array, positions, steps)
    return Stream(rows, steps_per_second=rate, start_seconds=start)

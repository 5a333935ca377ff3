"""The shared reader of tables with a row per segment: a start, an end or duration, and a label."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.errors import AmbiguousError, InputError
from casr_studio.core.words import counted
from casr_studio.formats.labels.tables import sources
from casr_studio.formats.labels.tables.row_texts import label_column, read_events
from casr_studio.formats.labels.tables.spans import read_edges, span_of
from casr_studio.formats.labels.tables.units import Numbering, TypedSheet, shown_ends
from casr_studio.formats.parsing.source import Source, by_video
from casr_studio.formats.parsing.table import Table, key_of
from casr_studio.formats.parsing.times import is_time
from casr_studio.formats.parsing.videos import video_column
from casr_studio.formats.sheet import Sheet

LABEL_FIRST = ("label", "start", "end")
VIDEO_FIRST = ("video", "start", "end")
"""The columns of a file that is named after its one class, as THUMOS's are."""
_UNKNOWN = Numbering()


def read(source: Source) -> list[Sheet] | None:
    table = source.table(lambda keys: span_of(keys) is not None)
    return None if table is None else read_table(source, table)


def read_as_told(source: Source) -> list[Sheet] | None:
    """Read a table under the headings that the user gave it."""
    header = list(source.options.columns or ())
    if not header:
        return None
    span = span_of([key_of(heading) for heading in header])
    if span is None:
        raise InputError(f"The columns {','.join(header)!r} lack a start, and an end or duration.")
    found = {}
    for split, rows in source.openings:
        fitting = (
            i for i, row in enumerate(rows) if len(row) >= len(header) and is_time(row[span.start])
        )
        if (first := next(fitting, None)) is not None:
            rest = range(len(header), 0 if split == " " else max(map(len, rows)))
            found[split] = (split, first, [*header, *(f"column {n + 1}" for n in rest)])
    if (chosen := source.only(found)) is None:
        raise InputError(f"{source.name} has no rows that fit the columns {','.join(header)!r}.")
    table = source.table_from(*chosen)
    is_class_file = source.options.columns == VIDEO_FIRST and len(table.header) == len(VIDEO_FIRST)
    return read_class_file(source, table) if is_class_file else read_table(source, table)


def class_of(source: Source) -> str:
    return re.sub(r"_(train|val|validation|test)$", "", source.path.stem)


def read_class_file(source: Source, table: Table, notes: Sequence[str] = ()) -> list[Sheet]:
    """Read rows of a video, a start and an end, in a file that is named after their class."""
    is_thumos = all(video.startswith("video_") for video in table.texts(0))
    header = ["video", "start (s)", "end (s)"] if is_thumos else list(VIDEO_FIRST)
    labels = ("label", [class_of(source)] * len(table.lines))
    table = table.with_columns([*zip(header, table.columns[:3], strict=True), labels])
    return [replace(sheet, is_part=True) for sheet in read_table(source, table, notes=notes)]


def read_table(
    source: Source, table: Table, numbering: Numbering = _UNKNOWN, notes: Sequence[str] = ()
) -> list[Sheet]:
    """Read a table whose headings `span_of` accepts, into a sheet per video.

    A video with a faulty row gets a sheet that says so, and does not block the others.
    """
    try:
        return _sheets(source, table, numbering, notes)
    except AmbiguousError:
        raise
    except InputError:
        videos = by_video(table.texts(video_column(table)))
        if len(videos) < 2 or "" in videos:
            raise
        faults = {video: _fault(source, table.take(own.tolist())) for video, own in videos.items()}
        if all(faults.values()) or not any(faults.values()):
            raise
    sound = sorted(
        row for video, own in videos.items() if not faults[video] for row in own.tolist()
    )
    return _sheets(source, table.take(sound), numbering, notes) + [
        source.sheet((), in_seconds=True, video_path=video, problem=f"{video}: {fault}")
        for video, fault in faults.items()
        if fault
    ]


def _fault(source: Source, table: Table) -> str:
    try:
        _sheets(source, table, _UNKNOWN, ())
    except AmbiguousError:
        pass  # The other videos' rows may answer it.
    except InputError as error:
        return str(error)
    return ""


def _sheets(
    source: Source, table: Table, numbering: Numbering, notes: Sequence[str]
) -> list[Sheet]:
    span = span_of(table.keys)
    assert span is not None
    table, left_out = usable_rows(source, table, span.start, span.end)
    if not table.lines:
        return []
    edges, units = read_edges(source, table, span)
    events, rows, unread = read_events(source, table, edges)
    videos = {video: events.take(own) for video, own in rows.items()}
    if "frames" in units and numbering.inclusive is None:
        inclusive = shown_ends(list(videos.values()))
        if table.keys[span.end] == "stopframe":
            # Our own heading is half-open, unless the numbers say otherwise.
            numbering = Numbering() if inclusive else Numbering(0, False)
        else:
            numbering = Numbering(None, False if span.is_duration else inclusive)
    sheet = TypedSheet(
        source.name, source.options, events, False, notes=(*notes, *left_out, *unread)
    )
    sheet = replace(sheet, units=units, numbering=numbering, first=edges.min())
    # The unseen spans count frames, which this table's rows may not.
    sheet = replace(sheet, gaps_blank=sources.UNSEEN not in table.keys)
    sheet = replace(sheet, is_ours=table.keys[span.end] == "stopframe")
    return [replace(sheet, events=own, video_path=video) for video, own in videos.items()]


def usable_rows(source: Source, table: Table, *times: int) -> tuple[Table, list[str]]:
    """Leave out, and report, rows that have no times or no label."""
    notes = list(table.notes)

    def keep(kept: NDArray[np.bool_], lack: str) -> Table:
        if kept.all():
            return table
        rows, first = counted(int((~kept).sum()), "row"), table.lines[int(kept.argmin())]
        notes.append(f"{table.file}: {rows} without {lack} left out (line {first} first).")
        return table.take(np.flatnonzero(kept).tolist())

    if (endless := table.blanks(times[-1])).any():
        table = keep(~(endless & table.blanks(times[0])), "times")
    if table.lines:
        label = label_column(source, table)
        if sources.UNSEEN in table.keys:  # A row that only lists unseen frames lacks nothing.
            lists_only = table.blanks(label, empty=True) & ~table.blanks(
                table.keys.index(sources.UNSEEN)
            )
            table = table.take(np.flatnonzero(~lists_only).tolist()) if lists_only.any() else table
        table = keep(~table.blanks(label, empty=True), "a label")
    if count := endless.any() and int(table.blanks(times[-1]).sum()):
        notes.append(f"{table.file}: {counted(count, 'row')} without an end kept as points.")
    return table, notes

"""The shared reader of tables with a row per segment: a start, an end or duration, and a label."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.errors import AmbiguousError, InputError, did_you_mean
from casr_studio.core.segmentation import Ints
from casr_studio.core.words import counted
from casr_studio.formats.events import Events
from casr_studio.formats.labels.tables import sources
from casr_studio.formats.labels.tables.units import SECONDS_PER, Numbering, TypedSheet, shown_ends
from casr_studio.formats.names import VIDEO_SUFFIXES
from casr_studio.formats.parsing import columns
from casr_studio.formats.parsing.source import Source, by_video
from casr_studio.formats.parsing.table import Table, is_blank, key_of
from casr_studio.formats.parsing.times import grouping_mark, is_time, is_timecode, names_its_unit
from casr_studio.formats.sheet import Sheet

_UNKNOWN = Numbering()
_VIDEO_ENDINGS = tuple(VIDEO_SUFFIXES)
_PREFERRED = ("seconds", "milliseconds", "time", "minutes", "frames", "")
_NOT_SECONDS = ("milliseconds", "minutes", "frames")


class Span(NamedTuple):
    """The columns that give each row's extent. `unit` is 'time' or '' if the headings omit it."""

    start: int
    end: int
    unit: str
    is_duration: bool = False
    end_unit: str = ""
    """The unit of a duration whose heading gives another than the start's."""


def span_of(keys: list[str]) -> Span | None:
    starts = columns.edge_columns(keys, "start")
    if (
        not starts
        and any("duration" in key for key in keys)
        and set(keys) & set(columns.SURE_LABEL)
    ):
        moment = columns.moment_column(keys)
        starts = {moment[1]: moment[0]} if moment and keys[moment[0]] else {}
    for edge in ("stop", "duration") if starts else ():
        ends = columns.edge_columns(keys, edge)
        pairs = [(unit, unit) for unit in _PREFERRED]
        pairs += [
            pair
            for unit in _PREFERRED
            for vague in ("time", "")
            for pair in ((unit, vague), (vague, unit))
        ]
        for start, end in pairs:
            if start in starts and end in ends:
                if edge == "duration" and start in ("time", "") and end in _NOT_SECONDS:
                    return Span(starts[start], ends[end], start, True, end)
                unit = min(start, end, key=lambda unit: unit in ("time", ""))
                return Span(starts[start], ends[end], unit, edge == "duration")
    if starts and (ends := columns.edge_columns(keys, "duration")):
        start, end = (min(found, key=_PREFERRED.index) for found in (starts, ends))
        return Span(starts[start], ends[end], start, True, end)
    return None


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
    return read_table(source, source.table_from(*chosen))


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


def read_edges(
    source: Source, table: Table, span: Span
) -> tuple[NDArray[np.float64], tuple[str, ...]]:
    """Return the starts and stops as two rows, and the units that they could be in."""
    # Only the spelling of a number shows a clock time, or a mark that may group thousands.
    known = [table.plain_numbers(column) for column in (span.start, span.end)]
    is_clear = all(v is not None and (v.dtype.kind == "i" or span.unit == "seconds") for v in known)
    cells = ["0"] if is_clear else table.cells(span.start) + table.cells(span.end)
    fps, unit = source.options.label_fps, span.unit
    if is_timecode(cells[0]) and not fps:
        raise AmbiguousError(
            f"{table.file} has timecodes such as {cells[0].strip()}, which count frames at a "
            "rate that it does not give.",
            "label_fps",
        )
    scale = 1.0
    if span.end_unit and not names_its_unit(table.cells(span.end)):
        unit = _start_unit(source, table, span)
        scale = _duration_scale(source, table, unit, span.end_unit)
    elif names_its_unit(cells):
        unit = "seconds"
    elif unit in ("time", ""):
        unit = source.options.unit or unit

    def read_with(grouping: str) -> NDArray[np.float64]:
        starts = table.numbers(span.start, grouping=grouping, fps=fps)
        ends = table.numbers(span.end, blanks=True, grouping=grouping, fps=fps)
        with np.errstate(over="ignore"):
            if scale != 1:
                ends = np.round(ends * scale) if unit == "frames" else ends * scale
            return np.stack(
                [starts, np.where(np.isnan(ends), starts, ends + starts * span.is_duration)]
            )

    mark, sure = grouping_mark(cells)
    edges = read_with(mark if sure else "")
    if mark and not sure:
        unmarked = [cell for cell in cells if mark not in cell and cell.strip(" 0")]
        counts = unit in ("frames", "milliseconds") and (unmarked or (edges % 1).any())
        if counts or (edges[1] < edges[0]).any():
            edges = read_with(mark)
        elif unit in ("time", "") and (mark == "," or unmarked):
            example = next(cell.strip() for cell in cells if mark in cell)
            whole = example.replace(mark, "")
            raise AmbiguousError(
                f"{table.file} has numbers such as {example}, whose mark may be a decimal mark or "
                "may group thousands.",
                "unit",
                {
                    "seconds": f"{example.replace(mark, '.')} s",
                    "frames": f"Frame {whole}",
                    "milliseconds": f"{whole} ms",
                },
            )

    with np.errstate(invalid="ignore"):
        fractional = (edges % 1 != 0).any(axis=0)
    for wrong, cause in (
        (edges[1] < edges[0], "ends before it starts"),
        (fractional & (unit == "frames"), "has a frame number that is not whole"),
    ):
        if wrong.any():
            row = table.rows[index := int(wrong.argmax())]
            spelled = f"{row[span.start].strip()} to {row[span.end].strip()}"
            raise table.error(index, f"the segment {spelled} {cause}. Correct it.")
    if unit not in ("time", ""):
        return edges, (unit,)
    if fractional.any():
        return edges, ("seconds", "milliseconds")
    return edges, ("frames", "seconds", "milliseconds")[bool(unit) :]


def _start_unit(source: Source, table: Table, span: Span) -> str:
    """Tell the unit of starts, beside durations whose heading gives theirs."""
    cells = table.cells(span.start)
    if names_its_unit(cells):
        return "seconds"
    if span.unit not in ("time", ""):
        return span.unit
    if source.options.unit:
        return source.options.unit
    starts = table.numbers(span.start)
    if span.end_unit == "minutes" or not (starts % 1).any():
        return span.end_unit
    if span.end_unit == "frames":
        return "seconds"
    raise AmbiguousError(
        f"{table.file} gives its durations in milliseconds, and its starts in no unit.",
        "unit",
        {
            unit: f"The last starts at {starts.max():g} {unit}"
            for unit in ("seconds", span.end_unit)
        },
    )


def _duration_scale(source: Source, table: Table, unit: str, duration_unit: str) -> float:
    """Return how many of the starts' `unit` make one of the durations'."""
    if unit == duration_unit:
        return 1
    seconds_per = dict(SECONDS_PER)
    if source.options.label_fps:
        seconds_per["frames"] = 1 / source.options.label_fps
    elif "frames" in (unit, duration_unit):
        raise AmbiguousError(
            f"{table.file} has starts in {unit} and durations in {duration_unit}, and does not "
            "give its frame rate.",
            "label_fps",
        )
    return seconds_per[duration_unit] / seconds_per[unit]


def video_column(table: Table) -> int | None:
    """Find the column headed as videos are, or that holds video files. Names beat numbers."""
    found = [table.keys.index(key) for key in columns.VIDEO if key in table.keys]
    for column, key in enumerate(table.keys if table.lines else ()):
        if columns.is_time_heading(key) or key in (*columns.LABEL, *columns.NOTE):
            continue
        texts = table.texts(column)
        is_headed = columns.OTHER_VIDEO.fullmatch(key) and all(texts)
        if is_headed or all(text.lower().endswith(_VIDEO_ENDINGS) for text in texts):
            found.append(column)
    named = (column for column in found if not all(map(is_time, set(table.texts(column)))))
    return next(named, found[0]) if len(found) > 1 else next(iter(found), None)


def label_column(source: Source, table: Table, classes: Sequence[int] = ()) -> int:
    """Find the column that was asked for, is headed as labels are, or alone holds other text.

    `classes` are columns already known to hold labels.
    """
    if (wanted := source.options.label_column) is not None:
        if (column := table.find(key_of(wanted))) is None:
            raise InputError(
                f"{table.file} has no column {wanted!r}.{did_you_mean(wanted, table.header)}"
            )
        return column
    headed = [table.keys.index(key) for key in columns.LABEL if key in table.keys]
    headed += [c for c, key in enumerate(table.keys) if columns.OTHER_LABEL.fullmatch(key)]
    if headed and (table.keys[headed[0]] in columns.LABEL or len(headed) == 1):
        return _named(table, headed)
    if len(classes) == 1:
        return classes[0]
    video = video_column(table)
    examples = {
        column: list(dict.fromkeys(filter(None, table.texts(column))))[:3]
        for column, key in enumerate(table.keys)
        if key not in (*columns.TRACK, *columns.VIDEO)
        and column != video
        and not columns.is_time_heading(key)
    }
    texts = [c for c, found in examples.items() if not all(map(is_time, found))]
    texts = [c for c in texts if table.keys[c] not in columns.NOTE] or texts
    texts = texts or [c for c in examples if table.keys[c] in columns.SURE_LABEL]
    if len(texts) == 1:
        return texts[0]
    choices = {
        table.header[c].strip(): ", ".join(found)[:80] for c, found in examples.items() if found
    }
    if not choices:
        raise InputError(f"{table.file} has times but no labels. Add a column headed 'label'.")
    raise AmbiguousError(
        f"{table.file} does not say which column holds the labels.", "label_column", choices
    )


def _named(table: Table, headed: list[int]) -> int:
    """Take the first of these columns or, if it holds ids, another that gives each id its name."""
    ids = table.texts(headed[0])
    if len(headed) > 1 and all(map(is_time, set(ids) - {""})):
        for column in headed[1:]:
            names = table.texts(column)
            pairs = set(zip(ids, names, strict=True))
            if len(pairs) == len(set(ids)) == len(set(names)) and not any(map(is_time, set(names))):
                return column
    return headed[0]


def label_texts(source: Source, table: Table, column: int) -> list[str]:
    """Return a column's labels, with class ids named by any mapping."""
    labels, mapping = table.texts(column), source.options.mapping or ()
    ids = {f"{index}{tail}": name for index, name in enumerate(mapping) for tail in ("", ".0")}
    if ids and set(labels) <= set(ids) and not set(labels) & set(mapping):
        return [ids[name] for name in labels]
    return labels


def read_events(
    source: Source, table: Table, edges: NDArray[np.float64]
) -> tuple[Events, dict[str, Ints], list[str]]:
    """Join each row's edges to its text. Also return each video's rows, and what went unread."""
    label = label_column(source, table)
    labels = label_texts(source, table, label)
    if table.keys.count(table.keys[label]) > 1 and table.keys[label]:
        raise InputError(
            f"{table.file} has two columns headed {table.header[label]!r}. Rename one."
        )
    raw = [] if table.keeps_missing else table.cells(label)
    if broken := [cell for cell in set(raw) if re.search(r"[\r\n]", cell.rstrip())]:
        raise table.error(
            raw.index(broken[0]),
            "the label runs over several lines. Look for a stray quotation mark.",
        )
    used = {
        label,
        *(c for c, key in enumerate(table.keys) if key in (*columns.TRACK, *columns.NOTE)),
    }
    tracks = table.joined(columns.TRACK, " / ", but=label)
    notes = table.joined(columns.NOTE, "; ", but=label)
    videos = table.texts(video := video_column(table))
    if any(videos) and not all(videos):
        raise table.error(videos.index(""), "the row names no video, as the others do. Fill it in.")
    events = Events.of_columns(edges, labels, tracks, notes)
    if (column := sources.source_column(table)) is not None:
        used.add(column)
        events = replace(events, by_model=np.array(sources.model_rows(table, column)))
    unread = [
        repr(table.header[column].strip() or f"number {column + 1}")
        for column, key in enumerate(table.keys)
        if column not in (*used, video)
        and not columns.is_time_heading(key)
        and key != sources.UNSEEN
        and not all(map(is_blank, table.cells(column)))
    ]
    reports = [f"{table.file}: columns not read: {', '.join(unread)}."] if unread else []
    return events, by_video(videos), reports

"""Tables with a frame or time and a label in each row, such as Cholec80's phases."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from casr_studio.core.errors import AmbiguousError
from casr_studio.formats.events import UNLABELLED_WORD, Event, Events
from casr_studio.formats.labels.per_frame import role_by_name
from casr_studio.formats.labels.tables import row_texts, spans
from casr_studio.formats.labels.tables.ranges import first_data_row, title_notes
from casr_studio.formats.labels.tables.units import Numbering, TypedSheet
from casr_studio.formats.parsing import columns
from casr_studio.formats.parsing.source import Source
from casr_studio.formats.parsing.table import Row, Table
from casr_studio.formats.parsing.times import is_time
from casr_studio.formats.sheet import MOST_FRAMES, Sheet

_LABEL_KEYS = frozenset({*columns.LABEL, *columns.SURE_LABEL})
_TICKS = frozenset({"x", "y", "yes", "✓", "✔"})
_NO_TICKS = frozenset({"", "-", "n", "no"})


def is_header(keys: list[str]) -> bool:
    return columns.moment_column(keys) is not None and not _LABEL_KEYS.isdisjoint(keys)


def read(source: Source) -> list[Sheet] | None:
    table = source.table(is_header)
    return None if table is None else read_table(source, table, [])


def read_categories(source: Source) -> list[Sheet] | None:
    """Read a time and a column of text for each category, as Solomon Coder's sheets have."""
    table = source.table(lambda keys: columns.moment_unit(keys[0]) is not None and len(keys) > 2)
    if table is None:
        return None
    named = [c for c, key in enumerate(table.keys) if c and key and key not in columns.NOTE]
    texts = {column: table.texts(column) for column in named}
    others = (*columns.TRACK, *columns.VIDEO)
    if len(named) < 2 or any(
        table.keys[c] in others or any(map(is_time, set(texts[c]))) for c in named
    ):
        return None
    if source.options.label_column is not None:
        return read_table(source, table, [])
    spellings = {text.lower() for own in texts.values() for text in set(own)}
    are_ticks = spellings <= _TICKS | _NO_TICKS
    if are_ticks:  # The headings are the labels then.
        texts = {
            column: [table.header[column] * (text.lower() in _TICKS) for text in own]
            for column, own in texts.items()
        }
    rows = (
        (line, [row[0], table.header[column], label])
        for column in named
        if any(texts[column])
        for line, row, label in zip(table.lines, table.rows, texts[column], strict=True)
    )
    stacked = Table.of(source.name, [table.header[0], "track", "label"], rows)
    sheets = read_table(source, stacked, [])
    return list(map(_on_one_track, sheets)) if are_ticks else sheets


def _on_one_track(sheet: Sheet) -> Sheet:
    events = dict.fromkeys(event._replace(track="") for event in sheet.events)
    return replace(sheet, events=Events.of(list(events)))


def read_table(source: Source, table: Table, notes: list[str]) -> list[Sheet]:
    """Read a table whose headings `is_header` accepts, into a sheet per video."""
    if not table.lines:
        return []
    column, unit = columns.moment_column(table.keys) or (0, "")
    edges, units = spans.read_edges(source, table, spans.Span(column, column, unit))
    found, videos, unread = row_texts.read_events(source, table, edges)
    starts = table.keys[column] != "" and columns.moment_unit(table.keys[column]) is None
    sheets: list[Sheet] = []
    for video, indices in videos.items():
        rows = list(found.take(indices))
        tracks: dict[str, list[Event]] = {}
        for event in sorted(rows, key=lambda event: event.start):
            tracks.setdefault(event.track, []).append(event)
        strides = [_stride(events) for events in tracks.values()]
        first = min(event.start for event in rows)
        events, around = [], []
        for own, stride in zip(tracks.values(), strides, strict=True):
            held = _held(own, stride) if stride or starts or _marks_changes(source, own) else []
            events += held or own
            around += _uncovered(held, own[0].track)
        # A row without a label is blank, but the rows say nothing of the time around them.
        has_blanks = not all(event.label for event in events)
        events = [event for event in events if event.label]
        if all(event.label == UNLABELLED_WORD for event in events):
            continue
        events += around * has_blanks
        in_frames = "frames" in units and all(strides) and source.options.unit in (None, "frames")
        base = int(first) if first in (0, 1) and in_frames else None
        sheet = TypedSheet(
            source.name,
            source.options,
            Events.of(events),
            False,
            video,
            notes=(*notes, *table.notes, *unread),
        )
        sheet = replace(sheet, units=units, numbering=Numbering(base, False), first=first)
        sheet = replace(sheet, gaps_blank=has_blanks)
        if all(strides):
            sheet = replace(sheet, role=role_by_name(source))
        if in_frames:
            sheet = replace(sheet, units=("frames",))
            last = max(event.start for event in rows)
            if base is not None and set(strides) == {1} and last < MOST_FRAMES:
                sheet = replace(sheet, length=int(last) + 1 - base)
        sheets.append(sheet)
    return sheets


def read_headless(source: Source) -> list[Sheet] | None:
    def fits(row: Row, split: str) -> bool:
        cells = [cell for cell in row if cell.strip()]
        return len(cells) > 1 and (len(cells) == 2 or split == " ") and is_time(row[0])

    found = {}
    for split, rows in source.openings:
        first = first_data_row(rows, [fits(row, split) for row in rows])
        if first is not None and len(rows) > first + 1:
            found[split] = (split, rows[:first])
    if (chosen := source.only(found)) is None:
        return None
    split, titles = chosen
    table = source.table_from(split, len(titles), ["position", "label"])
    if split == " " and any(is_time(row[1].split(" ")[0]) and " " in row[1] for row in table.rows):
        return None  # Columns of numbers, which no heading explains.
    return read_table(source, table, title_notes(source, titles))


def _stride(events: list[Event]) -> float | None:
    """Return the step between rows that sample the labels evenly, allowing for rounded times."""
    steps = np.diff([event.start for event in events])
    repeats = any(a.label == b.label for a, b in pairwise(events))
    if not len(steps) or (step := float(np.median(steps))) <= 0 or not (repeats or step == 1):
        return None
    return step if np.mean(abs(steps - step) <= 0.35 * step) >= 0.9 else None


def _marks_changes(source: Source, events: list[Event]) -> bool:
    if source.options.rows is None:
        raise AmbiguousError(
            f"{source.name} gives each label a time but no end.",
            "rows",
            {
                "changes": f"{events[0].label!r} lasts until the next row, and so on",
                "points": f"{len(events):,} point events",
            },
        )
    return source.options.rows == "changes"


def _uncovered(held: list[Event], track: str) -> list[Event]:
    edges = [0, *(edge for event in held for edge in event[:2]), math.inf]
    gaps = zip(edges[::2], edges[1::2], strict=True)
    return [Event(start, stop, UNLABELLED_WORD, track) for start, stop in gaps if start < stop]


def _held(events: list[Event], stride: float | None) -> list[Event]:
    """Let each row last until the next. Samples last one `stride`, and equal ones join."""
    held: list[Event] = []
    for event, following in zip(events, [*(e.start for e in events[1:]), math.inf], strict=True):
        stop = (
            event.start + stride if stride and following > event.start + 1.5 * stride else following
        )
        if stride and held and held[-1].stop == event.start and held[-1][2:] == event[2:]:
            held[-1] = Event(held[-1].start, stop, *event[2:])
        else:
            held.append(event._replace(stop=stop))
    return held

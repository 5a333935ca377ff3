"""Logs with a row for each start and each stop, such as The Observer XT's."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from casr_studio.core.errors import InputError
from casr_studio.core.words import counted
from casr_studio.formats.events import Event, Events
from casr_studio.formats.labels.tables import segments
from casr_studio.formats.labels.tables.units import TypedSheet
from casr_studio.formats.parsing import columns
from casr_studio.formats.parsing.source import Source, by_video
from casr_studio.formats.parsing.table import Table, key_of
from casr_studio.formats.sheet import Sheet

START, STOP, POINT = "start", "stop", "point"
_FLAGS = {
    **dict.fromkeys(("start", "statestart", "begin", "onset"), START),
    **dict.fromkeys(("stop", "statestop", "end", "offset"), STOP),
    **dict.fromkeys(("point", "statepoint"), POINT),
}
_FLAG_KEYS = ("eventtype", "status", "type", "event", "edge")
_OBSERVER_TIMES = ("timerelativesf", "timerelativehmsf", "timerelativehms")


class Mark(NamedTuple):
    """A start, a stop or a point. Marks without a `flag` start and stop in turn."""

    time: float
    flag: str
    label: str
    track: str = ""
    modifiers: str = ""
    comment: str = ""


def note_of(*parts: object) -> str:
    return "; ".join(dict.fromkeys(str(part) for part in parts if part and part != "None"))


def notes_under(table: Table, word: str) -> list[str]:
    """Join each row's cells under the headings that start with a word."""
    found = [table.texts(c) for c, key in enumerate(table.keys) if key.startswith(word)]
    return [
        note_of(*row) if any(row) else "" for row in zip(table.texts(None), *found, strict=True)
    ]


def paired(marks: Iterable[Mark], subject: str) -> tuple[list[Event], list[str]]:
    """Join each start to its stop, and say if some never stop. `subject` names the log."""
    events = []
    running: dict[tuple[str, str, str], Mark] = {}
    # A stop comes before a start at the same time.
    for mark in sorted(marks, key=lambda mark: (mark.time, mark.flag != STOP)):
        time, flag, label, track, modifiers, comment = mark
        key = (label, track, modifiers)
        if flag == POINT:
            events.append(Event(time, time, label, track, note_of(modifiers, comment)))
        elif key in running and flag != START:
            start = running.pop(key)
            note = note_of(modifiers, start.comment, comment)
            events.append(Event(start.time, time, label, track, note))
        elif key not in running and flag != STOP:
            running[key] = mark
        else:
            raise InputError(
                f"{subject}: the {flag.upper()} of {label!r} at {time:g} s does not follow a "
                f"{'STOP' if flag == START else 'START'}. Pair the events, and export them again."
            )
    events += [
        Event(mark.time, math.inf, mark.label, mark.track, note_of(mark.modifiers, mark.comment))
        for mark in running.values()
    ]
    endless = f"{subject}: {counted(len(running), 'state')} never stopped, so run to the end."
    return events, [endless] if running else []


def read_observer(source: Source) -> list[Sheet] | None:
    table = source.table(
        lambda keys: "behavior" in keys and not set(keys).isdisjoint(_OBSERVER_TIMES)
    )
    if table is None:
        return None
    times = table.numbers(table.find(*_OBSERVER_TIMES) or 0).tolist()
    flags = [_FLAGS.get(key_of(text), "") for text in table.texts(table.find("eventtype"))]
    texts = [table.texts(table.find(key)) for key in ("behavior", "subject")]
    marks = list(
        map(Mark, times, flags, *texts, *(notes_under(table, w) for w in ("modifier", "comment")))
    )
    column = table.find("durationsf")
    durations = None if column is None else np.nan_to_num(table.numbers(column, blanks=True))
    sheets = []
    for observation, indices in by_video(table.texts(table.find("observation"))).items():
        rows = [row for row in indices.tolist() if marks[row].label]
        sheet = source.sheet([], in_seconds=True, video_path=observation)
        if durations is None:
            events, notes = paired((marks[row] for row in rows), sheet.subject)
        else:  # Filtered exports keep only the starts.
            kept = ((marks[row], durations[row]) for row in rows if flags[row] != STOP)
            events = [Event(m.time, m.time + d, m.label, m.track, note_of(*m[4:])) for m, d in kept]
            notes = []
        sheets += [replace(sheet, events=Events.of(events), notes=tuple(notes))] if events else []
    return sheets


def read(source: Source) -> list[Sheet] | None:
    """Read a time, a label and a column that says start or stop."""

    def is_header(keys: list[str]) -> bool:
        return not set(keys).isdisjoint(_FLAG_KEYS) and columns.moment_column(keys) is not None

    table = source.table(is_header)
    for column, key in enumerate(table.keys if table else ()):
        assert table is not None
        flags = [_FLAGS.get(key_of(text)) for text in table.texts(column) if key in _FLAG_KEYS]
        if None not in flags and STOP in flags:
            others = list(zip(table.header, table.columns, strict=True))
            del others[column]
            return _flagged(source, table.with_columns(others), list(map(str, flags)))
    return None


def _flagged(source: Source, table: Table, flags: list[str]) -> list[Sheet]:
    column, unit = columns.moment_column(table.keys) or (0, "")
    edges, units = segments.read_edges(source, table, segments.Span(column, column, unit))
    rows, videos, unread = segments.read_events(source, table, edges)
    sheets: list[Sheet] = []
    for video, own in videos.items():
        sheet = TypedSheet(source.name, source.options, rows, False, video, units=units)
        marks = (Mark(rows[i].start, flags[i], *rows[i][2:4], "", rows[i].note) for i in own)
        events, notes = paired(marks, sheet.subject)
        sheets.append(
            replace(sheet, events=Events.of(events), notes=(*unread, *notes), first=edges.min())
        )
    return sheets

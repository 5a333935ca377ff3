"""Logs with a row for each start and each stop, such as The Observer XT's."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.errors import InputError
from casr_studio.core.words import counted
from casr_studio.formats.events import Event, Events
from casr_studio.formats.labels.tables import onsets, row_texts, spans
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
_FLAG_KEYS = ("eventtype", "status", "type", "event", "edge", "action", "state")
_OBSERVER_TIMES = ("timerelativesf", "timerelativehmsf", "timerelativehms")
_OBSERVER_DURATIONS = ("durationsf", "durationhmsf")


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
    clock = table.find(*_OBSERVER_TIMES) or 0
    column = table.find(*_OBSERVER_DURATIONS)
    if column is None and "eventtype" not in table.keys:
        # Nothing says how long a behaviour lasts, so the rows are changes or points.
        headings = {table.keys[clock]: "time (s)", "observation": "video"}
        header = map(headings.get, table.keys, table.header)
        renamed = table.with_columns(zip(header, table.columns, strict=True))
        return onsets.read_table(source, renamed, [])
    times = table.numbers(clock).tolist()
    flags = [_FLAGS.get(key_of(text), "") for text in table.texts(table.find("eventtype"))]
    texts = [table.texts(table.find(key)) for key in ("behavior", "subject")]
    marks = list(
        map(Mark, times, flags, *texts, *(notes_under(table, w) for w in ("modifier", "comment")))
    )
    logs = table.texts(table.find("eventlog"))
    durations = None if column is None else table.numbers(column, blanks=True)
    sheets = []
    for observation, indices in by_video(table.texts(table.find("observation"))).items():
        own = {row: marks[row] for row in indices.tolist() if marks[row].label}
        if len({logs[row] for row in own}) > 1:
            own = {
                row: mark._replace(track=" / ".join(filter(None, [logs[row], mark.track])))
                for row, mark in own.items()
            }
        sheet = source.sheet([], in_seconds=True, video_path=observation)
        try:
            events, notes = _observed(own, durations, sheet.subject)
        except InputError as error:
            sheets.append(replace(sheet, problem=str(error)))
            continue
        if table.keys[clock] == "timerelativehms":
            notes.append(f"{source.name} gives whole seconds. Export Time_Relative_sf for more.")
        sheets += [replace(sheet, events=Events.of(events), notes=tuple(notes))] if events else []
    return sheets


def _observed(
    marks: dict[int, Mark], durations: NDArray[np.float64] | None, subject: str
) -> tuple[list[Event], list[str]]:
    """Go by each row's duration where all starts have one, as filtered exports lack the stops."""
    starts = [row for row, mark in marks.items() if mark.flag == START]
    has_stops = any(mark.flag == STOP for mark in marks.values())
    if durations is None or (has_stops and np.isnan(durations[starts]).any()):
        return paired(marks.values(), subject)
    events, endless = [], []
    for row, mark in marks.items():
        if mark.flag == START and np.isnan(durations[row]):
            endless.append(mark)
        elif mark.flag != STOP:
            stop = mark.time + (0 if np.isnan(durations[row]) else durations[row])
            events.append(Event(mark.time, stop, mark.label, mark.track, note_of(*mark[4:])))
    running, notes = paired(endless, subject)
    return events + running, notes


def read(source: Source) -> list[Sheet] | None:
    """Read a time, a label and a column that says start or stop."""

    def is_header(keys: list[str]) -> bool:
        return not set(keys).isdisjoint(_FLAG_KEYS) and columns.moment_column(keys) is not None

    if (found := source.find_header(is_header)) is None:
        return None
    (_, rows), index = found
    if not any(key_of(cell) in _FLAGS for row in rows[index + 1 :][:3] for cell in row):
        return None
    table = source.table(is_header)
    for column, key in enumerate(table.keys if table else ()):
        assert table is not None
        flags = [_FLAGS.get(key_of(text)) for text in table.texts(column) if key in _FLAG_KEYS]
        if None not in flags and STOP in flags and len(table.keys) > 2:
            others = list(zip(table.header, table.columns, strict=True))
            del others[column]
            return _flagged(source, table.with_columns(others), list(map(str, flags)))
    return None


def _flagged(source: Source, table: Table, flags: list[str]) -> list[Sheet]:
    column, unit = columns.moment_column(table.keys) or (0, "")
    edges, units = spans.read_edges(source, table, spans.Span(column, column, unit))
    rows, videos, unread = row_texts.read_events(source, table, edges)
    sheets: list[Sheet] = []
    for video, own in videos.items():
        sheet = TypedSheet(source.name, source.options, rows, False, video, units=units)
        marks = (Mark(rows[i].start, flags[i], *rows[i][2:4], "", rows[i].note) for i in own)
        events, notes = paired(marks, sheet.subject)
        sheets.append(
            replace(sheet, events=Events.of(events), notes=(*unread, *notes), first=edges.min())
        )
    return sheets

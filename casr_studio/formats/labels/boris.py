"""BORIS projects and their exports. Each subject is a track; modifiers and comments are notes."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from casr_studio.core.errors import InputError
from casr_studio.core.timebase import Timebase
from casr_studio.core.words import counted
from casr_studio.formats.events import Event, Events
from casr_studio.formats.labels.export import Export
from casr_studio.formats.names import bare_name
from casr_studio.formats.parsing.source import Source
from casr_studio.formats.parsing.table import Table, key_of, write_table
from casr_studio.formats.parsing.times import number
from casr_studio.formats.sheet import Placed, Sheet

_NOBODY = "No focal subject"
_PLAYER = re.compile(r"[|;, ]*player #\d+: *", re.IGNORECASE)


@dataclass
class _Observation:
    """`videos` play one after another. Older exports omit their `lengths`, but give the `total`."""

    name: str
    events: list[Event]
    videos: list[str]
    lengths: list[float]
    fps: float | None = None
    offset: float = 0
    total: float | None = None
    first_seen: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def read_project(source: Source) -> list[Sheet] | None:
    if not source.has_keys("observations", "behaviors_conf"):
        return None
    kinds = {kind["code"]: kind["type"] for kind in source.json["behaviors_conf"].values()}
    observations = []
    for name, content in source.json["observations"].items():
        marks = []
        for time, subject, code, modifiers, comment, *_ in content["events"]:
            if code not in kinds:
                raise InputError(
                    f"{source.name}: {code!r} in {name!r} is not in the ethogram. Add it."
                )
            flag = "point" if "point" in kinds[code].lower() else ""
            marks.append(
                (float(time), flag, str(code), str(subject), _note(modifiers), _note(comment))
            )
        players = {key: files for key, files in (content.get("file") or {}).items() if files}
        videos, about = players.get("1", []), content.get("media_info") or {}
        lengths = [float(about.get("length", {}).get(video, math.nan)) for video in videos]
        fps = _rate(about.get("fps", {}).get(videos[0])) if videos else None
        observation = _Observation(
            name, [], videos, lengths, fps, float(content.get("time offset") or 0)
        )
        _pair(marks, observation, source.name)
        if len(players) > 1:
            observation.notes.append(
                f"{source.name}: {name!r} goes to its first player's video only."
            )
        observations.append(observation)
    return _sheets(source, observations)


def is_header(keys: list[str]) -> bool:
    flagged = "status" in keys or "behaviortype" in keys
    return "behavior" in keys and flagged and ("time" in keys or {"starts", "stops"} <= set(keys))


def read_export(source: Source) -> list[Sheet] | None:
    """Read aggregated events, a row per event, or tabular events, a row per start and stop."""
    table = source.table(is_header)
    if table is None:
        return None
    preamble = {key_of(row[0]): row[1].strip() for row in reversed(table.preamble) if len(row) > 1}
    groups = defaultdict(list)
    for index, name in enumerate(table.texts(table.find("observationid"))):
        groups[name or preamble.get("observationid", "")].append(index)
    observations = [_exported(name, table.take(rows), preamble) for name, rows in groups.items()]
    return _sheets(source, observations)


def _exported(name: str, table: Table, preamble: dict[str, str]) -> _Observation:
    def first(*keys: str) -> str:
        column = table.find(*keys)
        return preamble.get(keys[0], "") if column is None else table.rows[0][column].strip()

    def notes_under(word: str) -> list[str]:
        found = [table.texts(c) for c, key in enumerate(table.keys) if key.startswith(word)]
        return [
            _note(*row) if any(row) else "" for row in zip(table.texts(None), *found, strict=True)
        ]

    starts = table.numbers(table.find("starts", "time") or 0)
    codes, subjects = table.texts(table.find("behavior")), table.texts(table.find("subject"))
    subjects = ["" if subject == _NOBODY else subject for subject in subjects]
    if "" in codes:
        raise table.error(codes.index(""), "the event has no behavior. Fill it in.")
    files = table.texts(table.find("mediafilename", "mediafile", "mediafilepath"))
    seen = {
        file: start
        for start, file in sorted(zip(starts, files, strict=True), reverse=True)
        if file not in ("", "NA")
    }
    players = _PLAYER.split(first("source"))
    videos = players[1].split(";") if len(players) > 1 else sorted(seen, key=seen.__getitem__)
    if len(seen) == 1 and len(players) > 1 and players[1] in seen:
        videos = [players[1]]  # One file, whose name may hold a semicolon.
    lengths = [number(part) or math.nan for part in first("mediadurations").split(";")]
    fps = _rate(number(first("fps", "fpsframes").split(";")[0]))
    offset, total = number(first("timeoffsets")) or 0, number(first("totallength"))
    observation = _Observation(name, [], videos, lengths, fps, offset, total, seen)
    modifiers, comments = notes_under("modifier"), notes_under("comment")
    if (column := table.find("stops")) is not None:
        ends = table.numbers(column, blanks=True)
        stops = np.where(np.isnan(ends), starts, ends).tolist()
        notes = map(_note, modifiers, comments) if any(modifiers) else comments
        observation.events = list(map(Event, starts, stops, codes, subjects, notes))
    else:
        flags = [flag.lower() for flag in table.texts(table.find("status", "behaviortype"))]
        if unknown := set(flags) - {"start", "stop", "point"}:
            raise table.error(flags.index(unknown.pop()), "the row is not a START, STOP or POINT.")
        _pair(
            zip(starts, flags, codes, subjects, modifiers, comments, strict=True),
            observation,
            table.file,
        )
    return observation


def _note(*parts: str) -> str:
    return "; ".join(dict.fromkeys(str(part) for part in parts if part and part != "None"))


def _rate(fps: float | None) -> float | None:
    """Undo BORIS's rounding of rates such as 30000/1001."""
    if not fps or not 0 < fps < 1e5:
        return None
    broadcast = round(fps * 1.001) / 1.001
    return broadcast if fps % 1 and abs(broadcast - fps) < 0.005 else fps


def _pair(
    marks: Iterable[tuple[float, str, str, str, str, str]], into: _Observation, file: str
) -> None:
    """Join marks (time, flag, code, subject, modifiers, comment); those with no flag alternate."""
    running: dict[tuple[str, str, str], tuple[float, str]] = {}
    # A stop comes before a start at the same time.
    for time, flag, code, subject, modifiers, comment in sorted(
        marks, key=lambda m: (m[0], m[1] != "stop")
    ):
        key = (code, subject, modifiers)
        if flag == "point":
            into.events.append(Event(time, time, code, subject, _note(modifiers, comment)))
        elif key in running and flag != "start":
            start, opening = running.pop(key)
            into.events.append(
                Event(start, time, code, subject, _note(modifiers, opening, comment))
            )
        elif key not in running and flag != "stop":
            running[key] = (time, comment)
        else:
            raise InputError(
                f"{file}: the {flag.upper()} of {code!r} at {time:g} s does not follow a "
                f"{'STOP' if flag == 'start' else 'START'}. Fix the unpaired events in BORIS."
            )
    for (code, subject, modifiers), (start, comment) in running.items():
        into.events.append(Event(start, math.inf, code, subject, _note(modifiers, comment)))
    if running:
        states = counted(len(running), "state")
        into.notes.append(f"{file}: {states} of {into.name!r} never stopped, so run to the end.")


@dataclass(frozen=True)
class _LastInChain(Sheet):
    """The last of several videos, timed from the start of the first. They end at `total`."""

    total: float = 0

    def place(self, timebase: Timebase | None) -> Placed:
        edges = self.edges()
        if timebase is None or timebase.times is None:
            note = (
                f"{self.file}: without {self.video}'s video, its times count from the first video."
            )
            return replace(self, notes=(*self.notes, note)).place_edges(edges, timebase)
        edges = edges - self.total + timebase.duration_seconds
        if edges.min() < -1:
            raise InputError(_unknown_lengths(self.file))
        return self.place_edges(edges, timebase)


def _unknown_lengths(file: str) -> str:
    return (
        f"{file} times several videos as one, without their lengths. Use the BORIS project "
        "itself, or export it from a current BORIS."
    )


def _sheets(source: Source, observations: Sequence[_Observation]) -> list[Sheet]:
    observations = [observation for observation in observations if observation.events]
    uses = Counter(name for o in observations for name in set(map(bare_name, o.videos)))
    sheets = []
    for observation in observations:
        events = _without_gaps(observation.events, observation.offset)
        blank = source.sheet(
            (), in_seconds=True, fps=observation.fps, notes=tuple(observation.notes)
        )
        for sheet in _per_video(blank, observation, events):
            if uses[sheet.video or ""] > 1:
                named = [
                    e._replace(track=f"{observation.name} {e.track}".strip()) for e in sheet.events
                ]
                sheet = replace(sheet, events=Events.of(named))
            sheets += [sheet] if sheet.events else []
    return sheets


def _without_gaps(events: list[Event], offset: float) -> list[Event]:
    """Take the offset off, and close the millisecond left when one state ends another."""
    starts = {(e.track, round(e.start, 3)): e.start for e in events if e.start < e.stop}
    closed = []
    for start, stop, label, track, note in events:
        if start < stop:
            stop = starts.get((track, round(stop + 0.001, 3)), stop)
        closed.append(Event(start - offset, stop - offset, label, track, note))
    return closed


def _per_video(blank: Sheet, observation: _Observation, events: list[Event]) -> list[Sheet]:
    names, lengths = [bare_name(video) for video in observation.videos], observation.lengths
    if len(names) < 2:
        known = [length for length in (*lengths[:1], observation.total) if length and length > 0]
        video = names[0] if names else observation.name or None
        return [
            replace(
                blank,
                events=Events.of(events),
                video=video,
                duration_seconds=next(iter(known), None),
            )
        ]
    if len(lengths) >= len(names) and np.isfinite(lengths[: len(names)]).all():
        ends = np.cumsum(lengths[: len(names)]).tolist()
        return [
            replace(
                blank,
                events=Events.of(_between(events, start, stop, stop == ends[-1])),
                video=name,
                duration_seconds=stop - start,
            )
            for name, start, stop in zip(names, [0, *ends], ends, strict=False)
        ]
    if len(names) > 2 or observation.total is None or len(observation.first_seen) != 2:
        raise InputError(_unknown_lengths(blank.file))
    seam = observation.first_seen[observation.videos[1]] - observation.offset
    later = Events.of([event for event in events if event.start >= seam])
    return [
        replace(blank, events=Events.of([e for e in events if e.start < seam]), video=names[0]),
        replace(_LastInChain(**vars(blank), total=observation.total), events=later, video=names[1]),
    ]


def _between(events: list[Event], start: float, stop: float, is_last: bool) -> list[Event]:
    """Return the parts of events within one video of a chain, timed from its start."""
    low, high = start or -math.inf, math.inf if is_last else stop
    return [
        Event(max(e.start, low) - start, min(e.stop, high) - start, *e[2:])
        for e in events
        if e.start < high and (e.stop > low or e.start == low)
    ]


def write(export: Export) -> None:
    """Write aggregated events, under the headings of current BORIS."""
    timebase, file = export.timebase, export.video_file
    about = [
        export.name,
        f"player #1:{file}",
        0.0,
        round(timebase.duration_seconds, 3),
        round(timebase.fps, 3),
    ]
    header = ["Observation id", "Source", "Time offset (s)", "Media duration (s)", "FPS (frame/s)"]
    header += ["Subject", "Behavior", "Behavior type", "Start (s)", "Stop (s)", "Duration (s)"]
    rows: list[Sequence[object]] = [[*header, "Media file name", "Comment start", "Comment stop"]]
    for start, stop, label, track, note in export.timed_events(3):
        kind, duration = ("STATE", f"{stop - start:.3f}") if start < stop else ("POINT", "NA")
        times = [f"{start:.3f}", f"{stop:.3f}", duration]
        rows.append([*about, track or _NOBODY, label, kind, *times, file, note, ""])
    write_table(export.path, rows, "\t" if export.path.suffix.lower() == ".tsv" else ",")

"""BORIS projects and their exports. Modifiers and comments are notes.

Each subject is a track, or one for each category where categories overlap.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from casr_studio.core.errors import InputError
from casr_studio.core.timebase import Timebase
from casr_studio.formats.events import Event, Events
from casr_studio.formats.labels.export import Export
from casr_studio.formats.labels.tables.logs import POINT, Mark, note_of, notes_under, paired
from casr_studio.formats.parsing.source import Source
from casr_studio.formats.parsing.table import Table, key_of, write_table
from casr_studio.formats.parsing.times import number
from casr_studio.formats.sheet import Placed, Sheet

_NOBODY = "No focal subject"
_PLAYER = re.compile(r"[|;, ]*player #\d+: *", re.IGNORECASE)


class _Player(NamedTuple):
    """Videos that play one after another from `offset`, or each from its own time of `creation`."""

    videos: list[str]
    lengths: list[float]
    fps: float | None = None
    offset: float = 0
    creation: list[float] | None = None


@dataclass
class _Observation:
    """Older exports omit their videos' lengths, but give the `total`."""

    name: str
    players: list[_Player]
    offset: float = 0
    total: float | None = None
    first_seen: dict[str, float] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problem: str = ""

    def pair(self, marks: Iterable[Mark], file: str) -> None:
        try:
            self.events, self.notes = paired(marks, f"{file} ({self.name})" if self.name else file)
        except InputError as error:
            self.problem = str(error)


def read_project(source: Source) -> list[Sheet] | None:
    if not source.has_keys("observations", "behaviors_conf"):
        return None
    ethogram = source.json["behaviors_conf"].values()
    flags = {kind["code"]: POINT if "point" in kind["type"].lower() else "" for kind in ethogram}
    observations = []
    for name, content in source.json["observations"].items():
        observation = _Observation(name, _players(content), float(content.get("time offset") or 0))
        if unknown := [event[2] for event in content["events"] if event[2] not in flags]:
            observation.problem = (
                f"{source.name}: {unknown[0]!r} in {name!r} is not in the ethogram. Add it."
            )
        else:
            marks = (
                Mark(float(time), flags[code], str(code), str(subject), note_of(how), note_of(note))
                for time, subject, code, how, note, *_ in content["events"]
            )
            observation.pair(marks, source.name)
        observations.append(observation)
    categories = {str(kind["code"]): str(kind.get("category") or "") for kind in ethogram}
    return _sheets(source, observations, categories)


def _players(observation: dict[str, Any]) -> list[_Player]:
    about = observation.get("media_info") or {}
    players: list[_Player] = []
    for key, videos in sorted((observation.get("file") or {}).items()):
        if videos:
            lengths = [float(about.get("length", {}).get(video, math.nan)) for video in videos]
            fps = _rate(about.get("fps", {}).get(videos[0]))
            offset = float(about.get("offset", {}).get(key) or 0) if players else 0
            players.append(_Player(videos, lengths, fps, offset))
    if players and observation.get("media_creation_date_as_offset"):
        # Every time then includes the creation of the video that the first player showed.
        created = [float(about["media_creation_time"][video]) for video in players[0].videos]
        others = [own._replace(offset=own.offset + created[0]) for own in players[1:]]
        players = [players[0]._replace(creation=created), *others * (len(created) == 1)]
    return players or [_Player([], [])]


def is_header(keys: list[str]) -> bool:
    flagged = "status" in keys or "behaviortype" in keys
    return "behavior" in keys and flagged and ("time" in keys or {"starts", "stops"} <= set(keys))


def lists_observations(keys: list[str]) -> bool:
    """Tell the headings of the exported list of observations, which has no events."""
    return keys[:4] == ["observationid", "date", "description", "subjects"]


def read_export(source: Source) -> list[Sheet] | None:
    """Read aggregated events, a row per event, or tabular events, a row per start and stop."""
    table = source.table(is_header)
    if table is None:
        return None
    preamble = {key_of(row[0]): row[1].strip() for row in reversed(table.preamble) if len(row) > 1}
    groups = defaultdict(list)
    for index, name in enumerate(table.texts(table.find("observationid"))):
        groups[name or preamble.get("observationid", "")].append(index)
    observations = [
        _exported(name, table.take(rows) if len(groups) > 1 else table, preamble)
        for name, rows in groups.items()
    ]
    codes, categories = (table.texts(table.find(key)) for key in ("behavior", "behavioralcategory"))
    return _sheets(source, observations, dict(zip(codes, categories, strict=True)))


def _exported(name: str, table: Table, preamble: dict[str, str]) -> _Observation:
    def first(*keys: str) -> str:
        column = table.find(*keys)
        return preamble.get(keys[0], "") if column is None else table.cells(column)[0].strip()

    starts = table.numbers(table.find("starts", "time") or 0).tolist()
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
    lengths = [
        number(part) or math.nan for part in first("mediadurations").split("|")[0].split(";")
    ]
    fps = _rate(number(re.split("[;|]", first("fps", "fpsframes"))[0]))
    offset, total = number(first("timeoffsets")) or 0, number(first("totallength"))
    observation = _Observation(name, [_Player(videos, lengths, fps)], offset, total, seen)
    modifiers, comments = notes_under(table, "modifier"), notes_under(table, "comment")
    if (column := table.find("stops")) is not None:
        ends = table.numbers(column, blanks=True)
        stops = np.where(np.isnan(ends), starts, ends).tolist()
        notes = map(note_of, modifiers, comments) if any(modifiers) else comments
        observation.events = list(map(Event, starts, stops, codes, subjects, notes))
    else:
        flags = [flag.lower() for flag in table.texts(table.find("status", "behaviortype"))]
        if unknown := set(flags) - {"start", "stop", "point"}:
            raise table.error(flags.index(unknown.pop()), "the row is not a START, STOP or POINT.")
        observation.pair(map(Mark, starts, flags, codes, subjects, modifiers, comments), table.file)
    return observation


def _rate(fps: float | None) -> float | None:
    """Undo BORIS's rounding of rates such as 30000/1001."""
    if not fps or not 0 < fps < 1e5:
        return None
    broadcast = round(fps * 1.001) / 1.001
    return broadcast if fps % 1 and abs(broadcast - fps) < 0.005 else fps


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


def _sheets(
    source: Source, observations: Sequence[_Observation], categories: dict[str, str]
) -> list[Sheet]:
    observations = [own for own in observations if own.events or own.problem]
    for observation in observations:
        observation.events = _without_gaps(observation.events, observation.offset)
    if not any(_categories_overlap(own.events, categories) for own in observations):
        categories = {}
    uses = Counter(video for own in observations for video in set(own.players[0].videos))
    sheets = []
    for observation in observations:
        is_repeat = any(uses[video] > 1 for video in observation.players[0].videos)
        prefix = f"{observation.name} " * is_repeat
        events = (
            [
                e._replace(
                    track=(
                        prefix + " / ".join(filter(None, [e.track, categories.get(e.label)]))
                    ).strip()
                )
                for e in observation.events
            ]
            if prefix or categories
            else observation.events
        )
        for camera, player in enumerate(observation.players):
            about = {"observation": observation.name, "camera": camera, "fps": player.fps}
            empty = source.sheet((), in_seconds=True, notes=tuple(observation.notes), **about)
            empty = replace(empty, problem=observation.problem, camera_seconds=player.offset)
            found = _per_video(empty, observation, player, events)
            sheets += [sheet for sheet in found if len(sheet.events) or sheet.problem]
    return sheets


def _categories_overlap(events: list[Event], categories: dict[str, str]) -> bool:
    """Tell categories that are coded side by side from those that only sort an ethogram."""
    if len(set(categories.values())) < 2:
        return False
    stops: dict[str, dict[str, float]] = defaultdict(dict)
    for start, stop, label, track, _ in sorted(e for e in events if e.start < e.stop):
        category, running = categories[label], stops[track]
        if any(end > start for other, end in running.items() if other != category):
            return True
        running[category] = max(stop, running.get(category, stop))
    return False


def _without_gaps(events: list[Event], offset: float) -> list[Event]:
    """Take the offset off, and close the millisecond left when one state ends another."""
    starts = {(e.track, round(e.start, 3)): e.start for e in events if e.start < e.stop}
    closed = []
    for start, stop, label, track, note in events:
        if start < stop:
            stop = starts.get((track, round(stop + 0.001, 3)), stop)
        closed.append(Event(start - offset, stop - offset, label, track, note))
    return closed


def _per_video(
    empty: Sheet, observation: _Observation, player: _Player, events: list[Event]
) -> list[Sheet]:
    videos, lengths = player.videos or [observation.name], player.lengths
    if len(videos) == 1:
        known = [length for length in (*lengths[:1], observation.total) if length and length > 0]
        all_of = Events.of(events)
        timed = all_of.at(all_of.edges - (player.creation[0] if player.creation else player.offset))
        duration = next(iter(known), None)
        return [replace(empty, events=timed, video_path=videos[0], duration_seconds=duration)]
    if len(lengths) >= len(videos) and np.isfinite(lengths[: len(videos)]).all():
        starts = (
            player.creation
            or (player.offset + np.cumsum([0, *lengths[: len(videos) - 1]])).tolist()
        )
        stops = [start + length for start, length in zip(starts, lengths, strict=False)]
        lows = [-math.inf if start == min(starts) else start for start in starts]
        highs = [math.inf if stop == max(stops) else stop for stop in stops]
        return [
            replace(
                empty,
                events=_between(events, low, high, start),
                video_path=video,
                duration_seconds=length,
            )
            for video, start, length, low, high in zip(
                videos, starts, lengths, lows, highs, strict=False
            )
        ]
    if len(videos) > 2 or observation.total is None or len(observation.first_seen) != 2:
        return [replace(empty, video_path=videos[0], problem=_unknown_lengths(empty.file))]
    seam = observation.first_seen[videos[1]] - observation.offset
    all_of = Events.of(events)
    is_later = all_of.edges[0] >= seam
    last = _LastInChain(**vars(empty), total=observation.total)
    return [
        replace(empty, events=all_of.take(~is_later), video_path=videos[0]),
        replace(last, events=all_of.take(is_later), video_path=videos[1]),
    ]


def _between(events: list[Event], low: float, high: float, start: float) -> Events:
    """Return the parts of events within one video of a chain, timed from its start."""
    return Events.of(
        [
            Event(max(e.start, low) - start, min(e.stop, high) - start, *e[2:])
            for e in events
            if e.start < high and (e.stop > low or e.start == low)
        ]
    )


def write(export: Export) -> None:
    """Write aggregated events, under the headings of current BORIS."""
    timebase, file = export.timebase, export.video_file
    about = [
        export.name,
        f"player #1:{file}",
        0.0,
        round(export.lead_seconds + timebase.duration_seconds, 3),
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

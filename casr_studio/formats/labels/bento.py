"""BENTO's .annot files. Each channel is a track.

Bouts are frames counted from 1 with their ends included, which newer files divide by the rate.
"""

import re
from dataclasses import replace

import numpy as np

from casr_studio.core.errors import InputError
from casr_studio.formats.events import UNLABELLED_WORD, Event, Events
from casr_studio.formats.parsing.source import Source
from casr_studio.formats.parsing.table import key_of
from casr_studio.formats.parsing.times import number
from casr_studio.formats.sheet import Sheet

_CHANNEL = re.compile(r"(.*?)-{5,}")
_MOVIE = re.compile(r"\S.*?\.(?:seq|avi|mp4|mov|mkv|mpg|wmv)\b", re.IGNORECASE)
_USUAL_RATE = 30


def read(source: Source) -> list[Sheet] | None:
    if not key_of(source.head.lstrip()).startswith("bentoannotationfile"):
        return None
    bouts, in_seconds = _bouts(source)
    events = Events.of(bouts)
    rate = _stated(source, "framerate")
    edges = np.round(events.edges * (rate or _USUAL_RATE)) if in_seconds else events.edges
    events = events.at(edges - [[1], [0]])
    first, last = _bound(source, "start", rate) or 1, _bound(source, "stop", rate) or 0
    if len(events) and not last % 1 and events.edges.max() <= last:
        before = (0, min(first - 1, events.edges.min()))
        spans = [span for span in (before, (last, np.inf)) if span[0] < span[1]]
        tracks = dict.fromkeys(events.tracks)
        unseen = [Event(a, b, UNLABELLED_WORD, track) for track in tracks for a, b in spans]
        events = Events.joined([events, Events.of(unseen)])
    movies = _MOVIE.findall(source.head.partition("ile(s):")[2].partition("Stimulus")[0])
    sheet = source.sheet(events, in_seconds=False, fps=rate, counted_at=rate)
    cameras = enumerate(movies or [""])
    return [replace(sheet, video_path=m, camera=n) for n, m in cameras] if len(events) else []


def _stated(source: Source, what: str) -> float | None:
    found = re.search(rf"Annotation {what}:([^\r\n]*)", source.head)
    return number(found[1]) if found else None


def _bound(source: Source, edge: str, rate: float | None) -> float | None:
    """Return the first or last frame that was annotated, which newer files give as a time."""
    seconds = _stated(source, f"{edge} time")
    if seconds is None:
        return _stated(source, f"{edge} frame")
    return round(seconds * (rate or _USUAL_RATE))


def _bouts(source: Source) -> tuple[list[Event], bool]:
    """Also tell whether they are in seconds, which BENTO tells by a point in any of the cells."""
    events, channel, behaviour, in_seconds = [], None, "", False
    for line_number, line in enumerate(map(str.strip, source.lines()), 1):
        if heading := _CHANNEL.fullmatch(line):
            channel, behaviour = heading[1], ""
        elif line.startswith(">"):
            behaviour = line[1:].strip()
        elif channel is not None and line and not line.lower().startswith("start"):
            start, stop = (number(cell) for cell in [*line.split(), ""][:2])
            if start is None or stop is None or not behaviour:
                raise InputError(
                    f"{source.name}, line {line_number}: {line[:60]!r} is not a bout's start and "
                    "stop. Correct it, or save the file again from BENTO."
                )
            events.append(Event(start, stop, behaviour, channel))
            in_seconds |= "." in line or bool(start % 1 or stop % 1)
    return events, in_seconds

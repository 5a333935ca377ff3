"""SRT and WebVTT subtitles: each cue's text is a label."""

import html
import re

from casr_studio.core.errors import InputError
from casr_studio.formats.events import UNNAMED, Event
from casr_studio.formats.labels.export import Export
from casr_studio.formats.parsing.source import Source
from casr_studio.formats.parsing.text import one_line, split_lines, write_text
from casr_studio.formats.parsing.times import clock
from casr_studio.formats.sheet import Sheet

_TIME = r"(?:(\d{1,5}):)?(\d\d?):(\d\d(?:[.,]\d{1,6})?)"
_TIMING = re.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}(?:\s|$)")
_VOICE = re.compile(r"<v(?:\.[^ >]*)? ([^<>]*)>")


def read_vtt(source: Source) -> list[Sheet] | None:
    return _read(source, is_vtt=True) if _is_vtt(source) else None


def read_srt(source: Source) -> list[Sheet] | None:
    is_srt = not _is_vtt(source) and any(map(_TIMING.match, split_lines(source.head[:2000])))
    return _read(source, is_vtt=False) if is_srt else None


def _is_vtt(source: Source) -> bool:
    return source.head.lstrip().startswith("WEBVTT")


def _read(source: Source, *, is_vtt: bool) -> list[Sheet]:
    cues: list[tuple[float, float, list[str]]] = []
    text: list[str] | None = None
    for number, line in enumerate(source.lines(), 1):
        if timing := _TIMING.match(line):
            if text and text[-1].strip().isdigit() and len(text) > 1:
                text.pop()  # This cue's number, with no empty line before it.
            h, m, s, end_h, end_m, end_s = (float(n.replace(",", ".")) for n in timing.groups("0"))
            text = []
            cues.append((3600 * h + 60 * m + s, 3600 * end_h + 60 * end_m + end_s, text))
        elif not line.strip():
            text = None
        elif text is not None:
            text.append(line)
        elif "->" in line or re.match(r"\s*\d+:\d\d:\d\d", line):
            raise InputError(
                f"{source.name}, line {number}: {line[:60]!r} is not a cue's timing, such as "
                "'00:01:15,500 --> 00:01:20,000'. Correct it."
            )
    events = [_event(start, stop, " ".join(text), is_vtt) for start, stop, text in cues]
    return [source.sheet(events, in_seconds=True)] if events else []


def _event(start: float, stop: float, text: str, is_vtt: bool) -> Event:
    track = ""
    if is_vtt and ("<" in text or "&" in text):
        track = html.unescape(voice[1]) if (voice := _VOICE.match(text)) else ""
        text = html.unescape(re.sub(r"<[^<>]*>", "", text))
    return Event(start, stop, one_line(text) or UNNAMED, track)


def write_srt(export: Export) -> None:
    export.respell(lambda text: one_line(text).replace("-->", "->"), labels_only=True)
    events = sorted(
        export.timed_events(points=False, notes=False, tracks=False), key=lambda e: e.start
    )
    cues = (
        f"{number}\n{clock(start, ',')} --> {clock(stop, ',')}\n{label}\n\n"
        for number, (start, stop, label, *_) in enumerate(events, 1)
    )
    write_text(export.path, "".join(cues))


def write_vtt(export: Export) -> None:
    """Write several tracks as voices."""
    export.respell(one_line)
    cues = ["WEBVTT\n\n"]
    for event in sorted(export.timed_events(points=False, notes=False), key=lambda e: e.start):
        voice = f"<v {html.escape(event.track, False)}>" if len(export.tracks) > 1 else ""
        text = html.escape(event.label, False)
        cues.append(f"{clock(event.start)} --> {clock(event.stop)}\n{voice}{text}\n\n")
    write_text(export.path, "".join(cues))

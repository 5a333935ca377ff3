"""Label Studio timelines, whose frames count from 1, with inclusive ends, at the project's rate."""

import math
import re
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

import numpy as np

from casr_studio.core.errors import AmbiguousError
from casr_studio.core.tracks import Role
from casr_studio.core.words import counted
from casr_studio.formats.events import UNNAMED, BareEvent, Events
from casr_studio.formats.labels.export import Export
from casr_studio.formats.names import VIDEO_SUFFIXES, bare_name
from casr_studio.formats.parsing.source import Source
from casr_studio.formats.parsing.text import write_json
from casr_studio.formats.sheet import Clock, Sheet

_USUAL_RATE = 24


def read(source: Source) -> list[Sheet] | None:
    if source.json is None or '"timelinelabels"' not in source.text:
        return None
    sheets = []
    for item in source.json if isinstance(source.json, list) else [source.json]:
        task = item["task"] if isinstance(item.get("task"), dict) else item
        data = task.get("data", task)
        made = item.get("annotations") or [item.get("annotation") or _minimal(item)]
        for role, sets in ((Role.TRUTH, made), (Role.PREDICTION, task.get("predictions") or [])):
            kept = [s for s in sets if isinstance(s, dict) and not s.get("was_cancelled")]
            events, others = _events(kept, role)
            if not events:
                continue
            left_out = f"{source.name}: {counted(others, 'result')} of other kinds left out."
            notes = (left_out,) if others else ()
            options = replace(source.options, label_fps=_rate(source, item, data, events))
            sheets.append(
                Sheet(
                    source.name,
                    options,
                    Events.of(events),
                    False,
                    _video(data),
                    notes=notes,
                    clock=Clock.PLAYER,
                    role=role,
                )
            )
    return sheets


def _minimal(item: dict[str, Any]) -> dict[str, Any]:
    """Read a task of the JSON-MIN export as an annotation."""
    results = [
        {"from_name": name, "value": value}
        for name, values in item.items()
        if isinstance(values, list)
        for value in values
        if isinstance(value, dict) and "ranges" in value
    ]
    return {"result": results or item.get("result", [])}


def _events(sets: list[dict[str, Any]], role: Role) -> tuple[list[BareEvent], int]:
    events, others = [], 0
    for number, found in enumerate(sets, 1):
        results = [result for result in found["result"] if "ranges" in result.get("value", {})]
        others += len(found["result"]) - len(results)
        several = len({result.get("from_name") for result in results}) > 1
        author = "Prediction" if role is Role.PREDICTION else ""
        author = f"{author or 'Annotation'} {number}" if len(sets) > 1 else author
        for result in results:
            track = " ".join(filter(None, [author, result["from_name"] if several else ""]))
            note = "; ".join((result.get("meta") or {}).get("text") or [])
            events += [
                (float(span["start"]) - 1, float(span["end"]), str(label), track, note)
                for label in result["value"].get("timelinelabels") or [UNNAMED]
                for span in result["value"]["ranges"]
            ]
    return events, others


def _video(data: dict[str, Any]) -> str:
    texts = (value for value in data.values() if isinstance(value, str))
    named = (text for text in texts if any(suffix in text.lower() for suffix in VIDEO_SUFFIXES))
    address = data.get("video") or next(named, "")
    if "://" in address or address.startswith("/data/"):
        address = unquote(address.partition("?d=")[2] or address.partition("?")[0])
    return re.sub(r"^[0-9a-f]{8}-", "", bare_name(address)) if "upload/" in address else address


def _rate(
    source: Source, item: dict[str, Any], data: dict[str, Any], events: list[BareEvent]
) -> float:
    project = item.get("project")
    config = project.get("label_config", "") if isinstance(project, dict) else ""
    configured = re.search(r'framerate="(\$?[\w.]+)"', config, re.IGNORECASE)
    stated = configured[1] if configured else data.get("label_fps")
    if isinstance(stated, str) and stated.startswith("$"):
        stated = data.get(stated[1:])
    rate = source.options.label_fps
    is_set = stated is not None if configured else stated == 0
    if not rate and is_set and not _is_rate(str(stated)):
        return _USUAL_RATE  # Label Studio falls back on it for 0, and for what is no number.
    if not rate and stated:
        rate = source.options.answered("label_fps", str(stated)).label_fps
    if rate:
        # Label Studio takes a frameRate below 1 for seconds per frame.
        return 1 / rate if rate < 1 else rate
    last = max(stop for _, stop, *_ in events)
    raise AmbiguousError(
        f"{source.name} counts frames at its Label Studio project's frameRate, which it omits. "
        f"That is {_USUAL_RATE} unless it was set; the labels would then end at "
        f"{last / _USUAL_RATE:,.1f} s.",
        "label_fps",
    )


def _is_rate(text: str) -> bool:
    try:
        return abs(float(text)) > 0
    except ValueError:
        return False


def write(export: Export) -> None:
    """Count at the video's rate or, where that varies, at one fine enough to tell its frames."""
    timebase = export.timebase
    times = timebase.seconds(np.arange(timebase.frames + 1)) + export.lead_seconds
    rate = max(round(timebase.fps, 6), 1)
    counted_back = np.round(times * rate) / rate - export.lead_seconds
    if abs(counted_back - times + export.lead_seconds).max() > 0.49 * np.diff(times).min():
        rate = max(math.ceil(1.05 / max(np.diff(times).min(), 1e-4)), 1)
    results = []
    for number, (start, stop, label, track, note) in enumerate(export.timed_events(points=False)):
        span = {"start": round(start * rate) + 1, "end": round(stop * rate)}
        result = {
            "id": f"r{number}",
            "type": "timelinelabels",
            "from_name": (track if len(export.tracks) > 1 else "") or "videoLabels",
            "to_name": "video",
            "value": {"ranges": [span], "timelinelabels": [label]},
        }
        results.append(result | {"meta": {"text": [note]}} if note else result)
    data = {"video": export.video_file, "label_fps": rate}
    write_json(export.path, [{"data": data, "annotations": [{"result": results}]}])
    tags = ", and give each track a TimelineLabels tag of its name" * (len(export.tracks) > 1)
    export.losses.append(
        f'{export.path.name}: set frameRate="{rate:g}" on the project\'s Video tag{tags}.'
    )

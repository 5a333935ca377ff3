"""ActivityNet's JSON, which THUMOS and COIN share."""

from typing import Any

from casr_studio.core.tracks import Role
from casr_studio.formats.events import UNNAMED, BareEvent
from casr_studio.formats.labels.export import Export
from casr_studio.formats.parsing.source import Source
from casr_studio.formats.parsing.text import write_json
from casr_studio.formats.sheet import Sheet

_NAME_KEYS = ("label", "label_name", "class", "class_name", "name", "action", "category")
_ID_KEYS = ("label_id", "class_id")


def read(source: Source) -> list[Sheet] | None:
    if not isinstance(source.json, dict) or '"segment"' not in source.text:
        return None
    role = Role.PREDICTION if "results" in source.json else Role.TRUTH
    videos: Any = source.json.get("database", source.json.get("results", source.json))
    sheets = []
    for video, entry in videos.items():
        about = entry if isinstance(entry, dict) else {"annotations": entry}
        found = about.get("annotations", about.get("annotation"))
        if found and isinstance(found, list):
            duration = float(about.get("duration") or 0) or None
            details = {"video_path": video, "duration_seconds": duration, "role": role}
            try:
                events = list(map(_event, found))
            except (KeyError, TypeError, ValueError):
                events = []
                details["problem"] = (
                    f"{source.name} ({video}) has an annotation whose 'segment' is not a start "
                    "and an end in seconds. Correct it."
                )
            sheets.append(source.sheet(events, in_seconds=True, **details))
    return sheets


def _event(item: dict[str, Any]) -> BareEvent:
    start, stop = item["segment"]
    note = f"score {item['score']}" if "score" in item else ""
    given = [item[key] for key in (*_NAME_KEYS, *_ID_KEYS) if item.get(key) not in (None, "")]
    names = (value for value in given if isinstance(value, str) and not value.isdigit())
    label = next(names, str(given[0]) if given else UNNAMED)
    return float(start), float(stop), label, "", note


def write(export: Export) -> None:
    events = export.timed_events(points=False, notes=False, tracks=False)
    entry = {
        "subset": "training",
        "duration": round(export.timebase.duration_seconds, 6),
        "annotations": [{"segment": [e.start, e.stop], "label": e.label} for e in events],
    }
    write_json(export.path, {"database": {export.name: entry}})

"""VGG Image Annotator 3 projects and CSV exports. Each attribute is a track."""

import json
import re
from collections.abc import Iterable
from typing import Any

from casr_studio.core.words import counted
from casr_studio.formats.events import UNNAMED, Events
from casr_studio.formats.labels.export import Export
from casr_studio.formats.parsing.source import Source, by_video
from casr_studio.formats.parsing.text import write_json
from casr_studio.formats.sheet import Sheet

_NOTE = "note"
_DEFAULT = "TEMPORAL-SEGMENTS"
_PLACEHOLDER = "_DEFAULT"
"""What VIA calls a timeline that nobody has named."""
_TEXT, _CHECKBOX, _SELECT = 1, 2, 4

_Item = tuple[str, list[Any], list[Any], dict[str, Any]]
"""A video file, its times, its region, and its values by attribute."""


def read_project(source: Source) -> list[Sheet] | None:
    if not source.has_keys("metadata", "attribute", "file", "view"):
        return None
    project = source.json
    files = {
        key: project["file"][str(view["fid_list"][0])]["fname"]
        for key, view in project["view"].items()
    }
    items = (
        (files[str(m["vid"])], m["z"], m.get("xy", []), m["av"])
        for m in project["metadata"].values()
    )
    return _sheets(source, items, project["attribute"])


def is_header(keys: list[str]) -> bool:
    return keys[0].endswith("metadataid") and {"filelist", "metadata"} <= set(keys)


def read_csv(source: Source) -> list[Sheet] | None:
    table = source.table(is_header)
    if table is None:
        return None

    def parsed(key: str) -> list[Any]:
        return [json.loads(text or "[]") for text in table.texts(table.find(key))]

    times = parsed("temporalcoordinates")
    if "temporalsegmentstart" in table.keys:
        edges = (table.numbers(table.keys.index(f"temporalsegment{e}")) for e in ("start", "end"))
        times = list(zip(*edges, strict=True))
    defined = re.search(r"^# *ATTRIBUTE *= *(\{.*\})", source.head, re.MULTILINE)
    files = [names[0] for names in parsed("filelist")]
    items = zip(files, times, parsed("spatialcoordinates"), parsed("metadata"), strict=True)
    return _sheets(source, items, json.loads(defined[1]) if defined else {})


def _sheets(source: Source, items: Iterable[_Item], attributes: dict[str, Any]) -> list[Sheet]:
    videos, events, others = [], [], 0
    for video, times, region, values in items:
        if region or not times:
            others += 1
            continue
        labels, note = [], ""
        for key, value in (values or {}).items():
            attribute = attributes.get(key, {})
            name, options = attribute.get("aname", key), attribute.get("options") or {}
            chosen = (
                str(value).split(",")
                if options and attribute["type"] == _CHECKBOX
                else [str(value)]
            )
            if name == _NOTE and not options:
                note = str(value)
            else:
                track = "" if name == _DEFAULT else str(name)
                labels += [(str(options.get(choice, choice)), track) for choice in chosen if choice]
        labels = [pair for pair in labels if pair[0] != _PLACEHOLDER] or labels
        for label, track in labels or [(UNNAMED, "")]:
            videos.append(video)
            events.append((float(times[0]), float(times[-1]), label, track, note))
    notes = (f"{source.name}: {counted(others, 'region')} or whole-file tags left out.",)
    columns = Events.of(events)
    return [
        source.sheet(
            columns.take(own),
            in_seconds=True,
            video_path=video,
            notes=notes if others else (),
        )
        for video, own in by_video(videos).items()
    ]


def write(export: Export) -> None:
    ids = {label: str(index) for index, label in enumerate(export.labels)}
    keys: dict[tuple[str, int, int], str] = {}

    def attribute(name: str, kind: int, times: int) -> str:
        """Number each attribute when it is first used. Points and spans cannot share one."""
        return keys.setdefault((name, kind, times), str(len(keys) + 1))

    metadata = {}
    for number, (start, stop, label, track, note) in enumerate(export.timed_events()):
        times = [start, stop] if start < stop else [start]
        values = {attribute(track or _DEFAULT, _SELECT, len(times)): ids[label]}
        if note:
            values[attribute(_NOTE, _TEXT, len(times))] = note
        metadata[f"1_{number:08}"] = {"vid": "1", "flg": 0, "z": times, "xy": [], "av": values}
    attributes = {
        key: {
            "aname": name,
            "anchor_id": f"FILE1_Z{times}_XY0",
            "type": kind,
            "desc": "",
            "options": dict(enumerate(export.labels)) if kind == _SELECT else {},
            "default_option_id": "",
        }
        for (name, kind, times), key in keys.items()
    }
    project = {
        "pid": "__VIA_PROJECT_ID__",
        "rev": "__VIA_PROJECT_REV_ID__",
        "rev_timestamp": "__VIA_PROJECT_REV_TIMESTAMP__",
        "pname": export.name,
        "creator": "CASR Studio",
        "created": 0,
        "vid_list": ["1"],
    }
    editors = ("file", "spatial", "temporal_segment")
    interface = {f"{editor}_metadata_editor_visible": True for editor in editors}
    config = {
        "file": {"loc_prefix": dict.fromkeys("1234", "")},
        "ui": {"file_content_align": "center", "spatial_region_label_attribute_id": ""} | interface,
    }
    content = {
        "project": project,
        "config": config,
        "attribute": attributes,
        "file": {"1": {"fid": "1", "fname": export.video_file, "type": 4, "loc": 1, "src": ""}},
        "metadata": metadata,
        "view": {"1": {"fid_list": ["1"]}},
    }
    write_json(export.path, content)

"""The headings that people give a table's columns, as `table.key_of` reduces them."""

import re

_NAMES = (
    *("label", "labels", "labelname", "behavior", "behaviour", "action", "actionlabel"),
    *("actionname", "activity", "classname", "class", "phase", "gesture"),
)
_IDS = ("labelid", "classid", "actionid", "activityid")
LABEL = (
    *(*_NAMES, "step", "event", "annotation", "category", "state", "code", "tag", "task", "verb"),
    *("value", "text", "name", *_IDS),
)
_COMPOUNDS = tuple(
    subject + part
    for subject in ("action", "activity", "behavior", "behaviour", "class", "gesture", "phase")
    for part in ("label", "name", "id", "code")
)
_ANSWERS = ("annotation", "groundtruth", "target", "syllable", "motif", "cluster")
SURE_LABEL = (*_NAMES, *_IDS, *_COMPOUNDS, *_ANSWERS)
"""The headings that mean labels even beside measurements."""
OTHER_LABEL = re.compile(
    r"(label|class|action|activity|behaviou?r|gesture|phase|event|category|step)"
    r"(label|name|text|type|class|cls|code|id|idx|index)|type"
)
"""Further headings of labels, which tables of measurements have always kept as features."""
TRACK = ("track", "tier", "subject", "annotator", "rater", "coder", "observer", "layer")
NOTE = ("note", "notes", "comment", "comments", "remark", "remarks", "narration", "description")
SCORE = ("likelihood", "score", "p", "prob", "probability", "conf", "confidence", "visibility")
VIDEO = (
    *("video", "videoid", "videoname", "videofile", "recording", "file", "filename"),
    *("mediafile", "media", "clip"),
)
OTHER_VIDEO = re.compile(r"(video|movie|recording|youtube)(file)?(name|path|id|url)?")
MEDIA_FILE = re.compile(
    r"(clip|media|audio|sound|session|sequence|vid)(file)?(name|path|url|file)"
    r"|(notated|source|input|file)(file)?(path|file)(name)?"
)
"""Headings that name a recording only in a table that has no surer one."""

_UNITS = {
    "frames": r"f|fr|frames?(?:no|number|index|idx|id)?",
    "milliseconds": r"ms|msec|millis|milliseconds?",
    "seconds": r"s|secs?|seconds?|ssmsec|(?:hh?)?mm?ss(?:ms)?|timestamp|timecode",
    "minutes": r"mins?|minutes?",
}
_EDGES = {
    "start": r"start|begin|beginning|onset|init|from|first|in",
    "stop": r"stop|end|offset|to|until|finish|last|out",
    "duration": r"duration|dur|length",
}
_FRAME_COUNTS = ("nframes", "numframes")
_UNIT = "|".join(_UNITS.values())
_SUBJECT = r"(?:temporal)?(?:segment|event|action|activity|behaviou?r|bout|phase|interval)?"
_HEADINGS = {
    edge: re.compile(rf"{_SUBJECT}(time|t|{_UNIT})?(?:{words})(time|t)?(?:in)?({_UNIT})?")
    for edge, words in _EDGES.items()
}
_MOMENT = re.compile(rf"(time|t|position)?(?:in)?({_UNIT})?")


def edge_columns(keys: list[str], edge: str) -> dict[str, int]:
    """Find the 'start', 'stop' or 'duration' columns by unit, which is 'time' or '' if unsaid."""
    columns: dict[str, int] = {}
    for column, key in enumerate(keys):
        if match := _HEADINGS[edge].fullmatch(key):
            columns.setdefault(_unit(match[3] or match[1] or match[2]), column)
        elif edge == "duration" and key in _FRAME_COUNTS:
            columns.setdefault("frames", column)
    return columns


def moment_unit(key: str) -> str | None:
    """Return the unit of a heading such as 'Frame' or 'Time (s)', or None for any other."""
    if key in ("", "f", "s", "in", "min") or not (match := _MOMENT.fullmatch(key)):
        return None
    return _unit(match[2] or match[1].replace("position", ""))


def moment_column(keys: list[str]) -> tuple[int, str] | None:
    """Find the column that gives each row's frame or time, and its unit."""
    found = {unit: c for c, key in enumerate(keys) if (unit := moment_unit(key)) is not None}
    found = found or edge_columns(keys, "start") or ({"frames": 0} if not keys[0] else {})
    unit = "frames" if "frames" in found else next(iter(found), None)
    return None if unit is None else (found[unit], unit)


def is_time_heading(key: str) -> bool:
    if key in _FRAME_COUNTS or moment_unit(key) is not None:
        return True
    return any(form.fullmatch(key) for form in _HEADINGS.values())


def _unit(word: str | None) -> str:
    units = (unit for unit, words in _UNITS.items() if re.fullmatch(words, word or ""))
    return next(units, "time" if word else "")

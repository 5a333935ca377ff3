"""The headings that people give a table's columns, as `table.key_of` reduces them."""

import re

LABEL = (
    *("label", "labels", "labelname", "behavior", "behaviour", "action", "actionlabel"),
    *("actionname", "activity", "classname", "class", "phase", "gesture", "step", "event"),
    *("annotation", "category", "state", "code", "tag", "task", "verb", "value", "text", "name"),
)
TRACK = ("track", "tier", "subject", "annotator", "rater", "coder", "observer", "layer")
NOTE = ("note", "notes", "comment", "comments", "remark", "remarks", "narration", "description")
VIDEO = (
    *("video", "videoid", "videoname", "videofile", "recording", "file", "filename"),
    *("mediafile", "media", "clip"),
)
FRAME = ("frame", "frames", "frameindex", "frameidx", "frameid", "framenumber", "frameno")
TIME = ("time", "times", "timestamp", "seconds", "timesec", "timeseconds", "t")

_UNITS = {
    "frames": r"f|fr|frames?(?:no|number|index|idx|id)?",
    "milliseconds": r"ms|msec|millis|milliseconds?",
    "seconds": r"s|secs?|seconds?|ssmsec|(?:hh?)?mm?ss(?:ms)?|timestamp",
    "minutes": r"mins?|minutes?",
}
_EDGES = {
    "start": r"start|begin|beginning|onset|from|first|in",
    "stop": r"stop|end|offset|to|until|finish|last|out",
    "duration": r"duration|dur|length",
}
_UNIT = "|".join(_UNITS.values())
_HEADINGS = {
    edge: re.compile(
        rf"(?:temporal)?(?:segment|event|action)?(time|t|{_UNIT})?(?:{words})(time|t)?(?:in)?({_UNIT})?"
    )
    for edge, words in _EDGES.items()
}


def edge_columns(keys: list[str], edge: str) -> dict[str, int]:
    """Find the 'start', 'stop' or 'duration' columns by unit, which is 'time' or '' if unsaid."""
    columns: dict[str, int] = {}
    for column, key in enumerate(keys):
        if match := _HEADINGS[edge].fullmatch(key):
            word = match[3] or match[1] or match[2] or ""
            units = (unit for unit, words in _UNITS.items() if re.fullmatch(words, word))
            columns.setdefault(next(units, "time" if word else ""), column)
    return columns

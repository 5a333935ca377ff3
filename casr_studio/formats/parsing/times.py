"""Numbers and times as people type them."""

import math
import re
from collections.abc import Iterable, Sequence

_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]?\d(?:\.\d*)?)")
_SPELLED = re.compile(r"(?:(\d+) ?h ?)?(?:(\d+) ?m(?:in)? ?)?(?:([\d.]+) ?s(?:ecs?|econds?)?)?")
_TIMECODE = re.compile(r"(\d+:\d\d:\d\d)[:;](\d\d)")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}([,.' \xa0\u202f’])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_DOUBTFUL = re.compile(r"-?[1-9]\d{0,2}([.,])\d{3}")
_MOST_CHARACTERS = 40


def number(cell: str, grouping: str = "", fps: float | None = None) -> float | None:
    """Read 75.5, 75,5 or 1,075.5, and in seconds 1:15.5, 1m 15s or, given `fps`, 00:01:15:12.

    The mark in 1,250 or 1.250 is a decimal mark, unless it is in `grouping`.
    """
    text = cell.strip().lstrip("'").replace("−", "-")
    if not text or len(text) > _MOST_CHARACTERS or "_" in text:
        return None
    grouped = _GROUPED.fullmatch(text)
    if grouped and (grouped[1] in grouping or not _DOUBTFUL.fullmatch(text)):
        text = text.replace(grouped[1], "")
    text = text.replace(",", ".")
    try:
        if fps and (code := _TIMECODE.fullmatch(text)):
            whole = number(code[1])
            return None if whole is None else whole + int(code[2]) / fps
        if clock := _CLOCK.fullmatch(text.removeprefix("-")) or _SPELLED.fullmatch(text.lower()):
            hours, minutes, seconds = (float(part or 0) for part in clock.groups())
            return (3600 * hours + 60 * minutes + seconds) * (-1 if text[0] == "-" else 1)
        value = float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def is_timecode(cell: str) -> bool:
    return _TIMECODE.fullmatch(cell.strip()) is not None


def is_time(cell: str) -> bool:
    return number(cell, fps=1) is not None


def names_its_unit(cells: Iterable[str]) -> bool:
    """Tell whether any cell is a clock time or has a unit, as 1:15 and 75s do."""
    return any(map("".join(cells).__contains__, ":smh"))


def grouping_mark(cells: Sequence[str]) -> tuple[str, bool]:
    """Find the mark that may group thousands in cells such as 1,250, and whether it surely does.

    It surely does where other cells use the other mark for decimals, or group with it twice.
    """
    doubtful: set[str] = set()
    decimal: set[str] = set()
    grouping: set[str] = set()
    joined = "".join(cells)
    marks = {mark for mark in ".," if mark in joined}
    for cell in map(str.strip, cells):
        if decimal >= marks:
            return "", False
        if match := _DOUBTFUL.fullmatch(cell):
            doubtful.add(match[1])
        elif match := _GROUPED.fullmatch(cell):
            grouping.add(match[1])
        elif "." in cell or "," in cell:
            decimal.add("." if "." in cell else ",")
    marks = doubtful - decimal
    return (marks.pop(), bool(decimal or grouping)) if len(marks) == 1 else ("", False)


def clock(seconds: float, mark: str = ".") -> str:
    """Spell a time as hh:mm:ss.mmm."""
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{mark}{milliseconds:03}"

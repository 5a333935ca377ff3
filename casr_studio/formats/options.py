"""The user's answers to what a label file leaves open."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from casr_studio.core.errors import InputError

_CHOICES = {
    "kind": ("labels", "features", "both", "probabilities", "mapping", "ignore"),
    "unit": ("frames", "seconds", "milliseconds"),
    "base": ("0", "1"),
    "ends": ("exclusive", "inclusive"),
    "blank_lines": ("skip", "unlabelled"),
    "first_line": ("title", "label"),
    "rows": ("changes", "points"),
}
_FASTEST_RATE = 100_000


@dataclass(frozen=True)
class ReadOptions:
    """Each field is named as `AmbiguousError.option` and the command line name it.

    `fps` is the rate of a recording that has no video, and `label_fps` the rate at which the file
    counts frames. `mapping` names class ids, and per-frame names must be in it. `columns`
    replaces a table's headings, and `offset` seconds are added to its times.
    """

    fps: float | None = None
    unit: str | None = None
    base: int | None = None
    label_fps: float | None = None
    mapping: tuple[str, ...] | None = None
    ends: str | None = None
    blank_lines: str | None = None
    first_line: str | None = None
    label_column: str | None = None
    rows: str | None = None
    worksheet: str | None = None
    encoding: str | None = None
    kind: str | None = None
    columns: tuple[str, ...] | None = None
    offset: float | None = None

    def answered(self, option: str, text: str) -> ReadOptions:
        """Return these options with one more answer, as it was typed or chosen."""
        value: Any = text.strip()
        if option in _CHOICES and value not in _CHOICES[option]:
            raise InputError(f"{option} cannot be {text!r}: use {' or '.join(_CHOICES[option])}.")
        if option in ("fps", "label_fps"):
            value = _rate(value)
        if option == "encoding":
            value = _encoding(value)
        if option == "columns":
            value = tuple(heading.strip() for heading in value.split(","))
        if option == "offset":
            value = _seconds(value)
        if option == "base":
            value = int(value)
        return replace(self, **{option: value})


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise InputError(f"{name!r} is no encoding. Give one such as utf-8 or cp1250.") from None
    return name


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if math.isfinite(seconds := float(text.replace(",", "."))):
            return seconds
    raise InputError(f"{text!r} is not an offset. Give seconds, such as 2.5 or -5.")


def _rate(text: str) -> float:
    try:
        rate = float(Fraction(text) if "/" in text else text.replace(",", "."))
    except (ValueError, ArithmeticError):
        rate = 0
    if not 0 < rate <= _FASTEST_RATE:
        raise InputError(f"{text!r} is not a frame rate. Give one such as 25, 29.97 or 30000/1001.")
    return rate

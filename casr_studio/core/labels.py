"""Labels and their colours."""

import colorsys
from dataclasses import dataclass

BLANK = ""
"""Stands in a segmentation for frames that a person has seen, and to which no label applies.

A model learns and suggests it like any label. It is never listed among a project's labels.
"""

BACKGROUND = "background"
"""What a blank frame is called in scores, and in files with one label per frame."""

BACKGROUND_NAMES = frozenset({BACKGROUND})
"""The labels that MS-TCN's scoring leaves out of Edit and F1."""

BACKGROUND_COLOUR = "#8b929c"

# The first eleven are from Okabe and Ito's and Paul Tol's colour-blind-safe schemes.
_PALETTE = (
    *("#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#f0e442", "#0072b2"),
    *("#d55e00", "#99ddcc", "#882255", "#ffaabb", "#999933"),
)


@dataclass(frozen=True)
class Label:
    """An action. Its `id` outlives renaming."""

    id: int
    name: str
    colour: str
    key: str = ""
    background: bool = False
    definition: str = ""
    category: str = ""


def label_colour(index: int) -> str:
    """Return a colour; past the palette, hues spread by the golden ratio at three lightnesses."""
    if index < len(_PALETTE):
        return _PALETTE[index]
    channels = colorsys.hls_to_rgb(index * 0.618034 % 1, (0.4, 0.72, 0.56)[index % 3], 0.55)
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)


def rgb(colour: str) -> tuple[int, ...]:
    """Read '#rrggbb'."""
    return tuple(bytes.fromhex(colour.removeprefix("#")))

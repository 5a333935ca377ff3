"""A label as a small picture, in whichever installed fonts have its characters."""

from contextlib import suppress
from functools import cache

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager, get_font

from casr_studio.media.video.reader import Pixels

_USUAL_FAMILY = "DejaVu Sans"
_MOST_CHARACTERS = 120


@cache
def _family_with(character: str) -> str | None:
    regular = [f for f in fontManager.ttflist if f.style == "normal" and f.weight == 400]
    for font in sorted(
        regular, key=lambda f: (f.name != _USUAL_FAMILY, "Sans" not in f.name, f.name)
    ):
        if not font.name.startswith("Last Resort"):
            with suppress(OSError, RuntimeError):  # Removed since matplotlib listed it.
                if get_font(font.fname).get_char_index(ord(character)):
                    return font.name
    return None


def draw_chip(label: str, colour: tuple[int, ...], height: int) -> Pixels:
    """Return RGB: a swatch, then the label. A character that no font has is spelt as U+XXXX."""
    text = " ".join(label.split())
    if len(text) > _MOST_CHARACTERS:
        text = text[:_MOST_CHARACTERS] + "…"
    families = dict.fromkeys([_USUAL_FAMILY, *filter(None, map(_family_with, text))])
    text = "".join(c if _family_with(c) else f"[U+{ord(c):04X}]" for c in text)

    figure = Figure((1, 1), height, facecolor="#101216")
    canvas = FigureCanvasAgg(figure)
    inches = figure.dpi_scale_trans
    style = {"color": "white", "size": 38, "family": list(families)}
    words = figure.text(0.55, 0.31, text, style, transform=inches, parse_math=False, usetex=False)
    figure.set_figwidth(words.get_window_extent().x1 / height + 0.3)
    canvas.draw()
    chip = np.array(canvas.buffer_rgba())[..., :3]
    chip[:, : height // 4] = colour
    return chip

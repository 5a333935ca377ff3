"""The look that the figures share."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import font_manager
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from casr_studio.core.labels import BACKGROUND_COLOUR
from casr_studio.core.segmentation import Segmentation
from casr_studio.figures.data import Subject

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK, FAINT, RULE = "#1f2328", "#59636e", "#c4cad1"
WIDTH_INCHES = 7.2

_LONGEST_NAME = 34
_MOST_IN_LEGEND = 48
# matplotlib's own font has no Chinese, Japanese or Korean.
_FALLBACK_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "WenQuanYi Zen Hei", "Microsoft YaHei"),
    *("Malgun Gothic", "Hiragino Sans", "Arial Unicode MS"),
)


def style() -> dict[Any, Any]:
    installed = set(font_manager.get_font_names())
    return {
        "font.family": ["DejaVu Sans", *(name for name in _FALLBACK_FONTS if name in installed)],
        "font.size": 8,
        "text.parse_math": False,  # A label may hold dollar signs.
        "text.usetex": False,
        "text.color": INK,
        "svg.fonttype": "none",
        "pdf.fonttype": 42,
        "figure.constrained_layout.h_pad": 0.06,
        "figure.constrained_layout.w_pad": 0.06,
        "figure.titlesize": 10,
        "figure.titleweight": "bold",
        "axes.titlesize": 8.5,
        "axes.edgecolor": RULE,
        "axes.labelcolor": FAINT,
        "axes.linewidth": 0.6,
        "image.interpolation": "none",
        "legend.frameon": False,
        "legend.fontsize": 7.5,
        **{
            f"{axis}.{key}": value
            for axis in ("xtick", "ytick")
            for key, value in (
                *(("color", RULE), ("labelcolor", INK), ("labelsize", 7)),
                *(("major.size", 2.5), ("major.width", 0.6), ("major.pad", 2)),
            )
        },
    }


def new_figure(title: str, height: float, width: float = WIDTH_INCHES) -> Figure:
    figure = Figure((width, height), layout="constrained", facecolor="white")
    figure.suptitle(title)
    return figure


def short(name: str, most: int = _LONGEST_NAME) -> str:
    name = " ".join(name.split())
    return name if len(name) <= most else f"{name[: most // 2]}…{name[-(most - most // 2 - 1) :]}"


def colour_of(label: str, colours: Mapping[str, str]) -> str:
    return colours.get(label, BACKGROUND_COLOUR)


def ink_on(colour: Any) -> str:
    return INK if np.dot(to_rgb(colour), (0.3, 0.59, 0.11)) > 0.5 else "white"


def within(track: Segmentation, start: int, stop: int) -> Segmentation:
    return track.moved(track.length, track.starts.clip(start, stop), track.stops.clip(start, stop))


def bare(axes: Axes, *sides: str) -> None:
    """Keep only these spines."""
    for side, spine in axes.spines.items():
        spine.set_visible(side in sides)


def label_legend(figure: Figure, subject: Subject, labels: Collection[str], *extra: Any) -> None:
    """Add a legend below the figure, which grows to hold it."""
    colours, ordered = subject.data.colours, subject.in_order(labels)
    handles = [
        Patch(facecolor=colour_of(name, colours), label=f" {short(name)}")
        for name in ordered[:_MOST_IN_LEGEND]
    ]
    if len(ordered) > _MOST_IN_LEGEND:
        handles.append(Patch(facecolor="none", label=f" and {len(ordered) - _MOST_IN_LEGEND} more"))
    handles += extra
    if not handles:
        return
    widths = [0.3 + 0.06 * len(str(handle.get_label())) for handle in handles]
    rows = 1
    while (
        sum(max(widths[i : i + rows]) for i in range(0, len(widths), rows)) > figure.get_figwidth()
    ):
        rows += 1
    figure.legend(
        handles=handles,
        loc="outside lower center",
        ncols=-(-len(handles) // rows),
        handlelength=1,
        handletextpad=0.2,
        columnspacing=1.4,
    )
    figure.set_figheight(figure.get_figheight() + 0.16 * rows + 0.1)

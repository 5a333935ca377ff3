"""Confusion, agreement, time budgets and transitions, for a recording or a whole collection."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.colors import Normalize, PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from casr_studio.analysis.statistics import transition_counts
from casr_studio.figures import parts, tables
from casr_studio.figures.data import MissingError, Subject

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_Columns = Mapping[str, tuple[Sequence[float], str]]

_MOST_LABELS = 50
_MOST_ROWS = 40
_MOST_MATRICES = 3
_BAR_COLOUR = "#3f7fb8"


def _commonest(subject: Subject, sizes: Mapping[str, float]) -> tuple[list[str], str]:
    """Return the labels that fit in a figure, and words for its title if some do not."""
    kept = sorted(sizes, key=lambda name: -sizes[name])[:_MOST_LABELS]
    cut = (
        f"\n(the {len(kept)} commonest of {len(sizes):,} labels)" if len(kept) < len(sizes) else ""
    )
    return subject.in_order(kept), cut


def _title(subject: Subject, what: str) -> str:
    track = f", {parts.short(subject.track)}" if subject.track else ""
    return f"{what}: {parts.short(subject.title, 40)}{track}"


def _grid(
    axes: Axes, values: Any, rows: Sequence[str], columns: Sequence[str], norm: Normalize
) -> None:
    image = axes.imshow(np.ma.masked_equal(values, 0), "Blues", norm)
    size = 7 if len(rows) <= 25 else 5.5
    names = list(map(parts.short, columns))
    axes.set_xticks(
        range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor", size=size
    )
    axes.set_yticks(range(len(rows)), map(parts.short, rows), size=size)
    for row, column in np.argwhere(values >= 0.5):
        value = values[row, column]
        ink = parts.ink_on(image.to_rgba(value))
        text = f"{value:.0f}" if value < 1000 else f"{value / 1000:.0f}k"
        axes.text(
            column, row, text, ha="center", va="center", size=size - 1, color=ink, in_layout=False
        )


def _grid_size(labels: Sequence[str]) -> tuple[float, float]:
    """Return the inches of a matrix's side, and those that its names take."""
    return max(0.2 * len(labels), 2.9), 0.06 * max(len(parts.short(name)) for name in labels)


def confusion(subject: Subject) -> Figure:
    matrices = dict(list(tables.confusions(subject).items())[:_MOST_MATRICES])
    sizes: Counter[str] = Counter()
    for matrix in matrices.values():
        sizes.update(dict(zip(matrix.labels, matrix.frames.sum(axis=1).tolist(), strict=False)))
    labels, cut = _commonest(subject, sizes)
    side, names = _grid_size(labels)
    title = f"Confusion: {parts.short(subject.title, 40)}{cut}"
    figure = parts.new_figure(
        title, side + 0.9 + 0.7 * names, max(len(matrices) * (side + 0.1) + 0.5 + names, 5.6)
    )
    grid = figure.subplots(1, len(matrices), squeeze=False)[0]
    for axes, (track, matrix) in zip(grid, matrices.items(), strict=True):
        # An added row and column of zeros serve the labels that this track never meets.
        frames = np.pad(matrix.frames, (0, 1))
        index = [matrix.labels.index(name) if name in matrix.labels else -1 for name in labels]
        gaps = [-2] if frames[:-2, -2].any() else []
        shares = 100 * frames / np.maximum(frames.sum(axis=1, keepdims=True), 1)
        columns = labels + [tables.UNLABELLED_TITLE] * len(gaps)
        _grid(axes, shares[np.ix_(index, index + gaps)], labels, columns, Normalize(0, 100))
        seen = not subject.whole_collection and track in subject.data.recording.seen
        axes.set_title(parts.short(track) + (" (trained on it)" if seen else ""))
        axes.set_xlabel("Predicted, in % of the true label's frames")
        axes.tick_params(labelleft=axes is grid[0])
    grid[0].set_ylabel("True")
    return figure


def transitions(subject: Subject) -> Figure:
    counts = transition_counts(recording.tracks[name] for recording, name in subject.labelled())
    if not counts:
        raise MissingError("Transitions need two segments in one recording. Label another.")
    sizes: Counter[str] = Counter()
    for pair, times in counts.items():
        sizes.update(dict.fromkeys(pair, times))
    labels, cut = _commonest(subject, sizes)
    side, names = _grid_size(labels)
    title = _title(subject, "Transition counts") + cut
    figure = parts.new_figure(title, side + 1.1 + 0.7 * names, max(side + 1 + names, 5.6))
    axes = figure.subplots()
    values = np.array([[counts[before, after] for after in labels] for before in labels])
    _grid(axes, values, labels, labels, PowerNorm(0.6, 0, max(values.max(), 1)))
    axes.set(xlabel="To", ylabel="From")
    return figure


def _bar_panels(
    panels: Sequence[Axes],
    names: Sequence[str],
    columns: _Columns,
    colours: Any,
) -> None:
    """Draw one column of bars, each with its number in the given format, in every panel."""
    for axes, (title, (values, form)) in zip(panels, columns.items(), strict=True):
        bars = axes.barh(range(len(names)), np.nan_to_num(values), 0.7, color=colours)
        texts = ["–" if math.isnan(value) else format(value, form) for value in values]
        axes.bar_label(bars, texts, padding=2, size=6.5, color=parts.FAINT)
        axes.set(title=title, xticks=[], ylim=(len(names) - 0.4, -0.6))
        axes.margins(x=0.3)
        axes.set_yticks(range(len(names)), names if axes is panels[0] else [])
        axes.tick_params(left=False)
        parts.bare(axes, "left")


def time_budget(subject: Subject) -> Figure:
    tracks = subject.labelled()
    budgets = tables.budgets(subject, tracks)
    timed = not any(math.isnan(budget.seconds) for budget in budgets.values())
    unit, form = ("Seconds", ",.1f") if timed else ("Frames", ",.0f")
    times = {name: b.seconds if timed else b.frames for name, b in budgets.items()}
    labels, cut = _commonest(subject, times)
    colours = [parts.colour_of(name, subject.data.colours) for name in labels]
    each = tracks[:_MOST_ROWS] if len(tracks) > 1 else []
    heights = [0.3 + 0.19 * len(labels), *([0.5 + 0.13 * len(each)] if each else [])]
    figure = parts.new_figure(_title(subject, "Time budget") + cut, 0.45 + sum(heights))
    halves = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    columns: _Columns = {
        f"{unit} in all": ([times[name] for name in labels], form),
        "Segments": ([budgets[name].segments for name in labels], ",d"),
        f"{unit} per segment": ([times[name] / budgets[name].segments for name in labels], ",.1f"),
    }
    panels = halves[0].subplots(1, 3, width_ratios=(1.6, 1, 1))
    _bar_panels(panels, list(map(parts.short, labels)), columns, colours)
    if each:
        axes, left = halves[1].subplots(), np.zeros(len(each))
        own = [tables.budgets(subject, [pair]) for pair in each]
        for label, colour in zip(labels, colours, strict=True):
            widths = [getattr(b[label], unit.lower()) if label in b else 0 for b in own]
            rows = np.flatnonzero(widths)
            axes.barh(rows, np.take(widths, rows), 0.75, left[rows], color=colour)
            left += widths
        which = f"The first {len(each)} of {len(tracks):,} recordings"
        axes.set(title=which if len(each) < len(tracks) else "Each recording", xlabel=unit)
        axes.set_yticks(range(len(each)), [parts.short(pair[0].name) for pair in each], size=6)
        axes.set_ylim(len(each) - 0.4, -0.6)
        axes.xaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10]))
        axes.tick_params(left=False)
        parts.bare(axes, "bottom")
    return figure


def agreement(subject: Subject) -> Figure:
    found = dict(list(tables.agreements(subject).items())[:_MOST_ROWS])
    results = found.values()
    columns = {"Cohen's kappa": ([result.kappa for result in results], ".2f")}
    if any(result.one_sided_frames for result in results):
        columns["Kappa with gaps"] = ([result.kappa_with_gaps for result in results], ".2f")
    columns["F1@50"] = ([result.scores.f1_50 for result in results], ".1f")
    columns["CED (lower is closer)"] = ([result.scores.ced for result in results], ".2f")
    figure = parts.new_figure(_title(subject, "Agreement"), 0.8 + 0.26 * len(found))
    panels = figure.subplots(1, len(columns))
    seen = () if subject.whole_collection else subject.data.recording.seen
    names = [
        " and ".join(parts.short(name, 18) for name in pair)
        + (" (trained on it)" if any(name in seen for name in pair) else "")
        for pair in found
    ]
    _bar_panels(panels, names, columns, _BAR_COLOUR)
    for axes in panels[:-2]:
        axes.set_xlim(right=1.3)
    panels[-2].set_xlim(0, 130)
    return figure

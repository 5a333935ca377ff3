"""The paper's Figures 1, 2 and 4, and the learned adjacency."""

from __future__ import annotations

from itertools import combinations, product
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.colors import Normalize, to_rgb, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch
from matplotlib.ticker import MaxNLocator

from casr_studio.analysis.differences import disagreements, habit_errors
from casr_studio.analysis.scores import count
from casr_studio.analysis.similarity import (
    Similarity,
    block_edges,
    colour_range,
    segment_similarity,
)
from casr_studio.core.segmentation import Ints, Segmentation
from casr_studio.figures import parts
from casr_studio.figures.data import MissingError, Subject

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BLOCKS = 600
_MOST_FEATURES = 4
_MOST_SEGMENTS = 600
_MOST_TIMELINES = 24
_LETTERS_ACROSS = 90
_GRAPH_SEGMENTS = 6
_GRAPH_FRAMES = 3
_HABIT_MARK: dict[str, Any] = {"marker": "^", "markersize": 4, "color": "#c2272d", "linestyle": ""}


def similarity(subject: Subject) -> Figure:
    data, (start, stop) = subject.data, subject.span
    if not data.features:
        raise MissingError(f"{subject.title} has no features. Add a feature file, or extract them.")
    track = Segmentation.from_segments(stop)
    if data.recording.tracks:
        ((recording, name),) = subject.labelled()
        track = parts.within(recording.tracks[name].merged(), start, stop)
    segments = track.take(slice(_MOST_SEGMENTS))
    names = list(data.features)[:_MOST_FEATURES]
    frames = block_edges(start, stop, _BLOCKS)
    pictures = [_similarities(*data.features[name](), frames, segments, subject) for name in names]
    unit = "Segment" if len(segments) == len(track) else f"Segment, of {len(track):,}"
    levels = [
        ("Frame", (start, stop), _colours_at(track, (frames[:-1] + frames[1:]) // 2, subject)),
        (unit, (0.5, len(segments) + 0.5), _colours_at(segments, segments.starts, subject)),
    ][: len(pictures[0])]
    side = min(parts.WIDTH_INCHES / len(names), 3.2)
    title = f"Cosine similarity: {parts.short(subject.title, 40)}"
    figure = parts.new_figure(
        title, 0.45 + len(levels) * (side - 0.05), max(side * len(names), 5.6)
    )
    grid = figure.subplots(len(levels), len(names), squeeze=False)
    for row, (unit, span, strip) in enumerate(levels):
        # The models share a scale, so that they can be compared. The input has its own.
        models = [picture[row] for picture in pictures[1:]]
        for column, picture in enumerate(pictures):
            limits = colour_range(np.stack(models) if column else picture[row])
            _matrix(grid[row, column], picture[row], limits, span, strip)
            grid[row, column].set_xlabel(unit)
            grid[row, column].tick_params(labelleft=column == 0)
        grid[row, 0].set_ylabel(unit.partition(",")[0])
    for axes, name in zip(grid[0], names, strict=True):
        axes.set_title(parts.short(name), pad=11)
    parts.label_legend(figure, subject, track.names)
    return figure


def _similarities(
    values: Any, edges: Ints, frames: Ints, segments: Segmentation, subject: Subject
) -> list[Any]:
    """Return the frame-level picture and, given two segments or more, the segment-level one."""
    pictures = [Similarity(values).on_frames(edges, frames, frames, subject.monitor)]
    if len(segments) > 1:
        firsts = np.searchsorted(edges[1:-1], segments.starts, side="right")
        stops = np.clip(np.searchsorted(edges, segments.stops), firsts + 1, len(values))
        picture = segment_similarity(values, firsts, stops)
        beyond = segments.starts >= edges[-1]
        picture[beyond] = picture[:, beyond] = np.nan
        pictures.append(picture)
    return pictures


def _colours_at(track: Segmentation, frames: Any, subject: Subject) -> Any:
    colours = [parts.colour_of(label, subject.data.colours) for label in track.labels]
    return to_rgba_array([*colours, "white"])[track.indices_at(frames)]


def _matrix(
    axes: Axes, values: Any, limits: tuple[float, float], span: tuple[float, float], strip: Any
) -> None:
    start, stop = span
    extent = (start, stop, stop, start)
    image = axes.imshow(values, "RdYlBu_r", Normalize(*limits), extent=extent)
    above = axes.inset_axes((0, 1.012, 1, 0.04))
    above.imshow(strip[None], aspect="auto")
    above.set_axis_off()
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
    _colour_bar(axes, image)


def _colour_bar(axes: Axes, image: Any) -> None:
    ticks = MaxNLocator(6, steps=[1, 2, 5, 10])
    bar = axes.figure.colorbar(image, cax=axes.inset_axes((1.03, 0, 0.04, 1)), ticks=ticks)
    bar.outline.set_visible(False)


def learned_adjacency(subject: Subject) -> Figure:
    pair = subject.data.adjacency()
    if pair is None:
        raise MissingError(
            f"{subject.title} has no prediction by a run trained with CASR. Train or predict first."
        )
    learned, target = (np.asarray(matrix, np.float32) for matrix in pair)
    figure = parts.new_figure(
        f"Causal adjacency of one batch: {parts.short(subject.title, 40)}", 3.6
    )
    error = float(np.mean((learned - target) ** 2))
    panels = (
        (learned, f"Learned P̂ (mean squared error {error:.3f})"),
        (target, "Target C, from the first stage's own labels"),
    )
    # One scale for both, or a faint P̂ would look as sharp as its target.
    for axes, (matrix, title) in zip(figure.subplots(1, 2), panels, strict=True):
        _colour_bar(axes, axes.imshow(matrix, "Blues_r", Normalize(0, 1)))
        axes.set(title=title, xlabel="Step of the batch", ylabel="Step of the batch")
    return figure


def causal_graph(subject: Subject) -> Figure:
    ((recording, name),) = subject.labelled()
    track = parts.within(recording.tracks[name].merged(), *subject.span)
    actions = [segment for segment in track if segment.label not in subject.data.background]
    if len(actions) < 2:
        raise MissingError(
            f"A causal graph needs two actions in {name}. Label or choose more frames."
        )
    shown = actions[:_GRAPH_SEGMENTS]
    figure = parts.new_figure(f"Causal graph: {parts.short(subject.title, 40)}", 4.3)
    upper, lower = figure.subplots(2, sharex=True, height_ratios=(1, 1))
    which = f"first {len(shown)} of {len(actions):,}" if len(shown) < len(actions) else len(shown)
    upper.set_title(
        f"Segments: each affects every later one ({parts.short(name)}, {which} actions)"
    )
    lower.set_title("Frames: edges join different segments, and none lie within one")
    colours = [parts.colour_of(segment.label, subject.data.colours) for segment in shown]
    offsets = [
        np.arange(dots := min(s.stop - s.start, _GRAPH_FRAMES)) * 0.22 - (dots - 1) * 0.11
        for s in shown
    ]
    bend = f"arc3,rad={-min(0.4, 0.075 * len(shown))}"
    for a, b in combinations(range(len(shown)), 2):
        arrow: dict[str, Any] = {
            "color": np.multiply(to_rgb(colours[a]), 0.8),
            "connectionstyle": bend,
        }
        heads: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 9, "linewidth": 1.2}
        upper.add_patch(FancyArrowPatch((a, 0), (b, 0), shrinkA=11, shrinkB=12, **heads, **arrow))
        for x, y in product(a + offsets[a], b + offsets[b]):
            thin: dict[str, Any] = {"arrowstyle": "-", "linewidth": 0.45, "alpha": 0.65}
            lower.add_patch(FancyArrowPatch((x, 0), (y, 0), **thin, **arrow))
    for x, (segment, colour) in enumerate(zip(shown, colours, strict=True)):
        upper.scatter(x, 0, 420, colour, zorder=3, clip_on=False)
        upper.text(x, 0, x + 1, ha="center", va="center_baseline", color=parts.ink_on(colour))
        _write_below(upper, x, 14, parts.short(segment.label, 18), parts.INK)
        lower.scatter(x + offsets[x], 0 * offsets[x], 42, colour, zorder=3, clip_on=False)
        _write_below(lower, x, 7, f"{segment.start:,}–{segment.stop - 1:,}", parts.FAINT)
    for axes in (upper, lower):
        axes.set(xlim=(-0.5, len(shown) - 0.5), ylim=(0, 1))
        axes.set_axis_off()
    return figure


def _write_below(axes: Axes, x: int, points: int, text: str, colour: str) -> None:
    axes.annotate(
        text, (x, 0), (0, -points), textcoords="offset points", ha="center", va="top", color=colour
    )


def timelines(subject: Subject) -> Figure:
    data, (start, stop) = subject.data, subject.span
    recording = data.recording
    if not recording.tracks:
        raise MissingError(f"{subject.title} has no labels yet. Label a span or import some.")
    tracks = dict(list(recording.tracks.items())[:_MOST_TIMELINES])
    timed = recording.timebase.times is not None

    def bars(spans: Any) -> Any:
        edges = np.clip(np.reshape(spans, (-1, 2)), start, stop).astype(np.int64)
        edges = edges[edges[:, 0] < edges[:, 1]]
        places = recording.timebase.seconds(edges) if timed else edges
        return np.column_stack([places[:, 0], places[:, 1] - places[:, 0]])

    figure = parts.new_figure(parts.short(subject.title, 60), 1.0 + 0.42 * len(tracks))
    axes = figure.subplots()
    ((left, width),) = bars([start, stop])
    truth = recording.tracks.get(recording.truth)
    labels: set[str] = set()
    marks: dict[str, Any] = {}
    for row, (name, whole) in enumerate(tracks.items()):
        track = parts.within(whole, start, stop)
        labels.update(track.names)
        colours = [parts.colour_of(label, data.colours) for label in track.labels]
        spans = bars(np.column_stack([track.starts, track.stops]))
        axes.broken_barh(spans, (row - 0.33, 0.66), facecolors=colours, antialiased=False)
        _name_segments(axes, track, spans, width, row, colours)
        if truth is None or name == recording.truth:
            continue
        scores = count(whole, parts.within(truth, start, stop), data.background).scores()
        text = f"F1@50 {scores.f1_50:.1f}\nAcc. {scores.accuracy:.1f}   CED {scores.ced:.1f}"
        if not np.isnan(scores.accuracy):
            place = axes.get_yaxis_transform()
            axes.text(1.012, row, text, transform=place, va="center", size=6.5, color=parts.FAINT)
        if name in recording.predictions:
            usual = data.usual(subject.monitor)
            if len(spans := bars(habit_errors(whole, truth, usual, data.background))):
                axes.plot(spans @ (1, 0.5), np.full(len(spans), row + 0.42), **_HABIT_MARK)
                marks["habit"] = Line2D([], [], label=" usual order, wrong", **_HABIT_MARK)
    ticks: dict[float, str] = {
        row: parts.short(name) + ("\n(trained on it)" if name in recording.seen else "")
        for row, name in enumerate(tracks)
    }
    if len(compared := [name for name in recording.predictions if name in tracks]) > 1:
        spans = bars(disagreements(tracks[compared[0]], tracks[compared[1]]))
        axes.broken_barh(spans, (len(tracks) - 0.38, 0.16), facecolors=parts.INK)
        ticks[len(tracks) - 0.3] = (
            f"{parts.short(compared[0], 12)} ≠ {parts.short(compared[1], 12)}"
        )
    axes.set(xlim=(left, left + width), xlabel="Seconds" if timed else "Frame")
    axes.set_ylim(len(tracks) - (0.08 if len(compared) > 1 else 0.45), -0.42)
    axes.set_yticks(list(ticks), list(ticks.values()), size=8)
    axes.tick_params(left=False)
    parts.bare(axes, "bottom")
    parts.label_legend(figure, subject, labels, *marks.values())
    return figure


def _name_segments(
    axes: Axes, track: Segmentation, spans: Any, width: float, row: int, colours: list[str]
) -> None:
    """Write the names that fit, so that colour is not the only cue."""
    for label, (left, size), colour in zip(track.labels, spans, colours, strict=True):
        if len(name := parts.short(label)) + 1 <= size / width * _LETTERS_ACROSS:
            ink = parts.ink_on(colour)
            axes.text(left + size / 2, row, name, ha="center", va="center", size=6, color=ink)

"""Cosine similarity of features, as block means.

The mean similarity between two spans is the product of their mean unit vectors, so no
steps × steps array is needed.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.progress import SILENT, Monitor, Progress
from casr_studio.core.rows import Rows
from casr_studio.core.segmentation import Ints

Floats = NDArray[np.float32]
Loader = Callable[[], tuple[Rows, Ints]]
"""Returns rows × width, and the frame at which each row starts, then the end."""

_CHUNK_ROWS = 256
_SUMMARY_BLOCKS = 8192
_BLOCKS_PER_REPORT = 128


def block_edges(start: int, stop: int, pixels: int) -> Ints:
    """Cut frames into one block per pixel, or per frame where those are fewer."""
    blocks = max(min(pixels, stop - start), 1)
    return start + np.arange(blocks + 1) * max(stop - start, 1) // blocks


def spread_edges(rows: int, step_edges: Ints) -> Ints:
    """Return the edges of rows that lie evenly over some steps, as hidden features do."""
    return step_edges[np.arange(rows + 1) * (len(step_edges) - 1) // rows]


def mean_directions(features: Rows, starts: Ints, stops: Ints) -> Floats:
    """Average the unit rows of each span `[start, stop)`. Both arrays rise; spans may repeat."""
    return _sums(features, starts, stops, unit=True) / (stops - starts).astype(np.float32)[:, None]


def segment_similarity(features: Rows, starts: Ints, stops: Ints) -> Floats:
    """Return the cosine similarity between the spans' mean directions."""
    means = mean_directions(features, starts, stops)
    means *= _inverse_norms(means)[:, None]
    return means @ means.T


def colour_range(similarity: Floats) -> tuple[float, float]:
    """Return limits that spend the colours on the values present, outliers aside."""
    known = similarity[np.isfinite(similarity)]
    low, high = np.percentile(known, [1, 99.8]).tolist() if len(known) else (0.0, 1.0)
    return min(low, high - 0.01), high


class Similarity:
    """Pictures of one recording's features, steps × width, at any zoom.

    The first wide picture reads every step into a summary, which the later ones reuse. That
    pass continues where a cancelled one stopped.
    """

    def __init__(self, features: Rows) -> None:
        self._features = features
        self._stride = -(-len(features) // _SUMMARY_BLOCKS)
        self._edges = np.append(np.arange(0, len(features), self._stride), len(features))
        self._summary = np.empty((len(self._edges) - 1, features.shape[1]), np.float32)
        self._summarised = 0

    def between(self, rows: Ints, columns: Ints, monitor: Monitor = SILENT) -> Floats:
        """Return the mean similarity of the blocks that these rising steps bound.

        An empty block shows the step at its edge. Wide blocks snap to the summary's edges.
        """
        down = self._pooled(rows, monitor)
        across = down if np.array_equal(rows, columns) else self._pooled(columns, monitor)
        return down @ across.T

    def on_frames(
        self, edges: Ints, rows: Ints, columns: Ints, monitor: Monitor = SILENT
    ) -> Floats:
        """Do as `between` for blocks of frames, given a `Loader`'s edges. Past those it is NaN."""
        down, across = (np.searchsorted(edges[1:], e, side="right") for e in (rows, columns))
        values = self.between(down, across, monitor)
        values[rows[:-1] >= edges[-1]] = values[:, columns[:-1] >= edges[-1]] = np.nan
        return values

    def _pooled(self, edges: Ints, monitor: Monitor) -> Floats:
        if edges[-1] - edges[0] < self._stride * (len(edges) - 1):
            return mean_directions(self._features, *_spans(edges, len(self._features)))
        self._summarise(monitor)
        starts, stops = _spans(-(-edges // self._stride), len(self._summary))
        steps = self._edges[stops] - self._edges[starts]
        return _sums(self._summary, starts, stops, unit=False) / steps.astype(np.float32)[:, None]

    def _summarise(self, monitor: Monitor) -> None:
        while (done := self._summarised) < len(self._summary):
            monitor.report(Progress("Reading features", done, len(self._summary)))
            edges = self._edges[done : done + _BLOCKS_PER_REPORT + 1]
            sums = _sums(self._features, edges[:-1], edges[1:], unit=True)
            self._summary[done : done + len(sums)] = sums
            self._summarised += len(sums)


def _spans(edges: Ints, length: int) -> tuple[Ints, Ints]:
    starts = np.minimum(edges[:-1], length - 1)
    return starts, np.maximum(edges[1:], starts + 1)


def _inverse_norms(rows: Floats) -> Floats:
    return 1 / np.sqrt(np.maximum(np.einsum("ij,ij->i", rows, rows), np.float32(1e-30)))


def _sums(values: Rows, starts: Ints, stops: Ints, *, unit: bool) -> Floats:
    # A matrix product is fast whichever way round the file is stored, unlike np.add.reduceat.
    sums = np.zeros((len(starts), values.shape[1]), np.float32)
    for first in range(starts[0], stops[-1], _CHUNK_ROWS):
        last = min(first + _CHUNK_ROWS, stops[-1])
        chunk = np.asarray(values[first:last], np.float32)
        spans = slice(np.searchsorted(stops, first, side="right"), np.searchsorted(starts, last))
        steps = np.arange(first, last)
        inside = (starts[spans, None] <= steps) & (steps < stops[spans, None])
        sums[spans] += (inside * (_inverse_norms(chunk) if unit else np.float32(1))) @ chunk
    return sums

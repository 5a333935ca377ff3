"""Reading a recording's features at the network's rate, in bounded memory."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from casr_studio.core.rows import Rows
from casr_studio.core.segmentation import Ints
from casr_studio.formats.streams.features import FeatureSource
from casr_studio.learning.devices import feature_budget
from casr_studio.learning.plans import Layout

_CELLS_PER_WINDOW = 3
_BLOCK_VALUES = 2**22


class Windows(NamedTuple):
    """Neighbouring spans of a recording's rows, each of which is pooled into a step."""

    recording: int
    edges: Ints

    @property
    def steps(self) -> int:
        return len(self.edges) - 1

    def middle(self, steps: int) -> "Windows":
        """Keep at most so many."""
        first = max(0, self.steps - steps) // 2
        return Windows(self.recording, self.edges[first : first + steps + 1])


class PooledFeatures:
    """One recording's features, kept on the device or read from disk as they are needed.

    Rows are first averaged into *cells*, a fraction of a window long, so that pooling costs the
    same however long the windows are.
    """

    def __init__(self, source: FeatureSource, layout: Layout, device: torch.device) -> None:
        self.source, self.pooling, self.device = source, layout.pooling, device
        self.cell = max(1, int(layout.window / _CELLS_PER_WINDOW)) if self.pooling == "mean" else 1
        self.cells = -(-source.steps // self.cell)
        self.bytes = 4 * self.cells * source.width
        self._kept: Tensor | None = None
        self._rows: Rows | None = None
        self._rescaling: tuple[Tensor, Tensor, Tensor] | None = None

    @classmethod
    def of_cells(cls, path: Path, cells: Tensor, rows: int, layout: Layout) -> "PooledFeatures":
        """Stand for `rows` feature rows of which only the cells are left."""
        recording = cls(FeatureSource(path, rows, cells.shape[1], False), layout, cells.device)
        recording._kept = cells
        return recording

    def hold_open(self) -> Rows:
        """Open the file once for many reads. Not for a whole dataset: each keeps a buffer."""
        if self._rows is None:
            self._rows = self.source.load()
        return self._rows

    def keep(self) -> None:
        self._kept = self.read(0, self.cells)

    def rescale(self, centre: Tensor, factor: Tensor, new_centre: Tensor) -> None:
        """From now on, move and stretch all that is read. This is done once."""
        self._rescaling = centre, factor, new_centre
        if self._kept is not None:
            self.rescaled(self._kept)

    def rescaled(self, rows: Tensor) -> Tensor:
        """Change rows of the source in place, as `rescale` asked."""
        if self._rescaling is None:
            return rows
        centre, factor, new_centre = (part.to(rows.device) for part in self._rescaling)
        return rows.sub_(centre).mul_(factor).add_(new_centre)

    def edges(self, start: int, stop: int, window: float, pace: np.ndarray | None = None) -> Ints:
        """Return the edges of windows over the rows `[start, stop)`.

        Mean pooling spreads them evenly, or by a `pace` that is stretched over the span.
        """
        if self.pooling != "mean":
            return np.append(np.arange(start, stop, int(window)), stop)
        along = np.linspace(0, 1, max(2, round((stop - start) / window)) + 1)
        if pace is not None:
            reached = np.append(0, pace.cumsum()) / pace.sum()
            along = np.interp(along, np.linspace(0, 1, len(reached)), reached)
        first, last = start // self.cell, -(-stop // self.cell)
        cells = np.unique(np.rint(first + along * (last - first)).astype(np.int64))
        return np.minimum(cells * self.cell, self.source.steps)

    def bounds(self, edges: Ints) -> Ints:
        """Return the cells at the edges of windows."""
        return -(-edges // self.cell)

    def pooled(self, edges: Ints) -> Tensor:
        """Return one row per window. Do not change it in place."""
        bounds = self.bounds(edges)
        first, last = int(bounds[0]), int(bounds[-1])
        cells = self.read(first, last)
        sizes = np.diff(bounds)
        if len(sizes) == len(cells):
            return cells
        if self.pooling == "first":
            return cells[:: sizes[0]]
        if self.pooling == "max":
            return F.max_pool1d(cells.T, int(sizes[0]), ceil_mode=True).T
        owners = self.send(np.repeat(np.arange(len(sizes)), sizes))
        sums = cells.new_zeros(len(sizes), cells.shape[1]).index_add_(0, owners, cells)
        return sums.div_(self.send(sizes[:, None]))

    def send(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device, non_blocking=self.device.type == "cuda")

    def read(self, first: int, last: int) -> Tensor:
        """Return some cells. Do not change them in place."""
        if self._kept is not None:
            return self._kept[first:last]
        rows = self.source.load() if self._rows is None else self._rows
        cells = torch.empty(last - first, self.source.width, device=self.device)
        block = max(1, _BLOCK_VALUES // (self.source.width * self.cell))
        for at in range(first, last, block):
            stop = min(at + block, last)
            part = torch.from_numpy(np.array(rows[at * self.cell : stop * self.cell], np.float32))
            if self.cell > 1:
                whole = len(part) // self.cell * self.cell
                means = part[:whole].unflatten(0, (-1, self.cell)).mean(1)
                rest = [part[whole:].mean(0, keepdim=True)] if whole < len(part) else []
                part = torch.cat([means, *rest])
            cells[at - first : stop - first] = part
        return self.rescaled(cells)


class FeatureTable:
    """Every recording's cells in one tensor on a device, which pools them in fixed shapes."""

    def __init__(
        self, recordings: Sequence[PooledFeatures], layout: Layout, device: torch.device
    ) -> None:
        self.recordings, self.pooling = recordings, layout.pooling
        self.starts = np.cumsum([0, *(recording.cells for recording in recordings)]).tolist()
        self.cells = torch.empty(self.starts[-1], recordings[0].source.width, device=device)
        block = max(1, _BLOCK_VALUES // self.cells.shape[1])
        for start, recording in zip(self.starts, recordings, strict=False):
            for first in range(0, recording.cells, block):
                last = min(first + block, recording.cells)
                self.cells[start + first : start + last].copy_(recording.read(first, last))
        # The most cells that a varied window takes, but for the rarest draws.
        stretch = {"mean": 4, "max": 2, "first": 0}[self.pooling]
        self.widest = max(1, math.ceil(stretch * layout.window / recordings[0].cell))

    def spans(self, parts: Sequence[Windows], length: int) -> Ints:
        """Return 2 × `length`: each step's first cell and number of cells. Padding reads cell 0."""
        spans = np.array([[0], [1]], np.int64).repeat(length, 1)
        at = 0
        for part in parts:
            bounds = self.recordings[part.recording].bounds(part.edges)
            spans[0, at : at + part.steps] = self.starts[part.recording] + bounds[:-1]
            if self.pooling != "first":
                spans[1, at : at + part.steps] = np.diff(bounds)
            at += part.steps
        return spans

    def taps(self, spans: Ints) -> Tensor:
        """Count through the widest of several pieces' spans, in a nearly constant shape."""
        return torch.arange(math.ceil(spans[:, 1].max() / self.widest) * self.widest)

    def pooled(self, spans: Tensor, taps: Tensor) -> Tensor:
        """Return pieces × steps × width for pieces × 2 × steps of spans, on the device."""
        first, size = spans[:, 0].reshape(-1, 1), spans[:, 1].reshape(-1, 1)
        cells = first + taps.minimum(size - 1)
        if self.pooling == "max":
            rows = F.embedding_bag(cells, self.cells, mode="max")
        else:
            shares = (taps < size) / size
            rows = F.embedding_bag(cells, self.cells, mode="sum", per_sample_weights=shares)
        return rows.view(len(spans), spans.shape[2], -1)


def keep_what_fits(recordings: Sequence[PooledFeatures], budget: int | None = None) -> None:
    """Load recordings onto their device, as far as `budget` bytes go."""
    left = feature_budget(recordings[0].device) if budget is None else budget
    for recording in recordings:
        if recording.bytes <= left:
            recording.keep()
            left -= recording.bytes

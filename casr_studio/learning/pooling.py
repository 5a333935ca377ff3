"""Reading a recording's features at the network's rate, in bounded memory."""

from collections.abc import Sequence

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


class PooledFeatures:
    """One recording's features, kept on the device or read from disk as they are needed.

    Rows are first averaged into *cells*, a fraction of a window long, so that pooling costs the
    same however long the windows are.
    """

    def __init__(self, source: FeatureSource, layout: Layout, device: torch.device) -> None:
        self.source, self.pooling, self.device = source, layout.pooling, device
        self.cell = max(1, int(layout.window / _CELLS_PER_WINDOW)) if self.pooling == "mean" else 1
        self.cells = -(-source.steps // self.cell)
        self._kept: Tensor | None = None
        self._rows: Rows | None = None

    def hold_open(self) -> Rows:
        """Open the file once for many reads. Not for a whole dataset: each keeps a buffer."""
        if self._rows is None:
            self._rows = self.source.load()
        return self._rows

    def keep(self) -> None:
        self._kept = self._read(0, self.cells)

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

    def pooled(self, edges: Ints) -> Tensor:
        """Return one row per window. Do not change it in place."""
        bounds = -(-edges // self.cell)
        first, last = int(bounds[0]), int(bounds[-1])
        cells = self._read(first, last) if self._kept is None else self._kept[first:last]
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

    def _read(self, first: int, last: int) -> Tensor:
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
        return cells


def keep_what_fits(reels: Sequence[PooledFeatures], budget: int | None = None) -> None:
    """Load reels onto their device, as far as `budget` bytes go."""
    left = feature_budget(reels[0].device) if budget is None else budget
    for reel in reels:
        size = 4 * reel.cells * reel.source.width
        if size <= left:
            reel.keep()
            left -= size

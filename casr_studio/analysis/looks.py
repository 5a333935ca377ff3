"""How moments look: a few numbers each, made from any features, that lie near if they are alike."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.rows import Rows
from casr_studio.core.segmentation import Ints

COMPONENTS = 48
LOOK_WIDTH = 2 * COMPONENTS

_CELLS_OF_CONTEXT = 3
_CELLS_READ_AT_ONCE = 128


def span_means(rows: NDArray[Any], starts: Ints, stops: Ints) -> NDArray[np.float32]:
    """Average the rows of each span. A span keeps within the rows, and holds at least one."""
    starts = np.clip(starts, 0, len(rows) - 1)
    stops = np.clip(stops, starts + 1, len(rows))
    sums = np.zeros((len(rows) + 1, rows.shape[1]))
    np.cumsum(rows, axis=0, dtype=np.float64, out=sums[1:])
    return ((sums[stops] - sums[starts]) / (stops - starts)[:, None]).astype(np.float32)


def cell_means(rows: Rows, edges: Ints, first: int = 0) -> NDArray[np.float32]:
    """Average the rows between rising `edges`, for one chunk of cells from `first` on."""
    edges = edges[first : first + _CELLS_READ_AT_ONCE + 1]
    start = int(edges[0])
    chunk = rows[start : max(int(edges[-1]), int(edges[-2]) + 1)]
    return span_means(chunk, edges[:-1] - start, edges[1:] - start)


def chunk_starts(edges: Ints) -> range:
    """Return each `first` that `cell_means` needs to cover all the cells."""
    return range(0, len(edges) - 1, _CELLS_READ_AT_ONCE)


@dataclass(frozen=True, eq=False)
class Projection:
    """The main directions of standardised features, half whitened so that none drowns the rest."""

    centre: NDArray[np.float32]
    matrix: NDArray[np.float32]

    @classmethod
    def fit(cls, sample: NDArray[np.float32]) -> Self:
        """Scale the result so that a typical row of the sample has length 1."""
        centre, spread = sample.mean(0, dtype=np.float64), sample.std(0, dtype=np.float64)
        scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-6 * abs(centre))
        standard = ((sample - centre) * scale).astype(np.float32)
        variances, directions = np.linalg.eigh(standard.T @ standard / len(standard))
        variances, directions = variances[-COMPONENTS:], directions[:, -COMPONENTS:]
        variances = np.maximum(variances, 1e-4 * max(variances[-1], 1))
        weights = variances**-0.25 / np.sqrt(np.sqrt(variances).sum())
        matrix = np.zeros((len(centre), COMPONENTS), np.float32)
        matrix[:, : len(weights)] = scale[:, None] * directions * weights
        return cls(centre.astype(np.float32), matrix)

    def apply(self, rows: NDArray[np.float32]) -> NDArray[np.float16]:
        # A wild row must neither overflow nor swamp the moments around it.
        return np.clip((rows - self.centre) @ self.matrix, -4, 4).astype(np.float16)


def looks_of(cells: NDArray[np.float16], starts: Ints, stops: Ints) -> NDArray[np.float16]:
    """Describe spans of projected cells by their own mean, and by that of their surroundings."""
    own = span_means(cells, starts, stops)
    around = span_means(cells, starts - _CELLS_OF_CONTEXT, stops + _CELLS_OF_CONTEXT)
    return (np.hstack([own, around]) / np.sqrt(np.float32(2))).astype(np.float16)

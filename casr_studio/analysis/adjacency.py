"""Causal adjacency (Eq. 1) as exact block means, at a cost that follows the picture's size.

`rows` and `columns` are the strictly rising frames that bound the blocks. As in the scores,
touching equal labels are one segment. A gap counts as a segment.
"""

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.segmentation import Ints, Segmentation


def adjacency(segmentation: Segmentation, rows: Ints, columns: Ints) -> NDArray[np.float64]:
    """Return the share of each block's frame pairs that lie in different segments."""
    return 1 - _share_within(segmentation.merged().boundaries, rows, columns)


def adjacency_difference(
    first: Segmentation, second: Segmentation, rows: Ints, columns: Ints
) -> NDArray[np.float64]:
    """Return the share of each block's pairs that share a segment in only one input.

    It is negative where most of those share one in `second`. Its mean size is the CED.
    """
    edges = first.merged().boundaries, second.merged().boundaries
    in_first, in_second, in_both = (
        _share_within(boundaries, rows, columns) for boundaries in (*edges, np.union1d(*edges))
    )
    return np.copysign(in_first + in_second - 2 * in_both, in_first - in_second)


def _share_within(boundaries: Ints, rows: Ints, columns: Ints) -> NDArray[np.float64]:
    squares = np.append(0, np.cumsum(np.diff(boundaries) ** 2))

    def pairs_below(earlier: Ints, later: Ints) -> Ints:
        """Count the pairs i < earlier, j < later that share a segment."""
        index = np.searchsorted(boundaries[1:-1], earlier, side="right")
        start, stop = boundaries[index], boundaries[index + 1]
        return squares[index] + (earlier - start) * (np.minimum(later, stop) - start)

    down = rows[:, None]
    integral = np.where(down <= columns, pairs_below(down, columns), pairs_below(columns, down))
    return np.diff(np.diff(integral, axis=0)) / np.outer(np.diff(rows), np.diff(columns))

"""The arithmetic of refining, for S pooled steps and R offsets between them."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from casr_studio.core.segmentation import Ints

Floats = NDArray[np.float32]

VOTE_FLOOR = 1e-3
"""No voter can rule a class out by more than this."""
PAIRS_AROUND_A_CUT = 2
CUT_WEIGHT, USUAL_CUT_PERCENTILE, LARGEST_CUT = 0.7, 85, 3.0


def voted(votes: list[tuple[Floats, float]]) -> Floats:
    """Return the geometric mean of probabilities, each with its weight."""
    logs = sum(np.float32(weight) * np.log(each + np.float32(VOTE_FLOOR)) for each, weight in votes)
    result: Floats = softmax(logs, 1)
    return result


def cut_bonus(together_logits: Floats, edges: Ints) -> Floats:
    """Return, for each row, the log-odds of a segment starting there, against a usual cut's.

    The logits are S × R. A cut is judged by the pairs of steps that lie evenly around it.
    """
    count = len(together_logits)
    if count < 2:
        return np.zeros(edges[-1], np.float32)
    apart = np.zeros(count - 1)
    for away in range(min(PAIRS_AROUND_A_CUT, count // 2)):
        pairs = -together_logits[: count - 1 - 2 * away, 2 * away]
        apart[away : count - 1 - away] += (pairs - np.median(pairs)) / PAIRS_AROUND_A_CUT
    apart = np.clip(apart - np.percentile(apart, USUAL_CUT_PERCENTILE), -LARGEST_CUT, LARGEST_CUT)
    return np.interp(np.arange(edges[-1]), edges[1:-1], CUT_WEIGHT * apart).astype(np.float32)


def on_rows(steps: Floats, edges: Ints) -> Floats:
    """Interpolate from the middles of the steps to every row."""
    middles = (edges[:-1] + edges[1:] - 1) / 2
    at = np.interp(np.arange(edges[-1]), middles, np.arange(len(middles)))
    before = at.astype(np.int64)
    rows = steps[before]
    after = steps[np.minimum(before + 1, len(steps) - 1)]
    rows += (after - rows) * (at - before).astype(np.float32)[:, None]
    return rows

"""Where else a boundary could lie."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def feature_change(rows: NDArray[np.floating], reach: int) -> Floats:
    """Return, per row, how much the `reach` rows from it differ from those before it."""
    rows = np.asarray(rows, np.float64)
    rows = (rows - rows.mean(0)) / (rows.std(0) + 1e-9)
    sums = np.vstack([np.zeros(rows.shape[1]), rows.cumsum(0)])
    at = np.arange(len(rows))
    first, last = np.maximum(at - reach, 0), np.minimum(at + reach, len(rows))
    before, after = (at - first)[:, None], (last - at)[:, None]
    gap = (sums[last] - sums[at]) / after - (sums[at] - sums[first]) / np.maximum(before, 1)
    # Few rows on one side make a noisy mean, which this weighs down.
    return np.sqrt((gap**2).mean(1) * (before * after / (before + after))[:, 0])


def likeliest(scores: Floats, taken: int, apart: int, count: int) -> list[int]:
    """Return the best places, each at least `apart` from the others and from the one `taken`."""
    open_scores, places, place = scores.copy(), [], taken
    for _ in range(count):
        open_scores[max(0, place - apart + 1) : max(0, place + apart)] = -np.inf
        place = int(open_scores.argmax())
        if not np.isfinite(open_scores[place]):
            break
        places.append(place)
    return places

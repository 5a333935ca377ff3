"""How fast to play a recording that is being reviewed."""

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.segmentation import Ints

SLOW, BRISK, FAST = 1, 2, 4
"""Multiples of the user's own speed."""

_DOUBTFUL = 0.25
_SECONDS_BEFORE, _SECONDS_AFTER = 1.0, 2.0
"""People see that an action has begun only once it is under way."""


def pace_at(frame: int, boundaries: Ints, doubt: NDArray[np.float32], fps: float) -> int:
    """Be slow around doubt, brisk around a sure boundary, and fast elsewhere."""
    start = max(0, frame - round(_SECONDS_AFTER * fps))
    stop = frame + round(_SECONDS_BEFORE * fps) + 1
    if doubt[start:stop].max(initial=0) > _DOUBTFUL:
        return SLOW
    first, last = np.searchsorted(boundaries, [start, stop])
    return BRISK if last > first else FAST

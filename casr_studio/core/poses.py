"""Tracked body points."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Poses:
    """A row for every frame from 0, with NaN wherever the tracker gave no point."""

    points: NDArray[np.float32]
    """Frames × individuals × parts × 2 or 3 coordinates."""
    likelihoods: NDArray[np.float32] | None
    """Frames × individuals × parts, from 0 to 1."""
    individuals: tuple[str, ...]
    parts: tuple[str, ...]

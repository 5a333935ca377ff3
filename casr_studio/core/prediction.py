"""What a model says about one recording, as plain arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.segmentation import Segmentation


@dataclass(frozen=True, eq=False)
class Prediction:
    """A network's output on the grid of the features that it read.

    `probabilities` is steps × labels. `raw` is the network's own segmentation, without our
    decoder. `hidden` holds the first-stage features, rows × width, its rows spread evenly over
    the steps; an outside model's prediction has none.
    """

    labels: tuple[str, ...]
    probabilities: NDArray[np.float32]
    raw: Segmentation
    hidden: NDArray[np.float16] | None = None

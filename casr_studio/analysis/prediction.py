"""What a model says about one recording, as plain arrays, and the segments that follow from it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from casr_studio.analysis.decoding import Priors, decode
from casr_studio.core.edits import layered
from casr_studio.core.segmentation import Segmentation


@dataclass(frozen=True, eq=False)
class Prediction:
    """A model's output on the grid of the features that it read. It needs no torch."""

    labels: tuple[str, ...]
    probabilities: NDArray[np.float32]
    """Rows × labels."""
    raw: Segmentation
    """The network's own segmentation, without the decoder."""
    hidden: NDArray[np.float16] | None = None
    """The first-stage features, spread evenly over the rows. An outside model has none."""
    priors: Priors | None = None
    cut_bonus: NDArray[np.float32] | None = None
    """Per row, the refiner's log-odds for a segment starting there, which the decoder adds."""
    adjacency: NDArray[np.float16] | None = None
    """The refiner's chance that a step shares a segment with the step 1, 2, … after it, as
    steps × offsets. The steps are spread evenly over the rows."""
    uses_decoder: bool = True

    @cached_property
    def segmentation(self) -> Segmentation:
        """The model's answer."""
        return self.around(Segmentation.from_segments(self.raw.length))

    def around(self, locked: Segmentation) -> Segmentation:
        """Return the answer given that the rows which `locked` labels have those labels."""
        if not self.uses_decoder:
            return layered(self.raw, locked, locked)
        return decode(self, locked)

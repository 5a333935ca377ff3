"""What a model says about one recording, as plain arrays, and the segments that follow from it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from casr_studio.analysis.decoding import Priors, decode
from casr_studio.core.edits import layered
from casr_studio.core.segmentation import Ints, Segmentation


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
    temperature: float = 1.0
    """What the log-odds of a suggestion are divided by, before they are shown as doubt."""

    @cached_property
    def segmentation(self) -> Segmentation:
        """The model's answer."""
        return self.around(Segmentation.from_segments(self.raw.length))

    def around(self, locked: Segmentation) -> Segmentation:
        """Return the answer given that the rows which `locked` labels have those labels."""
        if not self.uses_decoder:
            return layered(self.raw, locked, locked)
        return decode(self, locked)


def chance_apart(adjacency: NDArray[np.float16], steps: Ints) -> NDArray[np.float32]:
    """Return the learned chance that each two of some steps lie in different segments.

    Steps farther apart than the refiner compares share a segment only by way of those between.
    """
    count, reach = adjacency.shape
    logs = np.log(np.maximum(adjacency.astype(np.float32), 1e-4))
    # The log-chance of staying in one segment over hops of `reach`, from the start to each step.
    hops = np.pad(logs[:, -1], (reach, -count % reach)).reshape(-1, reach).cumsum(0).ravel()
    first, last = np.minimum.outer(steps, steps), np.maximum.outer(steps, steps)
    rest = (last - first) % reach
    together = hops[last - rest] - hops[first] + logs[last - rest, rest - 1] * (rest > 0)
    apart: NDArray[np.float32] = 1 - np.exp(together)
    return apart


def adjacency_batch(
    prediction: Prediction, other: Segmentation, start_row: int, size: int
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return `size` steps of the learned adjacency from a row on, and of another segmentation's."""
    assert prediction.adjacency is not None
    count = len(prediction.adjacency)
    first = max(0, min(start_row * count // other.length, count - size))
    steps = np.arange(first, min(first + size, count))
    owners = other.indices_at(((steps + 0.5) * other.length / count).astype(np.int64))
    return chance_apart(prediction.adjacency, steps), np.float32(1) * (owners[:, None] != owners)

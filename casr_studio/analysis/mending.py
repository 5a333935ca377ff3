"""How much work it takes to turn a suggestion into the truth, in keys and clicks."""

from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

from casr_studio.core.segmentation import Segmentation


@dataclass(frozen=True)
class Mending:
    """Counts of true segments, by how their starts were suggested, and of false ones."""

    right: int = 0
    misplaced: int = 0
    """Near enough for one click on the strip."""
    missed: int = 0
    false_alarms: int = 0

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    @property
    def segments(self) -> int:
        return self.right + self.misplaced + self.missed

    @property
    def cost(self) -> int:
        """A segment that is missed takes a key and a click, as each does unaided."""
        return self.misplaced + 2 * self.missed + self.false_alarms

    @property
    def unaided_cost(self) -> int:
        return 2 * self.segments


def mending_by_label(
    suggestion: Segmentation, truth: Segmentation, tolerance: int, reach: int
) -> dict[str, Mending]:
    """Pair each true start with its label's nearest suggested one, at most `reach` frames away.

    It is right within `tolerance` frames. An unpaired suggestion is a false alarm if its middle
    has another label, so that the rest of an interrupted segment does not count twice.
    """
    suggestion, truth = suggestion.merged(), truth.merged()
    counts = {}
    for label in dict.fromkeys([*truth.names, *suggestion.names]):
        starts = truth.starts[truth.labels == label]
        guesses = suggestion.take(suggestion.labels == label)
        paired, away = np.zeros(0, np.int64), np.zeros(0, np.int64)
        if len(guesses):
            nearest = np.searchsorted((guesses.starts[:-1] + guesses.starts[1:]) / 2, starts)
            away = np.abs(guesses.starts[nearest] - starts)
            order = np.argsort(away, kind="stable")[: np.count_nonzero(away <= reach)]
            paired, first = np.unique(nearest[order], return_index=True)
            away = away[order][first]
        middles = np.delete((guesses.starts + guesses.stops) // 2, paired)
        true_there = np.append(truth.labels == label, True)[truth.indices_at(middles)]
        right = np.count_nonzero(away <= tolerance)
        counts[label] = Mending(
            right=int(right),
            misplaced=int(len(away) - right),
            missed=len(starts) - len(away),
            false_alarms=int(np.count_nonzero(~true_there)),
        )
    return counts

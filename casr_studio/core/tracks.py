"""Tracks: the named timelines of a recording."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

from casr_studio.core.segmentation import Segmentation


class Role(StrEnum):
    TRUTH = "truth"
    PREDICTION = "prediction"
    CORRECTIONS = "corrections"


class Point(NamedTuple):
    """An event at one frame."""

    frame: int
    label: str
    note: str = ""


@dataclass(frozen=True)
class Track:
    """A named segmentation and point events, on a grid of `segmentation.length` steps.

    Only a corrections track has `reviewed`, whose segments cover the frames that a person set or
    accepted, and `source`, the track that fills the rest: '' chooses by itself, and the track's
    own name hides suggestions. Of a role, the lowest `rank` is preferred.
    """

    name: str
    segmentation: Segmentation
    points: tuple[Point, ...] = ()
    role: Role = Role.TRUTH
    reviewed: Segmentation | None = None
    source: str = ""
    rank: int = 0
    gaps_blank: bool = False
    """Whether nothing happened between the segments, as in a file of intervals."""
    suggested: Segmentation | None = None
    """On export, the mask of the frames whose label only a model has chosen."""
    unseen: Segmentation | None = None
    """The mask of the frames that `gaps_blank` leaves out, since nobody has looked at them."""

    @property
    def seen(self) -> Segmentation:
        """The segments, with the blank stretches between them."""
        if not self.gaps_blank:
            return self.segmentation
        filled = self.segmentation.gaps_blanked()
        return filled.overlaid(self.segmentation, self.unseen) if self.unseen else filled

    def moved(self, move: Callable[[Segmentation], Segmentation]) -> "Track":
        """Put the segments and masks on other frames. Those that `move` adds are unseen."""
        seen = move(self.seen)
        return replace(
            self,
            segmentation=seen.without_blank(),
            gaps_blank=True,
            unseen=seen.gaps() or None,
            suggested=None if self.suggested is None else move(self.suggested),
        )

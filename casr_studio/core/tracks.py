"""Tracks: the named timelines of a recording."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tiers import MAIN_TIER

CORRECTIONS = "Corrections"
"""The name of the main tier's editable track, which every recording has."""

BACKBONE, CASR = "Backbone", "CASR"
"""The names of the two tracks that a model fills."""


class Role(StrEnum):
    TRUTH = "truth"
    PREDICTION = "prediction"
    CORRECTIONS = "corrections"
    """What a person set or accepted in a tier, over its truth."""
    OPINION = "opinion"
    """An editable second opinion on a tier, which is neither trained on nor scored against."""

    @property
    def editable(self) -> bool:
        return self in (Role.CORRECTIONS, Role.OPINION)


class Exposure(StrEnum):
    """What a model saw of a recording while it learned."""

    TRAINED = "trained"
    ADAPTED = "adapted"
    """Its features, and never its labels."""
    UNSEEN = "unseen"
    UNKNOWN = "unknown"
    """Checkpoints and other programs' predictions do not say."""

    def counts_as_trained(self, in_training_split: bool) -> bool:
        """A model that does not say is taken to have learned from the training split."""
        return self is Exposure.TRAINED or (self is Exposure.UNKNOWN and in_training_split)


class Point(NamedTuple):
    """An event at one frame."""

    frame: int
    label: str
    note: str = ""


@dataclass(frozen=True)
class Origin:
    """Where a track came from: an imported file, a run, or neither."""

    file: str = ""
    """The file's place, as the project records it."""
    run: str = ""
    model: str = ""
    """The run, in words that its Backbone and CASR tracks share."""
    exposure: Exposure = Exposure.UNKNOWN
    arrays: str = ""
    """The name of the file that holds a prediction's probabilities."""
    priors: str = ""
    """The name of the file that holds its decoder's priors."""
    named: bool = False
    """Whether the track's name is the imported file's own name for it."""


@dataclass(frozen=True)
class Filling:
    """What an editable track shows in the frames that nobody has reviewed."""

    source: str | None = None
    """The truth or prediction that the user chose. Otherwise it is the first of each."""
    hides_truth: bool = False
    hides_suggestions: bool = False
    onset: int | None = None
    """Where a label's key was last pressed. That label is suggested for the frames after it."""
    running: bool = False
    """Whether that label lasts until the next key, whatever a model suggests."""


@dataclass(frozen=True)
class Track:
    """A named segmentation and point events, on a grid of `segmentation.length` steps."""

    name: str
    segmentation: Segmentation
    points: tuple[Point, ...] = ()
    role: Role = Role.TRUTH
    reviewed: Segmentation | None = None
    """An editable track's mask of what a person set or accepted, blank where it has no segment."""
    rank: int = 0
    """Of a tier's tracks with one role, the lowest is preferred."""
    gaps_blank: bool = False
    """Whether nothing happened between the segments, as in a file of intervals."""
    suggested: Segmentation | None = None
    """On export, the mask of the frames whose label only a model has chosen."""
    unseen: Segmentation | None = None
    """The mask of the frames that `gaps_blank` leaves out, since nobody has looked at them."""
    tier: int = MAIN_TIER
    origin: Origin = field(default_factory=Origin)
    filling: Filling = field(default_factory=Filling)

    @cached_property
    def seen(self) -> Segmentation:
        """The segments, with the blank stretches between them."""
        segments, reviewed = self.segmentation, self.reviewed
        if self.gaps_blank:
            filled = segments.gaps_blanked()
            return filled.overlaid(segments, self.unseen) if self.unseen else filled
        if reviewed is None or reviewed.labelled_frames == segments.labelled_frames:
            return segments
        return segments.gaps_blanked().restricted(reviewed)

    def moved(self, move: Callable[[Segmentation], Segmentation]) -> "Track":
        """Put the segments and masks on other frames. Those that `move` adds are unseen."""
        suggested = None if self.suggested is None else move(self.suggested)
        return replace(self.holding(move(self.seen)), suggested=suggested)

    def holding(self, seen: Segmentation) -> "Track":
        """Return a track that is not edited, and whose `seen` is the one given."""
        segments, unseen = seen.without_blank(), seen.gaps() or None
        return replace(self, segmentation=segments, reviewed=None, gaps_blank=True, unseen=unseen)

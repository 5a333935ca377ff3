"""What a corrections track shows: reviewed frames, over the truth, over a model's suggestion."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from casr_studio.core.edits import Edit, layered, span_at, union, without
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tracks import Track

# Nudging a boundary settles about this many frames, which still belong with their segment.
_ANCHOR_FRAMES = 3


@dataclass(frozen=True, eq=False)
class Corrections:
    """A corrections track with the layers beneath it, all on the recording's frames.

    `suggester` names the prediction track that `suggestion` comes from, or is ''.
    """

    track: Track
    truth: Segmentation
    suggestion: Segmentation
    suggester: str = ""

    @property
    def reviewed(self) -> Segmentation:
        assert self.track.reviewed is not None
        return self.track.reviewed

    @cached_property
    def settled(self) -> Segmentation:
        """The mask of the frames that come from people."""
        return union(self.truth, self.reviewed) if len(self.truth) else self.reviewed

    @cached_property
    def human(self) -> Segmentation:
        """The labels that come from people."""
        if not len(self.truth):
            return self.track.segmentation
        return layered(self.truth, self.track.segmentation, self.reviewed)

    @cached_property
    def shown(self) -> Segmentation:
        if not len(self.suggestion):
            return self.human
        return layered(self.suggestion, self.human, self.settled)

    @property
    def suggested_frames(self) -> int:
        """Count the frames whose label only a model has chosen."""
        return self.shown.labelled_frames - self.human.labelled_frames

    def piece_at(self, frame: int) -> tuple[int, int]:
        """Return the shown segment or gap at a frame, as far as it is all settled or all not.

        Correcting a suggestion must not reach into the settled frames that it happens to continue.
        """
        start, stop = span_at(self.shown, frame)
        settled = self.settled.moved(
            self.settled.length, *np.clip([self.settled.starts, self.settled.stops], start, stop)
        )
        first, last = span_at(settled.take(settled.stops - settled.starts > _ANCHOR_FRAMES), frame)
        return max(start, first), min(stop, last)

    def after(self, edit: Edit) -> Track:
        """Return the track that keeps an edit of `shown`."""
        reviewed = union(self.reviewed, edit.touched)
        if edit.segmentation is not self.shown:
            # An emptied frame that hides nothing is simply open again, for a model to suggest.
            emptied = without(edit.touched, edit.segmentation)
            if len(emptied):
                reviewed = without(reviewed, without(without(emptied, self.truth), self.suggestion))
        kept = edit.segmentation.restricted(reviewed)
        return replace(self.track, segmentation=kept, reviewed=reviewed)

    def released(self, where: Segmentation) -> Track:
        """Return the track with the masked frames unreviewed again."""
        kept = without(self.track.segmentation, where)
        return replace(self.track, segmentation=kept, reviewed=without(self.reviewed, where))

"""What a corrections track shows: reviewed frames, over the truth, over a model's suggestion."""

from dataclasses import dataclass, replace
from functools import cached_property

from casr_studio.core.edits import Edit, layered, union, without
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tracks import Track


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

    def after(self, edit: Edit) -> Track:
        """Return the track that keeps an edit of `shown`."""
        reviewed = union(self.reviewed, edit.touched)
        kept = edit.segmentation.restricted(reviewed)
        return replace(self.track, segmentation=kept, reviewed=reviewed)

    def released(self, where: Segmentation) -> Track:
        """Return the track with the masked frames unreviewed again."""
        kept = without(self.track.segmentation, where)
        return replace(self.track, segmentation=kept, reviewed=without(self.reviewed, where))

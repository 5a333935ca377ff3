"""An editable track with what lies beneath it: the one definition of people's labels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from casr_studio.core.edits import Edit, layered, mask, mask_of, paint, span_at, union, without
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tracks import Track

# Placing a boundary settles about this many frames, which still belong with their segment.
_ANCHOR_FRAMES = 3


@dataclass(frozen=True, eq=False)
class Corrections:
    """Reviewed frames, over the truth, over a suggestion, all on the recording's frames.

    The layers and their results hold `BLANK` segments, and their gaps are unlabelled.
    """

    track: Track
    truth: Segmentation
    suggestion: Segmentation
    suggester: str = ""
    """The prediction track that `suggestion` comes from."""
    gaps_blank: bool = False
    """Whether a person has said that nothing happens in the frames that are left."""
    near_frames: int = 0
    """Within this many frames, a boundary is taken to be the one that a key means."""

    @property
    def reviewed(self) -> Segmentation:
        assert self.track.reviewed is not None
        return self.track.reviewed

    @cached_property
    def people(self) -> Segmentation:
        """People's labels: the truth, overridden by what a person set or accepted.

        Training, progress, scores, figures and exports all take these.
        """
        labels = self.track.seen
        if len(self.truth):
            labels = layered(self.truth, labels, self.reviewed) if self.reviewed else self.truth
        return labels.gaps_blanked() if self.gaps_blank else labels

    @property
    def locked(self) -> Segmentation:
        """People's labels as the lane shows them, which is without the truth if that is hidden."""
        return self.track.seen if self.track.filling.hides_truth else self.people

    @cached_property
    def settled(self) -> Segmentation:
        """The mask of the frames whose label, in the lane, comes from people."""
        return mask_of(self.locked)

    @cached_property
    def shown(self) -> Segmentation:
        guess = self.suggestion
        if sequel := self.sequel:
            guess = paint(guess, *sequel).segmentation
        return layered(guess, self.locked, self.settled) if len(guess) else self.locked

    @cached_property
    def unreviewed(self) -> Segmentation:
        """The parts of `shown` that no person has chosen."""
        return without(self.shown, self.settled)

    @cached_property
    def open_end(self) -> tuple[int, str] | None:
        """Where the segment of the last onset stops so far, and its label."""
        onset, locked = self.track.filling.onset, self.locked
        index = None if onset is None else locked.index_at(onset)
        if index is None or locked[index].stop == locked.length:
            return None
        return locked[index].stop, locked[index].label

    @cached_property
    def sequel(self) -> tuple[int, int, str] | None:
        """The span for which the last onset's label is suggested to go on, with that label.

        It takes over the suggested segment that it starts in or, if it starts anew near that
        one's end, the next one too. Without suggestions it lasts until the next settled frame.
        """
        onset = self.track.filling.onset
        if onset is None or self.open_end is None or self.settled.label_at(self.open_end[0]):
            return None
        (start, label), guess = self.open_end, self.suggestion
        first, stop = span_at(guess, onset)
        about_to_end = first < onset and stop - onset <= self.near_frames and stop < guess.length
        if about_to_end and label not in (guess.label_at(onset), self.locked.label_at(onset - 1)):
            stop = span_at(guess, stop)[1]
        stop = min(stop, span_at(self.settled, start)[1])
        return (start, stop, label) if start < stop else None

    def over(self, suggestion: Segmentation) -> Self:
        """Return the same labels over another suggestion."""
        if suggestion is self.suggestion:
            return self
        layers = replace(self, suggestion=suggestion)
        vars(layers).update(people=self.people, settled=self.settled)  # Neither depends on it.
        return layers

    def unaided(self) -> Self:
        """Return the same labels over no suggestion."""
        layers = self.over(Segmentation.from_segments(self.suggestion.length))
        return replace(layers, suggester="")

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
        # A frame that is left unlabelled, and hides nothing, is simply open again.
        opened = without(edit.touched, edit.segmentation)
        if len(opened):
            reviewed = without(reviewed, without(without(opened, self.truth), self.suggestion))
        kept = edit.segmentation.restricted(reviewed).without_blank()
        return replace(self.track, segmentation=kept, reviewed=reviewed)

    def edited(self, edit: Edit) -> Self:
        return replace(self, track=self.after(edit))

    def released(self, start: int, stop: int) -> Track:
        """Return the track with some frames unreviewed again."""
        where = mask(self.reviewed.length, start, stop)
        kept = without(self.track.segmentation, where)
        return replace(self.track, segmentation=kept, reviewed=without(self.reviewed, where))

"""Someone who knows the truth, but who sees that an action has begun only once it is under way.

They watch each recording once, and mend each fault as soon as they can have noticed it. A
subclass says how, in its window's cheapest way.
"""

from typing import NamedTuple

import numpy as np

from benchmarks.effort.hands import Effort

TOLERANCE_SECONDS = 0.5
NOTICING_SECONDS = (0.5, 1.5)
"""Of video, drawn evenly for each onset."""
REACTION_SECONDS = 0.3
_MOST_TRIES = 4


class Fault(NamedTuple):
    """`label` should start at `frame` or, if it is no `onset`, go on from there."""

    frame: int
    label: str
    onset: bool


def first_fault(shown, truth, tolerance):
    """Compare a label per frame. Either neighbour's label may do near a true boundary."""
    onsets = np.flatnonzero(truth[1:] != truth[:-1]) + 1
    right = shown == truth
    for onset in onsets:
        early, late = slice(max(0, onset - tolerance), onset), slice(onset, onset + tolerance)
        right[early] |= np.logical_and.accumulate((shown[early] == truth[onset])[::-1])[::-1]
        right[late] |= np.logical_and.accumulate(shown[late] == truth[onset - 1])
    if right.all():
        return None
    wrong = int(right.argmin())
    start = int(max([0, *onsets[onsets <= wrong]]))
    stop = int(min([len(truth), *onsets[onsets > wrong]]))
    if not (shown[start:wrong] == truth[wrong]).any():
        return Fault(start, truth[start], True)
    if stop < len(truth):
        starts_early = (shown[wrong : stop + 1] == truth[stop]).all()
        if starts_early or stop - wrong <= 2 * tolerance:
            return Fault(stop, truth[stop], True)
    return Fault(wrong, truth[wrong], False)


class Annotator:
    def __init__(self, hands, seed):
        self.hands, self.session, self.player, self.seed = hands, hands.session, hands.player, seed

    def label(self, truth, number):
        """Label the open recording, and return what that cost."""
        hands, fps = self.hands, self.session.media.timebase.fps
        self.truth, self.fps, self.tolerance = truth, fps, round(TOLERANCE_SECONDS * fps)
        delays = np.random.default_rng([self.seed, number]).uniform(*NOTICING_SECONDS, len(truth))
        hands.effort, last = Effort(), len(truth) - 1
        self.begin()
        tried, fault = [], self.fault()
        while fault or self.player.frame < last:
            noticed = last if fault is None else min(last, fault.frame + delays[fault.frame] * fps)
            if self.player.frame < noticed:
                while self.player.frame < noticed:
                    if not self.player.speed:
                        hands.press("Space")
                    hands.watch()
                if fault:
                    for _ in range(round(REACTION_SECONDS / 0.1)):
                        hands.watch()
            elif fault:
                tried.append(fault)
                if tried.count(fault) > _MOST_TRIES + 2:
                    raise RuntimeError(f"{self.session.recording.name}: {fault} stays wrong")
                hands.effort.placed += fault.onset and tried.count(fault) == 1
                if tried.count(fault) > _MOST_TRIES:
                    self.paint_over(fault)
                elif fault.onset:
                    self.mend_onset(fault.frame, fault.label, tried.count(fault))
                else:
                    self.mend_false_alarm(fault.frame, fault.label, tried.count(fault))
            fault = self.fault()
        recording = self.session.recording
        self.finish()
        stored = np.array([label or "background" for label in recording.labels()], object)
        assert recording.done
        assert first_fault(stored, truth, self.tolerance) is None, recording.name
        return hands.effort

    def fault(self):
        return first_fault(self.shown(), self.truth, self.tolerance)

    def shown(self):
        """Return what would be recorded if they did nothing more."""
        labels = self.session.corrections.shown.to_labels()
        return np.array([label or "background" for label in labels], object)

    def key_of(self, label):
        return next(own.key for own in self.session.labels if own.name == label)

    def other_label_key(self, editor, label):
        """Return Z, X or C where one of them gives the label."""
        others = [name or "background" for name, _ in editor.alternatives()[:3]]
        is_open = self.session.corrections.settled.index_at(self.player.frame) is None
        return "ZXC"[others.index(label)] if is_open and label in others else None

    def paint_over(self, fault):
        """The last resort: drag over the wrong frames that have played, and press the key."""
        shown, frame = self.shown(), self.player.frame
        wrong = np.flatnonzero(shown[: frame + 1] != self.truth[: frame + 1])
        start = int(wrong[wrong >= fault.frame - 4 * self.tolerance][0])
        label, stop = self.truth[start], start
        while stop <= frame and self.truth[stop] == label:
            stop += 1
        self.player.pause()
        self.session.set_marks(start, stop)
        self.hands.effort.actions += 1
        self.hands.press("Del" if self.key_of(label) == "E" else self.key_of(label))

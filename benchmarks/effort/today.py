"""The annotator at today's window."""

import numpy as np

from benchmarks.effort.annotator import Annotator


class Today(Annotator):
    allows_for_lateness = True

    def __init__(self, hands, seed, with_model):
        super().__init__(hands, seed)
        self.controllers = hands.window.controllers
        hands.window.commands["keep_up"].setChecked(with_model)

    @staticmethod
    def window():
        from casr_studio.gui.app.window import Window

        return Window()

    @staticmethod
    def labels_among(names):
        return [name for name in names if name != "background"]

    def key_of(self, label):
        return "E" if label == "background" else super().key_of(label)

    def begin(self):
        """Enter on the last recording has already opened this one and started it."""
        if not self.controllers.watching.active:
            self.hands.press("Return")

    def finish(self):
        self.hands.press("Return")
        self.hands.wait_for_jobs()

    def shown(self):
        from casr_studio.core.onsets import running_span

        labels = super().shown()
        if span := running_span(self.session.corrections, len(labels)):
            labels[span[0] : span[1]] = span[2] or "background"
        return labels

    def mend_onset(self, frame, label, tries):
        choices, lateness = self.controllers.boundaries.choices, self.controllers.editor.lateness
        if choices and (choices.after or "background") == label and self.click_near(frame):
            if self.allows_for_lateness and lateness.is_offered and not lateness.is_allowed:
                self.hands.press("Shift+L")
            return
        start = self.controllers.editor.target()[0]
        key = self.other_label_key(self.controllers.editor, label)
        is_swept = self.controllers.editor.running_span()
        if key and not is_swept and tries == 1 and abs(start - frame) <= self.tolerance:
            self.hands.press(key)
            return
        self.hands.press(self.key_of(label))
        if self.player.frame - frame <= self.tolerance and self.controllers.editor.running_span():
            self.hand_back()

    def mend_false_alarm(self, frame, label, tries):
        editor, choices = self.controllers.editor, self.controllers.boundaries.choices
        key = self.other_label_key(editor, label)
        onset = self.session.corrections.track.filling.onset
        is_again = onset is not None and (self.truth[onset:frame] == label).all()
        if key and tries == 1 and editor.target()[0] == frame and not is_again:
            self.hands.press(key)
        elif tries > 1 and choices and (choices.after or "background") == label:
            self.click_near(frame, reach=np.inf)
        else:
            self.hands.press(self.key_of(label))

    def hand_back(self):
        if len(self.session.corrections.suggestion):
            self.hands.press("Return")

    def click_near(self, frame, reach=None):
        """Click the strip's picture nearest to a frame, if that brings the boundary closer."""
        strip, choices = self.hands.window.bench.timeline.strip, self.controllers.boundaries.choices
        away = [np.inf if own is None else abs(own - frame) for own in choices.frames]
        best = int(np.argmin(away))
        is_keyed = self.session.corrections.track.filling.running
        reach = np.inf if is_keyed else reach or self.tolerance
        if choices.frames[best] == choices.boundary or away[best] > reach:
            return False
        self.hands.click(strip, strip.box_of(best).center().toPoint())
        return True


class ExactKeys(Today):
    """They turn down the offer to allow for their late keys."""

    allows_for_lateness = False

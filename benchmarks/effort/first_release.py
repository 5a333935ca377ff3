"""The annotator at the first release's window, which has no way to place a boundary in passing."""

from PySide6.QtCore import QPoint

from benchmarks.effort.annotator import Annotator


class FirstRelease(Annotator):
    def __init__(self, hands, seed, with_model):
        super().__init__(hands, seed)
        self.with_model = with_model

    @staticmethod
    def window():
        from casr_studio.gui.window import Window

        return Window()

    @staticmethod
    def labels_among(names):
        return names

    def shown(self):
        """It has no blank, so a frame without a label is wrong."""
        labels = super().shown()
        labels[[label is None for label in self.session.corrections.shown.to_labels()]] = "none"
        return labels

    def begin(self):
        if not len(self.session.corrections.suggestion):
            self.hands.press(self.key_of(self.truth[0]))
        self.hands.press("Space")

    def finish(self):
        if self.session.corrections.suggested_frames:
            self.hands.press("Ctrl+Shift+A")
        self.hands.press("Ctrl+D")
        if self.with_model:
            self.hands.press("Ctrl+T")
        self.hands.press("PgDown")
        self.hands.wait_for_jobs()

    def mend_onset(self, frame, label, tries):
        editor, shown = self.hands.window.editor, self.session.corrections.shown
        key, start = self.other_label_key(editor, label), editor.target()[0]
        if key and tries == 1 and abs(start - frame) <= self.tolerance:
            self.hands.press(key)
            return
        early = shown[shown.index_at(frame)] if shown.index_at(frame) is not None else None
        if early and early.label == label and early.start < frame and early.start:
            self.drag_boundary(early.start, frame)
        else:
            self.go_back_and_press(frame, label)

    def mend_false_alarm(self, frame, label, tries):
        editor = self.hands.window.editor
        key = self.other_label_key(editor, label)
        if key and tries == 1 and editor.target()[0] == frame:
            self.hands.press(key)
        else:
            self.go_back_and_press(frame, label, exactly=True)

    def go_back_and_press(self, frame, label, exactly=False):
        """Skip back while it plays, and press the key as the onset, now expected, comes by."""
        if exactly:
            while self.player.frame > frame:
                self.hands.press("Up")
        while self.player.frame > frame + self.tolerance:
            self.hands.press("Shift+Left")
        while self.player.frame < frame - self.tolerance / 2:
            if not self.player.speed:
                self.hands.press("Space")
            self.hands.watch()
        self.hands.press(self.key_of(label))

    def drag_boundary(self, boundary, frame):
        timeline = self.hands.window.timeline
        y = int(timeline.lanes.lane_area("Corrections").center().y())
        start, stop = (QPoint(round(timeline.view.x_of(own)), y) for own in (boundary, frame))
        self.hands.drag(timeline.lanes, start, stop)

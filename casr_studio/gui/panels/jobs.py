"""What is running: a bar with the time left, and Cancel."""

import time

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QHBoxLayout,
    QProgressBar,
    QPushButton,
    QSizePolicy,
    QWidget,
)

from casr_studio.core.progress import Progress
from casr_studio.gui.widgets import text_label

_SECONDS_BEFORE_ESTIMATING = 1.5


class JobBar(QWidget):
    """Shown in the status bar while something runs."""

    def __init__(self) -> None:
        super().__init__(visible=False)
        self.text = text_label()
        self.bar = QProgressBar(textVisible=False, maximum=1000)
        self.bar.setFixedWidth(130)
        self.cancel = QPushButton("Cancel")
        self.cancel.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.cancel.setStyleSheet("padding: 0 8px")
        self._since = (0.0, 1.0)
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 8, 0)
        for widget in (self.text, self.bar, self.cancel):
            layout.addWidget(widget)

    def begin(self, title: str) -> None:
        self._since = (0.0, 1.0)
        self.text.setText(title)
        self.bar.setValue(0)
        self.show()

    def report(self, progress: Progress) -> None:
        now, share = time.monotonic(), progress.done / max(progress.total, 1e-9)
        # A job's phases each run from 0, and a resumed one starts part way.
        if share < self._since[1] or 1000 * share < self.bar.value():
            self._since = (now, share)
        elapsed, gained = now - self._since[0], share - self._since[1]
        left = ""
        if elapsed > _SECONDS_BEFORE_ESTIMATING and gained > 0:
            seconds = round(elapsed * (1 - share) / gained)
            left = f" · {seconds} s left" if seconds < 90 else f" · {seconds / 60:.0f} min left"
        stage = self.fontMetrics().elidedText(progress.stage, Qt.TextElideMode.ElideMiddle, 260)
        self.text.setText(stage + left)
        self.bar.setValue(int(1000 * share))
        self.show()

"""Messages in a strip of their own, so that they block and cover nothing."""

from collections.abc import Callable, Sequence
from textwrap import shorten

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QFrame, QHBoxLayout, QPushButton, QToolButton, QVBoxLayout, QWidget

from casr_studio.gui.dialogs.asking import show_text
from casr_studio.gui.state.session import Offer
from casr_studio.gui.widgets import text_label

_MOST_SHOWN, _MOST_LINES, _MOST_CHARACTERS = 2, 2, 400
_NOTICE_MILLISECONDS = 15_000


class Notices(QWidget):
    def __init__(self) -> None:
        super().__init__(visible=False)
        self._rows: dict[str, QFrame] = {}
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(3)

    @property
    def texts(self) -> list[str]:
        return list(self._rows)

    @property
    def problems(self) -> list[str]:
        return [text for text, row in self._rows.items() if row.objectName() == "problem"]

    def tell(self, lines: Sequence[str], offer: Offer | None = None, problem: bool = False) -> None:
        """Show lines, with a button for `offer`. All but problems leave after a while."""
        text = "\n".join(lines)
        if not text:
            return
        self._dismiss(text)
        row = self._rows[text] = QFrame()
        row.setObjectName("problem" if problem else "notice")
        shown = "  ".join(shorten(line, _MOST_CHARACTERS) for line in lines[:_MOST_LINES])
        label = text_label(shown, wrap=True)
        label.setMinimumWidth(1)
        layout = QHBoxLayout(row)
        layout.setContentsMargins(12, 3, 4, 3)
        layout.addWidget(label, 1)
        if len(lines) > _MOST_LINES or len(max(lines, key=len)) > _MOST_CHARACTERS:
            self._add_button(row, "Details", lambda: show_text(self, "Details", text))
        if offer:
            self._add_button(row, *offer).clicked.connect(lambda: self._dismiss(text))
        close = QToolButton()
        close.setText("✕")
        close.setToolTip("Dismiss (Esc)")
        close.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        close.clicked.connect(lambda: self._dismiss(text))
        layout.addWidget(close)
        self._layout.addWidget(row)
        row.show()
        self.setVisible(bool(self._rows))
        if not problem:
            QTimer.singleShot(
                _NOTICE_MILLISECONDS * (2 if offer else 1), row, lambda: self._dismiss(text)
            )
        # Notices make room before problems do.
        for old in sorted(self._rows, key=self.problems.__contains__):
            if len(self._rows) > _MOST_SHOWN and old != text:
                self._dismiss(old)

    def complain(self, text: str) -> None:
        self.tell([text], problem=True)

    def clear(self) -> None:
        for text in self.texts:
            self._dismiss(text)

    def _add_button(self, row: QFrame, title: str, action: Callable[[], object]) -> QPushButton:
        button = QPushButton(title)
        button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        button.clicked.connect(lambda: action())
        if layout := row.layout():
            layout.addWidget(button)
        return button

    def _dismiss(self, text: str) -> None:
        if row := self._rows.pop(text, None):
            row.hide()
            row.deleteLater()
            self.setVisible(bool(self._rows))

"""The open recording's history. Clicking a step undoes or redoes up to it."""

from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor, QShowEvent
from PySide6.QtWidgets import QListView, QVBoxLayout, QWidget

from casr_studio.gui.controllers.navigation import Navigator
from casr_studio.gui.state.session import Session
from casr_studio.gui.theme import theme
from casr_studio.project.history import Step

Index = QModelIndex | QPersistentModelIndex


class _Steps(QAbstractListModel):
    """The newest step comes first. Steps are read as they are drawn, since there may be many."""

    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self._session = session
        self.last = self.head = 0

    def read(self) -> None:
        self.beginResetModel()
        recording = self._session.recording
        self.last, self.head = (
            (recording.history.last, recording.history.head) if recording else (0, 0)
        )
        self.endResetModel()

    def step(self, row: int) -> Step:
        recording = self._session.recording
        step = recording.history.step(self.last - row) if recording else None
        return step or Step(0, "Before any edit", None)

    def rowCount(self, parent: Index | None = None) -> int:
        return self.last + 1

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.ForegroundRole and self.last - index.row() > self.head:
            return QColor(theme().faint)
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        return str(self.step(index.row()))


class HistoryPanel(QWidget):
    def __init__(self, session: Session, navigator: Navigator) -> None:
        super().__init__()
        self._session, self._navigator = session, navigator
        self._model = _Steps(session, self)
        self.list = QListView(uniformItemSizes=True, spacing=1)
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.list.setModel(self._model)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 6, 6, 6)
        layout.addWidget(self.list)
        self.list.clicked.connect(self._go)
        session.tracks_changed.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _refresh(self) -> None:
        if self.isVisible():
            self._model.read()
            self.list.setCurrentIndex(self._model.index(self._model.last - self._model.head))

    def _go(self, index: QModelIndex) -> None:
        step = self._model.step(index.row())
        self._session.change(lambda recording: recording.go_to(step.number))
        if step.frame is not None:
            self._navigator.go(step.frame)

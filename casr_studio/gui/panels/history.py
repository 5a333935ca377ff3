"""The project's history. Clicking a step undoes or redoes up to it."""

from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor, QShowEvent
from PySide6.QtWidgets import QListView, QVBoxLayout, QWidget

from casr_studio.gui.controllers.undoing import Undoer
from casr_studio.gui.state.session import Session
from casr_studio.gui.theme import theme
from casr_studio.project.steps import Step

Index = QModelIndex | QPersistentModelIndex
_PAGE = 100


class _Steps(QAbstractListModel):
    """The newest step comes first. Steps are read as they are drawn, since there may be many."""

    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self._session, self._count = session, 0
        self._pages: dict[int, list[Step]] = {}

    def read(self) -> None:
        self.beginResetModel()
        project = self._session.project
        self._count, self._pages = project.count_steps() if project else 0, {}
        self.endResetModel()

    def step(self, row: int) -> Step | None:
        """Return None for the last row, which stands for the time before the first step."""
        (page, index), project = divmod(row, _PAGE), self._session.project
        if page not in self._pages:
            self._pages[page] = project.steps(_PAGE, page * _PAGE) if project else []
        return self._pages[page][index] if index < len(self._pages[page]) else None

    def present_row(self) -> int:
        return next(row for row in range(self._count + 1) if not self._is_undone(row))

    def _is_undone(self, row: int) -> bool:
        step = self.step(row)
        return step is not None and step.undone

    def rowCount(self, parent: Index | None = None) -> int:
        return self._count + 1

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.ForegroundRole and self._is_undone(index.row()):
            return QColor(theme().faint)
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        step, recording = self.step(index.row()), self._session.recording
        if step is None:
            return "Before any change"
        is_elsewhere = step.frame is not None and recording and step.recording != recording.name
        return f"{step}, in {step.recording}" if is_elsewhere and step.recording else str(step)


class HistoryPanel(QWidget):
    def __init__(self, session: Session, undoer: Undoer) -> None:
        super().__init__()
        self._model = _Steps(session, self)
        self.list = QListView(uniformItemSizes=True, spacing=1)
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.list.setModel(self._model)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 6, 6, 6)
        layout.addWidget(self.list)
        self.list.clicked.connect(lambda index: undoer.go_to(self._model.step(index.row())))
        session.tracks_changed.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _refresh(self) -> None:
        if self.isVisible():
            self._model.read()
            self.list.setCurrentIndex(self._model.index(self._model.present_row()))

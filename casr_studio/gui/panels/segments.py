"""The edited track's segments and point events, as a table that sorts, filters and jumps."""

from typing import Any

import numpy as np
from PySide6.QtCore import (
    QAbstractTableModel,
    QModelIndex,
    QPersistentModelIndex,
    QPoint,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QShowEvent
from PySide6.QtWidgets import QHeaderView, QVBoxLayout, QWidget

from casr_studio.core.labels import BACKGROUND_COLOUR
from casr_studio.gui.controllers.navigation import Navigator, clock
from casr_studio.gui.state.session import Session
from casr_studio.gui.widgets import SearchField, row_table, tooltip

Index = QModelIndex | QPersistentModelIndex
_COLUMNS = ("Label", "Start", "Frames", "Time", "✓", "Note")
_LABEL, _START, _LENGTH, _TIME, _REVIEWED, _NOTE = range(6)


class _Segments(QAbstractTableModel):
    """Columns are arrays, and `order` lists the rows on show."""

    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self._session = session
        self.columns: list[Any] = []
        self.order = np.zeros(0, np.int64)
        self.wanted = ""
        self._sorting = (_START, Qt.SortOrder.AscendingOrder)

    def read(self) -> None:
        self.beginResetModel()
        self.order = np.zeros(0, np.int64)
        if corrections := self._session.corrections:
            shown, settled, points = (
                corrections.shown.without_blank(),
                corrections.settled,
                corrections.track.points,
            )
            frames, labels, notes = zip(*points, strict=True) if points else ((), (), ())
            first, last = settled.indices_at(shown.starts), settled.indices_at(shown.stops - 1)
            self.columns = [
                np.append(shown.labels, np.array(labels, object)),
                starts := np.append(shown.starts, np.array(frames, np.int64)),
                np.append(shown.stops - shown.starts, np.zeros(len(points), np.int64)),
                starts,
                np.append((first >= 0) & (first == last), np.ones(len(points), bool)),
                np.append(shown.notes, np.array(notes, object)),
            ]
            self.order = self._arranged()
        self.endResetModel()

    def _arranged(self) -> Any:
        column, direction = self._sorting
        order = np.argsort(self.columns[column], kind="stable")
        if self.wanted:
            texts = self.columns[_LABEL][order] + " " + self.columns[_NOTE][order]
            order = order[np.array([self.wanted in text.casefold() for text in texts], bool)]
        return order if direction == Qt.SortOrder.AscendingOrder else order[::-1]

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self._sorting = (column, order)
        self.read()

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.order)

    def columnCount(self, parent: Index | None = None) -> int:
        return len(_COLUMNS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        across = orientation == Qt.Orientation.Horizontal
        return _COLUMNS[section] if across and role == Qt.ItemDataRole.DisplayRole else None

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        column = index.column()
        if role == Qt.ItemDataRole.TextAlignmentRole and _START <= column <= _REVIEWED:
            return Qt.AlignmentFlag.AlignCenter
        if role == Qt.ItemDataRole.DecorationRole and column == _LABEL:
            label = self.columns[_LABEL][self.order[index.row()]]
            return QColor(self._session.colours.get(label, BACKGROUND_COLOUR))
        if role == Qt.ItemDataRole.ToolTipRole:
            return tooltip(self._described(self.order[index.row()]))
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        value = self.columns[column][self.order[index.row()]]
        if column == _TIME:
            return self._clock(value)[:-2]
        if column == _REVIEWED:
            return "✓" if value else ""
        if column == _LENGTH and not value:
            return "point"
        return value if isinstance(value, str) else f"{value:,}"

    def _clock(self, frame: int) -> str:
        timebase = self._session.media.timebase
        return "" if timebase.times is None else clock(float(timebase.seconds(frame)))

    def _described(self, row: int) -> str:
        label, start, length, *_, note = (column[row] for column in self.columns)
        times = f"\n{self._clock(start)} to {self._clock(start + length)}" * bool(self._clock(0))
        return f"{label}: frames [{start:,}, {start + length:,}){times}\n{note}".strip()


class SegmentsPanel(QWidget):
    menu_requested = Signal(object, QPoint)
    note_requested = Signal()

    def __init__(self, session: Session, navigator: Navigator) -> None:
        super().__init__()
        self._navigator = navigator
        self._model = _Segments(session, self)
        self.search = SearchField("Filter by label or note")
        self.table = row_table()
        self.table.setModel(self._model)
        self.table.setSortingEnabled(True)
        self.table.sortByColumn(_START, Qt.SortOrder.AscendingOrder)
        header = self.table.horizontalHeader()
        header.setDefaultSectionSize(58)
        header.setSectionResizeMode(_LABEL, QHeaderView.ResizeMode.Stretch)
        header.resizeSection(_REVIEWED, 26)
        header.resizeSection(_NOTE, 64)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 6, 6, 6)
        layout.addWidget(self.search)
        layout.addWidget(self.table)

        self.search.textChanged.connect(self._refresh)
        self.table.clicked.connect(self._jump)
        self.table.doubleClicked.connect(self.note_requested)
        self.table.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.table.customContextMenuRequested.connect(self._ask_for_menu)
        session.tracks_changed.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _refresh(self) -> None:
        if self.isVisible():
            self._model.wanted = self.search.text().strip().casefold()
            self._model.read()

    def _ask_for_menu(self, where: QPoint) -> None:
        if (index := self.table.indexAt(where)).isValid():
            self._jump(index)
            self.menu_requested.emit(None, self.table.viewport().mapToGlobal(where))

    def _jump(self, index: QModelIndex) -> None:
        self.search.clearFocus()
        self._navigator.go(int(self._model.columns[_START][self._model.order[index.row()]]))

"""The list of recordings, with search, progress, done marks and the split."""

from functools import partial
from typing import Any

from PySide6.QtCore import (
    QAbstractListModel,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    QPoint,
    QRectF,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import (
    QFrame,
    QListView,
    QMenu,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QVBoxLayout,
)

from casr_studio.core.words import listed
from casr_studio.gui.dialogs.asking import confirm
from casr_studio.gui.state.session import Session
from casr_studio.gui.theme import theme
from casr_studio.gui.widgets import SearchField, popup, text_label, tooltip
from casr_studio.project.project import Project, Summary

Index = QModelIndex | QPersistentModelIndex


class _Summaries(QAbstractListModel):
    def __init__(self, parent: QFrame) -> None:
        super().__init__(parent)
        self.rows: list[Summary] = []

    def show(self, rows: list[Summary]) -> None:
        if [row.name for row in rows] == [row.name for row in self.rows]:
            self.rows = rows
            self.dataChanged.emit(self.index(0), self.index(len(rows) - 1))
        else:
            self.beginResetModel()
            self.rows = rows
            self.endResetModel()

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.rows)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        row = self.rows[index.row()]
        if role == Qt.ItemDataRole.ToolTipRole:
            has = [
                w for w, own in (("video", row.has_video), ("features", row.has_features)) if own
            ]
            return tooltip(
                f"{row.name}\n{row.frames:,} frames, {row.progress:.0%} reviewed\n"
                f"Has {' and '.join(has) or 'labels only'}; right-click to mark it test or done"
            )
        return row.name if role == Qt.ItemDataRole.DisplayRole else None


class _RowPainter(QStyledItemDelegate):
    def __init__(self, model: _Summaries) -> None:
        super().__init__(model)
        self._model = model

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(100, option.fontMetrics.height() + 12)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        row, colours = self._model.rows[index.row()], theme()
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if option.state & QStyle.StateFlag.State_Selected:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(colours.chosen))
            painter.drawRoundedRect(option.rect, 4, 4)
        box = QRectF(option.rect).adjusted(7, 0, -7, -4)
        marks = ("test" if row.test else "", f"{int(100 * row.progress)}%", "✓" if row.done else "")
        tags = "  ".join(filter(None, marks))
        middle = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine
        painter.setPen(QColor(colours.accent if row.done else colours.faint))
        painter.drawText(box, middle | Qt.AlignmentFlag.AlignRight, tags)
        room = int(box.width()) - option.fontMetrics.horizontalAdvance(tags) - 8
        name = option.fontMetrics.elidedText(row.name, Qt.TextElideMode.ElideMiddle, room)
        painter.setPen(QColor(colours.text))
        painter.drawText(box, middle, name)
        bar = QRectF(box.left(), box.bottom() - 1, box.width(), 2)
        painter.fillRect(bar, QColor(colours.line))
        bar.setWidth(bar.width() * row.progress)
        painter.fillRect(bar, QColor(colours.accent))
        painter.restore()


class RecordingsPanel(QFrame):
    chosen = Signal()
    finished = Signal()
    """Recordings were marked done."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setObjectName("card")
        self._session = session
        self._all: dict[str, Summary] = {}
        self._current = ""
        self._model = _Summaries(self)
        self._heading = text_label(style="heading")
        self.search = SearchField("Search")
        self.search.setToolTip("Part of a name, or one of: test, train, done, todo")
        self.list = QListView(uniformItemSizes=True)
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.list.setModel(self._model)
        self.list.setItemDelegate(_RowPainter(self._model))
        self.list.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.list.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(8, 7, 8, 6)
        for widget in (self._heading, self.search, self.list):
            layout.addWidget(widget)

        self.search.textChanged.connect(self._filter)
        self.search.returnPressed.connect(self._open_first)
        self.list.clicked.connect(self._open)
        self.list.customContextMenuRequested.connect(self._show_menu)
        session.recordings_changed.connect(self._read_all)
        session.tracks_changed.connect(self._read_current)

    def step(self, direction: int) -> None:
        """Open the next or previous recording among those listed."""
        names = [row.name for row in self._model.rows]
        index = names.index(self._current) + direction if self._current in names else 0
        if 0 <= index < len(names):
            self._session.show_recording(names[index])

    def _read_all(self) -> None:
        project = self._session.project
        self._all = {row.name: row for row in project.summaries()} if project else {}
        done = sum(row.done for row in self._all.values())
        count = f"{done:,} of {len(self._all):,} done" if done else f"{len(self._all):,}"
        self._heading.setText(f"Recordings · {count}")
        self._filter()

    def _read_current(self) -> None:
        project, recording = self._session.project, self._session.recording
        if project and recording:
            rows = project.summaries(recording.name)
            if rows and rows[0] != self._all.get(recording.name):
                self._all[recording.name] = rows[0]
                self._filter()
            if recording.name != self._current:
                self._current = recording.name
                self._select_current()

    def _filter(self) -> None:
        words = self.search.text().casefold().split()

        def matches(row: Summary) -> bool:
            tags = ("test" if row.test else "train", "done" if row.done else "todo")
            return all(word in tags or word in row.name.casefold() for word in words)

        self._model.show(list(filter(matches, self._all.values()) if words else self._all.values()))
        if not self.list.selectionModel().hasSelection():
            self._select_current()

    def _select_current(self) -> None:
        for number, row in enumerate(self._model.rows):
            if row.name == self._current:
                # The view itself would add to the selection while Ctrl is held, as for Undo.
                only = QItemSelectionModel.SelectionFlag.ClearAndSelect
                self.list.selectionModel().setCurrentIndex(self._model.index(number), only)

    def _open(self, index: QModelIndex) -> None:
        if len(self.list.selectedIndexes()) <= 1:
            self._session.show_recording(self._model.rows[index.row()].name)
            self.chosen.emit()

    def _open_first(self) -> None:
        if self._model.rows:
            self._session.show_recording(self._model.rows[0].name)
        self.chosen.emit()

    def _show_menu(self, where: QPoint) -> None:
        names = [self._model.rows[index.row()].name for index in self.list.selectedIndexes()]
        if not names:
            return
        menu = QMenu(self)
        menu.addAction("Use for training", partial(self._hold_out, names, False))
        menu.addAction("Hold out for testing", partial(self._hold_out, names, True))
        menu.addAction("Mark done", partial(self._ask_to_finish, names))
        menu.addAction("Mark not done", partial(self._set_done, names, False))
        menu.addSeparator()
        menu.addAction("Remove from the project", partial(self._remove, names))
        popup(menu, self.list.viewport().mapToGlobal(where))

    def _hold_out(self, names: list[str], test: bool) -> None:
        def mark(project: Project) -> None:
            with project.step(f"{'Hold out' if test else 'Train on'} {listed(names)}"):
                for name in names:
                    project[name].test = test

        self._session.change_project(mark)

    def _ask_to_finish(self, names: list[str]) -> None:
        unfinished = [name for name in names if self._all[name].progress < 1]
        if not unfinished:
            self._set_done(names, True)
            return
        text = (
            f"Some frames of {listed(unfinished)} have no label from a person. Once done, those "
            "frames are blank, whatever a model suggests: nothing happens there."
        )
        confirm(self, text, "Mark done", partial(self._set_done, names, True))

    def _set_done(self, names: list[str], done: bool) -> None:
        def mark(project: Project) -> None:
            with project.step(f"Mark {listed(names)} {'done' if done else 'not done'}"):
                for name in names:
                    project[name].done = done

        self._session.change_project(mark)
        if done:
            self.finished.emit()

    def _remove(self, names: list[str]) -> None:
        self._session.leaving.emit()
        self._session.change_project(lambda project: project.remove(*names))
        self._session.tell([f"Removed {listed(names)}. Ctrl+Z undoes it, and no file is deleted."])

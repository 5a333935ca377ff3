"""The plan of an import, to check and correct before anything changes."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtWidgets import (
    QAbstractItemView,
    QCheckBox,
    QComboBox,
    QGridLayout,
    QHeaderView,
    QLineEdit,
    QTableView,
    QWidget,
)

from casr_studio.core.errors import InputError
from casr_studio.core.words import counted
from casr_studio.formats.detect import Kind
from casr_studio.gui.dialogs.asking import Form
from casr_studio.gui.widgets import text_label, tooltip
from casr_studio.workflows.importing.entries import HEADINGS, Entry, Plan
from casr_studio.workflows.importing.look import Drop, Request

_Index = QModelIndex | QPersistentModelIndex
_WIDTHS = (170, 170, 120, 90, 200)
_TYPED = {"recording": "Recording", "tier": "Tier", "offset": "Add seconds"}
_LABELLED = (Kind.LABELS, Kind.BOTH, Kind.UNKNOWN)
_CORRECTABLE = {
    "recording": (*_LABELLED, Kind.FEATURES, Kind.PROBABILITIES, Kind.VIDEO),
    "tier": _LABELLED,
    "offset": (*_LABELLED, Kind.FEATURES),
}


class _Rows(QAbstractTableModel):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self._rows: list[tuple[str, ...]] = []

    def show(self, rows: list[tuple[str, ...]]) -> None:
        self.beginResetModel()
        self._rows = rows
        self.endResetModel()

    def rowCount(self, parent: _Index | None = None) -> int:
        return len(self._rows)

    def columnCount(self, parent: _Index | None = None) -> int:
        return len(HEADINGS)

    def data(self, index: _Index, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        text = self._rows[index.row()][index.column()]
        if role == Qt.ItemDataRole.ToolTipRole:
            return tooltip(text)
        return text if role == Qt.ItemDataRole.DisplayRole else None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> str | None:
        is_heading = (
            orientation is Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole
        )
        return HEADINGS[section] if is_heading else None


class PlanDialog(Form):
    """A correction goes to `replan`, which answers through `show_plan`. `add` gets the result."""

    def __init__(
        self,
        parent: QWidget,
        planned: Plan,
        replan: Callable[[Drop], None],
        add: Callable[[Drop], None],
    ) -> None:
        super().__init__(parent, "Add files", "", "Add", lambda: add(self._drop))
        self._replan, self._drop, self._plan = replan, planned.drop, planned
        self.table, self._model = QTableView(), _Rows(self)
        self.details = text_label(style="faint", wrap=True)
        self.kind, self.answer = QComboBox(), QComboBox()
        self.fields = {option: QLineEdit() for option in _TYPED}
        self.alike = QCheckBox("Correct all like files in this folder")
        self.alike.setChecked(True)
        self._arrange()
        self.table.selectionModel().currentRowChanged.connect(self._show_entry)
        self.kind.activated.connect(lambda: self._correct("kind", self.kind.currentData()))
        self.answer.activated.connect(self._take_answer)
        for option, field in self.fields.items():
            field.editingFinished.connect(lambda option=option: self._take_typed(option))
        self.show_plan(planned)
        self.resize(980, 480)

    def _arrange(self) -> None:
        table = self.table
        table.setModel(self._model)
        table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        table.setTabKeyNavigation(False)
        table.setWordWrap(False)
        table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        table.setShowGrid(False)
        table.verticalHeader().hide()
        table.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        table.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        table.horizontalHeader().setSectionResizeMode(len(_WIDTHS), QHeaderView.ResizeMode.Stretch)
        for column, width in enumerate(_WIDTHS):
            table.setColumnWidth(column, width)
        editors = {"Take it for": self.kind, "Answer": self.answer}
        grid = QGridLayout()
        for column, (title, editor) in enumerate(
            [*editors.items(), *((_TYPED[option], own) for option, own in self.fields.items())]
        ):
            editor.setMinimumWidth(100)
            editor.setAccessibleName(title)
            grid.addWidget(text_label(title, "faint"), 0, column)
            grid.addWidget(editor, 1, column)
            grid.setColumnStretch(column, 2 if title in editors else 1)
        self.rows.addRow(table)
        self.rows.addRow(self.details)
        self.rows.addRow(grid)
        self.rows.addRow(self.alike)

    def show_plan(self, planned: Plan) -> None:
        if planned.drop is not self._drop:
            return  # A later correction has overtaken it.
        earlier = self._entry.request.path if self._model.rowCount() else None
        self._plan, entries = planned, planned.entries
        self._model.show(planned.table())
        troubled = [row for row, own in enumerate(entries) if own.question or own.problems]
        same = [row for row, own in enumerate(entries) if own.request.path == earlier]
        names = {name for entry in entries for name in entry.recordings}
        text = f"{counted(len(entries), 'file')}, for {counted(len(names), 'recording')}."
        self.text.setText(text + f" {len(troubled):,} cannot be added yet." * bool(troubled))
        self.table.selectRow([*same, *troubled, 0][0])

    @property
    def _entry(self) -> Entry:
        return self._plan.entries[max(self.table.currentIndex().row(), 0)]

    def _show_entry(self) -> None:
        entry = self._entry
        request, question = entry.request, entry.question
        said = [*([question] if question else []), *entry.problems, *entry.notes[:3]]
        self.details.setText(" ".join(map(str, said)))
        kinds = dict(request.found.readings) or {request.found.kind: entry.taken_for or "Labels"}
        _offer(self.kind, {str(k): v for k, v in (kinds | {Kind.IGNORED: "Leave it out"}).items()})
        is_open = question is not None and question.option == "kind"
        self.kind.setCurrentIndex(-1 if is_open else self.kind.findData(str(request.kind)))
        _offer(self.answer, question.choices if question and not is_open else {})
        for option, field in self.fields.items():
            field.setText(request.answers.get(option, ""))
            field.setEnabled(request.kind in _CORRECTABLE[option])
        self.fields["recording"].setPlaceholderText(next(iter(entry.recordings), ""))
        self.fields["tier"].setPlaceholderText(next(iter(entry.tiers), ""))

    def _take_answer(self) -> None:
        if question := self._entry.question:
            self._correct(question.option, self.answer.currentData())

    def _take_typed(self, option: str) -> None:
        text = self.fields[option].text().strip()
        if text != self._entry.request.answers.get(option, ""):
            self._correct(option, text or None)

    def _correct(self, option: str, text: str | None) -> None:
        own = self._entry.request
        requests = [own]
        if self.alike.isChecked() and option != "recording":
            requests = [other for other in self._drop.requests if _are_alike(own, other)]
        try:
            self._drop = self._drop.answered(requests, option, text)
        except InputError as error:
            self.problem.setText(str(error))
            self.problem.show()
        else:
            self.problem.hide()
            self._replan(self._drop)

    def accept(self) -> None:
        """Enter in a field that was changed shows the new plan first."""
        edited = next((own for own in self.fields.values() if own.hasFocus()), None)
        if edited is None:
            super().accept()
        else:
            self.table.setFocus()


def _offer(box: QComboBox, choices: Mapping[str, str]) -> None:
    box.clear()
    for value, text in choices.items():
        box.addItem(text, value)
    box.setPlaceholderText("Choose…" if choices else "")
    box.setCurrentIndex(-1)
    box.setEnabled(bool(choices))


def _are_alike(first: Request, second: Request) -> bool:
    def sort(request: Request) -> tuple[object, ...]:
        found, path = request.found, request.path
        return path.parent, path.suffix, found.kind, list(found.readings), bool(found.doubt)

    return sort(first) == sort(second)

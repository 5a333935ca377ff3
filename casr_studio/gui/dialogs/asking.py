"""Short questions. Each opens without blocking, and calls back with the answer."""

from collections.abc import Callable, Mapping
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QKeySequence, QShowEvent
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QListWidget,
    QPlainTextEdit,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from casr_studio.core.errors import InputError
from casr_studio.gui.widgets import text_label

_UNUSABLE_KEYS = (
    Qt.Key.Key_Return,
    Qt.Key.Key_Enter,
    Qt.Key.Key_Shift,
    Qt.Key.Key_Control,
    Qt.Key.Key_Alt,
    Qt.Key.Key_Meta,
)


class Form(QDialog):
    """A text, rows of fields, and a button that calls `act`. An `InputError` keeps it open."""

    def __init__(
        self, parent: QWidget, title: str, text: str, verb: str, act: Callable[[], object]
    ) -> None:
        super().__init__(parent.window())
        self.setWindowTitle(title)
        self.setMinimumWidth(440)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._act = act
        self.rows = QFormLayout()
        self.rows.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self.text = text_label(text, wrap=True)
        self.problem = text_label(style="warning", wrap=True)
        self.problem.hide()
        self.buttons = QDialogButtonBox()
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        main = self.buttons.addButton(verb, QDialogButtonBox.ButtonRole.AcceptRole)
        self.cancel = self.buttons.addButton("Cancel", QDialogButtonBox.ButtonRole.RejectRole)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(16, 14, 16, 14)
        layout.setSpacing(10)
        layout.addWidget(self.text)
        layout.addLayout(self.rows)
        layout.addWidget(self.problem)
        layout.addWidget(self.buttons)
        main.setDefault(True)  # Only a button that is already in the dialog stays its default.

    def showEvent(self, event: QShowEvent) -> None:
        # Qt would squeeze a tall form into two thirds of the screen.
        self.resize(self.width(), max(self.height(), self.heightForWidth(self.width())))
        super().showEvent(event)

    def accept(self) -> None:
        try:
            self._act()
        except InputError as error:
            self.problem.setText(str(error))
            self.problem.show()
        else:
            super().accept()


def confirm(parent: QWidget, text: str, verb: str, then: Callable[[], object]) -> Form:
    """Ask before something drastic. Enter declines."""
    form = Form(parent, "CASR Studio", text, verb, then)
    form.cancel.setDefault(True)
    form.cancel.setFocus()
    form.open()
    return form


def ask_text(
    parent: QWidget, title: str, text: str, then: Callable[[str], object], start: str = ""
) -> Form:
    field = QLineEdit(start)
    form = Form(parent, title, text, "OK", lambda: then(field.text()))
    form.rows.addRow(field)
    field.selectAll()
    field.setFocus()
    form.open()
    return form


def ask_choice(
    parent: QWidget,
    title: str,
    text: str,
    choices: Mapping[str, str],
    then: Callable[[str], object],
) -> Form:
    """Offer each choice's description, and pass on its key."""
    options = QListWidget()
    options.setWordWrap(True)
    options.setSpacing(2)
    options.addItems(list(choices.values()))
    options.setCurrentRow(0)
    options.setMaximumHeight(min(46 * len(choices), 260))
    form = Form(parent, title, text, "OK", lambda: then(list(choices)[options.currentRow()]))
    form.rows.addRow(options)
    options.itemDoubleClicked.connect(form.accept)
    options.setFocus()
    form.open()
    return form


class _KeyForm(Form):
    def __init__(self, parent: QWidget, text: str, then: Callable[[QKeySequence], object]) -> None:
        super().__init__(parent, "Key", text, "No key", lambda: then(self._key))
        self._key = QKeySequence()
        for button in self.buttons.buttons():
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.reject()
        elif event.key() not in _UNUSABLE_KEYS:
            self._key = QKeySequence(event.keyCombination())
            self.accept()
            self._key = QKeySequence()


def ask_key(parent: QWidget, text: str, then: Callable[[QKeySequence], object]) -> None:
    _KeyForm(parent, text, then).open()


def show_text(parent: QWidget, title: str, text: str) -> None:
    form = Form(parent, title, "", "Close", lambda: None)
    form.text.hide()
    form.cancel.hide()
    form.rows.addRow(QPlainTextEdit(text, readOnly=True))
    form.resize(720, 380)
    form.open()


def ask_paths(
    parent: QWidget,
    title: str,
    mode: QFileDialog.FileMode,
    then: Callable[[list[Path]], object],
    start: Path | None = None,
) -> None:
    """Ask for existing files, a folder or, with `AnyFile`, a name to save under."""
    dialog = QFileDialog(parent.window(), title, str(start or ""), fileMode=mode)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setOption(QFileDialog.Option.ShowDirsOnly, mode == QFileDialog.FileMode.Directory)
    if mode == QFileDialog.FileMode.AnyFile:
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.accepted.connect(lambda: then([Path(name) for name in dialog.selectedFiles()]))
    dialog.open()


class FolderField(QWidget):
    """A folder's path, typed or browsed for."""

    def __init__(self, start: Path | str) -> None:
        super().__init__()
        self.line = QLineEdit(str(start))
        browse = QPushButton("Browse…", autoDefault=False)
        browse.clicked.connect(self._browse)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.line, 1)
        layout.addWidget(browse)

    def path(self) -> Path:
        path = Path(self.line.text().strip()).expanduser()
        if not path.is_absolute():
            raise InputError("Give a folder's full path, or browse for it.")
        return path

    def _browse(self) -> None:
        mode, start = QFileDialog.FileMode.Directory, Path(self.line.text())
        ask_paths(self, "Folder", mode, lambda paths: self.line.setText(str(paths[0])), start)

"""The help sheet, where keys are also changed."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QDialogButtonBox, QLineEdit, QTreeWidgetItem, QWidget

from casr_studio.core.errors import InputError
from casr_studio.gui.actions.menus import Actions
from casr_studio.gui.actions.table import ENTRIES, MENUS
from casr_studio.gui.dialogs.asking import Form, ask_key
from casr_studio.gui.state.session import Session
from casr_studio.gui.widgets import plain_list

_TEXT = (
    "A label's key starts that action at the playhead, or paints the marked span. "
    "Double-click a line to change its key."
)


class KeysDialog(Form):
    def __init__(self, parent: QWidget, actions: Actions, session: Session) -> None:
        super().__init__(parent, "Keys", _TEXT, "Close", lambda: None)
        self._actions, self._session = actions, session
        self._search = QLineEdit(placeholderText="Search")
        self.list = plain_list(["Action", "Menu", "Keys"])
        self.list.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.rows.addRow(self._search)
        self.rows.addRow(self.list)
        self.cancel.hide()
        reset = self.buttons.addButton(
            "Restore the defaults", QDialogButtonBox.ButtonRole.ResetRole
        )
        reset.setAutoDefault(False)
        reset.clicked.connect(actions.reset_keys)
        self._search.textChanged.connect(self._fill)
        self.list.itemDoubleClicked.connect(self._remap)
        actions.keys_changed.connect(self._fill)
        self._search.setFocus()
        self.resize(560, 620)
        self._fill()

    def _fill(self) -> None:
        scrolled = self.list.verticalScrollBar().value()
        self.list.clear()
        native = QKeySequence.SequenceFormat.NativeText
        for menu in sorted(MENUS, key=lambda menu: menu not in ("Edit", "Review", "Play")):
            for entry in (entry for group in MENUS[menu] for entry in group):
                keys = "   ".join(
                    key.toString(native) for key in self._actions[entry.name].shortcuts()
                )
                cells = [entry.title.rstrip("…"), menu, keys]
                if self._search.text().casefold() in " ".join(cells).casefold():
                    QTreeWidgetItem(self.list, cells).setData(
                        0, Qt.ItemDataRole.UserRole, entry.name
                    )
        self.list.verticalScrollBar().setValue(scrolled)

    def _remap(self, item: QTreeWidgetItem) -> None:
        name = item.data(0, Qt.ItemDataRole.UserRole)

        def remap(key: QKeySequence) -> None:
            for label in self._session.labels:
                if label.key and QKeySequence(label.key) == key:
                    raise InputError(f"{label.key} is the key of the label {label.name}.")
            self._actions.remap(name, key)

        ask_key(self, f"Press the new key for “{ENTRIES[name].title}”.", remap)

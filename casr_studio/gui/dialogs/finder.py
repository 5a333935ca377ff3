"""Type-to-find among the labels."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QLineEdit, QTreeWidgetItem, QWidget

from casr_studio.core.errors import InputError
from casr_studio.core.labels import Label
from casr_studio.gui.dialogs.asking import Form
from casr_studio.gui.widgets import plain_list, swatch

_LONGEST_LIST = 100
_LIST_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)


def matching(labels: Sequence[Label], text: str) -> list[Label]:
    """Keep the labels that hold every typed word: an exact name first, then those it begins.

    A label's key finds it too, after a label of that very name.
    """
    wanted = text.strip().casefold()
    found = [own for own in labels if all(word in own.name.casefold() for word in wanted.split())]
    keyed = [own for own in labels if own.key and own.key.casefold() == wanted]

    def order(own: Label) -> tuple[bool, bool, bool]:
        name = own.name.casefold()
        return name != wanted, own not in keyed, not name.startswith(wanted)

    return sorted(dict.fromkeys([*found, *keyed]), key=order)


class _Finder(Form):
    def __init__(
        self,
        parent: QWidget,
        title: str,
        labels: Sequence[Label],
        then: Callable[[str], object],
        allow_new: bool,
    ) -> None:
        super().__init__(parent, "Label", title, "OK", lambda: then(self._chosen()))
        self._labels, self._allow_new = labels, allow_new
        hint = "Type to find a label" + ", or to name a new one" * allow_new
        self._field = QLineEdit(placeholderText=hint)
        self._list = plain_list(["Label", "Key"], header=False)
        self.rows.addRow(self._field)
        self.rows.addRow(self._list)
        self._field.textChanged.connect(self._fill)
        self._field.installEventFilter(self)
        self._list.itemClicked.connect(self.accept)
        self._field.setFocus()
        self._fill("")

    def _fill(self, text: str) -> None:
        self._list.clear()
        found = matching(self._labels, text)
        for label in found[:_LONGEST_LIST]:
            item = QTreeWidgetItem(self._list, [label.name, label.key])
            item.setIcon(0, swatch(label.colour))
            item.setData(0, Qt.ItemDataRole.UserRole, label.name)
        name = text.strip()
        if self._allow_new and name and name not in [label.name for label in found]:
            item = QTreeWidgetItem(self._list, [f"New label: {name}"])
            item.setData(0, Qt.ItemDataRole.UserRole, name)
        self._list.setCurrentIndex(self._list.model().index(0, 0))

    def _chosen(self) -> str:
        item = self._list.currentItem()
        if item is None:
            raise InputError("Type a label's name.")
        return str(item.data(0, Qt.ItemDataRole.UserRole))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        pressed = event.type() == QEvent.Type.KeyPress
        if pressed and isinstance(event, QKeyEvent) and event.key() in _LIST_KEYS:
            return QApplication.sendEvent(self._list, event)
        return False


def find_label(
    parent: QWidget,
    title: str,
    labels: Sequence[Label],
    then: Callable[[str], object],
    *,
    allow_new: bool = True,
) -> None:
    _Finder(parent, title, labels, then, allow_new).open()

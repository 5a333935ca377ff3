"""The project's labels: their colours and keys, and changing them."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QColor, QKeySequence, QShortcut
from PySide6.QtWidgets import (
    QColorDialog,
    QFrame,
    QHBoxLayout,
    QMenu,
    QToolButton,
    QTreeWidgetItem,
    QVBoxLayout,
)

from casr_studio.core.errors import InputError
from casr_studio.core.labels import Label
from casr_studio.gui.actions.menus import Actions
from casr_studio.gui.controllers.editing import Editor
from casr_studio.gui.dialogs.asking import ask_key, ask_text
from casr_studio.gui.dialogs.finder import find_label
from casr_studio.gui.state.session import Session
from casr_studio.gui.theme import theme
from casr_studio.gui.widgets import plain_list, popup, swatch, text_label, tooltip
from casr_studio.project.labels import LabelSet
from casr_studio.workflows.gallery import Listing


class LabelsPanel(QFrame):
    """It also owns the labels' keys, which work anywhere in the window while it shows."""

    gallery_requested = Signal(object, str)

    def __init__(self, session: Session, editor: Editor, actions: Actions) -> None:
        super().__init__()
        self.setObjectName("card")
        self._session, self._editor, self._actions = session, editor, actions
        self._shortcuts: list[QShortcut] = []
        self.add_button = QToolButton()
        self.add_button.setText("+")
        self.add_button.setToolTip("Add labels")
        more = QToolButton()
        more.setText("…")
        more.setToolTip("Change the chosen label")
        self.list = plain_list(["Label", "Key"], header=False)
        self.list.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self._empty = text_label(
            "Press + to add the actions that you will label.", "faint", wrap=True
        )
        top = QHBoxLayout()
        top.setSpacing(0)
        top.addWidget(text_label("Labels", "heading"), 1)
        for button in (self.add_button, more):
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            top.addWidget(button)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(8, 3, 6, 6)
        layout.setSpacing(2)
        layout.addLayout(top)
        layout.addWidget(self._empty)
        layout.addWidget(self.list, 1)

        self.add_button.clicked.connect(self._add)
        more.clicked.connect(lambda: self._show_menu(more.mapToGlobal(more.rect().bottomLeft())))
        self.list.itemClicked.connect(self._paint_marked)
        self.list.itemDoubleClicked.connect(self._edit_cell)
        self.list.customContextMenuRequested.connect(
            lambda where: self._show_menu(self.list.viewport().mapToGlobal(where))
        )
        session.labels_changed.connect(self._fill)
        actions.keys_changed.connect(self._fill)

    def _fill(self) -> None:
        scrolled = self.list.verticalScrollBar().value()
        self.list.clear()
        for shortcut in self._shortcuts:
            shortcut.setEnabled(False)
            shortcut.deleteLater()
        self._shortcuts, taken = [], set()
        for label in self._session.labels:
            key = QKeySequence(label.key)
            usable = label.key and label.key not in taken and not self._actions.owner_of(key)
            taken.add(label.key)
            item = QTreeWidgetItem(self.list, [label.name, label.key if usable else ""])
            item.setIcon(0, swatch(label.colour))
            item.setForeground(1, QColor(theme().faint))
            role = "Background: left out of Edit and F1" if label.background else ""
            lines = (label.name, label.definition, role, "Right-click to change it")
            item.setToolTip(0, tooltip("\n".join(filter(None, lines))))
            if usable:
                shortcut = QShortcut(key, self, autoRepeat=False)
                shortcut.activated.connect(partial(self._editor.apply_label, label.name))
                self._shortcuts.append(shortcut)
        self._empty.setVisible(not self._session.labels)
        self.list.verticalScrollBar().setValue(scrolled)

    def _label(self, item: QTreeWidgetItem) -> Label:
        return self._session.labels[self.list.indexOfTopLevelItem(item)]

    def _paint_marked(self, item: QTreeWidgetItem) -> None:
        if self._editor.marked():
            self._editor.apply_label(self._label(item).name)
        else:
            self._session.hinted.emit("Mark a span first, or press the label's key to start it.")

    def _edit_cell(self, item: QTreeWidgetItem, column: int) -> None:
        (self._ask_key if column else self._rename)(self._label(item))

    def _change(self, change: Callable[[LabelSet], object]) -> None:
        self._session.change_project(lambda project: change(project.labels))

    def _add(self) -> None:
        def add(text: str) -> None:
            names = [name.strip() for name in text.split(",") if name.strip()]
            if names:
                self._change(lambda labels: labels.add(*names))

        ask_text(self, "Add labels", "A name, or several separated by commas:", add)

    def _rename(self, label: Label) -> None:
        def rename(name: str) -> None:
            self._change(lambda labels: labels.rename(label.name, name.strip()))

        ask_text(self, "Rename", f"The new name of {label.name}:", rename, label.name)

    def _define(self, label: Label) -> None:
        def define(text: str) -> None:
            self._change(lambda labels: labels.define(label.name, text.strip()))

        ask_text(self, "Definition", f"When does {label.name} apply?", define, label.definition)

    def _ask_key(self, label: Label) -> None:
        def assign(key: QKeySequence) -> None:
            if not key.isEmpty() and (owner := self._actions.owner_of(key)):
                raise InputError(
                    f"{key.toString()} is the key of “{owner.title}”. "
                    "Choose another, or free it in Help → Keys."
                )
            self._change(lambda labels: labels.set_key(label.name, key.toString()))

        ask_key(self, f"Press the key for {label.name}.", assign)

    def _recolour(self, label: Label) -> None:
        dialog = QColorDialog(QColor(label.colour), self)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.colorSelected.connect(
            lambda colour: self._change(lambda labels: labels.recolour(label.name, colour.name()))
        )
        dialog.open()

    def _merge(self, label: Label) -> None:
        def merge(into: str) -> None:
            self._change(lambda labels: labels.merge(label.name, into))
            self._session.hinted.emit(f"{label.name} is now {into}, everywhere. Ctrl+Z undoes it.")

        others = [other for other in self._session.labels if other != label]
        find_label(self, f"Merge {label.name} into", others, merge, allow_new=False)

    def _show_menu(self, where: QPoint) -> None:
        menu = QMenu(self)
        if item := self.list.currentItem():
            label = self._label(item)
            name, background = label.name, label.background
            show = self.gallery_requested.emit
            menu.addAction("Show its suggestions", partial(show, Listing.SUGGESTIONS, name))
            menu.addAction("Check its segments for slips", partial(show, Listing.LABELS, name))
            menu.addSeparator()
            menu.addAction("Rename…", partial(self._rename, label))
            menu.addAction("Say when it applies…", partial(self._define, label))
            menu.addAction("Change the colour…", partial(self._recolour, label))
            menu.addAction("Change the key…", partial(self._ask_key, label))
            menu.addAction("Merge into…", partial(self._merge, label))
            menu.addAction(
                "Count as an action" if background else "Count as background",
                lambda: self._change(lambda labels: labels.set_background(name, not background)),
            )
            menu.addAction("Remove", lambda: self._change(lambda labels: labels.remove(name)))
        else:
            menu.addAction("Add labels…", self._add)
        popup(menu, where)

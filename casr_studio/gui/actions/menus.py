"""The table's entries as Qt actions, in menus and on keys."""

from functools import partial

from PySide6.QtCore import QObject, QSettings, Signal
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QMenuBar

from casr_studio.gui.actions.table import ENTRIES, MENUS, Entry, Needs, Switch
from casr_studio.gui.controllers.bundle import Controllers
from casr_studio.gui.theme import icon, theme


class Actions(QObject):
    """The window's actions, with the user's own keys where they chose any."""

    keys_changed = Signal()

    def __init__(self, bar: QMenuBar, controllers: Controllers, settings: QSettings) -> None:
        super().__init__(bar)
        self._controllers, self._settings = controllers, settings
        self._actions: dict[str, QAction] = {}
        self.menus: dict[str, QMenu] = {}
        for title, groups in MENUS.items():
            menu = self.menus[title] = bar.addMenu(f"&{title}")
            for group in groups:
                menu.addSeparator()
                for entry in group:
                    action = self._actions[entry.name] = menu.addAction(entry.title)
                    self._connect(action, entry)
                    action.setIconText(entry.short or entry.title)
                    action.setIconVisibleInMenu(False)
        self._apply_keys()

    def __getitem__(self, name: str) -> QAction:
        return self._actions[name]

    def restore_switches(self) -> None:
        """Set the switches as they were left. Call this once the widgets are listening."""
        for name, entry in ENTRIES.items():
            if isinstance(entry, Switch):
                on = bool(self._settings.value(f"switches/{name}", entry.on_at_first, bool))
                self[name].setChecked(on)
                entry.turn(self._controllers, on)
                self[name].toggled.connect(partial(self._turn, entry))

    def _connect(self, action: QAction, entry: Entry | Switch) -> None:
        if isinstance(entry, Switch):
            action.setCheckable(True)
        else:
            action.triggered.connect(lambda: entry.run(self._controllers))

    def _turn(self, switch: Switch, on: bool) -> None:
        self._settings.setValue(f"switches/{switch.name}", on)
        switch.turn(self._controllers, on)

    def allow(self, has: Needs) -> None:
        for name, entry in ENTRIES.items():
            self[name].setEnabled(entry.needs <= has)

    def paint_icons(self) -> None:
        for name, entry in ENTRIES.items():
            if entry.icon:
                self[name].setIcon(icon(entry.icon, theme().on_accent if name == "train" else ""))
        self["mute"].setIcon(icon(ENTRIES["mute"].icon, when_on="volume-off"))

    def key_text(self, name: str) -> str:
        text = self[name].shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        return text.replace("Return", "Enter")

    def owner_of(self, key: QKeySequence) -> Entry | Switch | None:
        return next((ENTRIES[n] for n, a in self._actions.items() if key in a.shortcuts()), None)

    def remap(self, name: str, key: QKeySequence) -> None:
        """Give an action a key, taking it from any other. An empty key leaves it none."""
        if not key.isEmpty() and (owner := self.owner_of(key)):
            others = [own.toString() for own in self[owner.name].shortcuts() if own != key]
            self._settings.setValue(f"keys/{owner.name}", " ".join(others))
        self._settings.setValue(f"keys/{name}", key.toString())
        self._apply_keys()

    def reset_keys(self) -> None:
        self._settings.remove("keys")
        self._apply_keys()

    def _apply_keys(self) -> None:
        for name, entry in ENTRIES.items():
            keys = str(self._settings.value(f"keys/{name}", entry.keys))
            self[name].setShortcuts([QKeySequence(key) for key in keys.split()])
            key = self.key_text(name)
            self[name].setToolTip(entry.title.rstrip("…") + (f" ({key})" if key else ""))
        self.keys_changed.emit()

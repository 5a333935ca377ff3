"""The one table of actions, from which menus, shortcuts and the help sheet are made."""

from collections.abc import Callable, Mapping
from enum import IntEnum
from typing import NamedTuple

from PySide6.QtCore import QObject, QSettings, Signal
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from casr_studio.gui.theme import icon, theme


class Needs(IntEnum):
    NOTHING = 0
    PROJECT = 1
    RECORDING = 2


class Entry(NamedTuple):
    """`keys` are separated by spaces. The word of a button is `short`, where it has one."""

    name: str
    title: str
    keys: str = ""
    icon: str = ""
    short: str = ""
    needs: Needs = Needs.RECORDING
    checkable: bool = False


_ANY, _PROJECT = Needs.NOTHING, Needs.PROJECT

# A menu is a list of groups, with a line between them.
MENUS: dict[str, list[list[Entry]]] = {
    "File": [
        [
            Entry("add_files", "Add files…", "Ctrl+O", "plus", "Add", _ANY),
            Entry("add_folder", "Add a folder or dataset…", needs=_ANY),
        ],
        [
            Entry("new_project", "New project…", "Ctrl+N", needs=_ANY),
            Entry("open_project", "Open a project…", "Ctrl+Shift+O", needs=_ANY),
            Entry("save_as", "Save the project as…", "Ctrl+Shift+S", needs=_PROJECT),
            Entry("where_saved", "Where is my work saved?", "Ctrl+S", needs=_PROJECT),
            Entry("close_project", "Close the project", "Ctrl+W", needs=_PROJECT),
        ],
        [
            Entry("merge_project", "Merge a colleague's project…", needs=_PROJECT),
            Entry("relink", "Find moved files…", needs=_PROJECT),
            Entry("export", "Export…", "Ctrl+E", "tray-arrow-up", "Export"),
        ],
        [Entry("quit", "Quit", "Ctrl+Q", needs=_ANY)],
    ],
    "Edit": [
        [
            Entry("undo", "Undo", "Ctrl+Z", "undo"),
            Entry("redo", "Redo", "Ctrl+Shift+Z Ctrl+Y", "redo"),
        ],
        [
            Entry("mark_in", "Mark the first frame", "I"),
            Entry("mark_out", "Mark the last frame", "O"),
            Entry("select_segment", "Mark the segment", "V"),
            Entry("clear_marks", "Clear the marks", "Esc"),
        ],
        [
            Entry("find_label", "Start or paint a label by name…", "T"),
            Entry("end_action", "End the action here", "E"),
            Entry("relabel", "Relabel…", "R"),
            Entry("relabel_alike", "Relabel all like this…", "Shift+R"),
            Entry("split", "Split here", "S"),
            Entry("merge", "Merge with the next", "M"),
            Entry("delete", "Delete", "Del Backspace"),
            Entry("nudge_earlier", "Nudge the boundary earlier", ","),
            Entry("nudge_later", "Nudge the boundary later", "."),
        ],
        [
            Entry("note", "Note…", "N"),
            Entry("point", "Mark or unmark a point event…", "P"),
            Entry("new_track", "New editable track…", "Ctrl+Shift+N"),
            Entry("next_track", "Edit the next track", "Ctrl+Down"),
        ],
    ],
    "Review": [
        [
            Entry("accept_and_next", "Accept and go to the next doubt", "Return Enter"),
            Entry("accept", "Accept", "A"),
            Entry("accept_all", "Accept the whole recording", "Ctrl+Shift+A"),
            Entry("unreview", "Make unreviewed again", "U"),
            Entry("toggle_suggestions", "Hide or show the suggestions", "Shift+S"),
            Entry("start_from", "Start from the prediction", "Ctrl+Shift+P"),
        ],
        [
            Entry("alternative_1", "Take the likeliest other label", "Z"),
            Entry("alternative_2", "Take the second other label", "X"),
            Entry("alternative_3", "Take the third other label", "C"),
        ],
        [
            Entry("next_doubt", "Next doubtful place", "D"),
            Entry("most_doubtful", "Most doubtful place in the project", "Shift+D"),
            Entry("next_disagreement", "Next disagreement", "F"),
            Entry("previous_disagreement", "Previous disagreement", "Shift+F"),
            Entry("next_habit", "Next error of habit", "H"),
            Entry("previous_habit", "Previous error of habit", "Shift+H"),
        ],
        [
            Entry("toggle_done", "Mark the recording done, or not", "Ctrl+D"),
            Entry("next_recording", "Next recording", "PgDown"),
            Entry("previous_recording", "Previous recording", "PgUp"),
            Entry("search", "Find a recording", "Ctrl+F"),
        ],
    ],
    "Play": [
        [
            Entry("play", "Play or pause", "Space", "play"),
            Entry("reverse", "Play in reverse, then faster", "J"),
            Entry("pause", "Pause", "K"),
            Entry("forward", "Play forward, then faster", "L"),
            Entry("slower", "Slower", "["),
            Entry("faster", "Faster", "]"),
        ],
        [
            Entry("previous_frame", "Previous frame", "Left", "chevron-left"),
            Entry("next_frame", "Next frame", "Right", "chevron-right"),
            Entry("previous_second", "Back one second", "Shift+Left"),
            Entry("next_second", "Forward one second", "Shift+Right"),
            Entry("previous_boundary", "Previous boundary", "Up", "skip-previous"),
            Entry("next_boundary", "Next boundary", "Down", "skip-next"),
            Entry("first_frame", "First frame", "Home"),
            Entry("last_frame", "Last frame", "End"),
            Entry("go_to", "Go to a frame or time…", "G"),
        ],
        [
            Entry("loop_segment", "Loop the segment, or stop", "Ctrl+L", "repeat"),
            Entry("loop_boundary", "Loop the boundary, or stop", "Ctrl+B"),
            Entry("mute", "Mute", "Ctrl+M", "volume-high", needs=_ANY, checkable=True),
        ],
    ],
    "Model": [
        [
            Entry("train", "Train", "Ctrl+T", "lightning-bolt", "Train"),
            Entry("train_with", "Train with settings…", "Ctrl+Shift+T", "tune-variant"),
            Entry("retrain", "Retrain from the last run", "Ctrl+R"),
            Entry("auto_retrain", "Retrain as I review", needs=_ANY, checkable=True),
            Entry("predict", "Predict…", "Ctrl+P", "auto-fix", "Predict"),
            Entry("refine", "Refine a run with CASR…"),
        ],
        [
            Entry("extract", "Extract features…"),
            Entry("propose", "Propose segments without labels…", "Ctrl+G"),
        ],
        [
            Entry("compare", "Compare backbones…", needs=_ANY),
            Entry("figures", "Figures and statistics…", "Ctrl+Shift+F", "chart-box", "Figures"),
        ],
        [Entry("cancel", "Cancel the jobs", "Ctrl+.", needs=_ANY)],
    ],
    "View": [
        [
            Entry("zoom_in", "Zoom in", "= +", "magnify-plus-outline"),
            Entry("zoom_out", "Zoom out", "-", "magnify-minus-outline"),
            Entry("zoom_fit", "Show everything", "Ctrl+0", "arrow-expand-horizontal"),
        ],
        [
            Entry("no_captions", "Hide the labels on the video", needs=_ANY, checkable=True),
            Entry("next_panel", "Next side panel", "Ctrl+Right", needs=_PROJECT),
            Entry("theme", "Light or dark", "Ctrl+Shift+L", "theme-light-dark", needs=_ANY),
        ],
    ],
    "Help": [
        [
            Entry("keys", "Keys…", "F1 ?", "keyboard-outline", needs=_ANY),
            Entry("demo", "Open the demo", needs=_ANY),
            Entry("about", "About CASR Studio", needs=_ANY),
        ]
    ],
}
ENTRIES = {entry.name: entry for menu in MENUS.values() for group in menu for entry in group}


class Actions(QObject):
    """The window's actions, with the user's own keys where they chose any."""

    keys_changed = Signal()

    def __init__(self, window: QMainWindow, settings: QSettings) -> None:
        super().__init__(window)
        self._settings = settings
        self._actions: dict[str, QAction] = {}
        self.menus: dict[str, QMenu] = {}
        for title, groups in MENUS.items():
            menu = self.menus[title] = window.menuBar().addMenu(f"&{title}")
            for group in groups:
                menu.addSeparator()
                for entry in group:
                    action = self._actions[entry.name] = menu.addAction(entry.title)
                    action.setCheckable(entry.checkable)
                    action.setIconText(entry.short or entry.title)
                    action.setIconVisibleInMenu(False)
        self._apply_keys()

    def __getitem__(self, name: str) -> QAction:
        return self._actions[name]

    def bind(self, handlers: Mapping[str, Callable[[], object]]) -> None:
        for name, handler in handlers.items():
            self[name].triggered.connect(lambda _=False, handler=handler: handler())

    def bind_switch(self, name: str, setter: Callable[[bool], object]) -> None:
        """Connect a checkable action, whose state is remembered."""
        self[name].toggled.connect(setter)
        self[name].setChecked(bool(self._settings.value(f"switches/{name}", False, bool)))
        self[name].toggled.connect(lambda on: self._settings.setValue(f"switches/{name}", on))

    def allow(self, has: Needs) -> None:
        for name, entry in ENTRIES.items():
            self[name].setEnabled(entry.needs <= has)

    def paint_icons(self) -> None:
        for name, entry in ENTRIES.items():
            if entry.icon:
                self[name].setIcon(icon(entry.icon, theme().on_accent if name == "train" else ""))
        self["mute"].setIcon(icon(ENTRIES["mute"].icon, when_on="volume-off"))

    def key_text(self, name: str) -> str:
        return self[name].shortcut().toString(QKeySequence.SequenceFormat.NativeText)

    def owner_of(self, key: QKeySequence) -> Entry | None:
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

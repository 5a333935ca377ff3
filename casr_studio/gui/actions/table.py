"""The one table of actions, from which menus, shortcuts and the help sheet are made.

An action is one entry here: its title, its keys, and the controller's method that it calls.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from casr_studio.gui.controllers.bundle import Controllers


class Needs(IntEnum):
    NOTHING = 0
    PROJECT = 1
    RECORDING = 2
    TIMELINE = 3
    """A recording that is on show, and not behind the gallery."""


class Entry(NamedTuple):
    name: str
    title: str
    keys: str
    """Separated by spaces."""
    run: Callable[[Controllers], object]
    icon: str = ""
    short: str = ""
    """The word on its button, where it has one."""
    needs: Needs = Needs.TIMELINE


class Switch(NamedTuple):
    """An action that is on or off, and remembered."""

    name: str
    title: str
    keys: str
    turn: Callable[[Controllers, bool], object]
    icon: str = ""
    short: str = ""
    needs: Needs = Needs.NOTHING
    on_at_first: bool = False


_ANY, _PROJECT, _RECORDING = Needs.NOTHING, Needs.PROJECT, Needs.RECORDING


def _nudge(c: Controllers, frames: int) -> None:
    c.view.flash_boundary.emit(c.editor.nudge(frames))


def _accept_all(c: Controllers) -> None:
    c.editor.accept_all()
    c.review.stop()


# A menu is a list of groups, with a line between them.
# fmt: off
MENUS: dict[str, list[list[Entry | Switch]]] = {
    "File": [
        [
            Entry("add_files", "Add files…", "Ctrl+O", lambda c: c.transfers.ask_for_files(), "plus", "Add", _ANY),
            Entry("add_folder", "Add a folder or dataset…", "", lambda c: c.transfers.ask_for_folder(), needs=_ANY),
        ],
        [
            Entry("new_project", "New project…", "Ctrl+N", lambda c: c.opener.ask_to_create(), needs=_ANY),
            Entry("open_project", "Open a project…", "Ctrl+Shift+O", lambda c: c.opener.ask_to_open(), needs=_ANY),
            Entry("save_as", "Save the project as…", "Ctrl+Shift+S", lambda c: c.save_as(), needs=_PROJECT),
            Entry("where_saved", "Where is my work saved?", "Ctrl+S", lambda c: c.say_where_saved(), needs=_PROJECT),
            Entry("close_project", "Close the project", "Ctrl+W", lambda c: c.opener.close(), needs=_PROJECT),
        ],
        [
            Entry("merge_project", "Merge a colleague's project…", "", lambda c: c.transfers.ask_to_merge(), needs=_PROJECT),
            Entry("relink", "Find moved files…", "", lambda c: c.transfers.ask_to_relink(), needs=_PROJECT),
            Entry("export", "Export…", "Ctrl+E", lambda c: c.transfers.ask_to_export(), "tray-arrow-up", "Export", _RECORDING),
        ],
        [Entry("quit", "Quit", "Ctrl+Q", lambda c: c.view.quit.emit(), needs=_ANY)],
    ],
    "Edit": [
        [
            Entry("undo", "Undo", "Ctrl+Z", lambda c: c.undoer.undo(), "undo", needs=_PROJECT),
            Entry("redo", "Redo", "Ctrl+Shift+Z Ctrl+Y", lambda c: c.undoer.redo(), "redo", needs=_PROJECT),
        ],
        [
            Entry("mark_in", "Mark the first frame", "I", lambda c: c.editor.mark_in()),
            Entry("mark_out", "Mark the last frame", "O", lambda c: c.editor.mark_out()),
            Entry("select_segment", "Mark the segment", "V", lambda c: c.editor.select_segment()),
            Entry("clear_marks", "Clear the marks, or leave the review", "Esc", lambda c: c.escape()),
        ],
        [
            Entry("find_label", "Start or paint a label by name…", "T", lambda c: c.prompts.find_label()),
            Entry("end_action", "End the action here", "E", lambda c: c.editor.end_action()),
            Entry("relabel", "Relabel…", "R", lambda c: c.prompts.relabel()),
            Entry("relabel_alike", "Relabel all like this…", "Shift+R", lambda c: c.prompts.relabel_alike()),
            Entry("split", "Split here", "S", lambda c: c.editor.split()),
            Entry("merge", "Merge with the next", "M", lambda c: c.editor.merge()),
            Entry("delete", "Delete", "Del Backspace", lambda c: c.editor.delete()),
            Entry("nudge_earlier", "Nudge the boundary earlier", ",", lambda c: _nudge(c, -1)),
            Entry("nudge_later", "Nudge the boundary later", ".", lambda c: _nudge(c, 1)),
        ],
        [
            Entry("note", "Note…", "N", lambda c: c.prompts.note()),
            Entry("point", "Mark or unmark a point event…", "P", lambda c: c.prompts.point()),
            Entry("new_track", "New track for another subject…", "Ctrl+Shift+N", lambda c: c.prompts.new_track()),
            Entry("next_track", "Edit the next track", "Ctrl+Down", lambda c: c.prompts.next_track()),
        ],
    ],
    "Review": [
        [
            Entry("accept_and_next", "Play through, accepting up to the playhead", "Return Enter", lambda c: c.review.go_on(), "check-all", "Review"),
            Entry("accept", "Accept the segment", "A", lambda c: c.editor.accept()),
            Entry("accept_all", "Accept the whole recording", "Ctrl+Shift+A", _accept_all),
            Entry("unreview", "Make unreviewed again", "U", lambda c: c.editor.unreview()),
            Entry("toggle_suggestions", "Hide or show the suggestions", "Shift+S", lambda c: c.editor.toggle_suggestions()),
            Entry("start_from", "Show the prediction in place of the truth", "Ctrl+Shift+P", lambda c: c.editor.start_from()),
        ],
        [
            Entry("alternative_1", "Take the likeliest other label", "Z", lambda c: c.editor.take_alternative(0)),
            Entry("alternative_2", "Take the second other label", "X", lambda c: c.editor.take_alternative(1)),
            Entry("alternative_3", "Take the third other label", "C", lambda c: c.editor.take_alternative(2)),
        ],
        [
            Entry("place_1", "Move the boundary to its likeliest other place", "Shift+Z", lambda c: c.boundaries.choose_place(0)),
            Entry("place_2", "Move the boundary to the second place", "Shift+X", lambda c: c.boundaries.choose_place(1)),
            Entry("place_3", "Move the boundary to the third place", "Shift+C", lambda c: c.boundaries.choose_place(2)),
            Entry("late_keys", "Allow for late keys, or stop", "Shift+L", lambda c: c.editor.lateness.toggle()),
            Switch("boundary_strip", "Always show the frames at a boundary", "Shift+B", lambda c, on: c.boundaries.switch(on)),
        ],
        [
            Entry("next_doubt", "Next doubtful suggestion", "D", lambda c: c.navigator.to_doubt()),
            Entry("most_doubtful", "Most doubtful suggestion in the project", "Shift+D", lambda c: c.navigator.review()),
            Entry("next_disagreement", "Next place where two tracks differ", "F", lambda c: c.navigator.to_disagreement(1)),
            Entry("previous_disagreement", "Previous place where two tracks differ", "Shift+F", lambda c: c.navigator.to_disagreement(-1)),
            Entry("next_habit", "Next place where the usual order misled the model", "H", lambda c: c.navigator.to_habit(1)),
            Entry("previous_habit", "Previous place where it did", "Shift+H", lambda c: c.navigator.to_habit(-1)),
        ],
        [
            Entry("gallery", "Gallery of a label's clips, or back", "Shift+G", lambda c: c.gallery.toggle(), "view-grid", "Gallery", _RECORDING),
            Entry("more_like_this", "Find more like this", "Shift+M", lambda c: c.gallery.more_like_this(), needs=_RECORDING),
        ],
        [
            Entry("toggle_done", "Mark the recording done, or not", "Ctrl+D", lambda c: c.review.toggle_done()),
            Entry("next_recording", "Next recording", "PgDown", lambda c: c.view.step_recordings.emit(1)),
            Entry("previous_recording", "Previous recording", "PgUp", lambda c: c.view.step_recordings.emit(-1)),
            Entry("search", "Find a recording", "Ctrl+F", lambda c: c.view.search_recordings.emit()),
        ],
    ],
    "Play": [
        [
            Entry("play", "Play or pause", "Space", lambda c: c.navigator.toggle_play(), "play"),
            Entry("reverse", "Play in reverse, then faster", "J", lambda c: c.navigator.shuttle(-1)),
            Entry("pause", "Pause", "K", lambda c: c.player.pause()),
            Entry("forward", "Play forward, then faster", "L", lambda c: c.navigator.shuttle(1)),
            Entry("slower", "Slower", "[", lambda c: c.navigator.change_speed(-1)),
            Entry("faster", "Faster", "]", lambda c: c.navigator.change_speed(1)),
        ],
        [
            Entry("previous_frame", "Previous frame", "Left", lambda c: c.player.step(-1), "chevron-left"),
            Entry("next_frame", "Next frame", "Right", lambda c: c.player.step(1), "chevron-right"),
            Entry("previous_second", "Back one second", "Shift+Left", lambda c: c.navigator.skip(-1)),
            Entry("next_second", "Forward one second", "Shift+Right", lambda c: c.navigator.skip(1)),
            Entry("previous_boundary", "Previous boundary", "Up", lambda c: c.navigator.to_boundary(-1), "skip-previous"),
            Entry("next_boundary", "Next boundary", "Down", lambda c: c.navigator.to_boundary(1), "skip-next"),
            Entry("first_frame", "First frame", "Home", lambda c: c.navigator.go(0)),
            Entry("last_frame", "Last frame", "End", lambda c: c.navigator.go(c.session.frames)),
            Entry("go_to", "Go to a frame or time…", "G", lambda c: c.prompts.go_to()),
        ],
        [
            Entry("loop_segment", "Loop the segment, or stop", "Ctrl+L", lambda c: c.navigator.toggle_loop(c.editor.target()), "repeat"),
            Entry("loop_boundary", "Loop the boundary, or stop", "Ctrl+B", lambda c: c.navigator.loop_boundary(c.editor.nearest_boundary())),
            Switch("mute", "Mute", "Ctrl+M", lambda c, on: c.player.set_muted(on), "volume-high"),
        ],
    ],
    "Model": [
        [
            Entry("train", "Train", "Ctrl+T", lambda c: c.modeller.train(), "lightning-bolt", "Train", _RECORDING),
            Entry("train_with", "Train with settings…", "Ctrl+Shift+T", lambda c: c.modeller.ask_to_train(), "tune-variant", needs=_RECORDING),
            Entry("retrain", "Retrain from the last run", "Ctrl+R", lambda c: c.modeller.retrain(), needs=_RECORDING),
            Switch("keep_up", "Retrain when a recording is done", "", lambda c, on: c.modeller.set_keeping_up(on), on_at_first=True),
            Entry("predict", "Predict…", "Ctrl+P", lambda c: c.modeller.ask_to_predict(), "auto-fix", "Predict"),
            Entry("refine", "Refine a run with CASR…", "", lambda c: c.modeller.ask_to_refine()),
        ],
        [
            Entry("extract", "Extract features…", "", lambda c: c.modeller.ask_to_extract()),
            Entry("propose", "Propose segments without labels…", "Ctrl+G", lambda c: c.modeller.ask_to_propose()),
        ],
        [
            Entry("compare", "Compare backbones…", "", lambda c: c.modeller.ask_to_compare(), needs=_ANY),
            Entry("figures", "Figures and statistics…", "Ctrl+Shift+F", lambda c: c.show_figures(), "chart-box", "Figures"),
        ],
        [Entry("cancel", "Cancel the jobs", "Ctrl+.", lambda c: c.worker.cancel(), needs=_ANY)],
    ],
    "View": [
        [
            Switch("focus", "Focus on the picture", "Tab", lambda c, on: c.view.set_focus_layout.emit(on), "fit-to-screen-outline"),
            Entry("full_screen", "Full screen, or not", "F11", lambda c: c.view.toggle_full_screen.emit(), needs=_ANY),
            Entry("adjust_picture", "Brightness and contrast…", "", lambda c: c.view.adjust_picture.emit(), "brightness-6"),
        ],
        [
            Entry("zoom_in", "Zoom in", "= +", lambda c: c.zoom(1.6), "magnify-plus-outline"),
            Entry("zoom_out", "Zoom out", "-", lambda c: c.zoom(1 / 1.6), "magnify-minus-outline"),
            Entry("zoom_fit", "Show everything", "Ctrl+0", lambda c: c.show_everything(), "arrow-expand-horizontal"),
        ],
        [
            Entry("next_panel", "Next side panel", "Ctrl+Right", lambda c: c.view.next_panel.emit(), needs=_PROJECT),
            Entry("theme", "Light or dark", "Ctrl+Shift+L", lambda c: c.view.switch_theme.emit(), "theme-light-dark", needs=_ANY),
        ],
    ],
    "Help": [
        [
            Entry("tutorial", "Tutorial", "", lambda c: c.view.show_tutorial.emit(), needs=_ANY),
            Entry("keys", "Keys…", "F1 ?", lambda c: c.view.show_keys.emit(), "keyboard-outline", needs=_ANY),
            Entry("demo", "Open the demo", "", lambda c: c.modeller.open_demo(), needs=_ANY),
            Entry("about", "About CASR Studio", "", lambda c: c.show_about(), needs=_ANY),
        ]
    ],
}
# fmt: on
ENTRIES = {entry.name: entry for menu in MENUS.values() for group in menu for entry in group}

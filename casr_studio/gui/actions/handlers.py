"""What each entry of the action table does."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt

from casr_studio.core.errors import InputError
from casr_studio.gui.app.crashes import log_file
from casr_studio.gui.controllers.prompts import Prompts
from casr_studio.gui.dialogs.asking import show_text
from casr_studio.gui.dialogs.keys import KeysDialog

if TYPE_CHECKING:
    from casr_studio.gui.app.window import Window

Handlers = dict[str, Callable[[], object]]


def handlers(window: Window) -> Handlers:
    return _files(window) | _edits(window) | _playback(window) | _models(window) | _views(window)


def _files(window: Window) -> Handlers:
    opener, transfers = window.opener, window.transfers

    def save_as() -> None:
        if not transfers.incoming.idle or any(not job.quiet for job in window.worker.jobs):
            raise InputError("A job is still writing to this project. Wait for it, or cancel it.")
        opener.ask_to_copy()

    def where_saved() -> None:
        text = f"Every edit is saved at once, in {window.session.folder}."
        window.notices.tell([text], ("Save as…", save_as))

    return {
        "add_files": transfers.ask_for_files,
        "add_folder": transfers.ask_for_folder,
        "new_project": opener.ask_to_create,
        "open_project": opener.ask_to_open,
        "save_as": save_as,
        "where_saved": where_saved,
        "close_project": opener.close,
        "merge_project": transfers.ask_to_merge,
        "relink": transfers.ask_to_relink,
        "export": transfers.ask_to_export,
        "quit": window.close,
    }


def _edits(window: Window) -> Handlers:
    session, editor, navigator = window.session, window.editor, window.navigator
    prompts = Prompts(window, session, window.player, editor)

    def clear() -> None:
        if editor.marked() is None:
            window.notices.clear()
        session.set_marks(None, None)
        window.timeline.lanes.setFocus()

    def accept_and_next() -> None:
        if editor.is_group(editor.shown.label_at(window.player.frame)):
            prompts.relabel_alike()
        elif session.corrections and len(session.corrections.suggestion):
            editor.accept()
            navigator.to_doubt(after_this=False)
        else:
            session.hinted.emit("There are no suggestions to accept. Train a model first.")

    def toggle_done() -> None:
        recording = session.recording
        assert recording is not None
        recording.done = not recording.done
        session.reload()
        left = session.corrections.suggested_frames if session.corrections else 0

        def accept_them() -> None:
            session.show_recording(recording.name)
            editor.accept_all()

        if recording.done and left:
            text = f"{recording.name} is marked done, but {left:,} frames are only suggested."
            window.notices.tell([text], ("Accept them", accept_them))

    named = (
        *("undo", "redo", "mark_in", "mark_out", "select_segment", "end_action", "split", "merge"),
        *("delete", "accept", "accept_all", "unreview", "start_from", "toggle_suggestions"),
    )
    typed = ("find_label", "relabel", "relabel_alike", "note", "point", "new_track", "next_track")
    return {
        **{name: getattr(editor, name) for name in named},
        **{name: getattr(prompts, name) for name in (*typed, "go_to")},
        **{f"alternative_{n + 1}": partial(editor.take_alternative, n) for n in range(3)},
        "clear_marks": clear,
        "nudge_earlier": lambda: window.viewer.flash_boundary(editor.nudge(-1)),
        "nudge_later": lambda: window.viewer.flash_boundary(editor.nudge(1)),
        "accept_and_next": accept_and_next,
        "toggle_done": toggle_done,
    }


def _playback(window: Window) -> Handlers:
    player, navigator, editor = window.player, window.navigator, window.editor
    both_ways: dict[str, Callable[[int], object]] = {
        "frame": player.step,
        "second": lambda way: navigator.go(navigator.seconds_away(way)),
        "boundary": navigator.to_boundary,
        "disagreement": navigator.to_disagreement,
        "habit": navigator.to_habit,
        "recording": window.recordings.step,
    }
    return {
        **{f"next_{name}": partial(move, 1) for name, move in both_ways.items()},
        **{f"previous_{name}": partial(move, -1) for name, move in both_ways.items()},
        "play": navigator.toggle_play,
        "reverse": partial(navigator.shuttle, -1),
        "pause": player.pause,
        "forward": partial(navigator.shuttle, 1),
        "slower": partial(navigator.change_speed, -1),
        "faster": partial(navigator.change_speed, 1),
        "first_frame": partial(navigator.go, 0),
        "last_frame": lambda: navigator.go(window.session.frames),
        "loop_segment": lambda: navigator.toggle_loop(editor.target()),
        "loop_boundary": lambda: navigator.loop_boundary(editor.nearest_boundary()),
        "next_doubt": partial(navigator.to_doubt, after_this=True),
        "most_doubtful": navigator.review,
    }


def _models(window: Window) -> Handlers:
    modeller, session = window.modeller, window.session

    def figures() -> None:
        from casr_studio.gui.figures.dialog import FiguresDialog
        from casr_studio.workflows.figures import project_figure_data

        if session.project and session.recording:
            data = project_figure_data(session.project, session.recording.name)
            dialog = FiguresDialog(data, window)
            dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            dialog.open()

    return {
        "train": modeller.train,
        "train_with": modeller.ask_to_train,
        "retrain": modeller.retrain,
        "predict": modeller.ask_to_predict,
        "refine": modeller.ask_to_refine,
        "extract": modeller.ask_to_extract,
        "propose": modeller.ask_to_propose,
        "compare": modeller.ask_to_compare,
        "figures": figures,
        "cancel": window.worker.cancel,
        "demo": modeller.open_demo,
    }


def _views(window: Window) -> Handlers:
    def show_everything() -> None:
        window.timeline.view.show(0, window.session.frames)
        window.viewer.video.reset_zoom()

    def next_panel() -> None:
        window.side.setCurrentIndex((window.side.currentIndex() + 1) % window.side.count())

    def about() -> None:
        text = (
            f"CASR Studio {version('casr-studio')}: frame-accurate action labels for video.\n\n"
            "MIT licence. It stands on Qt (LGPL), PyTorch, FFmpeg through PyAV, OpenCV and "
            "pyqtgraph. A desktop bundle as a whole is under the GPL: see its NOTICES.txt.\n\n"
            f"Unexpected errors are logged in {log_file()}."
        )
        show_text(window, "About", text)

    return {
        "zoom_in": partial(window.timeline.zoom, 1.6),
        "zoom_out": partial(window.timeline.zoom, 1 / 1.6),
        "zoom_fit": show_everything,
        "search": window.recordings.search.setFocus,
        "next_panel": next_panel,
        "theme": window.switch_theme,
        "keys": lambda: KeysDialog(window, window.commands, window.session).open(),
        "about": about,
    }

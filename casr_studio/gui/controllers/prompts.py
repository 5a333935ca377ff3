"""Edits and jumps that first need a name, a note or a place typed in."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QWidget

from casr_studio.core.errors import InputError
from casr_studio.core.tracks import Point
from casr_studio.gui.controllers.editing import Editor
from casr_studio.gui.controllers.navigation import parse_place
from casr_studio.gui.dialogs.asking import ask_text
from casr_studio.gui.dialogs.finder import find_label
from casr_studio.gui.player.player import Player
from casr_studio.gui.state.session import Session


class Prompts:
    """Each pauses first, so that the answer applies to the frame at which it was asked for."""

    def __init__(self, window: QWidget, session: Session, player: Player, editor: Editor) -> None:
        self._window, self._session, self._player, self._editor = window, session, player, editor

    def find_label(self) -> None:
        span = self._editor.marked()
        title = f"Paint frames {span[0]:,} to {span[1] - 1:,}" if span else "Start an action here"
        self._find(title, self._editor.apply_label)

    def relabel(self) -> None:
        self._player.pause()
        start, stop = self._editor.target()
        title = f"Relabel frames {start:,} to {stop - 1:,}"
        self._find(title, partial(self._editor.paint, start, stop))

    def relabel_alike(self) -> None:
        frame = self._player.frame
        layers = self._session.corrections
        assert layers is not None
        label = layers.shown.label_at(frame)
        is_guess = label is not None and layers.settled.index_at(frame) is None
        which = f"suggested {label or 'blank'}" if is_guess else label or "gap"
        title = f"Relabel every {which} in this recording"
        self._find(title, partial(self._editor.relabel_alike, frame))

    def point(self) -> None:
        frame, here = self._player.frame, self._editor.points_here()

        def toggle(label: str) -> None:
            same = (point for point in here if point.label == label)
            self._editor.toggle_point(next(same, Point(frame, label)))

        marked = f". Choose {', '.join(point.label for point in here)} to unmark it" * bool(here)
        self._find(f"Mark a point event at frame {frame:,}{marked}", toggle)

    def note(self) -> None:
        self._player.pause()
        frame, shown = self._player.frame, self._editor.shown
        for point in self._editor.points_here()[:1]:
            annotate = partial(self._editor.annotate_point, point)
            ask_text(self._window, "Note", f"A note on this {point.label}:", annotate, point.note)
            return
        if (index := shown.index_at(frame)) is None or not shown.labels[index]:
            self._session.hinted.emit("There is no segment at the playhead.")
            return
        _, _, label, note = shown[index]
        annotate = partial(self._editor.annotate, frame)
        ask_text(self._window, "Note", f"A note on this {label}:", annotate, note)

    def go_to(self) -> None:
        def go(text: str) -> None:
            self._player.seek(parse_place(self._session.media.timebase, text))

        self._player.pause()
        ask_text(self._window, "Go to", "A frame (120) or a time (4.5s, 1:04.5):", go)

    def new_track(self) -> None:
        def add(name: str) -> None:
            self._session.change(lambda recording: recording.new_track(name.strip()))
            self._session.set_track(name.strip())

        text = "Another subject, or kind of behaviour, gets a track in every recording. Its name:"
        ask_text(self._window, "New track", text, add)

    def next_track(self) -> None:
        names = [lane.name for lane in self._session.lanes if lane.role.editable]
        self._session.set_track(names[(names.index(self._session.track) + 1) % len(names)])

    def _find(self, title: str, then: Callable[[str], object]) -> None:
        """Playback that was running goes on once a label is chosen."""
        session = self._session
        speed, subject = self._player.speed, (session.recording, session.frames)
        self._player.pause()

        def chosen(label: str) -> None:
            if subject != (session.recording, session.frames):
                raise InputError("The recording has changed meanwhile. Cancel, and try again.")
            then(label)
            if speed:
                self._player.play(speed)

        find_label(self._window, title, self._session.labels, chosen)

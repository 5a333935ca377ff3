"""Reviewing a recording in time order while it plays, and finishing it."""

from functools import partial

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from casr_studio.analysis.pacing import SLOW, pace_at
from casr_studio.core import edits
from casr_studio.core.corrections import Corrections
from casr_studio.core.tracks import Track
from casr_studio.core.words import counted
from casr_studio.gui.controllers.editing import Editor
from casr_studio.gui.controllers.navigation import Navigator
from casr_studio.gui.controllers.prompts import Prompts
from casr_studio.gui.dialogs.asking import ask_choice
from casr_studio.gui.player.player import Player
from casr_studio.gui.state.session import Session
from casr_studio.gui.state.watching import Watching
from casr_studio.project.project import Project

_SECONDS_WORTH_KEEPING = 3


class PlayThrough(QObject):
    finished = Signal()
    """A recording was marked done."""

    def __init__(
        self,
        window: QWidget,
        session: Session,
        player: Player,
        watching: Watching,
        editor: Editor,
        navigator: Navigator,
        prompts: Prompts,
    ) -> None:
        super().__init__(session)
        self._window, self._session, self._player = window, session, player
        self._watching, self._editor = watching, editor
        self._navigator, self._prompts = navigator, prompts
        self._pace = SLOW
        player.moved.connect(self._set_pace)
        player.speed_changed.connect(self._note_speed)
        watching.stopping.connect(self._offer_to_accept)

    def go_on(self) -> None:
        """Accept what has played, and play what is left. At the end, go to the next recording."""
        session, editor = self._session, self._editor
        if editor.is_group(editor.shown.label_at(self._player.frame)):
            self._prompts.relabel_alike()
            return
        if editor.marked() and not self._watching.active:
            editor.accept()
            return
        was_open, step = self._next_open() is not None, None
        if self._watching.active or editor.running_span():
            self._watching.note_shown()
            step = editor.accept_to_playhead()
        frame = self._next_open()
        if frame is not None:
            self._play_from(frame)
        elif was_open or self._watching.active:
            self._finish(extends=step)
            self._open_next()
        elif session.recording and session.recording.done:
            self._open_next()
        else:
            session.hinted.emit("Every frame here is reviewed. Ctrl+D marks the recording done.")

    def stop(self) -> None:
        if self._watching.active:
            self._player.pause()
            self._watching.stop()

    def unaccepted(self) -> str:
        """Say how much has played without being accepted, if that is worth keeping."""
        session = self._session
        if not (self._watching.active and session.recording and session.corrections):
            return ""
        frames = self._editor.unaccepted().labelled_frames
        if frames < session.media.timebase.frames_in(_SECONDS_WORTH_KEEPING):
            return ""
        return f"{frames:,} frames of {session.recording.name} have played, and are not accepted."

    def _offer_to_accept(self) -> None:
        """Leaving accepts nothing, but need not waste the watching."""
        session, text = self._session, self.unaccepted()
        recording, layers = session.recording, session.corrections
        if not text or recording is None or layers is None:
            return
        played = self._editor.unaccepted()

        def accept(own: Corrections) -> Track:
            return own.after(edits.accept(own.shown, edits.without(played, own.settled)))

        def store(_: Project) -> None:
            name, shown = layers.track.name, layers.suggestion
            recording.edit("Accept what played", accept, name, suggestion=shown)

        session.tell([text], ("Accept them", partial(session.change_project, store)))

    def toggle_done(self) -> None:
        session, recording = self._session, self._session.recording
        assert recording is not None
        self._player.pause()
        if recording.done:
            session.change_project(lambda _: setattr(recording, "done", False))
            session.hinted.emit(f"{recording.name} is no longer marked done.")
            return
        step = self._editor.accept_to_playhead() if self._watching.active else None
        guessed = self._guessed_frames()
        if not guessed:
            self._finish(extends=step)
            return

        def finish(choice: str) -> None:
            if session.recording is recording:
                self._finish(accept=choice == "accept")

        text = (
            f"{recording.name} has {counted(guessed, 'frame')} whose label is only suggested. In "
            "a recording that is done, frames without a label are blank."
        )
        choices = {"accept": "Accept the suggestions", "blank": "Nothing happens in those frames"}
        ask_choice(self._window, "Done", text, choices, finish)

    def _guessed_frames(self) -> int:
        layers = self._session.corrections
        assert layers is not None
        return edits.without(layers.unreviewed.without_blank(), layers.people).labelled_frames

    def _next_open(self) -> int | None:
        """Return the first unreviewed frame from the playhead on, or else the first of all."""
        layers, frame = self._session.corrections, self._player.frame
        assert layers is not None
        stretches = layers.settled.gaps()
        ahead = stretches.take(stretches.stops > frame)
        if len(ahead):
            return max(ahead[0].start, frame)
        return stretches[0].start if len(stretches) else None

    def _play_from(self, frame: int) -> None:
        if not 0 <= frame - self._player.frame <= 1:
            self._player.seek(frame)
        if not self._watching.active:
            self._watching.start()
        if frame == self._session.frames - 1:
            self._player.seek(frame)  # Playing from the last frame would start over.
        elif self._player.speed <= 0:
            self._player.play(self._navigator.speed)

    def _finish(self, accept: bool = False, extends: int | None = None) -> None:
        session, recording = self._session, self._session.recording
        assert recording is not None
        self.stop()

        def finish(project: Project) -> None:
            with project.step(f"Mark {recording.name} done", extends):
                if accept:
                    self._editor.accept_all()
                recording.done = True

        session.change_project(finish)
        session.hinted.emit(f"{recording.name} is done.")
        self.finished.emit()

    def _open_next(self) -> None:
        session, recording = self._session, self._session.recording
        assert session.project is not None
        assert recording is not None
        summaries = session.project.summaries()
        here = [own.name for own in summaries].index(recording.name)
        left = [s for s in summaries[here:] + summaries[:here] if not s.done and s.progress < 1]
        if not left:
            session.tell([f"{recording.name} is done, and no recording is left to review."])
            return
        session.show_recording(left[0].name)
        self._player.seek(0)
        if (frame := self._next_open()) is not None:
            self._play_from(frame)
        session.hinted.emit(f"{recording.name} is done. This is {left[0].name}.")

    def _note_speed(self, speed: float) -> None:
        if not speed:
            self._pace = SLOW

    def _set_pace(self, frame: int) -> None:
        session, layers = self._session, self._session.corrections
        if not self._watching.active or self._player.speed <= 0 or layers is None:
            return
        pace = SLOW
        # While a label runs, the user is coding by themselves.
        if session.doubt is not None and not layers.track.filling.running:
            fps = session.media.timebase.frames_in(100) / 100
            pace = pace_at(frame, layers.shown.boundaries[1:-1], session.doubt, fps)
        if pace != self._pace and frame < session.frames - 1:
            self._pace = pace
            self._player.play(pace * self._navigator.speed)

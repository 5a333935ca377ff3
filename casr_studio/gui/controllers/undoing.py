"""The one undo, which takes the user to wherever it changed something."""

from collections.abc import Callable

from casr_studio.gui.controllers.editing import Editor
from casr_studio.gui.controllers.gallery import Gallery
from casr_studio.gui.player.player import Player
from casr_studio.gui.state.session import Session
from casr_studio.project.project import Project
from casr_studio.project.steps import Step


class Undoer:
    def __init__(self, session: Session, player: Player, editor: Editor, gallery: Gallery) -> None:
        self._session, self._player, self._editor = session, player, editor
        self._gallery = gallery

    def undo(self) -> None:
        if not self._gallery.travel(back=True):
            self._travel(Project.undo, "Undid", "There is nothing to undo.")

    def redo(self) -> None:
        if not self._gallery.travel(back=False):
            self._travel(Project.redo, "Redid", "There is nothing to redo.")

    def go_to(self, step: Step | None) -> None:
        """Undo or redo until a step is the last one applied, or to before the first."""
        self._editor.forget_the_key()
        self._session.change_project(lambda project: project.go_to(step.number if step else 0))
        if step:
            self._show(step, seek=True)

    def _travel(self, move: Callable[[Project], Step | None], did: str, nothing: str) -> None:
        self._editor.forget_the_key()
        steps: list[Step | None] = []
        self._session.change_project(lambda project: steps.append(move(project)))
        step = steps[0] if steps else None
        if step and not self._gallery.shows(step.number):
            self._session.set_marks(None, None)
            self._show(step, seek=False)
        self._session.hinted.emit(f"{did}: {step}" if step else nothing)

    def _show(self, step: Step, seek: bool) -> None:
        session = self._session
        if session.project and session.recording and step.recording in session.project:
            assert step.recording is not None
            is_elsewhere = step.recording != session.recording.name
            self._gallery.close()
            session.show_recording(step.recording)
            if step.frame is not None and (seek or is_elsewhere):
                self._player.seek(step.frame)

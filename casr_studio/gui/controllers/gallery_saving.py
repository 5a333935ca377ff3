"""Storing a gallery's page away from the window's thread, since it edits many recordings."""

from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from casr_studio.project.project import Project
from casr_studio.workflows.gallery import Answers, Query, store_answers


class Saver(QObject):
    ended = Signal(int, object)
    """The step's number, and the error if it could not be stored."""
    _ended = Signal(int, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.step: int | None = None
        """The step that is being stored."""
        self._pool = ThreadPoolExecutor(1, "saving")
        self._ended.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def save(self, folder: Path, query: Query, answers: Answers) -> int:
        """Return once the step holds the write lock, so that any later edit or undo follows it."""
        begun: Future[Any] = Future()

        def store() -> None:
            with Project(folder) as project:
                store_answers(project, query, answers, begun.set_result)

        storing = self._pool.submit(store)
        wait([begun, storing], return_when=FIRST_COMPLETED)
        if not begun.done():
            storing.result()
        step = self.step = int(begun.result())
        storing.add_done_callback(lambda done: self._ended.emit(step, done.exception()))
        return step

    def shutdown(self) -> None:
        self._pool.shutdown()

    def _deliver(self, step: int, error: BaseException | None) -> None:
        if step == self.step:
            self.step = None
        self.ended.emit(step, error)

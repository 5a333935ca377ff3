"""Opening, making, copying and closing projects, and remembering where the user was."""

import json
import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QSettings, QTimer, Signal
from PySide6.QtWidgets import QFileDialog, QWidget

from casr_studio.core.errors import DamagedError
from casr_studio.core.progress import Monitor
from casr_studio.gui.dialogs.asking import ask_paths, confirm
from casr_studio.gui.jobs.file_jobs import FileJobs
from casr_studio.gui.player.player import Player
from casr_studio.gui.state.session import Session
from casr_studio.gui.state.viewport import Viewport
from casr_studio.project.project import Project, new_project_folder, stream_paths

_RECENT_KEPT = 10
_BACKUP_MILLISECONDS = 5 * 60_000


class Opener(QObject):
    recent_changed = Signal()

    def __init__(
        self,
        window: QWidget,
        session: Session,
        player: Player,
        view: Viewport,
        file_jobs: FileJobs,
        settings: QSettings,
    ) -> None:
        super().__init__(window)
        self._window, self._session, self._player, self._view = window, session, player, view
        self._file_jobs, self._settings = file_jobs, settings
        self._backups = QTimer(self, interval=_BACKUP_MILLISECONDS)
        self._backups.timeout.connect(self._back_up)
        self._backups.start()

    def recent(self) -> list[Path]:
        return [Path(folder) for folder in self._positions() if Project.exists(Path(folder))]

    def open(self, folder: Path, then: Callable[[], object] | None = None) -> None:
        """Open a project, offering its last sound backup if it is damaged."""

        def show(opening: Callable[[Path], Project]) -> None:
            self._show(opening(folder))
            if then:
                then()

        try:
            show(Project.open)
        except DamagedError as error:
            if error.backup is None:
                raise
            text = f"{error} Edits made since then will be missing. The damaged file is kept."
            confirm(self._window, text, "Restore the backup", partial(show, Project.restore))

    def start(self, name: str) -> None:
        """Make a project in the user's data folder, so that there is never unsaved work."""
        self._show(Project.create(new_project_folder(name)))

    def project_with(self, paths: Sequence[Path]) -> Path | None:
        """Return the latest recent project that has one of these files, or a file inside one."""
        dropped = [path.resolve() for path in paths]
        for folder in self.recent():
            streams = stream_paths(folder)
            if any(stream.is_relative_to(path) for stream in streams for path in dropped):
                return folder
        return None

    def discard_if_empty(self) -> None:
        """Take back a project that was started for files which were all refused."""
        project = self._session.project
        if project and not len(project) and not project.imported_files():
            self.close()
            shutil.rmtree(project.folder)
            self.recent_changed.emit()

    def ask_to_open(self) -> None:
        mode = QFileDialog.FileMode.Directory
        ask_paths(self._window, "Open a project", mode, lambda paths: self.open(paths[0]))

    def ask_to_create(self) -> None:
        self._ask_name("New project", "Untitled", lambda path: self._show(Project.create(path)))

    def ask_to_copy(self) -> None:
        project = self._session.project
        assert project is not None

        def copy(target: Path) -> None:
            # On this thread, so that no edit falls between the copy and the change to it.
            self._player.pause()
            project.copy_to(target)
            self.remember_position()
            self._save_positions(
                {str(target): self._positions()[str(project.folder)]} | self._positions()
            )
            self.open(target)
            # The old copy would otherwise be one click away, under the same name.
            self._save_positions(
                {k: v for k, v in self._positions().items() if k != str(project.folder)}
            )
            text = f"You are now working in {target}. The old copy stays in {project.folder}."
            self._session.tell([text])

        self._ask_name("Save the project as", project.name, copy)

    def close(self) -> None:
        self._show(None)

    def remember_position(self) -> None:
        session, view = self._session, self._view
        if session.project is not None:
            name = session.recording.name if session.recording else ""
            positions = self._positions()
            positions.pop(str(session.folder), None)
            here = [name, self._player.frame, view.first, view.span]
            self._save_positions({str(session.folder): here} | positions)

    def _show(self, project: Project | None) -> None:
        self.remember_position()
        unknown = ("", 0, 0, 0)
        name, frame, first, span = self._positions().get(str(project and project.folder), unknown)
        self._session.set_project(project, name)
        if self._session.recording and self._session.recording.name == name:
            self._player.seek(frame)
            self._view.show(first, span)
        self.remember_position()

    def _ask_name(self, title: str, name: str, then: Callable[[Path], object]) -> None:
        def named(paths: list[Path]) -> None:
            then(paths[0].resolve().with_name(f"{paths[0].name.removesuffix('.casr')}.casr"))

        start = Path.home() / f"{name}.casr"
        ask_paths(self._window, title, QFileDialog.FileMode.AnyFile, named, start)

    def _positions(self) -> dict[str, Any]:
        """The recent projects, newest first, each with its recording, frame and view."""
        return dict(json.loads(str(self._settings.value("positions", "{}"))))

    def _save_positions(self, positions: dict[str, Any]) -> None:
        kept = dict(list(positions.items())[:_RECENT_KEPT])
        self._settings.setValue("positions", json.dumps(kept))
        self.recent_changed.emit()

    def _back_up(self) -> None:
        project = self._session.project
        if project is not None and project.has_written:
            self._file_jobs.run(partial(_back_up, project.folder), lambda _: None)


def _back_up(folder: Path, _: Monitor) -> None:
    with Project(folder) as project:
        project.back_up()

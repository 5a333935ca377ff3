"""Noticing what jobs and other programs write to the open project."""

from PySide6.QtCore import QObject, QTimer, Signal

from casr_studio.core.errors import StoreError
from casr_studio.project.project import Project

_WATCH_MILLISECONDS = 300


class OutsideChanges(QObject):
    noticed = Signal()
    failed = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._project: Project | None = None
        self._version = 0
        self._timer = QTimer(self, interval=_WATCH_MILLISECONDS)
        self._timer.timeout.connect(self._look)

    def watch(self, project: Project | None) -> None:
        """Look for changes to a project from now on."""
        self._project = project
        if project is None:
            self._timer.stop()
        else:
            self._version = project.outside_version
            self._timer.start()

    def _look(self) -> None:
        try:
            if self._project and self._project.outside_version != self._version:
                self.noticed.emit()
        except StoreError as error:
            self.failed.emit(str(error))

"""Collecting garbage on the window's thread, and handing closed videos' memory back."""

import ctypes
import gc
import sys

from PySide6.QtCore import QObject, QTimer

from casr_studio.gui.jobs.file_jobs import FileJobs
from casr_studio.gui.player.player import Player

_YOUNG_MILLISECONDS, _ALL_MILLISECONDS = 500, 15_000
_M_ARENA_MAX = -8


class Tidier(QObject):
    """Python would collect on any thread, and a Qt object that dies on the wrong one crashes."""

    def __init__(self, parent: QObject, player: Player, file_jobs: FileJobs) -> None:
        super().__init__(parent)
        self._player, self._file_jobs = player, file_jobs
        library = ctypes.CDLL(None) if sys.platform == "linux" else None
        self._glibc = library if hasattr(library, "malloc_trim") else None
        if self._glibc is not None:
            # Each short-lived reader would get a heap of its own, whose end trimming never reaches.
            self._glibc.mallopt(_M_ARENA_MAX, 1)
        gc.disable()
        for interval, collect in (
            (_YOUNG_MILLISECONDS, lambda: gc.collect(1)),
            (_ALL_MILLISECONDS, self._collect_all),
        ):
            timer = QTimer(self, interval=interval)
            timer.timeout.connect(collect)
            timer.start()

    def shutdown(self) -> None:
        gc.enable()

    def _collect_all(self) -> None:
        if self._player.speed:
            return
        gc.collect()
        if (glibc := self._glibc) is not None:
            self._file_jobs.run(lambda _: glibc.malloc_trim(0), lambda _: None)

"""Handing the memory of closed videos back to the system."""

import ctypes
import gc
import sys

from PySide6.QtCore import QObject, QTimer

from casr_studio.gui.jobs.file_jobs import FileJobs
from casr_studio.gui.player.player import Player

_MILLISECONDS_BETWEEN = 15_000
_M_ARENA_MAX = -8


def tidy_regularly(parent: QObject, player: Player, file_jobs: FileJobs) -> None:
    library = ctypes.CDLL(None) if sys.platform == "linux" else None
    glibc = library if hasattr(library, "malloc_trim") else None
    if glibc is not None:
        # Each short-lived reader would get a heap of its own, whose end trimming does not reach.
        glibc.mallopt(_M_ARENA_MAX, 1)

    def tidy() -> None:
        if player.speed:
            return
        # A closed video's buffers hang on a few cyclic objects, too few to prompt a collection.
        gc.collect()
        if glibc is not None:
            file_jobs.run(lambda _: glibc.malloc_trim(0), lambda _: None)

    timer = QTimer(parent, interval=_MILLISECONDS_BETWEEN)
    timer.timeout.connect(tidy)
    timer.start()

"""Handing freed memory back to the system."""

import ctypes
import sys

from PySide6.QtCore import QObject, QTimer

from casr_studio.gui.errands import Errands

_MILLISECONDS_BETWEEN = 15_000
_M_ARENA_MAX = -8


def trim_regularly(parent: QObject, errands: Errands) -> None:
    """Decoded frames leave holes in glibc's heaps, which it keeps unless told otherwise."""
    library = ctypes.CDLL(None) if sys.platform == "linux" else None
    if library is not None and hasattr(library, "malloc_trim"):
        # Each short-lived reader would get a heap of its own, whose end trimming does not reach.
        library.mallopt(_M_ARENA_MAX, 1)
        timer = QTimer(parent, interval=_MILLISECONDS_BETWEEN)
        timer.timeout.connect(lambda: errands.run(lambda _: library.malloc_trim(0), lambda _: None))
        timer.start()

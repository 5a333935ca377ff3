"""Handing freed memory back to the system."""

import ctypes
import sys

from PySide6.QtCore import QObject, QTimer

from casr_studio.gui.errands import Errands

_MILLISECONDS_BETWEEN = 15_000


def trim_regularly(parent: QObject, errands: Errands) -> None:
    """Decoded frames leave holes in glibc's heaps, which it keeps unless told otherwise."""
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None
    if trim is not None:
        timer = QTimer(parent, interval=_MILLISECONDS_BETWEEN)
        timer.timeout.connect(lambda: errands.run(lambda _: trim(0), lambda _: None))
        timer.start()

"""Jobs that misbehave, for the helper process."""

import os
import sys
import time

from casr_studio.core.progress import Progress


def die(monitor):
    os._exit(9)


def hang(monitor):
    monitor.report(Progress("Sleeping", 0, 1))
    time.sleep(600)


def has_qt(monitor):
    return "PySide6" in sys.modules

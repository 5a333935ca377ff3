"""Errors that reach the event loop are shown, unexpected ones are logged, and work goes on."""

import logging
import sys
import threading
import traceback
from contextlib import closing, suppress
from logging.handlers import RotatingFileHandler

from PySide6.QtCore import QObject, Signal

from casr_studio.core.errors import CasrError
from casr_studio.core.files import log_file
from casr_studio.gui.panels.notices import Notices


class ErrorHook(QObject):
    """Takes every thread's uncaught errors, until `shutdown`."""

    _raised = Signal(object)

    def __init__(self, notices: Notices) -> None:
        super().__init__(notices)
        self._notices, self._outer = notices, (sys.excepthook, threading.excepthook)
        self._raised.connect(self._show)
        sys.excepthook = lambda _kind, error, _trace: self._raised.emit(error)
        threading.excepthook = lambda raised: self._raised.emit(raised.exc_value)

    def shutdown(self) -> None:
        sys.excepthook, threading.excepthook = self._outer

    def _show(self, error: BaseException) -> None:
        if isinstance(error, CasrError | OSError):
            self._notices.complain(str(error))
        else:
            report_unexpected(self._notices, "".join(traceback.format_exception(error)))


def report_unexpected(notices: Notices, trace: str) -> None:
    with suppress(OSError):
        log_file().parent.mkdir(parents=True, exist_ok=True)
        with closing(RotatingFileHandler(log_file(), "a", 2**20, 2, "utf-8")) as log:
            log.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
            log.emit(logging.makeLogRecord({"msg": trace}))
    lines = trace.strip().splitlines()
    opening = f"Something unexpected went wrong: {lines[-1]}"
    advice = f"Your edits are saved. The details are also in {log_file()}."
    notices.tell([opening, advice, *lines], problem=True)

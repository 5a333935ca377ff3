"""Errors that reach the event loop are shown, unexpected ones are logged, and work goes on."""

import logging
import traceback
from contextlib import closing, suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from types import TracebackType

from casr_studio.core.errors import CasrError
from casr_studio.core.files import data_folder
from casr_studio.gui.panels.notices import Notices


def log_file() -> Path:
    return data_folder() / "casr-studio.log"


def show_error(
    notices: Notices, kind: type[BaseException], error: BaseException, trace: TracebackType | None
) -> None:
    """The window's `sys.excepthook`."""
    if isinstance(error, CasrError | OSError):
        notices.complain(str(error))
    else:
        report_unexpected(notices, "".join(traceback.format_exception(kind, error, trace)))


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

"""The helper process, where jobs run. It imports no Qt, and torch only when a job needs it."""

import os
import signal
import time
import traceback
from collections.abc import Callable
from enum import StrEnum
from multiprocessing.connection import Connection
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any

from casr_studio.core.errors import AmbiguousError, Cancelled, CasrError
from casr_studio.core.progress import Progress
from casr_studio.core.threads import keep_torch_from_spinning, make_parsing_thread_safe

_SECONDS_BETWEEN_REPORTS = 0.1


class Message(StrEnum):
    """What goes through the pipe. Each job ends with one of the last four."""

    CANCEL = "cancel"
    PROGRESS = "progress"
    FINISHED = "finished"
    FAILED = "failed"
    CRASHED = "crashed"
    CANCELLED = "cancelled"


class _Reporter:
    def __init__(self, pipe: Connection, cancelled: Event) -> None:
        self._pipe, self._cancelled, self._last = pipe, cancelled, 0.0

    def report(self, progress: Progress) -> None:
        if self._cancelled.is_set():
            raise Cancelled
        if progress.curves or time.monotonic() - self._last > _SECONDS_BETWEEN_REPORTS:
            self._last = time.monotonic()
            self._pipe.send((Message.PROGRESS, progress))


def serve(pipe: Connection) -> None:
    """Run `(function, arguments)` jobs until the window's end of the pipe closes."""
    _leave_room_for_the_window()
    make_parsing_thread_safe()
    jobs: SimpleQueue[tuple[Callable[..., object], tuple[Any, ...], Event]] = SimpleQueue()

    def listen() -> None:
        cancelled = Event()
        try:
            while True:
                if (message := pipe.recv()) is Message.CANCEL:
                    cancelled.set()
                else:
                    cancelled = Event()
                    jobs.put((message[0], message[1], cancelled))
        finally:
            os._exit(0)

    Thread(target=listen, daemon=True).start()
    while True:
        function, arguments, cancelled = jobs.get()
        try:
            pipe.send((Message.FINISHED, function(*arguments, _Reporter(pipe, cancelled))))
        except Cancelled:
            pipe.send((Message.CANCELLED, None))
        except (CasrError, OSError) as error:
            pipe.send((Message.FAILED, _plain(error)))
        except Exception:
            pipe.send((Message.CRASHED, traceback.format_exc()))


def _plain(error: Exception) -> CasrError:
    """Return an error whose class the window can load without torch."""
    return error if isinstance(error, AmbiguousError) else CasrError(str(error))


def _leave_room_for_the_window() -> None:
    keep_torch_from_spinning()
    os.environ.setdefault("OMP_NUM_THREADS", str(min(max(1, (os.cpu_count() or 1) - 1), 8)))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(5)

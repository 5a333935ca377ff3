"""The helper process, where jobs run. It imports no Qt, and torch only when a job needs it."""

import os
import signal
import time
import traceback
from multiprocessing.connection import Connection
from pkgutil import resolve_name
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any

from casr_studio.core.errors import Cancelled, CasrError
from casr_studio.core.progress import Progress
from casr_studio.core.threads import keep_torch_from_spinning, make_parsing_thread_safe

CANCEL = "cancel"
PROGRESS, FINISHED, FAILED, CRASHED, CANCELLED = (
    "progress",
    "finished",
    "failed",
    "crashed",
    "cancelled",
)
_SECONDS_BETWEEN_REPORTS = 0.1


class _Reporter:
    def __init__(self, pipe: Connection, cancelled: Event) -> None:
        self._pipe, self._cancelled, self._last = pipe, cancelled, 0.0

    def report(self, progress: Progress) -> None:
        if self._cancelled.is_set():
            raise Cancelled
        if progress.curves or time.monotonic() - self._last > _SECONDS_BETWEEN_REPORTS:
            self._last = time.monotonic()
            self._pipe.send((PROGRESS, progress))


def serve(pipe: Connection) -> None:
    """Run `(function's name, arguments)` jobs until the window's end of the pipe closes."""
    _leave_room_for_the_window()
    make_parsing_thread_safe()
    jobs: SimpleQueue[tuple[str, tuple[Any, ...], Event]] = SimpleQueue()

    def listen() -> None:
        cancelled = Event()
        try:
            while True:
                if (message := pipe.recv()) == CANCEL:
                    cancelled.set()
                else:
                    cancelled = Event()
                    jobs.put((message[0], message[1], cancelled))
        finally:
            os._exit(0)

    Thread(target=listen, daemon=True).start()
    while True:
        name, arguments, cancelled = jobs.get()
        try:
            pipe.send((FINISHED, resolve_name(name)(*arguments, _Reporter(pipe, cancelled))))
        except Cancelled:
            pipe.send((CANCELLED, None))
        except (CasrError, OSError) as error:
            pipe.send((FAILED, str(error)))
        except Exception:
            pipe.send((CRASHED, traceback.format_exc()))


def _leave_room_for_the_window() -> None:
    keep_torch_from_spinning()
    os.environ.setdefault("OMP_NUM_THREADS", str(min(max(1, (os.cpu_count() or 1) - 1), 8)))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(5)

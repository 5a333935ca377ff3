"""A drawing thread that only cares for the latest request."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Event
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from casr_studio.core.errors import Cancelled, CasrError
from casr_studio.core.progress import Monitor, Progress


class NewestOnly(QObject):
    """Runs one function at a time. A new one replaces any that waits, and cancels at a report.

    `finished` also carries a result that has been overtaken, since during a drag every one is.
    """

    finished = Signal(object)
    failed = Signal(str)
    progressed = Signal(object)
    _ended = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._pool: ThreadPoolExecutor | None = ThreadPoolExecutor(1, "drawing")
        self._waiting: Callable[[Monitor], object] | None = None
        self._running: Future[Any] | None = None
        self._overtaken = Event()
        self._ended.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def idle(self) -> bool:
        return self._running is None

    def submit(self, function: Callable[[Monitor], object]) -> None:
        self._waiting = function
        self._overtaken.set()
        if self._running is None:
            self._start_waiting()

    def report(self, progress: Progress) -> None:
        if self._overtaken.is_set():
            raise Cancelled
        self.progressed.emit(progress)

    def shutdown(self) -> None:
        self._overtaken.set()
        if self._pool is not None:
            self._pool.shutdown()
        self._pool = self._running = None

    def _start_waiting(self) -> None:
        function, self._waiting, self._running = self._waiting, None, None
        if function is not None and self._pool is not None:
            self._overtaken.clear()
            self._running = self._pool.submit(function, self)
            self._running.add_done_callback(self._ended.emit)

    def _deliver(self, future: Future[Any]) -> None:
        if future is not self._running:
            return
        self._start_waiting()
        try:
            self.finished.emit(future.result())
        except Cancelled:
            pass
        except (CasrError, OSError) as error:
            if self.idle:
                self.failed.emit(str(error))

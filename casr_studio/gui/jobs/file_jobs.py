"""File work that is too slow for the window's thread, and must not wait behind training."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Event
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from casr_studio.core.errors import Cancelled
from casr_studio.core.progress import Monitor, Progress

Result = TypeVar("Result")


class FileJobs(QObject):
    """Runs functions in order on one thread, and hands their results to the window's.

    An error is raised again on the window's thread, which shows it.
    """

    progressed = Signal(object)
    emptied = Signal()
    _ended = Signal(object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._pool = ThreadPoolExecutor(1, "files")
        self._cancels: dict[Future[Any], Event] = {}
        self._closed = False
        self._ended.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def idle(self) -> bool:
        return not self._cancels

    def run(self, function: Callable[[Monitor], Result], then: Callable[[Result], None]) -> None:
        if self._closed:
            return
        monitor = _Reporter(self.progressed.emit)
        future = self._pool.submit(function, monitor)
        self._cancels[future] = monitor.cancelled
        future.add_done_callback(lambda done: self._ended.emit(done, then))

    def cancel(self) -> None:
        for cancelled in self._cancels.values():
            cancelled.set()

    def shutdown(self) -> None:
        self._closed = True
        self.cancel()
        self._pool.shutdown(cancel_futures=True)
        self._cancels.clear()

    def _deliver(self, future: Future[Any], then: Callable[[Any], None]) -> None:
        if self._cancels.pop(future, None) is None:
            return
        if self.idle:
            self.emptied.emit()
        if not isinstance(future.exception(), Cancelled):
            then(future.result())


class _Reporter:
    def __init__(self, show: Callable[[Progress], None]) -> None:
        self.cancelled = Event()
        self._show, self._last = show, time.monotonic()

    def report(self, progress: Progress) -> None:
        if self.cancelled.is_set():
            raise Cancelled
        if time.monotonic() - self._last > 0.1:
            self._last = time.monotonic()
            self._show(progress)

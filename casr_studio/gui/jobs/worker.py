"""The job queue: one QThread that drives the helper process."""

import multiprocessing
import time
import traceback
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from queue import SimpleQueue
from threading import Event
from typing import Any, TypeVar, TypeVarTuple

from PySide6.QtCore import QObject, Qt, QThread, Signal

from casr_studio.core.errors import AmbiguousError, CasrError
from casr_studio.core.progress import Monitor
from casr_studio.gui.jobs.helper import Message, serve

_SECONDS_TO_OBEY = 2.0


Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")


@dataclass(eq=False)
class Job:
    """A call in the helper process. Make one with `Job.calling`, which mypy checks."""

    title: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    then: Callable[[Any], object] | None = None
    on_question: Callable[[AmbiguousError], object] | None = None
    """Takes the question that stopped the job, which is otherwise shown as a failure."""
    quiet: bool = False
    """Whether it is kept out of the status bar."""
    cancelled: Event = field(default_factory=Event)

    @staticmethod
    def calling(
        title: str,
        function: Callable[[*Arguments, Monitor], Result],
        *arguments: *Arguments,
        then: Callable[[Result], object] | None = None,
    ) -> "Job":
        """Call a function with `arguments` and a monitor. `then` runs on the window's thread."""
        return Job(title, function, arguments, then)


class Worker(QThread):
    """Runs jobs in order. Each has its question asked, or else `ended` follows exactly once."""

    changed = Signal()
    progressed = Signal(object)
    ended = Signal(object, object, object)
    _ended = Signal(object, object, object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.jobs: deque[Job] = deque()
        """The running job, then those that wait."""
        self._queue: SimpleQueue[Job | None] = SimpleQueue()
        self._helper: tuple[BaseProcess, Connection] | None = None
        self._ended.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def submit(self, job: Job) -> None:
        """Queue a job, unless the same one is already waiting."""
        same = (job.function, job.arguments)
        waiting = [other for other in list(self.jobs)[1:] if not other.cancelled.is_set()]
        if self.isInterruptionRequested() or same in [(j.function, j.arguments) for j in waiting]:
            return
        self.jobs.append(job)
        self._queue.put(job)
        self.start()
        self.changed.emit()

    def cancel(self) -> None:
        """Cancel every job that is shown, running or waiting."""
        for job in self.jobs:
            if not job.quiet:
                job.cancelled.set()

    def shutdown(self) -> None:
        """End the helper at once. Jobs write atomically, so nothing is left half done."""
        self.jobs.clear()
        if self.isRunning():
            self.requestInterruption()
            self._queue.put(None)
            self.wait()

    def run(self) -> None:
        while (job := self._queue.get()) is not None and not self.isInterruptionRequested():
            if job.cancelled.is_set():
                self._ended.emit(job, Message.CANCELLED, None)
                continue
            try:
                ending, value = self._run(job)
            except (EOFError, OSError):
                self._stop_helper()
                ending, value = (
                    Message.FAILED,
                    CasrError(
                        "The helper process stopped, perhaps for lack of memory. "
                        "Your labels are safe; start the job again to resume it."
                    ),
                )
            except Exception:
                self._stop_helper()
                ending, value = Message.CRASHED, traceback.format_exc()
            self._ended.emit(job, ending, value)
        self._stop_helper()

    def _run(self, job: Job) -> tuple[Message, Any]:
        pipe = self._pipe()
        pipe.send((job.function, job.arguments))
        deadline = float("inf")
        while not self.isInterruptionRequested() and time.monotonic() < deadline:
            if job.cancelled.is_set() and deadline == float("inf"):
                pipe.send(Message.CANCEL)
                deadline = time.monotonic() + _SECONDS_TO_OBEY
            if pipe.poll(0.05):
                kind, value = pipe.recv()
                if kind != Message.PROGRESS:
                    return kind, value
                self.progressed.emit(value)
        self._stop_helper()
        return Message.CANCELLED, None

    def _pipe(self) -> Connection:
        if self._helper is not None and not self._helper[0].is_alive():
            self._stop_helper()
        if self._helper is None:
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe()
            process = context.Process(target=serve, args=(theirs,), daemon=True)
            with theirs:
                process.start()
            self._helper = (process, ours)
        return self._helper[1]

    def _stop_helper(self) -> None:
        if self._helper is not None:
            (process, pipe), self._helper = self._helper, None
            process.kill()
            process.join()
            process.close()
            pipe.close()

    def _deliver(self, job: Job, ending: Message, value: object) -> None:
        if job in self.jobs:
            self.jobs.remove(job)
            self.changed.emit()
            if isinstance(value, AmbiguousError) and job.on_question:
                job.on_question(value)
                return
            self.ended.emit(job, ending, value)
            if ending == Message.FINISHED and job.then:
                job.then(value)

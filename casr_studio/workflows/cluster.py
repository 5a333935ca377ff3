"""Independent jobs, run here one by one or on a Dask cluster over a shared folder."""

from __future__ import annotations

import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from importlib.util import find_spec
from queue import Empty, SimpleQueue
from threading import Lock
from typing import Any, TypeVar

from casr_studio.core.errors import Cancelled, CasrError
from casr_studio.core.progress import Monitor, Part, Progress

T = TypeVar("T")

_POLL_SECONDS = 0.5
_CONNECT_SECONDS = 10
# Training seeds torch's global generator, so jobs on the threads of one worker must take turns.
_TURN = Lock()


def run_all(
    function: Callable[..., T],
    argument_tuples: Sequence[tuple[Any, ...]],
    scheduler: str | None,
    monitor: Monitor,
    names: Sequence[str] = (),
) -> list[T]:
    """Return `function(*arguments, monitor)` for each tuple, in order, or raise the first error.

    For a cluster the function must be importable, its paths absolute, and it must be safe to run
    again, since the job of a lost worker moves to another. `names` label the progress.
    """
    total = len(argument_tuples)
    if scheduler is None or not total:
        return [
            function(
                *arguments, Part(monitor, i / total, (i + 1) / total, names[i] if names else "")
            )
            for i, arguments in enumerate(argument_tuples)
        ]
    if find_spec("distributed") is None:
        raise CasrError(
            'A scheduler needs Dask. In CASR Studio\'s source folder, run: pip install ".[cluster]"'
        )
    from distributed import Client, KilledWorker
    from distributed.utils import silence_logging_cmgr

    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CasrError(
            f"No Dask scheduler answers at {scheduler} ({error}). "
            "Give the address that 'dask scheduler' printed, such as tcp://HOST:8786."
        ) from error
    # Dask would log a traceback for each failure that is reported below.
    with silence_logging_cmgr("critical"), client:
        try:
            return _run_on(client, function, argument_tuples, monitor)
        except KilledWorker as error:
            raise CasrError(
                "A job ended every worker that tried it, most likely for lack of memory. "
                "Give the workers more, and run the command again to continue."
            ) from error
        except CancelledError as error:
            raise CasrError(
                f"The scheduler at {scheduler} was lost. Run the command again to continue."
            ) from error


def _run_on(
    client: Any,
    function: Callable[..., T],
    argument_tuples: Sequence[tuple[Any, ...]],
    monitor: Monitor,
) -> list[T]:
    from distributed import Event

    stop = Event(f"casr-stop-{uuid.uuid4().hex}", client)
    ended: SimpleQueue[Any] = SimpleQueue()
    # A lambda keeps Dask from reading the arguments' tuples and strings as its own tasks.
    futures = [
        client.submit(_work, lambda m, a=arguments: function(*a, m), stop.name, pure=False)
        for arguments in argument_tuples
    ]
    for future in futures:
        future.add_done_callback(ended.put)
    results: dict[str, T] = {}
    try:
        while len(results) < len(futures):
            monitor.report(Progress("Jobs on the cluster", len(results), len(futures)))
            with suppress(Empty):
                future = ended.get(timeout=_POLL_SECONDS)
                results[future.key] = future.result()
    except BaseException:
        if client.status == "running":
            stop.set()
        raise
    return [results[future.key] for future in futures]


def _work(job: Callable[[Monitor], T], stop_name: str) -> T:
    with _TURN:
        return job(_Stoppable(stop_name))


class _Stoppable:
    """Ends a job whose caller has given up: Dask itself cannot stop one that has started."""

    def __init__(self, name: str) -> None:
        from distributed import Event

        self._stop = Event(name)
        self._next_look = 0.0

    def report(self, progress: Progress) -> None:
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + _POLL_SECONDS
            if self._stop.is_set():
                raise Cancelled

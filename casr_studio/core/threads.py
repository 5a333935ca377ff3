"""Sharing the cores: how many there are, and what a program sets up before it starts threads."""

import ast
import os
import sys
from functools import cache, wraps
from threading import RLock
from typing import Any


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def keep_torch_from_spinning() -> None:
    """Call this before torch loads. Its spinning threads crawl as soon as one must share a core."""
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


@cache
def make_parsing_thread_safe() -> None:
    """Serialise `ast.parse`, with which NumPy reads each array's header.

    Before Python 3.11.8, threads in it share a depth counter, and can raise SystemError.
    """
    if sys.version_info < (3, 11, 8):
        parse, lock = ast.parse, RLock()

        @wraps(parse)
        def locked(*arguments: Any, **options: Any) -> Any:
            with lock:
                return parse(*arguments, **options)

        ast.parse = locked

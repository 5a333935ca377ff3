"""What a program must do before it reads arrays on several threads."""

import ast
import sys
from functools import cache, wraps
from threading import RLock
from typing import Any


@cache
def make_parsing_thread_safe() -> None:
    """Serialise `ast.parse`, with which NumPy reads each array's header.

    Before Python 3.11.8, two threads in it at once can raise SystemError (CPython issue 106905).
    """
    if sys.version_info < (3, 11, 8):
        parse, lock = ast.parse, RLock()

        @wraps(parse)
        def locked(*arguments: Any, **options: Any) -> Any:
            with lock:
                return parse(*arguments, **options)

        ast.parse = locked

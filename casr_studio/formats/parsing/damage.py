"""What parsers raise on a broken file, as a message."""

import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError

from casr_studio.core.errors import InputError

_DAMAGE = (
    *(OSError, ValueError, TypeError, LookupError, AttributeError, EOFError, ArithmeticError),
    *(SyntaxError, TokenError, RuntimeError, MemoryError),
    *(zipfile.BadZipFile, zlib.error, struct.error),
)


@contextmanager
def refusing_damage(path: Path, what: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist. Check its path.") from error
    except _DAMAGE as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)[:160]
        raise InputError(
            f"{path.name} cannot be read as {what} ({cause.rstrip('.')}). "
            "It may be damaged or cut short: save or copy it again."
        ) from error

"""Telling whether a file is still the one that was read."""

import os
import zlib
from functools import lru_cache
from pathlib import Path

from casr_studio.core.errors import InputError

# A small file can be rewritten within one tick of the file system's clock.
_STAMP_TRUSTED_FROM_BYTES = 4 * 2**20


def stamp_of(status: os.stat_result) -> str:
    """Return what changes whenever a file is written, and also when it is only copied."""
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


def digest_of(path: Path, stamp: str = "", digest: str = "") -> str:
    """Sum up a file's content. A large one is not read again while it has `stamp` and `digest`."""
    status = path.stat()
    if status.st_size < _STAMP_TRUSTED_FROM_BYTES:
        return _checksum(path)
    return digest if stamp_of(status) == stamp else _remembered(path, stamp_of(status))


def changed(path: Path) -> InputError:
    return InputError(f"{path} has changed since it was added. Add it again.")


@lru_cache(maxsize=4096)
def _remembered(path: Path, _stamp: str) -> str:
    return _checksum(path)


def _checksum(path: Path) -> str:
    total = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            total = zlib.crc32(block, total)
        return f"{file.tell()}-{total:08x}"

"""Names for what is derived from a video, and a limit on the room that it takes."""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path

from casr_studio.core.files import cache_folder


def cache_path(kind: str, video: Path, variant: str, suffix: str = "") -> Path:
    """Return a name that changes with the video's content and with `variant`."""
    digest = hashlib.sha256(ascii((str(video.resolve()), variant)).encode())
    for file in sorted(video.iterdir()) if video.is_dir() else [video]:
        status = file.stat()
        digest.update(ascii((file.name, status.st_size, status.st_mtime_ns)).encode())
    return cache_folder() / kind / (digest.hexdigest()[:32] + suffix)


def mark_used(file: Path) -> None:
    with suppress(OSError):
        os.utime(file, ns=(time.time_ns(), file.stat().st_mtime_ns))


def trim(folder: Path, limit_bytes: int, keep: Path) -> None:
    """Delete the files least recently used, until the rest fit the limit."""
    found = []
    for file in folder.iterdir():
        with suppress(OSError):  # Another window may be trimming too.
            found.append((file.stat(), file))
    total = sum(status.st_size for status, _ in found)
    for status, file in sorted(found, key=lambda pair: max(pair[0].st_atime, pair[0].st_mtime)):
        if total > limit_bytes and file != keep:
            with suppress(OSError):  # Windows keeps files that are in use.
                file.unlink()
                total -= status.st_size

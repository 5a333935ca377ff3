"""Streams: the files on a recording's clock."""

import hashlib
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"})
"""Of the files in a folder that is read as a video."""
_BYTES_SAMPLED = 65_536


class StreamKind(StrEnum):
    VIDEO = "video"
    FEATURES = "features"
    """A row of numbers per step: an array, a sensor table or poses."""


@dataclass(frozen=True)
class Stream:
    kind: StreamKind
    path: Path
    offset_seconds: float = 0.0
    """The recording's time at which the file's own clock reads zero."""
    fingerprint: str = ""
    """Of the file as it was added, or '' where that is not known."""

    def is_replaced(self) -> bool:
        """Tell whether another file now goes by this one's name."""
        return self.path.exists() and self.fingerprint not in ("", fingerprint_of(self.path))


def fingerprint_of(path: Path) -> str:
    """Digest a file's size, start, middle and end, or those of a folder's middle image."""
    if path.is_dir():
        files = sorted(file for file in path.iterdir() if not file.name.startswith("."))
        return fingerprint_of(files[len(files) // 2]) if files else ""
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for start in (0, size // 2, max(0, size - _BYTES_SAMPLED)):
            file.seek(start)
            digest.update(file.read(_BYTES_SAMPLED))
    return digest.hexdigest()[:32]

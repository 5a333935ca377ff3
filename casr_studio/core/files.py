"""Where files go, and how they are written without harming what is there."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import appdirs

from casr_studio.core.errors import CasrError

_APPLICATION = "casr-studio"


def cache_folder() -> Path:
    return Path(os.environ.get("CASR_CACHE_DIR") or appdirs.user_cache_dir(_APPLICATION, False))


def data_folder() -> Path:
    return Path(os.environ.get("CASR_DATA_DIR") or appdirs.user_data_dir(_APPLICATION, False))


def log_file() -> Path:
    return data_folder() / "casr-studio.log"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, with the same suffix, that becomes `path` if the block succeeds."""
    draft = path.with_name(f".{uuid.uuid4().hex[:12]}.part{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            # Otherwise a power cut can leave the new name on an empty file.
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise CasrError(
            f"{path} could not be written: {error.strerror or error}. "
            "Close any program that has it open, and check the folder's permissions and free space."
        ) from error

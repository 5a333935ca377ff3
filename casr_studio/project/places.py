"""How a project points at files outside it."""

import json
import os
from pathlib import Path


def place_of(path: Path, folder: Path) -> str:
    """Record a file both relative to the project and absolutely, since either may be moved."""
    absolute = path.absolute().parent.resolve() / path.name
    on_one_drive = absolute.anchor == folder.anchor
    relative = Path(os.path.relpath(absolute, folder)) if on_one_drive else absolute
    return json.dumps([relative.as_posix(), absolute.as_posix()])


def path_at(place: str, folder: Path) -> Path:
    """Find a recorded file; if it is missing, return where it should be."""
    relative, absolute = json.loads(place)
    beside = Path(os.path.normpath(folder / relative))
    return Path(absolute) if not beside.exists() and Path(absolute).exists() else beside

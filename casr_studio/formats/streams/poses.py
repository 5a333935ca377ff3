"""Poses, from whichever stream format holds them."""

from contextlib import suppress
from pathlib import Path
from typing import Protocol, runtime_checkable

from casr_studio.core.errors import InputError
from casr_studio.core.poses import Poses
from casr_studio.formats.parsing.damage import refusing_damage
from casr_studio.formats.parsing.source import HEAD_CHARACTERS, Source
from casr_studio.formats.streams.readers import reader_of


@runtime_checkable
class PoseReader(Protocol):
    """What a module in `READERS` adds if its files can hold poses."""

    def holds_poses(self, source: Source) -> bool: ...

    def read_poses(self, source: Source) -> Poses: ...


def holds_poses(path: Path) -> bool:
    """Tell from the start of a file whether `read_poses` is the way to read it."""
    with suppress(InputError, OSError):
        return _pose_reader(path) is not None
    return False


def read_poses(path: Path) -> Poses:
    """Read poses, with each row at the frame number that the file gives it."""
    path = Path(path)
    with refusing_damage(path, "poses"):
        if (reader := _pose_reader(path)) is None:
            raise InputError(
                f"{path.name} holds no poses. It needs DeepLabCut's header rows, or columns such "
                "as nose_x and nose_y."
            )
        return reader.read_poses(Source(path))


def _pose_reader(path: Path) -> PoseReader | None:
    head = Source(path, most=HEAD_CHARACTERS)
    reader = reader_of(head)
    return reader if isinstance(reader, PoseReader) and reader.holds_poses(head) else None

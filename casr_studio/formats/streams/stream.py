"""What the reader of a stream's file is asked for, and what it gives."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.typing import NDArray

from casr_studio.formats.streams.file_rows import FileRows

Array = NDArray[Any] | FileRows


class Wanted(NamedTuple):
    """The fields are those of a `FeatureSource`. `steps` and `width` are only hints."""

    key: str = ""
    steps: int | None = None
    placed: bool = True
    labelled: bool | None = None
    width: int | None = None
    first_release: bool = False
    is_stored: bool = False
    """Whether the file was accepted before, and must give the same `width` columns again."""


@dataclass(frozen=True)
class Stream:
    """Steps × width or, where the file does not say, `either_way` round.

    The other fields are those of a `FeatureSource`. `columns` holds a table's headings.
    """

    array: Array
    either_way: bool = False
    key: str = ""
    columns: tuple[str, ...] = ()
    steps_per_second: float | None = None
    start_seconds: float | None = None
    frames_per_step: float | None = None
    notes: tuple[str, ...] = ()
    labelled: bool = False
    placed: bool = True

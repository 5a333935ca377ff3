"""The formats of streams."""

from pathlib import Path
from typing import Protocol

from casr_studio.core.errors import InputError
from casr_studio.formats.parsing.damage import refusing_damage
from casr_studio.formats.parsing.source import HEAD_CHARACTERS, Source
from casr_studio.formats.streams import arrays, feature_table, pose_hdf5
from casr_studio.formats.streams.stream import Stream, Wanted


class Reader(Protocol):
    """A module. `claims` is given only the start of a file."""

    def claims(self, source: Source) -> bool: ...

    def read(self, source: Source, wanted: Wanted) -> Stream: ...


# The most particular come first.
READERS: list[Reader] = [
    arrays,
    pose_hdf5,
    feature_table,
]


def reader_of(source: Source) -> Reader | None:
    return next((reader for reader in READERS if reader.claims(source)), None)


def read_stream(path: Path, wanted: Wanted) -> Stream:
    with refusing_damage(path, "features"):
        reader = reader_of(Source(path, most=HEAD_CHARACTERS))
        if reader is None:
            raise InputError(
                f"{path.name} is not a feature file. Use .npy, .npz, .pt, .mat, .h5 or .csv."
            )
        return reader.read(Source(path), wanted)

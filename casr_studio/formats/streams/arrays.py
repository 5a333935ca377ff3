"""The arrays in .npy, .npz, .mat and .pt files."""

import pickle
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.errors import InputError
from casr_studio.formats.parsing.text import check_size
from casr_studio.formats.streams.matlab_file import read_matrices
from casr_studio.formats.streams.torch_file import read_tensors

ARRAY_SUFFIXES = frozenset({".npy", ".npz", ".mat", ".pt", ".pth"})
MOST_UNPACKED_BYTES = 8 * 2**30
_MAPPED_FROM_BYTES = 4 * 2**20
_DAMAGE = (
    *(OSError, ValueError, TypeError, LookupError, AttributeError, EOFError, ArithmeticError),
    *(SyntaxError, TokenError, RuntimeError, MemoryError),
    *(zipfile.BadZipFile, zlib.error, pickle.UnpicklingError, struct.error),
)


@contextmanager
def refusing_damage(path: Path, what: str) -> Iterator[None]:
    """Turn whatever a parser raises on a broken file into a message."""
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


def read_arrays(path: Path, *, mapped: bool = False) -> dict[str, NDArray[Any]]:
    """Return a file's numeric arrays by name. A large .npy, or any if asked, is memory-mapped."""
    suffix = path.suffix.lower()
    with refusing_damage(path, "an array of numbers"):
        if suffix == ".npy":
            array = np.lib.format.open_memmap(path, mode="r")
            arrays = {"": array if mapped or array.nbytes > _MAPPED_FROM_BYTES else np.array(array)}
        elif suffix == ".mat":
            arrays = read_matrices(path)
        else:
            with zipfile.ZipFile(path) as archive:
                check_size(path, sum(i.file_size for i in archive.infolist()), MOST_UNPACKED_BYTES)
                arrays = _read_npz(archive) if suffix == ".npz" else read_tensors(archive, path)
    numeric = {name: array for name, array in arrays.items() if array.dtype.kind in "fiub"}
    if not numeric:
        raise InputError(f"{path.name} holds no array of numbers. Save a plain numeric array.")
    return numeric


def _read_npz(archive: zipfile.ZipFile) -> dict[str, NDArray[Any]]:
    arrays = {}
    for name in archive.namelist():
        if name.endswith(".npy"):
            with archive.open(name) as member:
                arrays[name.removesuffix(".npy")] = np.lib.format.read_array(member)
    return arrays

"""The arrays in NumPy, PyTorch and MATLAB files."""

import io
import json
import math
import os
import subprocess
import sys
import zipfile
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from casr_studio.core.cache import cache_path, mark_used, trim
from casr_studio.core.errors import AmbiguousError, InputError
from casr_studio.formats.parsing.damage import refusing_damage
from casr_studio.formats.parsing.source import Source
from casr_studio.formats.parsing.text import check_size
from casr_studio.formats.parsing.versions import digest_of, stamp_of
from casr_studio.formats.streams import converter
from casr_studio.formats.streams.file_rows import FileRows
from casr_studio.formats.streams.stream import Array, Stream, Wanted

MOST_UNPACKED_BYTES = 8 * 2**30
_HELD_BYTES = 4 * 2**20
_MOST_HEADER_BYTES = 65_536
_CACHE_BYTES = 16 * 2**30
_BATCH_BYTES, _BATCH_FILES = 512 * 2**20, 500
_USUAL_KEYS = ("features", "feature", "feats", "feat", "x", "data")
_LIBRARIES = {".pt": "torch", ".pth": "torch", ".mat": "matlab"}


def claims(source: Source) -> bool:
    return source.path.suffix.lower() in (".npy", ".npz", *_LIBRARIES)


def read(source: Source, wanted: Wanted) -> Stream:
    path = source.path
    arrays = read_arrays(path)
    key = _chosen_key(path, arrays, wanted.key)
    array = arrays[key]
    if isinstance(array, np.ndarray):
        array = array.squeeze() if array.ndim > 2 else array
        array = array[:, None] if array.ndim == 1 else array
    if len(array.shape) != 2 or not all(array.shape):
        raise InputError(
            f"{path.name} has the shape {arrays[key].shape}. Features need two axes that are "
            "not empty, width and time: pool or flatten any others."
        )
    notes = (f"Of the arrays in {path.name}, {key!r} was read.",) if len(arrays) > 1 else ()
    return Stream(array, either_way=True, key=key, notes=notes)


def read_arrays(path: Path) -> dict[str, Array]:
    """Return a file's numeric arrays by name. Large tables stay on disk, except in an .npz."""
    suffix = path.suffix.lower()
    with refusing_damage(path, "an array of numbers"):
        if suffix == ".npz":
            arrays = _read_npz(path)
        elif suffix in _LIBRARIES:
            unpacked = _unpacked(path)
            with unpacked.open("rb") as file:
                arrays = {name: _next_array(unpacked, file) for name in np.load(file).tolist()}
        else:
            with path.open("rb") as file:
                arrays = {"": _next_array(path, file)}
    numeric = {name: array for name, array in arrays.items() if array.dtype.kind in "fiub"}
    if not numeric:
        raise InputError(f"{path.name} holds no array of numbers. Save a plain numeric array.")
    return numeric


def _next_array(path: Path, file: BinaryIO) -> Array:
    status = os.fstat(file.fileno())
    shape, by_columns, dtype = _header(file)
    if dtype.kind not in "fiub":
        raise InputError(f"{path.name} holds no array of numbers. Save a plain numeric array.")
    offset, size = file.tell(), math.prod(shape) * dtype.itemsize
    if offset + size > status.st_size:
        raise ValueError("it ends before its array does")
    axes = [length for length in shape if length != 1]
    if size <= _HELD_BYTES or len(axes) < 2:
        values = np.fromfile(file, dtype, math.prod(shape))
        return values.reshape(shape, order="F" if by_columns else "C")
    file.seek(offset + size)
    if len(axes) > 2:
        return np.broadcast_to(np.zeros((), dtype), shape)  # Only its shape is ever used.
    return FileRows(path, stamp_of(status), offset, (axes[0], axes[1]), dtype, by_columns, dtype)


def _header(file: BinaryIO) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    size = file.read(2 if np.lib.format.read_magic(file) == (1, 0) else 4)
    length = min(int.from_bytes(size, "little"), _MOST_HEADER_BYTES)
    return _parsed_header(len(size), size + file.read(length))


@lru_cache(maxsize=4096)
def _parsed_header(size_bytes: int, data: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Parsing a header takes longer than reading a small array, and each is read several times."""
    npy = np.lib.format
    read = npy.read_array_header_1_0 if size_bytes == 2 else npy.read_array_header_2_0
    return read(io.BytesIO(data))


def _read_npz(path: Path) -> dict[str, Array]:
    arrays: dict[str, Array] = {}
    with zipfile.ZipFile(path) as archive:
        check_size(
            path, sum(member.file_size for member in archive.infolist()), MOST_UNPACKED_BYTES
        )
        for name in archive.namelist():
            if name.endswith(".npy"):
                with archive.open(name) as member:
                    arrays[name.removesuffix(".npy")] = np.lib.format.read_array(member)
    return arrays


def _unpacked(path: Path) -> Path:
    """Return the cached arrays of a PyTorch or MATLAB file, which a child process unpacks."""
    check_size(path, path.stat().st_size, MOST_UNPACKED_BYTES)
    target = _cached(path)
    if target.is_file():
        mark_used(target)
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    library = _LIBRARIES[path.suffix.lower()]
    jobs = [json.dumps([library, str(file), str(_cached(file))]) for file in _batch(path)]
    # multiprocessing would refuse to start a child from the window's helper process.
    program = [converter.ARGUMENT] if getattr(sys, "frozen", False) else ["-P", converter.__file__]
    done = subprocess.run(
        [sys.executable, *program], input="\n".join(jobs).encode(), capture_output=True, check=False
    )
    if not target.is_file():
        cause = " ".join(done.stdout.decode().split())[:160].rstrip(".") or "its reader crashed"
        plain = "a plain tensor, or a dict of tensors" if library == "torch" else "it with -v7"
        raise InputError(f"{path.name} cannot be read ({cause}). Save {plain}.")
    trim(target.parent, _CACHE_BYTES, target)
    return target


def _cached(path: Path) -> Path:
    return cache_path("arrays", path, digest_of(path))


def _batch(path: Path) -> list[Path]:
    """Add the like files that follow, which spares a folder a process for each."""
    batch, size = [path], 0
    for file in sorted(path.parent.iterdir()):
        if file.suffix == path.suffix and file.name > path.name and os.access(file, os.R_OK):
            size += file.stat().st_size
            if size > _BATCH_BYTES or len(batch) == _BATCH_FILES:
                break
            batch += [file] if file.is_file() and not _cached(file).is_file() else []
    return batch


def _chosen_key(path: Path, arrays: dict[str, Array], key: str) -> str:
    if key in arrays:
        return key
    axes = {name: sum(length != 1 for length in array.shape) for name, array in arrays.items()}
    tables = [name for name in arrays if axes[name] == 2] or list(arrays)
    usual = [name for name in tables if name.lower() in _USUAL_KEYS]
    if not key and 1 in (len(usual), len(tables)):
        return usual[0] if len(usual) == 1 else tables[0]
    raise AmbiguousError(
        f"{path.name} has no array {key!r}."
        if key
        else f"{path.name} holds several arrays: "
        "choose the features, or save them alone or under the name 'features'.",
        "key",
        {name: " × ".join(map(str, arrays[name].shape)) for name in tables[:20]},
    )

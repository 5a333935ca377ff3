"""Numeric arrays in a MATLAB file of version 5 to 7.

SciPy's reader is not used, because a damaged file can make it crash the whole process.
"""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.errors import InputError
from casr_studio.formats.parsing.text import check_size, read_bytes

_MOST_BYTES = 2**31
_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_NUMERIC_CLASSES = range(6, 16)
_COMPLEX_FLAG = 0x800
_TYPES = {
    1: "i1",
    2: "u1",
    3: "i2",
    4: "u2",
    5: "i4",
    6: "u4",
    7: "f4",
    9: "f8",
    12: "i8",
    13: "u8",
}


def read_matrices(path: Path) -> dict[str, NDArray[Any]]:
    data = memoryview(read_bytes(path, _MOST_BYTES))
    order = {b"\0\1IM": "<", b"\1\0MI": ">"}.get(bytes(data[_HEADER_BYTES - 4 : _HEADER_BYTES]))
    if order is None:
        raise InputError(f"{path.name} is not a MATLAB 5 to 7 file. Save it with the option -v7.")
    arrays, unpacked = {}, 0
    for kind, content in _elements(data[_HEADER_BYTES:], order):
        if kind == _COMPRESSED:
            stream = zlib.decompressobj()
            _, size = struct.unpack(f"{order}II", stream.copy().decompress(content, 8))
            check_size(path, unpacked := unpacked + size, _MOST_BYTES)
            kind, content = _next(
                _elements(memoryview(stream.decompress(content, size + 8)), order)
            )
        if kind != _MATRIX or not content:
            continue
        parts = _elements(content, order)
        (flags,) = struct.unpack_from(f"{order}I", _next(parts)[1])
        if flags & 0xFF in _NUMERIC_CLASSES and not flags & _COMPLEX_FLAG:
            shape = np.frombuffer(_next(parts)[1], f"{order}i4").tolist()
            name = str(_next(parts)[1], "utf-8")
            kind, values = _next(parts)
            if name:  # MATLAB keeps its own objects in an array without one.
                arrays[name] = np.frombuffer(values, order + _TYPES[kind]).reshape(shape, order="F")
    return arrays


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """Yield each element's type and content. A small one shares eight bytes with its tag."""
    at = 0
    while at < len(data):
        kind, size = struct.unpack_from(f"{order}II", data, at)
        if kind >> 16:
            yield kind & 0xFFFF, data[at + 4 : at + 4 + (kind >> 16)]
            at += 8
        elif not kind or at + 8 + size > len(data):
            raise ValueError("an array is incomplete")
        else:
            yield kind, data[at + 8 : at + 8 + size]
            at += 8 + size + (0 if kind == _COMPRESSED else -size % 8)


def _next(elements: Iterator[tuple[int, memoryview]]) -> tuple[int, memoryview]:
    for element in elements:
        return element
    raise ValueError("an array is incomplete")

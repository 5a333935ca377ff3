"""Tensors in a file from `torch.save`, read without torch and without running its code."""

import io
import pickle
import zipfile
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.errors import InputError
from casr_studio.formats.parsing.text import check_size

_MOST_PICKLE_BYTES = 16 * 2**20
_BFLOAT16 = "<u2"
_STORAGES = {
    **{"Float": "<f4", "Double": "<f8", "Half": "<f2", "BFloat16": _BFLOAT16, "Bool": "?"},
    **{"Long": "<i8", "Int": "<i4", "Short": "<i2", "Char": "i1", "Byte": "u1"},
}


@dataclass(frozen=True)
class _Tensor:
    """Where a tensor lies in the archive. The offset and the strides count elements."""

    dtype: str
    member: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


# The unpickler written in C allocates whatever a damaged file asks for.
class _Unpickler(pickle._Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return lambda: OrderedDict()
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda storage, offset, shape, strides, *_: _Tensor(
                storage[0], storage[1], offset, shape, strides
            )
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda tensor, *_: tensor
        if module == "torch" and name.removesuffix("Storage") in _STORAGES:
            return _STORAGES[name.removesuffix("Storage")]
        raise _NotTensorsError(f"{module}.{name}")

    def persistent_load(self, pid: Any) -> tuple[str, str]:
        return pid[1], pid[2]


class _NotTensorsError(Exception):
    pass


def read_tensors(archive: zipfile.ZipFile, path: Path) -> dict[str, NDArray[Any]]:
    folder, tensors = _contents(archive, path)
    arrays = {}
    for name, tensor in tensors.items():
        data = archive.read(f"{folder}data/{tensor.member}")
        size = np.dtype(tensor.dtype).itemsize
        strides = [stride * size for stride in tensor.strides]
        # NumPy refuses a shape that reaches past the data.
        array: NDArray[Any] = np.ndarray(
            tensor.shape, tensor.dtype, data, tensor.offset * size, strides
        )
        if array.nbytes > len(data):
            raise InputError(f"{path.name} holds an expanded view. Save tensor.contiguous().")
        arrays[name] = (
            (array.astype("<u4") << 16).view("<f4") if tensor.dtype == _BFLOAT16 else array
        )
    return arrays


def is_checkpoint(archive: zipfile.ZipFile, path: Path) -> bool:
    _, tensors = _contents(archive, path)
    return not tensors or any(name.endswith((".weight", ".bias")) for name in tensors)


def _contents(archive: zipfile.ZipFile, path: Path) -> tuple[str, dict[str, _Tensor]]:
    index = {name.rpartition("/")[2]: name for name in archive.namelist()}["data.pkl"]
    check_size(path, archive.getinfo(index).file_size, _MOST_PICKLE_BYTES)
    try:
        content = _Unpickler(io.BytesIO(archive.read(index))).load()
    except _NotTensorsError as error:
        raise InputError(
            f"{path.name} holds a Python object ({error}), which could run code when loaded. "
            "Save a plain tensor, or a dict of tensors."
        ) from None
    named = content if isinstance(content, dict) else {"": content}
    tensors = {str(name): value for name, value in named.items() if isinstance(value, _Tensor)}
    return index.removesuffix("data.pkl"), tensors

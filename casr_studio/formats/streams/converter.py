"""Unpack PyTorch and MATLAB files into plain arrays. This runs as a program of its own.

torch is slow to import, and either library can crash on a damaged file. Each line of standard input
is a JSON list: 'torch' or 'matlab', a file, and where to write an array of names and then each
array. The first file that fails ends the program, with the cause on standard output.
"""

import json
import os
import pickle
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ARGUMENT = "--unpack-arrays"
"""Makes the desktop bundle, which has no Python to start, run this program."""


def _tensors(path: str) -> dict[str, NDArray[Any]]:
    import torch

    content = torch.load(path, map_location="cpu", weights_only=True)
    arrays = {}
    for name, value in (content if isinstance(content, dict) else {"": content}).items():
        if isinstance(value, torch.Tensor):
            if value.nbytes > value.untyped_storage().nbytes():
                raise ValueError("it holds an expanded view; save tensor.contiguous()")
            value = value.detach()
            arrays[str(name)] = (value.float() if value.dtype == torch.bfloat16 else value).numpy()
    return arrays


def _matrices(path: str) -> dict[str, NDArray[Any]]:
    import scipy.io

    content = scipy.io.loadmat(path, appendmat=False)
    return {name: value for name, value in content.items() if not name.startswith("__")}


def _unpack(library: str, path: str, target: str) -> None:
    found = _tensors(path) if library == "torch" else _matrices(path)
    arrays = {
        n: a for n, a in found.items() if isinstance(a, np.ndarray) and a.dtype.kind in "fiub"
    }
    draft = Path(f"{target}.{os.getpid()}.part")
    with draft.open("wb") as file:
        for array in (np.array(list(arrays), str), *arrays.values()):
            np.save(file, array)
    draft.replace(target)


def main() -> None:
    # A windowed bundle has no sys.stdin or sys.stdout, though it is given both.
    with open(0, "rb", closefd=False) as jobs, open(1, "wb", closefd=False) as out:
        try:
            for line in jobs.read().splitlines():
                _unpack(*json.loads(line))
        except Exception as error:
            unsafe = isinstance(error, pickle.UnpicklingError) and "GLOBAL" in str(error)
            cause = "it holds a Python object, which could run code" if unsafe else str(error)
            out.write(cause.encode(errors="replace"))


if __name__ == "__main__":
    main()

"""Feature files: a row of numbers per step, stored either way round."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.errors import AmbiguousError, InputError
from casr_studio.core.files import replacing
from casr_studio.core.timebase import obvious_stride
from casr_studio.formats.names import TABLE_SUFFIXES
from casr_studio.formats.parsing.text import read_text, write_json
from casr_studio.formats.streams.arrays import ARRAY_SUFFIXES, read_arrays, refusing_damage
from casr_studio.formats.streams.feature_table import read_feature_table

_SIDECAR_VERSION = 1
_SIBLINGS_READ = 12
_USUAL_KEYS = ("features", "feature", "feats", "feat", "x", "data")


@dataclass(frozen=True)
class FeatureSource:
    """A checked feature file. It is `transposed` if stored width × steps."""

    path: Path
    steps: int
    width: int
    transposed: bool
    key: str = ""
    origin: str = ""
    steps_per_second: float | None = None
    notes: tuple[str, ...] = ()

    def load(self) -> NDArray[np.floating]:
        """Return steps × width floats, as a read-only view of the file where that is large."""
        stored = _stored(self.path, self.key, self.steps).array
        array = stored.T if self.transposed else stored
        if array.shape != (self.steps, self.width):
            raise InputError(f"{self.path} has changed since it was added. Add it again.")
        if array.dtype.kind == "f" and array.dtype.isnative and array.itemsize <= 8:
            return array
        return array.astype(np.float32)


@dataclass(frozen=True)
class _Stored:
    array: NDArray[Any]
    key: str = ""
    steps_per_second: float | None = None
    notes: tuple[str, ...] = ()


def open_features(
    path: Path, *, steps_hint: int | None = None, width_hint: int | None = None, key: str = ""
) -> FeatureSource:
    """Check a feature file, and work out which way round it is.

    `steps_hint` is the length of its labels or video, which may be a few off or a multiple.
    `key` names the array in a file that holds several.
    """
    path = Path(path)
    stored = _stored(path, key, steps_hint)
    sidecar = _read_sidecar(path, stored.array.shape)
    if path.suffix.lower() in ARRAY_SUFFIXES:
        transposed = bool(sidecar) or is_transposed(stored.array.shape, steps_hint, width_hint)
    else:
        transposed = False
    _check_finite(path, stored.array, transposed)
    steps, width = stored.array.shape[::-1] if transposed else stored.array.shape
    rate = sidecar.get("steps_per_second", stored.steps_per_second)
    origin = sidecar.get("origin", "")
    return FeatureSource(path, steps, width, transposed, stored.key, origin, rate, stored.notes)


def feature_shape(path: Path) -> tuple[int, int]:
    """Return the shape as stored, without checking the values."""
    rows, columns = _stored(Path(path), "", mapped=True).array.shape
    return rows, columns


def common_width(paths: Iterable[Path]) -> int | None:
    """Return the one axis length that the first few readable files share, if there is just one."""
    shapes = []
    for path in islice(paths, _SIBLINGS_READ):
        try:
            shapes.append(feature_shape(path))
        except InputError:
            continue  # It is reported when it is opened.
    counts = Counter(length for shape in shapes for length in set(shape))
    shared = [length for length, count in counts.items() if count == len(shapes)]
    return shared[0] if len(shared) == 1 else None


def write_features(
    path: Path, array: NDArray[Any], *, origin: str = "", steps_per_second: float | None = None
) -> None:
    """Write steps × width features as a width × steps .npy, with any origin and rate beside it."""
    with replacing(path) as draft, draft.open("wb") as file:
        np.save(file, array.T)
    if origin or steps_per_second is not None:
        described = {"origin": origin, "steps_per_second": steps_per_second}
        write_json(
            sidecar_of(path), {"version": _SIDECAR_VERSION, "shape": array.T.shape} | described
        )
    else:
        sidecar_of(path).unlink(missing_ok=True)


def sidecar_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.json")


def is_transposed(shape: tuple[int, ...], steps: int | None, width: int | None) -> bool:
    """Tell whether the second axis is time. The longer axis says nothing."""
    rows, columns = shape
    # How far each axis is from the length: a factor, then a difference.
    fits = [_misfit(length, steps) for length in shape]
    # A width that happens to divide the length is weaker evidence than the model's width.
    if width in shape and (fits[0][0] == 1) == (fits[1][0] == 1):
        return rows == width
    return columns > 1 if fits[0] == fits[1] else fits[1] < fits[0]


def _misfit(length: int, steps: int | None) -> tuple[float, int]:
    stride = obvious_stride(length, steps) if steps else None
    return (max(stride, 1 / stride), abs(length - steps)) if stride and steps else (np.inf, 0)


def _stored(path: Path, key: str, steps: int | None = None, *, mapped: bool = False) -> _Stored:
    if path.suffix.lower() in TABLE_SUFFIXES:
        with refusing_damage(path, "a table of features"):
            table = read_feature_table(path, steps)
        return _Stored(table.array, "", table.steps_per_second, table.notes)
    if path.suffix.lower() not in ARRAY_SUFFIXES:
        raise InputError(f"{path.name} is not a feature file. Use .npy, .npz, .pt, .mat or .csv.")
    arrays = read_arrays(path, mapped=mapped)
    key = _chosen_key(path, arrays, key)
    array = arrays[key]
    if array.ndim > 2:
        array = array.squeeze()
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2 or not array.size:
        raise InputError(
            f"{path.name} has the shape {arrays[key].shape}. Features need two axes that are "
            "not empty, width and time: pool or flatten any others."
        )
    notes = (f"Of the arrays in {path.name}, {key!r} was read.",) if len(arrays) > 1 else ()
    return _Stored(array, key, notes=notes)


def _chosen_key(path: Path, arrays: dict[str, NDArray[Any]], key: str) -> str:
    if key in arrays:
        return key
    tables = [name for name, array in arrays.items() if array.squeeze().ndim == 2] or list(arrays)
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


def _check_finite(path: Path, array: NDArray[Any], transposed: bool) -> None:
    if array.dtype.kind != "f":
        return
    if array.flags.f_contiguous:
        array, transposed = array.T, not transposed
    rows = max(1, 2**20 // array.shape[1])
    for first in range(0, len(array), rows):
        # Training is in float32, where a larger double becomes infinite.
        with np.errstate(over="ignore", invalid="ignore"):
            good = np.isfinite(array[first : first + rows].astype(np.float32, copy=False))
        if not good.all():
            row, column = np.argwhere(~good)[0] + (first, 0)
            step, feature = (column, row) if transposed else (row, column)
            raise InputError(
                f"{path.name} has a NaN or infinite value at step {step}, feature {feature}. "
                "Fill in such values, or extract the features again."
            )


def _read_sidecar(path: Path, shape: tuple[int, ...]) -> dict[str, Any]:
    sidecar = sidecar_of(path)
    if not sidecar.is_file():
        return {}
    with refusing_damage(sidecar, "a description of features"):
        content = json.loads(read_text(sidecar))
        if "origin" not in content or "shape" not in content:
            return {}
        if content["version"] > _SIDECAR_VERSION:
            raise InputError(f"{sidecar.name} is from a newer CASR Studio. Update to read it.")
        if tuple(content["shape"]) != shape:
            return {}  # It describes a file that has since been replaced.
        rate = content["steps_per_second"]
        if rate is not None and not 0 < rate < np.inf:
            raise ValueError(f"its rate is {rate}")
        return {"origin": str(content["origin"]), "steps_per_second": rate}

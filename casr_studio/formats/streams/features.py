"""Feature files: a row of numbers per step, stored either way round."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.errors import InputError
from casr_studio.core.files import replacing
from casr_studio.core.rows import Rows
from casr_studio.core.timebase import Grid, Timebase, obvious_stride
from casr_studio.formats.parsing.damage import refusing_damage
from casr_studio.formats.parsing.text import read_text, write_json
from casr_studio.formats.parsing.versions import changed, digest_of, stamp_of
from casr_studio.formats.sheet import frames_allowed
from casr_studio.formats.streams.file_rows import FileRows
from casr_studio.formats.streams.readers import read_stream
from casr_studio.formats.streams.stream import Array, Wanted

_SIDECAR_VERSION = 1
_SIBLINGS_READ = 12


@dataclass(frozen=True)
class FeatureSource:
    """A checked feature file. It is `transposed` if stored width × steps.

    Projects store these fields, so each default must go on meaning what the first release did.
    """

    path: Path
    steps: int
    width: int
    transposed: bool
    key: str = ""
    origin: str = ""
    steps_per_second: float | None = None
    notes: tuple[str, ...] = ()
    start_seconds: float | None = None
    """The first row's time, where the file has a clock."""
    frames_per_step: float | None = None
    """Set where the file numbers its frames. The rows then start at frame 0."""
    placed: bool = False
    """Whether a table's rows lie at their frame numbers, and not merely in order."""
    labelled: bool = False
    """Whether a table's columns of answers are left out."""
    spare_row: bool = False
    """Whether the last row is given twice."""
    digest: str = ""
    stamp: str = field(default="", compare=False)

    def load(self) -> Rows:
        """Return steps × width floats. Those of a large array are read as they are indexed."""
        self.check_unchanged()
        wanted = Wanted(
            self.key,
            None if self.placed else self.steps - self.spare_row,
            self.placed,
            self.labelled,
            self.width,
            is_stored=True,
        )
        stored = read_stream(self.path, wanted._replace(first_release=not self.digest)).array
        self.check_unchanged()
        array = stored.transpose() if self.transposed else stored
        if self.spare_row:
            array = np.vstack([array, array[-1:]])
        if array.shape != (self.steps, self.width):
            raise changed(self.path)
        if array.dtype.kind == "f" and array.dtype.isnative and array.dtype.itemsize <= 8:
            return array
        return array.astype(np.float32)

    def check_unchanged(self) -> None:
        """Refuse a file whose content is not what was opened. A copy of it will do."""
        with refusing_damage(self.path, "features"):
            if self.digest and digest_of(self.path, self.stamp, self.digest) != self.digest:
                raise changed(self.path)

    def grid(self, timebase: Timebase) -> Grid | None:
        """Lay the rows on a video by their own frame numbers or times, if they have any."""
        stride = self.frames_per_step
        # A count that runs far past the video is another device's.
        if stride and (self.steps - 1) * stride <= frames_allowed(timebase.frames):
            return Grid(self.steps, stride)
        if not self.steps_per_second or timebase.times is None:
            return None
        if self.start_seconds is None:
            return Grid(self.steps, steps_per_second=self.steps_per_second)
        start = self.start_seconds - timebase.start_seconds
        if start >= timebase.duration_seconds:
            start = 0  # Such a clock tells the time of day, and not the place in the video.
        return Grid(self.steps, steps_per_second=self.steps_per_second, start_seconds=start)

    def timebase(self) -> Timebase:
        """Return the rows as the frames of a recording that has no video."""
        if not self.steps_per_second:
            return Timebase(self.steps)
        timebase = Timebase.uniform(self.steps, self.steps_per_second)
        return replace(timebase, start_seconds=self.start_seconds or 0)


def open_features(
    path: Path,
    *,
    steps_hint: int | None = None,
    width_hint: int | None = None,
    key: str = "",
    labelled: bool | None = None,
) -> FeatureSource:
    """Check a feature file, and work out which way round it is.

    `steps_hint` is the length of its labels or video, which may be a few off or a multiple.
    `key` names the array in a file that holds several. `labelled` says whether a table's columns
    of classes, or of 0 and 1, are answers to leave out; by default, those that surely are.
    """
    path = Path(path)
    with refusing_damage(path, "features"):
        stamp, digest = stamp_of(path.stat()), digest_of(path)
    stream = read_stream(path, Wanted(key, steps_hint, labelled=labelled, width=width_hint))
    shape = stream.array.shape
    sidecar = _read_sidecar(path, shape)
    transposed = stream.either_way and (
        bool(sidecar) or is_transposed(shape, steps_hint, width_hint)
    )
    _check_finite(path, stream.array, transposed)
    steps, width = shape[::-1] if transposed else shape
    return FeatureSource(
        path,
        steps,
        width,
        transposed,
        key=stream.key,
        origin=sidecar.get("origin", ""),
        steps_per_second=sidecar.get("steps_per_second", stream.steps_per_second),
        notes=stream.notes,
        start_seconds=stream.start_seconds,
        frames_per_step=stream.frames_per_step,
        placed=stream.placed,
        labelled=stream.labelled,
        digest=digest,
        stamp=stamp,
    )


def feature_shape(path: Path) -> tuple[int, int]:
    """Return the shape as stored, without checking the values."""
    rows, columns = read_stream(Path(path), Wanted()).array.shape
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


def _check_finite(path: Path, array: Array, transposed: bool) -> None:
    if array.dtype.kind != "f":
        return
    if array.by_columns if isinstance(array, FileRows) else array.flags.f_contiguous:
        array, transposed = array.transpose(), not transposed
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

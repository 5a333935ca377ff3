"""Poses in tables: DeepLabCut's and Lightning Pose's, SLEAP's, or any of name_x, name_y columns."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from casr_studio.core.errors import InputError
from casr_studio.core.poses import Poses
from casr_studio.formats.names import TABLE_SUFFIXES
from casr_studio.formats.parsing import columns
from casr_studio.formats.parsing.numbers import read_numbers
from casr_studio.formats.parsing.source import HEAD_CHARACTERS, Source
from casr_studio.formats.parsing.table import Row, key_of
from casr_studio.formats.streams.pose_columns import AXES, LIKELIHOOD, Coordinate, gather_poses

_SCORES = ("likelihood", "score", "p", "prob", "conf", "confidence", "visibility")
_HEADING = re.compile(rf"(?P<part>.+)[_. :-](?P<axis>[xyz]|{'|'.join(_SCORES)})", re.IGNORECASE)
_OWNERS = ("track", "trackid", "individual", "individuals", "animal", "identity", "subject", "id")
# Sensors have x, y and z too, but their values are not places.
_SENSORS = re.compile(
    r"acc|gyr|magn?(?![a-z])|magneto|grav|quat|orient|rot|euler|force|torque|veloc|angul|imu",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class PoseLayout:
    """Where a table's rows start, and what its columns hold."""

    split: str
    first: int
    header: Row
    coordinates: dict[int, Coordinate]
    frame: int | None
    owner: int | None = None


def holds_poses(path: Path) -> bool:
    """Tell from the start of a file whether `read_poses` is the way to read it."""
    with suppress(InputError, OSError):
        if path.suffix.lower() in TABLE_SUFFIXES:
            return pose_layout(Source(path, most=HEAD_CHARACTERS)) is not None
    return False


def read_poses(path: Path) -> Poses:
    """Read poses, with each row at the frame number that the file gives it."""
    source = Source(Path(path))
    layout = pose_layout(source)
    if layout is None:
        raise InputError(
            f"{source.name} holds no poses. It needs DeepLabCut's header rows, or columns such as "
            "nose_x and nose_y."
        )
    wanted = [*layout.coordinates, *([] if layout.frame is None else [layout.frame])]
    values = read_numbers(source, layout.split, layout.first, layout.header, wanted)
    frames = np.arange(len(values), dtype=float) if layout.frame is None else values[:, -1]
    owners = None
    if layout.owner is not None:
        owners = source.table_from(layout.split, layout.first, layout.header).texts(layout.owner)
    coordinates = list(layout.coordinates.values())
    return gather_poses(source.name, coordinates, values[:, : len(coordinates)], frames, owners)


def pose_layout(source: Source) -> PoseLayout | None:
    for split, rows in source.openings:
        for index, row in enumerate(rows[:12]):
            if key_of(row[0]) == "coords":
                layout = _stacked_layout(split, rows[: index + 1])
            else:
                layout = _flat_layout(split, index, row)
            if layout is not None:
                return layout
    return None


def _stacked_layout(split: str, rows: list[Row]) -> PoseLayout | None:
    """Read DeepLabCut's header, which has a row each for individuals, parts and axes."""
    levels = {key_of(row[0]): [cell.strip() for cell in row] for row in rows}
    axes = levels["coords"]
    individuals = levels.get("individuals", [""] * len(axes))
    found = zip(individuals, levels.get("bodyparts", []), axes, strict=False)
    coordinates = _complete(
        {
            column: Coordinate(who, part, axis.lower())
            for column, (who, part, axis) in enumerate(found)
        }
    )
    return PoseLayout(split, len(rows), rows[-1], coordinates, 0) if coordinates else None


def _flat_layout(split: str, index: int, header: Row) -> PoseLayout | None:
    found = {}
    for column, heading in enumerate(header):
        if match := _HEADING.fullmatch(heading.strip()[:80]):
            axis = match["axis"].lower()
            found[column] = Coordinate("", match["part"], axis if axis in AXES else LIKELIHOOD)
    coordinates = _complete(found)
    parts = tuple({column.part for column in coordinates.values()})
    if len(parts) < 2 or any(map(_SENSORS.search, parts)):
        return None
    keys = [key_of(heading) for heading in header]
    others = [
        key
        for key, heading in zip(keys, header, strict=True)
        if key and not heading.strip().startswith(parts) and columns.moment_unit(key) is None
    ]
    if len(others) >= len(coordinates):
        return None  # Mostly other measurements, which reading it as poses would drop.
    counters = [c for c, key in enumerate(keys) if columns.moment_unit(key) == "frames"]
    owner = next((keys.index(key) for key in _OWNERS if key in keys and counters), None)
    return PoseLayout(split, index + 1, header, coordinates, next(iter(counters), None), owner)


def _complete(found: dict[int, Coordinate]) -> dict[int, Coordinate]:
    """Keep the coordinates and likelihoods of the points that have both an x and a y."""
    present = set(found.values())
    return {
        column: coordinate
        for column, coordinate in found.items()
        if coordinate.axis in (*AXES, LIKELIHOOD)
        and all(coordinate._replace(axis=axis) in present for axis in "xy")
    }

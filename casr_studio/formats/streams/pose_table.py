"""Poses in tables: DeepLabCut's and Lightning Pose's, SLEAP's, or any of name_x, name_y columns."""

import re
from dataclasses import dataclass, replace

import numpy as np

from casr_studio.core.poses import Poses
from casr_studio.formats.parsing import columns
from casr_studio.formats.parsing.numbers import read_numbers
from casr_studio.formats.parsing.source import Source
from casr_studio.formats.parsing.table import Row, key_of
from casr_studio.formats.parsing.times import is_time
from casr_studio.formats.streams.placing import from_zero
from casr_studio.formats.streams.pose_columns import (
    AXES,
    LIKELIHOOD,
    Coordinate,
    complete,
    gather_poses,
)

_HEADING = re.compile(
    rf"(?P<part>.+)[_. :-](?P<axis>[xyz]|{'|'.join(columns.SCORE)})", re.IGNORECASE
)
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

    def owners(self, source: Source) -> list[str] | None:
        """Name each row's individual, in a table that gives each its own rows."""
        if self.owner is None:
            return None
        return source.table_from(self.split, self.first, self.header).texts(self.owner)


def read_pose_table(source: Source) -> Poses:
    layout = pose_layout(source)
    assert layout is not None
    wanted = [*layout.coordinates, *([] if layout.frame is None else [layout.frame])]
    values = read_numbers(source, layout.split, layout.first, layout.header, wanted)
    frames = np.arange(len(values), dtype=float)
    if layout.frame is not None:
        frames = from_zero(layout.header[layout.frame], values[:, -1])
    coordinates = list(layout.coordinates.values())
    values = values[:, : len(coordinates)]
    return gather_poses(source.name, coordinates, values, frames, layout.owners(source))


def pose_layout(source: Source) -> PoseLayout | None:
    for split, rows in source.openings:
        for index, row in enumerate(rows[:12]):
            if key_of(row[0]) == "coords":
                layout = _stacked_layout(split, rows[: index + 1])
            else:
                layout = _flat_layout(split, index, row)
            if layout is not None:
                below = rows[layout.first :][:1]
                has_units = bool(below) and not any(map(is_time, below[0]))
                return replace(layout, first=layout.first + has_units)
    return None


def _stacked_layout(split: str, rows: list[Row]) -> PoseLayout | None:
    """Read DeepLabCut's header, which has a row each for individuals, parts and axes."""
    levels = {key_of(row[0]): [cell.strip() for cell in row] for row in rows}
    axes = levels["coords"]
    individuals = levels.get("individuals", [""] * len(axes))
    found = zip(individuals, levels.get("bodyparts", []), axes, strict=False)
    coordinates = complete(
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
    coordinates = complete(found)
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

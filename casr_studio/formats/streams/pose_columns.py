"""Columns of coordinates, from any tracker, gathered into poses."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.errors import InputError
from casr_studio.core.poses import Poses

AXES = ("x", "y", "z")
LIKELIHOOD = "likelihood"
MOST_POINTS = 2**27


class Coordinate(NamedTuple):
    """What a column holds. `axis` is one of `AXES`, or `LIKELIHOOD`."""

    individual: str
    part: str
    axis: str


def gather_poses(
    file: str,
    coordinates: Sequence[Coordinate],
    values: NDArray[np.floating],
    frames: NDArray[np.floating],
    owners: Sequence[str] | None = None,
) -> Poses:
    """Place rows of `values` at their `frames`. `owners` names each row's individual."""
    named = owners if owners is not None else [column.individual for column in coordinates]
    individuals = {name: index for index, name in enumerate(dict.fromkeys(named))}
    parts = {part: index for index, part in enumerate(dict.fromkeys(c.part for c in coordinates))}
    axes = {column.axis for column in coordinates}
    rows = frame_numbers(file, frames, len(individuals) * len(parts))
    whose = np.array([individuals[name] for name in owners or ()], np.int64)
    for index in range(len(individuals)) if len(whose) else ():
        refuse_repeats(file, np.sort(rows[whose == index]))
    if not len(whose):
        refuse_repeats(file, np.sort(rows))

    layers = [*AXES[: 3 if "z" in axes else 2], LIKELIHOOD]
    table = np.full((rows.max() + 1, len(individuals), len(parts), len(layers)), np.nan, np.float32)
    with np.errstate(over="ignore"):
        for (individual, part, axis), column in zip(coordinates, values.T, strict=True):
            owner = whose if len(whose) else individuals[individual]
            table[rows, owner, parts[part], layers.index(axis)] = column
    points = table[..., :-1].copy()
    missing = ~np.isfinite(points).all(axis=-1)
    missing |= (table == -1).all(axis=-1)  # DeepLabCut's padding for an animal that is not found.
    points[missing] = np.nan
    likelihoods = None
    if LIKELIHOOD in axes:
        # A point without a score was placed by a person.
        likelihoods = np.nan_to_num(table[..., -1], nan=1).clip(0, 1)
        likelihoods[missing] = 0
    return Poses(points, likelihoods, tuple(individuals), tuple(parts))


def complete(found: dict[int, Coordinate]) -> dict[int, Coordinate]:
    """Keep the coordinates and likelihoods of the points that have both an x and a y."""
    present = set(found.values())
    return {
        column: coordinate
        for column, coordinate in found.items()
        if coordinate.axis in (*AXES, LIKELIHOOD)
        and all(coordinate._replace(axis=axis) in present for axis in "xy")
    }


def refuse_repeats(file: str, rising: NDArray[Any]) -> None:
    if (again := np.diff(rising) == 0).any():
        raise InputError(
            f"{file} has several rows for frame {rising[again.argmax()]:,.0f}. Keep one row per "
            "frame or, for poses, name each individual in a 'track' column."
        )


def frame_numbers(file: str, frames: NDArray[np.floating], points_each: int) -> NDArray[np.int64]:
    if not len(frames):
        raise InputError(f"{file} has no rows of poses. Export it again.")
    wrong = ~np.isfinite(frames) | (frames < 0) | (frames != np.round(frames))
    if wrong.any():
        raise InputError(
            f"{file}: row {wrong.argmax() + 1:,} of the poses has no whole frame number. "
            "Correct it, or export the file again."
        )
    if (frames.max() + 1) * points_each > MOST_POINTS:
        raise InputError(
            f"{file} reaches frame {frames.max():,.0f}, which makes more than {MOST_POINTS:,} "
            "points. Split the recording."
        )
    return frames.astype(np.int64)

"""Two segmentations cut by one another, so that comparing them costs nothing per frame."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.errors import InputError
from casr_studio.core.labels import BACKGROUND, BLANK
from casr_studio.core.segmentation import UNLABELLED, Ints, Segmentation


@dataclass(frozen=True, eq=False)
class Overlay:
    """Pieces on which neither input changes, with each input's index into `names` there."""

    names: tuple[str, ...]
    starts: Ints
    lengths: Ints
    first: Ints
    second: Ints

    def take(self, which: NDArray[np.bool_]) -> Overlay:
        columns = (self.starts, self.lengths, self.first, self.second)
        return Overlay(self.names, *(column[which] for column in columns))


def overlay(first: Segmentation, second: Segmentation, names: Sequence[str] = ()) -> Overlay:
    """Cut both at every boundary. Labels missing from `names` follow those in it.

    Blank frames count as the label "background".
    """
    if first.length != second.length:
        raise InputError(
            f"Segmentations of {first.length:,} and {second.length:,} frames cannot be compared. "
            "Align them first."
        )
    first, second = (
        track.renamed({BLANK: BACKGROUND}) if BLANK in track.names else track
        for track in (first, second)
    )
    known = tuple(dict.fromkeys([*names, *first.names, *second.names]))
    edges = np.concatenate(
        [[0, first.length], first.starts, first.stops, second.starts, second.stops]
    )
    edges.sort(kind="stable")  # Merging sorted runs is several times faster than np.unique.
    lengths = np.diff(edges)
    starts = edges[:-1][lengths > 0]
    classes = (
        np.append(track.segment_classes(known), UNLABELLED)[track.indices_at(starts)]
        for track in (first, second)
    )
    return Overlay(known, starts, lengths[lengths > 0], *classes)


def run_numbers(classes: Ints) -> Ints:
    """Number the maximal runs of equal values from 0."""
    return np.cumsum(np.diff(classes, prepend=classes[:1]) != 0)

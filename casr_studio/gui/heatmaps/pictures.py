"""What a heatmap shows, computed for the visible frames at the screen's resolution."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from casr_studio.analysis.adjacency import adjacency, adjacency_difference
from casr_studio.analysis.prediction import chance_apart
from casr_studio.analysis.similarity import Loader, Similarity, colour_range, spread_edges
from casr_studio.core.errors import InputError
from casr_studio.core.progress import Monitor
from casr_studio.core.segmentation import Ints, Segmentation
from casr_studio.project.arrays import Arrays
from casr_studio.project.media import Media


class Kind(StrEnum):
    ADJACENCY = "adjacency"
    DIFFERENCE = "difference"
    SIMILARITY = "similarity"
    LEARNED = "learned"


class Features:
    """One loader's features, read when first drawn. Only the drawing thread calls `between`."""

    def __init__(self, loader: Loader) -> None:
        self.loader = loader
        self._last: tuple[tuple[bytes, bytes], NDArray[Any]] | None = None

    @cached_property
    def _loaded(self) -> tuple[Similarity, Ints]:
        rows, edges = self.loader()
        return Similarity(rows), np.asarray(edges)

    def between(self, rows: Ints, columns: Ints, monitor: Monitor) -> NDArray[Any]:
        """Return the mean similarity of blocks of frames, NaN where they have no features."""
        similarity, edges = self._loaded
        key = rows.tobytes(), columns.tobytes()
        if self._last is None or self._last[0] != key:  # An edit changes only the strips.
            self._last = key, similarity.on_frames(edges, rows, columns, monitor)
        return self._last[1]


@dataclass(frozen=True)
class Learned:
    """A refiner's adjacency, read when first drawn. Its steps lie on `media`'s grid of `rows`."""

    arrays: Arrays
    media: Media
    rows: int

    @cached_property
    def _loaded(self) -> tuple[NDArray[np.float16], Ints]:
        band = self.arrays.refiner_adjacency()
        if band is None:
            raise InputError("This model has no refiner. Train with the default recipe to see it.")
        row_edges = self.media.timebase.step_edges(self.media.grid(self.rows))
        return band, spread_edges(len(band), row_edges)

    def between(self, rows: Ints, columns: Ints) -> NDArray[Any]:
        """Return the chance that the middles of two blocks of frames lie in different segments."""
        band, edges = self._loaded
        middles = np.concatenate([(own[:-1] + own[1:]) // 2 for own in (rows, columns)])
        steps = np.searchsorted(edges[1:-1], middles, side="right")
        distinct, where = np.unique(steps, return_inverse=True)
        down, across = np.split(where, [len(rows) - 1])
        return chance_apart(band, distinct)[np.ix_(down, across)]


@dataclass(frozen=True, eq=False)
class Request:
    """`subject` names what is drawn, whatever the zoom. `tracks` label the top and left edges."""

    kind: Kind
    subject: object
    tracks: tuple[Segmentation, Segmentation]
    features: Features | None
    colours: Mapping[str, str]
    rows: Ints
    columns: Ints
    learned: Learned | None = None


@dataclass(frozen=True, eq=False)
class Picture:
    """`values` is rows × columns; `top` and `left` hold one RGBA colour per block."""

    request: Request
    values: NDArray[Any]
    levels: tuple[float, float]
    top: NDArray[np.uint8]
    left: NDArray[np.uint8]


def draw(request: Request, monitor: Monitor) -> Picture:
    top, left = request.tracks
    rows, columns = request.rows, request.columns
    if request.features is not None:
        values = request.features.between(rows, columns, monitor)
        levels = colour_range(values)
    elif request.learned is not None:
        above = columns[:-1] >= rows[:-1, None]
        values = np.where(
            above, request.learned.between(rows, columns), adjacency(left, rows, columns)
        )
        levels = 0.0, 1.0
    elif request.kind is Kind.DIFFERENCE:
        # Segments far narrower than a pixel would fade away on the full scale.
        values = adjacency_difference(top, left, rows, columns)
        most = max(float(np.abs(values).max()), 0.01) if values.any() else 1.0
        levels = -most, most
    else:
        values = adjacency(top, rows, columns)
        levels = min(float(values.min()), 0.99) if values.min() < 1 else 0.0, 1.0
    strips = _strip(top, columns, request.colours), _strip(left, rows, request.colours)
    return Picture(request, values.astype(np.float32), levels, *strips)


def _strip(track: Segmentation, edges: Ints, colours: Mapping[str, str]) -> NDArray[np.uint8]:
    middles = (edges[:-1] + edges[1:]) // 2
    labels = np.append(track.labels, np.array([None]))[track.indices_at(middles)]
    codes = "".join(colours[name][1:7] + "ff" if name in colours else "0" * 8 for name in labels)
    return np.frombuffer(bytes.fromhex(codes), np.uint8).reshape(-1, 4)

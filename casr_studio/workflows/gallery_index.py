"""A project's features, read once and kept as a few numbers for each half second."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casr_studio.analysis.looks import LOOK_WIDTH, Projection, cell_means, chunk_starts, looks_of
from casr_studio.analysis.ranking import evenly
from casr_studio.core.errors import InputError
from casr_studio.core.progress import Monitor, Progress
from casr_studio.core.rows import Rows
from casr_studio.core.segmentation import Ints
from casr_studio.features.model_inputs import model_input
from casr_studio.project.media import Media

MOST_HOURS = 200

_CELL_SECONDS = 0.5
_MOST_CELLS = round(MOST_HOURS * 3600 / _CELL_SECONDS)
_RECORDINGS_SAMPLED, _CHUNKS_SAMPLED = 16, 64
_STAGE = "Reading the features"


class _Entry(NamedTuple):
    source: object
    cells: NDArray[np.float16] | None
    """None where the file cannot be read."""


class FeatureIndex:
    """Only the commonest kind of features is indexed, since other kinds cannot be compared."""

    def __init__(self) -> None:
        self._entries: dict[str, _Entry] = {}
        self._projection: Projection | None = None
        self._kind: object = None
        self._sampled = 0

    def __contains__(self, name: str) -> bool:
        return name in self._entries and self._entries[name].cells is not None

    def stamp(self, name: str) -> object:
        """Return a value that changes whenever a recording's looks do."""
        return (self._projection, self._entries[name].source) if name in self else None

    def update(self, media: Mapping[str, Media], monitor: Monitor) -> None:
        """Read what is new. If this is cancelled, the next call goes on from there."""
        kinds = {
            name: (own.features.origin, own.features.width)
            for name, own in media.items()
            if own.features
        }
        kind = next(iter(Counter(kinds.values()).most_common(1)), (None,))[0]
        names = [name for name in kinds if kinds[name] == kind]
        cells = np.cumsum([media[name].timebase.frames / _cell(media[name]) for name in names])
        names = names[: int(np.searchsorted(cells, _MOST_CELLS, side="right"))]
        # While features are still being extracted, the first few recordings stand for the rest.
        sample = evenly(np.arange(len(names)), _RECORDINGS_SAMPLED)
        if kind != self._kind or self._projection is None or len(sample) >= 2 * self._sampled:
            self._projection = _fitted([media[names[index]] for index in sample], monitor)
            self._entries, self._kind, self._sampled = {}, kind, len(sample)
        self._entries = {name: self._entries[name] for name in names if name in self._entries}
        for done, name in enumerate(names):
            own, known = media[name], self._entries.get(name)
            source = (own.features, own.timebase.frames, own.grids)
            if self._projection and (known is None or known.source != source):
                progress = Progress(_STAGE, done, len(names))
                self._entries[name] = _Entry(source, self._cells(own, monitor, progress))

    def looks(self, name: str, media: Media, starts: Ints, stops: Ints) -> NDArray[np.float16]:
        """Describe spans of frames. Without features, they are unlike all that have any."""
        cells = self._entries[name].cells if name in self else None
        if cells is None:
            return np.ones((len(starts), LOOK_WIDTH), np.float16)
        return looks_of(cells, starts // _cell(media), -(-stops // _cell(media)))

    def _cells(
        self, media: Media, monitor: Monitor, progress: Progress
    ) -> NDArray[np.float16] | None:
        assert self._projection is not None
        parts = []
        try:
            rows, edges = _rows_and_edges(media)
            for first in chunk_starts(edges):
                monitor.report(progress)
                parts.append(self._projection.apply(cell_means(rows, edges, first)))
        except InputError:
            return None
        return np.concatenate(parts)


def _cell(media: Media) -> int:
    return max(1, media.timebase.frames_in(_CELL_SECONDS))


def _rows_and_edges(media: Media) -> tuple[Rows, Ints]:
    """Return a recording's features, and the row at which each cell starts."""
    assert media.features is not None
    features, timebase = model_input(media.features), media.timebase
    grid = media.fitted([features.steps], "", "start").grid(features.steps)
    frames = np.arange(0, timebase.frames + _cell(media), _cell(media))
    return features.load(), timebase.steps_at(frames, grid)


def _fitted(sample: list[Media], monitor: Monitor) -> Projection | None:
    parts = []
    for media in sample:
        monitor.report(Progress(_STAGE, 0, len(sample)))
        with suppress(InputError):
            rows, edges = _rows_and_edges(media)
            firsts = evenly(np.array(chunk_starts(edges)), _CHUNKS_SAMPLED // len(sample))
            parts += [cell_means(rows, edges, first) for first in firsts]
    return Projection.fit(np.concatenate(parts)) if parts else None

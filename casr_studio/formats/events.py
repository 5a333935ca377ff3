"""Labelled spans as a file gives them, one by one or in columns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from casr_studio.core.segmentation import Segmentation, Texts

UNLABELLED_WORD = "<unlabelled>"
"""Marks frames that nobody has seen, wherever leaving them out would call them blank."""

UNNAMED = "unnamed"
"""The label of a segment that its file gives no text."""


class Event(NamedTuple):
    """A label over `[start, stop)`, in its sheet's unit. Equal ends mark a point.

    An infinite `stop` is the end of the recording.
    """

    start: float
    stop: float
    label: str
    track: str = ""
    note: str = ""


BareEvent = tuple[float, float, str, str, str]
"""An event's fields in a plain tuple, which is much quicker to make by the thousand."""


@dataclass(frozen=True, eq=False)
class Events:
    """Many events. `edges` has a row of starts and a row of stops."""

    edges: NDArray[np.float64]
    labels: Texts
    tracks: Texts
    notes: Texts
    by_model: NDArray[np.bool_]

    @classmethod
    def of_columns(
        cls, edges: ArrayLike, labels: ArrayLike, tracks: ArrayLike = "", notes: ArrayLike = ""
    ) -> Events:
        """Take a text for each event, or one for all."""
        times = np.asarray(edges, float).reshape(2, -1)
        count = times.shape[1]
        texts = [
            _texts(text)
            if isinstance(text, list)
            else np.broadcast_to(np.array(text, object), count)
            for text in (labels, tracks, notes)
        ]
        return cls(times, texts[0], texts[1], texts[2], np.zeros(count, bool))

    @classmethod
    def of(cls, events: Sequence[BareEvent] | Events) -> Events:
        if isinstance(events, Events):
            return events
        starts, stops, *texts = (list(map(itemgetter(part), events)) for part in range(5))
        return cls.of_columns([starts, stops], *texts)

    @classmethod
    def of_segments(cls, segments: Segmentation, track: str = "") -> Events:
        edges = np.stack([segments.starts, segments.stops])
        return cls.of_columns(edges, segments.labels, track, segments.notes)

    @classmethod
    def joined(cls, parts: Sequence[Events]) -> Events:
        if len(filled := [part for part in parts if len(part)]) == 1:
            return filled[0]
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(column, axis=-1) for column in columns))

    def __len__(self) -> int:
        return len(self.labels)

    def __iter__(self) -> Iterator[Event]:
        return map(Event, *self.edges.tolist(), self.labels, self.tracks, self.notes)

    def __getitem__(self, index: int) -> Event:
        start, stop = self.edges[:, index].tolist()
        return Event(start, stop, self.labels[index], self.tracks[index], self.notes[index])

    @property
    def real(self) -> NDArray[np.bool_]:
        """Which events are labels, and not marks of unseen frames."""
        return np.asarray(self.labels != UNLABELLED_WORD)

    def take(self, which: NDArray[Any]) -> Events:
        """Keep the events that a mask or indices select."""
        keeps = which if which.dtype == bool else which == np.arange(len(which))
        if len(which) == len(self) and keeps.all():
            return self
        return Events(*(column[..., which] for column in vars(self).values()))

    def at(self, edges: NDArray[np.float64]) -> Events:
        return replace(self, edges=edges)


def _texts(texts: Sequence[object]) -> Texts:
    return np.fromiter(texts, object, len(texts))

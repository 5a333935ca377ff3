"""Labelled spans of frames."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from casr_studio.core.errors import InputError, did_you_mean
from casr_studio.core.labels import BLANK

Ints = NDArray[np.int64]
Texts = NDArray[np.object_]

UNLABELLED = -1
"""The class id of a frame without a label."""


def _sorted_union(*ordered: Ints) -> Ints:
    # A stable sort merges ordered runs, several times faster than np.unique.
    values = np.sort(np.concatenate(ordered), kind="stable")
    return values[np.append(True, values[1:] != values[:-1])]


class Segment(NamedTuple):
    """A label over the frames `[start, stop)`."""

    start: int
    stop: int
    label: str
    note: str = ""


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Ordered segments that do not overlap, within `length` frames. Gaps are unlabelled.

    Equal labels may touch. The four arrays hold one entry per segment.
    """

    length: int
    starts: Ints
    stops: Ints
    labels: Texts
    notes: Texts

    def __post_init__(self) -> None:
        for column in (self.starts, self.stops, self.labels, self.notes):
            column.flags.writeable = False

    @classmethod
    def from_segments(
        cls, length: int, segments: Iterable[tuple[int, int, str, str]] = ()
    ) -> Segmentation:
        """Sort the segments, and refuse empty, overlapping and out-of-range ones."""
        ordered = sorted(segments)
        columns = list(zip(*ordered, strict=True)) or [(), (), (), ()]
        starts, stops = (np.array(column, np.int64) for column in columns[:2])
        wrong = (starts >= stops) | (stops > length) | (starts < np.append(0, stops)[:-1])
        if wrong.any():
            start, stop, label, _ = ordered[int(wrong.argmax())]
            raise InputError(
                f"Segment {label!r} at [{start}, {stop}) is empty, overlaps another "
                f"or lies outside the {length} frames."
            )
        labels, notes = (np.array(column, object) for column in columns[2:])
        return cls(length, starts, stops, labels, notes)

    @classmethod
    def from_classes(cls, classes: ArrayLike, names: Sequence[str]) -> Segmentation:
        """Read one index into `names` per frame; a negative one is unlabelled."""
        ids = np.asarray(classes, np.int64)
        changes = np.flatnonzero(ids[1:] != ids[:-1]) + 1
        edges = np.concatenate([[0], changes, [len(ids)]]) if len(ids) else np.zeros(1, np.int64)
        kept = ids[edges[:-1]] >= 0
        starts, stops = edges[:-1][kept], edges[1:][kept]
        labels = np.array(names, object)[ids[starts]]
        return cls(len(ids), starts, stops, labels, np.full(len(starts), "", object))

    @classmethod
    def from_labels(cls, labels: Sequence[str | None]) -> Segmentation:
        """Read one name per frame; None is unlabelled."""
        names = [name for name in dict.fromkeys(labels) if name is not None]
        ids: dict[str | None, int] = {None: UNLABELLED} | {n: i for i, n in enumerate(names)}
        return cls.from_classes(np.fromiter(map(ids.__getitem__, labels), np.int64), names)

    def __len__(self) -> int:
        """Count the segments; `length` counts the frames."""
        return len(self.starts)

    def __iter__(self) -> Iterator[Segment]:
        columns = (self.starts, self.stops, self.labels, self.notes)
        return map(Segment._make, zip(*(column.tolist() for column in columns), strict=True))

    def __getitem__(self, index: int) -> Segment:
        start, stop = int(self.starts[index]), int(self.stops[index])
        return Segment(start, stop, self.labels[index], self.notes[index])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Segmentation) and all(
            np.array_equal(getattr(self, column.name), getattr(other, column.name))
            for column in fields(self)
        )

    def __hash__(self) -> int:
        return hash((self.length, self.starts.tobytes()))

    def __repr__(self) -> str:
        return f"Segmentation({self.length}, {[tuple(segment) for segment in self]})"

    @cached_property
    def names(self) -> list[str]:
        """The labels used, in order of first appearance."""
        return list(dict.fromkeys(self.labels.tolist()))

    @cached_property
    def boundaries(self) -> Ints:
        """Every start and stop, with 0 and `length`: the edges of segments and gaps alike."""
        edges = _sorted_union(np.array([0, self.length]), self.starts, self.stops)
        edges.flags.writeable = False
        return edges

    @property
    def labelled_frames(self) -> int:
        return int((self.stops - self.starts).sum())

    def indices_at(self, frames: ArrayLike) -> Ints:
        """Return the segment that holds each frame, or -1."""
        index = np.searchsorted(self.starts, frames, side="right") - 1
        return np.where(np.asarray(frames) < np.append(self.stops, -1)[index], index, -1)

    def index_at(self, frame: int) -> int | None:
        index = int(self.indices_at(frame))
        return index if index >= 0 else None

    def label_at(self, frame: int) -> str | None:
        index = self.index_at(frame)
        return None if index is None else self.labels[index]

    def segment_classes(self, names: Sequence[str]) -> Ints:
        """Return each segment's index into `names`."""
        ids = {name: index for index, name in enumerate(names)}
        try:
            return np.fromiter(map(ids.__getitem__, self.labels.tolist()), np.int64, len(self))
        except KeyError as error:
            (name,) = error.args
            raise InputError(f"Unknown label {name!r}.{did_you_mean(name, names)}") from None

    def to_classes(self, names: Sequence[str]) -> Ints:
        """Return one index into `names` per frame, `UNLABELLED` in gaps."""
        return self._per_frame(np.append(self.segment_classes(names), UNLABELLED))

    def to_labels(self) -> list[str | None]:
        return list(self._per_frame(np.append(self.labels, np.array([None]))))

    def _per_frame(self, values_then_gap: NDArray[Any]) -> NDArray[Any]:
        edges = self.boundaries
        return np.repeat(values_then_gap[self.indices_at(edges[:-1])], np.diff(edges))

    def take(self, which: NDArray[Any] | slice) -> Segmentation:
        """Keep the segments that a mask, a slice or rising indices select."""
        starts, stops = self.starts[which], self.stops[which]
        return Segmentation(self.length, starts, stops, self.labels[which], self.notes[which])

    def moved(self, length: int, starts: Ints, stops: Ints) -> Segmentation:
        """Give the segments new, still ordered, edges, and drop those left empty."""
        return Segmentation(length, starts, stops, self.labels, self.notes).take(starts < stops)

    def resized(self, length: int) -> Segmentation:
        """Cut at `length`, or extend with unlabelled frames."""
        return self.moved(length, np.minimum(self.starts, length), np.minimum(self.stops, length))

    def renamed(self, names: Mapping[str, str]) -> Segmentation:
        labels = np.array([names.get(label, label) for label in self.labels.tolist()], object)
        return Segmentation(self.length, self.starts, self.stops, labels, self.notes)

    @property
    def cuts(self) -> Ints:
        """The frames at which two segments with equal labels touch."""
        touching = (self.starts[1:] == self.stops[:-1]) & (self.labels[1:] == self.labels[:-1])
        return self.starts[1:][touching]

    def merged(self, at: ArrayLike | None = None) -> Segmentation:
        """Join touching equal labels, everywhere or only `at` these frames. Notes are joined."""
        cuts = self.cuts
        if at is not None:
            cuts = cuts[np.isin(cuts, at)]
        if not len(cuts):
            return self
        first = ~np.isin(self.starts, cuts)
        notes = self.notes[first]
        group = np.cumsum(first) - 1
        for index in np.flatnonzero(~first & (self.notes != "")):
            parts = [*notes[group[index]].split("; "), *self.notes[index].split("; ")]
            notes[group[index]] = "; ".join(dict.fromkeys(filter(None, parts)))
        stops = self.stops[np.append(first[1:], True)]
        return Segmentation(self.length, self.starts[first], stops, self.labels[first], notes)

    def overlaid(self, top: Segmentation, where: Segmentation | None = None) -> Segmentation:
        """Take `top`, gaps included, on the frames that `where` labels (by default `top`'s own).

        Equal labels that meet at a seam stay apart.
        """
        where = top if where is None else where
        edges = _sorted_union(self.boundaries, top.boundaries, where.boundaries)
        below, above = self.indices_at(edges[:-1]), top.indices_at(edges[:-1])
        above = np.where(above < 0, -1, above + len(self))
        source = np.where(where.indices_at(edges[:-1]) < 0, below, above)
        changes = np.flatnonzero(np.diff(source, prepend=-2))
        edges, source = np.append(edges[changes], edges[-1]), source[changes]
        labels = np.concatenate([self.labels, top.labels])[source[source >= 0]]
        notes = np.concatenate([self.notes, top.notes])[source[source >= 0]]
        starts, stops = edges[:-1][source >= 0], edges[1:][source >= 0]
        return Segmentation(self.length, starts, stops, labels, notes)

    def without_blank(self) -> Segmentation:
        """Keep only the segments that have a label."""
        return self.take(self.labels != BLANK)

    def gaps(self) -> Segmentation:
        """Return the unlabelled stretches, as blank segments."""
        starts, stops = np.append(0, self.stops), np.append(self.starts, self.length)
        labels, notes = np.full(len(starts), BLANK, object), np.full(len(starts), "", object)
        return Segmentation(self.length, starts, stops, labels, notes).take(starts < stops)

    def gaps_blanked(self) -> Segmentation:
        """Make every unlabelled frame blank."""
        if self.labelled_frames == self.length:
            return self
        blank = Segmentation.from_segments(self.length, [Segment(0, self.length, BLANK)])
        filled = blank.overlaid(self)
        return filled.merged(filled.starts[filled.labels == BLANK])

    def restricted(self, where: Segmentation) -> Segmentation:
        """Keep only the frames that `where` labels."""
        return Segmentation.from_segments(self.length).overlaid(self, where)

"""Events on frames, sorted into tracks whose segments do not overlap."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from casr_studio.core.edits import mask_of, union
from casr_studio.core.errors import InputError
from casr_studio.core.segmentation import Ints, Segmentation, Texts
from casr_studio.core.tracks import Point, Role, Track
from casr_studio.core.words import counted
from casr_studio.formats.events import UNNAMED, Events
from casr_studio.formats.names import composed

MOST_TRACKS = 1000


@dataclass
class Sorter:
    """Makes tracks like `empty` from the events of `file`, and adds to `notes` what it moved."""

    file: str
    empty: Track
    notes: list[str]

    def tracks(self, events: Events) -> tuple[Track, ...]:
        """Return a track per name and level of overlap. Events at frame -1 only name a track."""
        owners = _composed(events.tracks)
        events = replace(
            events, labels=_composed(events.labels, UNNAMED), notes=_composed(events.notes)
        )
        members = indices_by_text(owners) or {"": np.zeros(0, np.int64)}
        taken = set(members)
        tracks: list[Track] = []
        for name, own in members.items():
            own = own[events.edges[0, own] >= 0]
            own = own[np.argsort(events.edges[0, own], kind="stable")]
            tracks += self._of_name(name, events.take(own), taken)
            if len(tracks) > MOST_TRACKS:
                raise InputError(
                    f"{self.file} needs more than {MOST_TRACKS:,} tracks for one video. "
                    "If it covers many videos, name them in a 'video' column."
                )
        return tuple(tracks)

    def _of_name(self, name: str, events: Events, taken: set[str]) -> Iterator[Track]:
        """Keep a model's events out of people's tracks. They go to a prediction beside them."""
        marks = ~events.real
        unseen = self._mask(events.take(marks | events.by_model))
        people = self._levels(name, events.take(~marks & ~events.by_model), taken)
        people = [replace(track, unseen=unseen) for track in people]
        if not events.by_model.any():
            yield from people
            return
        if any(len(track.seen) or track.points for track in people):
            yield from people
            name = _spare_name(suggestions_name(name), taken)
        for track in self._levels(name, events.take(~marks), taken):
            whole = track.segmentation.merged(unseen.boundaries if unseen else [])
            yield replace(track, segmentation=whole, role=Role.PREDICTION, suggested=unseen)

    def _levels(self, name: str, events: Events, taken: set[str]) -> list[Track]:
        starts, stops = events.edges.astype(np.int64)
        last = self.empty.segmentation.length - 1
        points = tuple(
            Point(min(int(starts[i]), last), events.labels[i], events.notes[i])
            for i in np.flatnonzero(starts == stops)
        )
        first, *further = self._lanes(events)
        if further:
            moved = counted(sum(map(len, further)), "overlapping segment")
            place = f" of {name!r}" if name else ""
            tracks = counted(len(further), "further track")
            self.notes.append(f"{self.file}: {moved}{place} went to {tracks}.")
        stem = name or "Overlap"
        taken.add(stem)
        return [
            replace(self.empty, name=name, segmentation=first, points=points),
            *(replace(self.empty, name=_spare_name(stem, taken), segmentation=s) for s in further),
        ]

    def _lanes(self, events: Events) -> list[Segmentation]:
        starts, stops = events.edges.astype(np.int64)
        length = self.empty.segmentation.length
        return [
            Segmentation(length, starts[own], stops[own], events.labels[own], events.notes[own])
            for own in _free_lanes(np.flatnonzero(starts < stops), starts, stops)
        ]

    def _mask(self, events: Events) -> Segmentation | None:
        mask = self.empty.segmentation
        for lane in self._lanes(events) if len(events) else ():
            mask = union(mask, mask_of(lane))
        return mask if len(mask) else None


def suggestions_name(track: str) -> str:
    """Name the prediction that holds a track's labels together with a model's."""
    return f"{track} suggestions" if track else "Suggestions"


def indices_by_text(texts: Texts) -> dict[str, Ints]:
    """Return where each text occurs, in order of first appearance."""
    if len(distinct := set(texts.tolist())) == 1:
        return {distinct.pop(): np.arange(len(texts))}
    found = defaultdict(list)
    for index, text in enumerate(texts.tolist()):
        found[text].append(index)
    return {text: np.array(indices) for text, indices in found.items()}


def _composed(texts: Texts, empty: str = "") -> Texts:
    spellings = {text: composed(text) or empty for text in set(texts.tolist())}
    if all(old == new for old, new in spellings.items()):
        return texts
    return np.array([spellings[text] for text in texts.tolist()], object)


def _free_lanes(order: Ints, starts: Ints, stops: Ints) -> list[Ints]:
    """Put each segment, in order of start, in the first lane that is free."""
    if (starts[order][1:] >= stops[order][:-1]).all():
        return [order]
    lanes: list[list[int]] = []
    ends: list[int] = []
    for index, start, stop in np.stack([order, starts[order], stops[order]], 1).tolist():
        lane = next((lane for lane, end in enumerate(ends) if end <= start), len(ends))
        if lane == len(ends):
            lanes.append([])
            ends.append(0)
        lanes[lane].append(index)
        ends[lane] = stop
        if lane > MOST_TRACKS:
            break
    return [np.array(lane) for lane in lanes]


def _spare_name(name: str, taken: set[str]) -> str:
    spare, level = name, 1
    while spare in taken:
        level += 1
        spare = f"{name} {level}"
    taken.add(spare)
    return spare

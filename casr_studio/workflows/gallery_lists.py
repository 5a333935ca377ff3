"""The gallery's three lists, across a project. They follow the store, on any thread."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casr_studio.analysis import ranking
from casr_studio.analysis.ranking import Moments, evenly, joined
from casr_studio.core import edits
from casr_studio.core.progress import SILENT, Monitor, Progress
from casr_studio.core.segmentation import Ints
from casr_studio.formats.names import natural_order
from casr_studio.project.project import Project
from casr_studio.workflows.gallery import Clip, Listing, Query
from casr_studio.workflows.gallery_clips import LONGEST_SECONDS, MOMENT_SECONDS, Cuts, Reading, cut
from casr_studio.workflows.gallery_index import FeatureIndex

_MOST_PARTS_OF_EXAMPLE = 16
_LEAST_RECORDINGS_COMPARED = 3
_STRETCH_SECONDS = 20


class Ranked(NamedTuple):
    """The head of a list, and what there is to say of the rest."""

    clips: list[Clip]
    left: int
    """How many clips are still suggested or, among people's labels, unchecked."""
    example: Clip | None
    """The example, cut to a clip's length."""
    knows_example: bool
    """Whether the example has features to compare."""
    is_predicted: bool
    is_labelled: bool
    without_features: int
    """How many recordings cannot be compared with the others."""
    recordings: int


class Lists:
    """Use it from one thread at a time. It reads a recording again only when that has changed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._index = FeatureIndex()
        self._readings: dict[str, tuple[object, Reading]] = {}
        self._cuts: dict[str, tuple[object, Cuts]] = {}

    def ranked(
        self,
        query: Query,
        count: int,
        assumed: Mapping[Clip, bool] | None = None,
        passed: Collection[Clip] = (),
        monitor: Monitor = SILENT,
    ) -> Ranked:
        """Return the first `count` clips but for those `passed`, as if `assumed` were stored."""
        assumed, parts = assumed or {}, self._parts(query, monitor)
        owners = np.repeat(np.arange(len(parts)), [len(part.spans) for part in parts])
        firsts = np.searchsorted(owners, np.arange(len(parts)))
        moments, places = joined([part.moments for part in parts]), _Places(parts, firsts)
        checked = np.concatenate([np.zeros(0, bool), *(part.checked for part in parts)])
        found = {place: assumed[clip] for clip in assumed for place in places.of([clip])}
        pending = moments.take(np.array([*found], np.int64))
        answered = joined(
            [_answered(parts), pending._replace(yes=np.array([*found.values()], bool))]
        )
        is_open = np.ones(moments.size, bool)
        is_open[[*found, *places.of(passed)]] = False
        rest, example = np.flatnonzero(is_open), None
        monitor.report(Progress("Ranking", 0, 0))
        if query.listing is Listing.SUGGESTIONS:
            labelled = joined([part.labelled for part in parts])
            order = rest[ranking.likeliest_first(moments.take(rest), labelled, answered)]
        elif query.listing is Listing.LABELS:
            order = _least_fitting_first(parts, moments, checked)
            order = order[is_open[order]]
        elif (example := self._example(query)) and example.recording in self._index:
            looks = self._described(example)
            order = rest[ranking.most_alike_first(moments.take(rest), looks, answered)]
        else:
            order = rest[:0]
        return Ranked(
            [
                parts[owners[at]].clip(at - firsts[owners[at]], query.listing)
                for at in order[:count]
            ],
            left=int((moments.yes & ~checked).sum()),
            example=example and _middle(example),
            knows_example=example is not None and example.recording in self._index,
            is_labelled=any(len(part.reading.segments) for part in parts),
            is_predicted=any(part.is_predicted for part in parts),
            without_features=sum(name not in self._index for name in self._readings),
            recordings=len(parts),
        )

    def _parts(self, query: Query, monitor: Monitor) -> list[Cuts]:
        self._read(query, monitor)
        media = {name: reading.media for name, (_, reading) in self._readings.items()}
        self._index.update(media, monitor)
        for done, (name, (_, reading)) in enumerate(self._readings.items()):
            stamp = (reading, query.listing, self._index.stamp(name))
            if name not in self._cuts or self._cuts[name][0] != stamp:
                monitor.report(Progress("Finding clips", done, len(media)))
                self._cuts[name] = stamp, cut(reading, query.listing, self._index)
        self._cuts = {name: self._cuts[name] for name in media}
        return [part for _, part in self._cuts.values()]

    def _read(self, query: Query, monitor: Monitor) -> None:
        with Project(self.folder) as project:
            stamps, names = project.verdicts.stamps(), project.labels.names_by_id()
            # An undo may have taken the label or the tier away since the query was made.
            exists = query.label in names and query.tier in [tier.id for tier in project.tiers]
            readings = {}
            for done, name in enumerate(sorted(stamps, key=natural_order) if exists else []):
                stamp = (query.tier, query.label, project.labels.version, stamps[name])
                if name not in self._readings or self._readings[name][0] != stamp:
                    monitor.report(Progress("Reading the labels", done, len(stamps)))
                    # One recording at a time, since the window's edits wait for a reader.
                    with project.snapshot():
                        if name not in project:
                            continue
                        reading = Reading.of(project, name, query, names[query.label])
                    self._readings[name] = stamp, reading
                readings[name] = self._readings[name]
        self._readings = readings

    def _example(self, query: Query) -> Clip | None:
        """Without a chosen example, take the label's first segment, for as long as it stands."""
        if query.example:
            return query.example if query.example.recording in self._readings else None
        clips = (
            Clip(name, start, stop, reading.media)
            for name, (_, reading) in self._readings.items()
            for start, stop, *_ in reading.segments
        )
        return next(clips, None)

    def _described(self, example: Clip) -> Moments:
        reading = self._readings[example.recording][1]
        span = edits.mask(example.stop, example.start, example.stop)
        pieces = reading.pieces(span, MOMENT_SECONDS)
        pieces = pieces.take(evenly(np.arange(len(pieces)), _MOST_PARTS_OF_EXAMPLE))
        return reading.moments(self._index, pieces.starts, pieces.stops)


class _Places:
    """Where clips stand among all the recordings' moments."""

    def __init__(self, parts: list[Cuts], firsts: Ints) -> None:
        self._parts = {
            part.reading.name: (part.spans, int(first))
            for part, first in zip(parts, firsts, strict=True)
        }

    def of(self, clips: Iterable[Clip]) -> list[int]:
        """A new model cuts elsewhere, so take every moment that a clip overlaps."""
        places: list[int] = []
        for clip in clips:
            if clip.recording in self._parts:
                spans, first = self._parts[clip.recording]
                start = int(spans.stops.searchsorted(clip.start, "right"))
                places += range(first + start, first + int(spans.starts.searchsorted(clip.stop)))
        return places


def _answered(parts: list[Cuts]) -> Moments:
    """Gather the stored verdicts, oldest first."""
    numbers = np.concatenate([np.zeros(0, np.int64), *(part.numbers for part in parts)])
    return joined([part.answered for part in parts]).take(np.argsort(numbers))


def _least_fitting_first(parts: list[Cuts], moments: Moments, checked: NDArray[np.bool_]) -> Ints:
    parts = [part for part in parts if part.moments.size or part.labelled.size]
    if not moments.size:
        return np.zeros(0, np.int64)
    labelled = joined([part.labelled for part in parts])
    segments = np.concatenate(
        [
            (number << 32) + part.reading.segments.indices_at(part.spans.starts)
            for number, part in enumerate(parts)
        ]
    )
    holders = sum(bool(part.moments.size) for part in parts)
    if holders >= _LEAST_RECORDINGS_COMPARED:
        numbers = np.cumsum([bool(part.moments.size) for part in parts])
        groups = (segments >> 32, np.arange(len(parts)).repeat([p.labelled.size for p in parts]))
        folds = numbers[groups[0]], numbers[groups[1]]
    else:
        folds = _stretches(moments), _stretches(labelled)
    return ranking.least_fitting_first(moments, labelled, segments, folds, checked)


def _stretches(moments: Moments) -> Ints:
    """With too few recordings to judge each by the others, stretches of them stand in."""
    return (moments.seconds // _STRETCH_SECONDS).astype(np.int64)


def _middle(clip: Clip) -> Clip:
    spare = max(0, clip.stop - clip.start - max(1, clip.media.timebase.frames_in(LONGEST_SECONDS)))
    start = clip.start + spare // 2
    return Clip(clip.recording, start, start + clip.stop - clip.start - spare, clip.media)

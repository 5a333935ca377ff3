"""Cutting one recording into the clips that a gallery could show, and those that it learns from."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from casr_studio.analysis.looks import span_means
from casr_studio.analysis.ranking import NO_MOMENTS, Moments, sampled
from casr_studio.core import edits
from casr_studio.core.corrections import Corrections
from casr_studio.core.errors import StoreError
from casr_studio.core.labels import BLANK
from casr_studio.core.segmentation import Ints, Segmentation
from casr_studio.project.media import Media
from casr_studio.project.project import Project
from casr_studio.project.verdicts import Said, Verdict
from casr_studio.workflows.gallery import Clip, Listing, Query, can_unlabel
from casr_studio.workflows.gallery_index import FeatureIndex
from casr_studio.workflows.review import Reviewer, reviewer_for

LONGEST_SECONDS, MOMENT_SECONDS = 3.0, 2.0
"""The longest piece of a segment, and of the stretches between a label's suggestions."""

_SLIVER_SECONDS = 0.4
_SECONDS_BETWEEN_RECORDINGS = 1e7
_SUREST = 1e-5


@dataclass(frozen=True, eq=False)
class Reading:
    """What the store holds of one recording, for one label of one tier."""

    name: str
    id: int
    label: str
    media: Media
    layers: Corrections
    reviewer: Reviewer | None
    verdicts: list[Verdict]

    @classmethod
    def of(cls, project: Project, name: str, query: Query, label: str) -> Self:
        recording = project[name]
        layers = recording.corrections(recording.own_track(query.tier))
        return cls(
            *(name, recording.id, label, recording.media, layers),
            reviewer=reviewer_for(project, recording, layers),
            verdicts=project.verdicts.of(recording, query.tier, query.label),
        )

    @cached_property
    def segments(self) -> Segmentation:
        """People's segments of the label."""
        return self.layers.locked.take(self.layers.locked.labels == self.label)

    def mask(self, *said: Said) -> Segmentation:
        frames = np.full(self.media.timebase.frames, -1, np.int8)
        for verdict in self.verdicts:
            if verdict.said in said:
                frames[verdict.start : verdict.stop] = 0
        return edits.mask_of(Segmentation.from_classes(frames, [self.label]))

    def moments(self, index: FeatureIndex, starts: Ints, stops: Ints) -> Moments:
        """Describe spans, as yet without odds or answers."""
        middles = self.media.timebase.seconds_in(starts + stops) / 2
        seconds = self.id * _SECONDS_BETWEEN_RECORDINGS + middles
        looks = index.looks(self.name, self.media, starts, stops)
        return Moments(looks, seconds, np.zeros(len(starts)), np.zeros(len(starts), bool))

    def pieces(self, spans: Segmentation, seconds: float) -> Segmentation:
        """Split each span evenly into pieces that last at most so long."""
        lengths = spans.stops - spans.starts
        counts = -(-lengths // max(1, self.media.timebase.frames_in(seconds)))
        owners = np.repeat(np.arange(len(spans)), counts)
        nth = np.arange(len(owners)) - np.repeat(np.cumsum(counts) - counts, counts)
        starts, stops = (
            spans.starts[owners] + lengths[owners] * edge // counts[owners]
            for edge in (nth, nth + 1)
        )
        return Segmentation(spans.length, starts, stops, spans.labels[owners], spans.notes[owners])


class Cuts(NamedTuple):
    """One recording's part in a list."""

    reading: Reading
    spans: Segmentation
    """The clips on offer. `moments` and `checked` have an entry for each."""
    moments: Moments
    checked: NDArray[np.bool_]
    labelled: Moments
    """A sample of people's labels, of this label and of others."""
    answered: Moments
    numbers: Ints
    """The number of each verdict that `answered` holds."""
    is_predicted: bool

    def clip(self, index: int, listing: Listing) -> Clip:
        reading, (start, stop, *_) = self.reading, self.spans[index]
        is_check = listing is Listing.LABELS
        return Clip(
            *(reading.name, start, stop, reading.media),
            suggested=not is_check and bool(self.moments.yes[index]),
            checked=bool(self.checked[index]),
            needs_answer=is_check and not can_unlabel(reading.layers, start, stop),
        )


def cut(reading: Reading, listing: Listing, index: FeatureIndex) -> Cuts:
    layers, label = reading.layers, reading.label
    is_check = listing is Listing.LABELS
    chances = None if listing is Listing.ALIKE else _chances(reading)

    def described(starts: Ints, stops: Ints, yes: NDArray[np.bool_]) -> Moments:
        if not len(starts):
            return NO_MOMENTS
        moments = reading.moments(index, starts, stops)._replace(yes=yes)
        if chances is None:
            return moments
        means = np.clip(span_means(chances, starts, stops)[:, 0], _SUREST, 1 - _SUREST)
        return moments._replace(odds=np.log(means / (1 - means), dtype=np.float64))

    spans = _on_offer(reading, listing, chances is not None, reading.name in index)
    moments = described(spans.starts, spans.stops, spans.labels == label)
    checked = reading.mask(Said.CHECKED).indices_at((spans.starts + spans.stops) // 2) >= 0

    labelled = NO_MOMENTS
    if listing is not Listing.ALIKE and reading.name in index:
        judged = reading.mask(*(() if is_check else (Said.ACCEPTED, Said.REJECTED)))
        own = reading.pieces(edits.without(layers.locked, judged), MOMENT_SECONDS)
        labelled = sampled(described(own.starts, own.stops, own.labels == label))

    verdicts = [
        (number, start, stop)
        for number, start, stop, said in reading.verdicts
        if said is Said.REJECTED or (said is Said.ACCEPTED and layers.settled.label_at(start))
    ]
    numbers, starts, stops = np.array(verdicts, np.int64).reshape(-1, 3).T
    # People's labels have the last word, since they may have changed after the verdict.
    yes = reading.segments.indices_at((starts + stops) // 2) >= 0
    answered = described(starts, stops, yes)
    is_predicted = chances is not None or label in layers.suggestion.names
    return Cuts(
        reading, spans, moments, checked & is_check, labelled, answered, numbers, is_predicted
    )


def _on_offer(reading: Reading, listing: Listing, has_odds: bool, has_looks: bool) -> Segmentation:
    """Return the clips of a list, with the label on those that are suggested or labelled."""
    layers = reading.layers
    if listing is Listing.LABELS:
        return reading.pieces(reading.segments, LONGEST_SECONDS)
    suggested = layers.suggestion.take(layers.suggestion.labels == reading.label)
    if listing is Listing.ALIKE:  # Only a model's boundaries count here, which beat a grid's.
        suggested = suggested.renamed({reading.label: BLANK})
    pieces = reading.pieces(suggested, LONGEST_SECONDS)
    if has_odds if listing is Listing.SUGGESTIONS else has_looks:
        pieces = pieces.overlaid(reading.pieces(suggested.gaps(), MOMENT_SECONDS))
    # The cuts ignore what has been judged, so that a clip stays the same until its turn comes.
    left = edits.without(pieces, edits.union(layers.settled, reading.mask(Said.REJECTED)))
    lengths, whole = left.stops - left.starts, pieces.take(pieces.indices_at(left.starts))
    is_whole_suggestion = (left.labels == reading.label) & (lengths == whole.stops - whole.starts)
    return left.take(
        is_whole_suggestion | (lengths >= reading.media.timebase.frames_in(_SLIVER_SECONDS))
    )


def _chances(reading: Reading) -> NDArray[np.float32] | None:
    """Return frames × 1, the model's probability of the label, if it gave any."""
    if reading.reviewer is None:
        return None
    with suppress(StoreError):  # The suggested segments are still there.
        prediction, media = reading.reviewer.arrays.load(), reading.media
        names = {str(key): name for key, name in reading.reviewer.names_by_id.items()}
        columns = [names.get(key) == reading.label for key in prediction.labels]
        if any(columns):
            frames, grid = np.arange(media.timebase.frames), media.grid(prediction.raw.length)
            chances = prediction.probabilities[:, columns].sum(1, keepdims=True)
            return chances[media.timebase.steps_at(frames, grid)]
    return None

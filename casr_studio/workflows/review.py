"""Suggestions for a recording's unreviewed frames, and how doubtful each one is."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casr_studio.analysis.boundary_places import feature_change, likeliest
from casr_studio.analysis.doubt import alternatives, doubt
from casr_studio.analysis.prediction import Prediction
from casr_studio.core.corrections import Corrections
from casr_studio.core.edits import layered, mask_of
from casr_studio.core.errors import StoreError
from casr_studio.core.labels import BLANK
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tracks import CORRECTIONS
from casr_studio.project.arrays import Arrays
from casr_studio.project.media import Media
from casr_studio.project.project import Project
from casr_studio.project.recording import Recording

_CHANGE_SECONDS, _PLACES_APART_SECONDS = 1.0, 0.9
_COST_OF_A_SECOND = 2.0


class Review(NamedTuple):
    """A suggestion for every frame, and each frame's chance of its being wrong."""

    suggestion: Segmentation
    doubt: NDArray[np.float32]


class Place(NamedTuple):
    """An unreviewed suggestion, with its mean doubt."""

    start: int
    stop: int
    label: str
    doubt: float


@dataclass(frozen=True)
class Reviewer:
    """A prediction's arrays, seen on a recording's frames and under today's label names.

    It needs no project, so it can work on any thread.
    """

    arrays: Arrays
    media: Media
    names_by_id: Mapping[int, str]

    @cached_property
    def prediction(self) -> Prediction:
        """Its labels are ids."""
        return self.arrays.load()

    @cached_property
    def _names(self) -> dict[str, str]:
        known = {str(key): name for key, name in self.names_by_id.items()}
        return dict.fromkeys(self.prediction.labels, BLANK) | known

    @cached_property
    def _ids(self) -> dict[str, str]:
        """Of the ids that go by one name since a merge, one that the model knows comes first."""
        keys = [*self._names, *reversed(self.prediction.labels)]
        return {self._names[key]: key for key in keys}

    def suggestion(self, layers: Corrections) -> Segmentation:
        """Decode again where people's labels contradict the stored suggestion of `layers`."""
        contradicted = contradicted_stretches(layers)
        if not len(contradicted):
            return layers.suggestion
        media, steps = self.media, self.prediction.raw.length
        decoded = self.prediction.around(media.on_steps(layers.locked.renamed(self._ids), steps))
        decoded = decoded.renamed(self._names).merged()
        on_frames = media.timebase.to_frames(decoded, media.grid(steps), layers.locked.boundaries)
        return layered(layers.suggestion, on_frames, contradicted)

    def review(self, layers: Corrections) -> Review:
        suggestion, media, steps = self.suggestion(layers), self.media, self.prediction.raw.length
        per_step = doubt(self.prediction, media.on_steps(suggestion.renamed(self._ids), steps))
        frames = np.arange(media.timebase.frames)
        return Review(suggestion, per_step[media.timebase.steps_at(frames, media.grid(steps))])

    def alternatives(self, start: int, stop: int) -> list[tuple[str, float]]:
        """Return the labels for frames `[start, stop)` and their probabilities, likeliest first."""
        grid = self.media.grid(self.prediction.raw.length)
        first, last = self.media.timebase.steps_at([start, stop - 1], grid).tolist()
        shares: defaultdict[str, float] = defaultdict(float)
        for key, share in alternatives(self.prediction, first, last + 1):
            shares[self._names[key]] += share
        return sorted(shares.items(), key=lambda pair: -pair[1])


def contradicted_stretches(layers: Corrections) -> Segmentation:
    """Mask the unreviewed stretches beside a frame that people labelled against the suggestion.

    Accepting therefore shifts nothing. Nor does a label's key, whose sequel says what follows.
    """
    stretches, locked, guess = layers.settled.gaps(), layers.locked, layers.suggestion

    def differs(frames: NDArray[np.int64]) -> NDArray[np.bool_]:
        ours, theirs = (np.append(own.labels, np.array([None])) for own in (locked, guess))
        given, guessed = ours[locked.indices_at(frames)], theirs[guess.indices_at(frames)]
        return (locked.indices_at(frames) >= 0) & (given != guessed)

    follows_a_key = stretches.starts == (layers.open_end[0] if layers.open_end else -1)
    before = differs(stretches.starts - 1) & ~follows_a_key
    return mask_of(stretches.take(before | differs(stretches.stops)))


def reviewer_for(project: Project, recording: Recording, layers: Corrections) -> Reviewer | None:
    """Return None where the suggestion is a plain track, which cannot be decoded again."""
    track = recording.tracks().get(layers.suggester)
    arrays = project.predictions.arrays(track) if track else None
    return Reviewer(arrays, recording.media, project.labels.names_by_id()) if arrays else None


def suggested(project: Project, recording: Recording, track: str = CORRECTIONS) -> Corrections:
    """Return an editable track as the window shows it, also where its arrays are damaged."""
    layers = recording.corrections(track)
    if reviewer := reviewer_for(project, recording, layers):
        with suppress(StoreError):
            return layers.over(reviewer.suggestion(layers))
    return layers


def open_doubt(layers: Corrections, doubts: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return each frame's doubt, which is 0 where people have settled it."""
    edges = layers.settled.boundaries
    return doubts * np.repeat(layers.settled.indices_at(edges[:-1]) < 0, np.diff(edges))


def unreviewed_places(layers: Corrections, doubts: NDArray[np.float32] | None) -> list[Place]:
    """List the unreviewed suggestions in time order."""
    spans = layers.unreviewed
    means = np.zeros(len(spans))
    if doubts is not None:
        sums = np.concatenate([[0], np.cumsum(doubts, dtype=np.float64)])
        means = (sums[spans.stops] - sums[spans.starts]) / (spans.stops - spans.starts)
    return [Place(*span[:3], mean) for span, mean in zip(spans, means.tolist(), strict=True)]


def review_queue(project: Project) -> list[tuple[str, float]]:
    """List the recordings left to review with their mean doubt, the most doubtful first."""
    left = [
        (own.name, own.doubt)
        for own in project.summaries()
        if own.doubt and not own.done and own.progress < 1
    ]
    return sorted(left, key=lambda pair: -pair[1])


def likely_places(
    media: Media, boundary: int, span: tuple[int, int], was_keyed: bool, count: int
) -> list[int]:
    """Return other frames of a span at which a boundary may belong, likeliest first.

    A model's boundary that is wrong at all is usually a second out, and a key is usually a
    second late. Around there, they lie where the features change.
    """
    (start, stop), second = span, max(1, media.timebase.frames_in(1))
    seconds = (np.arange(start, stop) - boundary) / second
    unusual = np.abs(seconds + 1 if was_keyed else np.abs(seconds) - 1)
    scores = _feature_change(media, start, stop) - _COST_OF_A_SECOND * unusual
    apart = max(1, media.timebase.frames_in(_PLACES_APART_SECONDS))
    return [start + place for place in likeliest(scores, boundary - start, apart, count)]


def _feature_change(media: Media, start: int, stop: int) -> NDArray[np.float64]:
    """Return it for each frame, in standard deviations."""
    from casr_studio.features.model_inputs import model_input

    if media.features is None or not media.features.path.exists():
        return np.zeros(stop - start)
    timebase, frames = media.timebase, np.arange(start, stop)
    features, margin = model_input(media.features), timebase.frames_in(_CHANGE_SECONDS)
    grid = media.grid(features.steps)
    first, last = timebase.steps_at([max(0, start - margin), stop + margin], grid).tolist()
    reach = max(1, round((last - first) * margin / (stop - start + 2 * margin)))
    steps = timebase.steps_at(frames, grid)
    change = feature_change(features.load()[first : last + 1], reach)[steps - first]
    standard: NDArray[np.float64] = (change - change.mean()) / (change.std() + 1e-9)
    return standard

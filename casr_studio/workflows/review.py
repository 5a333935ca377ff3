"""Suggestions for a recording's unreviewed frames, and how doubtful each one is."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casr_studio.analysis.decoding import Priors
from casr_studio.analysis.doubt import alternatives, doubt
from casr_studio.analysis.prediction import Prediction
from casr_studio.core.corrections import Corrections
from casr_studio.core.edits import without
from casr_studio.core.segmentation import Segmentation
from casr_studio.project.media import Media
from casr_studio.project.predictions import Arrays
from casr_studio.project.project import Project
from casr_studio.project.recording import CORRECTIONS, Recording


class Review(NamedTuple):
    """A suggestion for every frame, and each frame's doubt: 0 to 1, and 0 where settled."""

    suggestion: Segmentation
    doubt: NDArray[np.float32]

    @property
    def mean_doubt(self) -> float:
        return float(self.doubt.mean())


class Place(NamedTuple):
    """An unreviewed suggestion, with its mean doubt."""

    start: int
    stop: int
    label: str
    doubt: float


@dataclass(frozen=True, eq=False)
class Reviewer:
    """A prediction's arrays, seen on a recording's frames and under today's label names.

    It needs no project, so it can work on any thread.
    """

    arrays: Arrays
    media: Media

    @cached_property
    def _loaded(self) -> tuple[Prediction, Priors | None, dict[str, str]]:
        return self.arrays.load()

    def review(self, corrections: Corrections) -> Review:
        """Decode again around the frames that people have settled."""
        prediction, priors, present = self._loaded
        steps, media = prediction.raw.length, self.media
        known = {now: name for name, now in reversed(present.items())}
        # A new label may have taken the name by which the model knows another.
        human = corrections.human
        clashes = {name: f"\0{name}" for name in human.names if name in present.keys() - known}
        locked = media.on_steps(human.renamed(known | clashes), steps)
        decoded = replace(prediction, priors=priors).around(locked)
        per_step = doubt(prediction, decoded)
        frames = np.arange(media.timebase.frames)
        per_frame = per_step[media.timebase.steps_at(frames, media.grid(steps))]
        per_frame[corrections.settled.indices_at(frames) >= 0] = 0
        back = present | {alias: name for name, alias in clashes.items()}
        on_frames = media.timebase.to_frames(
            decoded.renamed(back), media.grid(steps), human.boundaries
        )
        return Review(on_frames, per_frame)

    def alternatives(self, start: int, stop: int) -> list[tuple[str, float]]:
        """Return the labels for frames `[start, stop)` and their probabilities, likeliest first."""
        prediction, _, present = self._loaded
        grid = self.media.grid(prediction.raw.length)
        first, last = self.media.timebase.steps_at([start, stop - 1], grid).tolist()
        shares: dict[str, float] = {}
        for name, share in alternatives(prediction, first, last + 1):
            shares[present[name]] = shares.get(present[name], 0) + share
        return sorted(shares.items(), key=lambda pair: -pair[1])


def reviewer_for(
    project: Project, recording: Recording, corrections: Corrections
) -> Reviewer | None:
    """Return None where the suggestion is a plain track, which cannot be decoded again."""
    arrays = project.predictions.arrays(recording, corrections.suggester)
    return Reviewer(arrays, recording.media) if arrays else None


def suggested(project: Project, recording: Recording, track: str = CORRECTIONS) -> Corrections:
    """Return an editable track as the window shows it."""
    corrections = recording.corrections(track)
    reviewer = reviewer_for(project, recording, corrections)
    if reviewer is None or corrections.settled.labelled_frames == len(recording):
        return corrections
    return replace(corrections, suggestion=reviewer.review(corrections).suggestion)


def doubtful_places(corrections: Corrections, doubts: NDArray[np.float32] | None) -> list[Place]:
    """List the unreviewed suggestions, the most doubtful first; in order, without `doubts`."""
    spans = without(corrections.shown, corrections.settled)
    means = np.zeros(len(spans))
    if doubts is not None:
        sums = np.concatenate([[0], np.cumsum(doubts, dtype=np.float64)])
        means = (sums[spans.stops] - sums[spans.starts]) / (spans.stops - spans.starts)
    return [Place(*spans[i][:3], float(means[i])) for i in np.argsort(-means, kind="stable")]


def review_queue(project: Project) -> list[tuple[str, float]]:
    """List the recordings left to review with their mean doubt, the most doubtful first."""
    left = [
        (own.name, own.doubt)
        for own in project.summaries()
        if own.doubt and not own.done and own.progress < 1
    ]
    return sorted(left, key=lambda pair: -pair[1])

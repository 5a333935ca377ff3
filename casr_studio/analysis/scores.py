"""F1, Edit and accuracy by MS-TCN's conventions, and both causal edit distances."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from casr_studio.analysis.overlay import Overlay, overlay, run_numbers
from casr_studio.core.labels import BACKGROUND, BACKGROUND_NAMES, BLANK
from casr_studio.core.segmentation import UNLABELLED, Ints, Segmentation

_OVERLAPS = (0.10, 0.25, 0.50)


@dataclass(frozen=True)
class Scores:
    """In percent. The two CEDs are distances, so lower is better."""

    f1_10: float
    f1_25: float
    f1_50: float
    edit: float
    accuracy: float
    ced: float
    ced_by_label: float


SCORE_TITLES = {
    "f1_10": "F1@10",
    "f1_25": "F1@25",
    "f1_50": "F1@50",
    "edit": "Edit",
    "accuracy": "Accuracy",
    "ced": "CED",
    "ced_by_label": "CED by label",
}


@dataclass(frozen=True)
class Counts:
    """Sums over recordings. F1 and accuracy pool their counts; Edit and CED average recordings."""

    recordings: int = 0
    frames: int = 0
    correct_frames: int = 0
    predicted_segments: int = 0
    true_segments: int = 0
    matches_10: int = 0
    matches_25: int = 0
    matches_50: int = 0
    edit_sum: float = 0.0
    ced_sum: float = 0.0
    ced_by_label_sum: float = 0.0

    @classmethod
    def total(cls, counts: Iterable[Counts]) -> Counts:
        return cls(*map(sum, zip(*map(astuple, counts), strict=True)))

    def scores(self) -> Scores:
        """Return NaN without `frames`. F1 is 100 where neither side has an action."""
        if not self.frames:
            return Scores(*[math.nan] * len(SCORE_TITLES))
        segments = self.predicted_segments + self.true_segments
        f1_10, f1_25, f1_50 = (
            200 * matches / segments if segments else 100.0
            for matches in (self.matches_10, self.matches_25, self.matches_50)
        )
        return Scores(
            f1_10,
            f1_25,
            f1_50,
            edit=100 * self.edit_sum / self.recordings,
            accuracy=100 * self.correct_frames / self.frames,
            ced=100 * self.ced_sum / self.recordings,
            ced_by_label=100 * self.ced_by_label_sum / self.recordings,
        )


class _Runs(NamedTuple):
    """One side's maximal runs: each piece's run, each run's length, and the actions in order."""

    of_piece: Ints
    lengths: Ints
    actions: list[int]


def count(
    prediction: Segmentation, truth: Segmentation, background: Collection[str] = BACKGROUND_NAMES
) -> Counts:
    """Count one recording, as if the frames whose truth is unlabelled had been cut out.

    Touching equal labels are one segment. A gap in the prediction is wrong, and is no action.
    A blank frame is background, so an action predicted there is a false alarm.
    """
    pieces = overlay(prediction, truth)
    pieces = pieces.take(pieces.second != UNLABELLED)
    frames = int(pieces.lengths.sum())
    if not frames:
        return Counts()
    if BLANK in prediction.names or BLANK in truth.names:
        background = {*background, BACKGROUND}
    is_action = np.array([name not in background for name in pieces.names] + [False])

    def runs(classes: Ints) -> _Runs:
        numbers = run_numbers(classes)
        firsts = np.flatnonzero(np.diff(numbers, prepend=-1))
        labels = classes[firsts]
        lengths = np.add.reduceat(pieces.lengths, firsts)
        return _Runs(numbers, lengths, labels[is_action[labels]].tolist())

    predicted, true = runs(pieces.first), runs(pieces.second)
    right = pieces.first == pieces.second
    # Each pair of runs that meet is one overlap, however many pieces it was cut into.
    firsts = np.flatnonzero(np.diff(predicted.of_piece + true.of_piece, prepend=-1))
    shared = np.add.reduceat(pieces.lengths, firsts)
    hits = (right & is_action[pieces.second])[firsts]
    matches_10, matches_25, matches_50 = _matches(predicted, true, firsts[hits], shared[hits])
    return Counts(
        recordings=1,
        frames=frames,
        correct_frames=int(pieces.lengths[right].sum()),
        predicted_segments=len(predicted.actions),
        true_segments=len(true.actions),
        matches_10=matches_10,
        matches_25=matches_25,
        matches_50=matches_50,
        edit_sum=Levenshtein.normalized_similarity(predicted.actions, true.actions),
        ced_sum=_differing_pairs(predicted.lengths, true.lengths, shared) / frames**2,
        ced_by_label_sum=_differing_pairs_by_label(pieces) / frames**2,
    )


def _matches(predicted: _Runs, true: _Runs, pieces: Ints, shared: Ints) -> list[int]:
    """Count the true segments that some predicted segment overlaps best, and well enough."""
    claimant, claimed = predicted.of_piece[pieces], true.of_piece[pieces]
    overlap = shared / (predicted.lengths[claimant] + true.lengths[claimed] - shared)
    order = np.lexsort((-overlap, claimant))  # Stable, so ties go to the earliest.
    best = order[np.diff(claimant[order], prepend=-1) != 0]
    return [
        int(np.count_nonzero(np.diff(claimed[best[overlap[best] >= least]], prepend=-1)))
        for least in _OVERLAPS
    ]


def _differing_pairs(first_sizes: Ints, second_sizes: Ints, shared_sizes: Ints) -> int:
    """Count ordered frame pairs that share a group on one side only (Eq. 7)."""
    first, second, both = (
        int(sizes @ sizes) for sizes in (first_sizes, second_sizes, shared_sizes)
    )
    return first + second - 2 * both


def _differing_pairs_by_label(pieces: Overlay) -> int:
    predicted = pieces.first - UNLABELLED
    _, cells = np.unique(predicted * len(pieces.names) + pieces.second, return_inverse=True)
    groups = (predicted, pieces.second, cells)
    return _differing_pairs(*(np.bincount(g, pieces.lengths).astype(np.int64) for g in groups))

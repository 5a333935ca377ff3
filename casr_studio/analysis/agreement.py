"""Which labels two tracks confuse, and how well two annotators agree."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from casr_studio.analysis.overlay import overlay
from casr_studio.analysis.scores import Counts, Scores, count
from casr_studio.core.errors import InputError
from casr_studio.core.labels import BACKGROUND_NAMES
from casr_studio.core.segmentation import Ints, Segmentation

Pair = tuple[Segmentation, Segmentation]

_MOST_LABELS = 5000


@dataclass(frozen=True, eq=False)
class Confusion:
    """`frames[true, predicted]`, indexed by `labels`, with a last row and column for gaps."""

    labels: tuple[str, ...]
    frames: Ints


@dataclass(frozen=True)
class Agreement:
    """`kappa` and `scores` cover the `shared_frames` that both tracks label.

    `kappa_with_gaps` covers every frame, with gaps as one more class. It is the one to read
    where annotators mark only the events and leave the rest blank.
    """

    kappa: float
    kappa_with_gaps: float
    scores: Scores
    shared_frames: int
    one_sided_frames: int


def confusion(pairs: Sequence[Pair], labels: Iterable[str] = ()) -> Confusion:
    """Pool (prediction, truth) pairs. The labels used come in the order of `labels`."""
    used = dict.fromkeys(name for pair in pairs for track in pair for name in track.names)
    names = tuple(name for name in dict.fromkeys([*labels, *used]) if name in used)
    if len(names) > _MOST_LABELS:
        raise InputError(
            f"These tracks use {len(names):,} labels; at most {_MOST_LABELS:,} can be compared. "
            "Merge labels, or choose other tracks."
        )
    frames = np.zeros((len(names) + 1, len(names) + 1), np.int64)
    for pair in pairs:
        pieces = overlay(*pair, names)
        np.add.at(frames, (pieces.second, pieces.first), pieces.lengths)
    return Confusion(names, frames)


def agreement(pairs: Sequence[Pair], background: Collection[str] = BACKGROUND_NAMES) -> Agreement:
    """Compare two annotators over recordings, given as one pair of segmentations each."""
    frames = confusion(pairs).frames
    counts = Counts.total(count(a, b.restricted(a), background) for a, b in pairs)
    one_sided = int(frames[-1, :-1].sum() + frames[:-1, -1].sum())
    return Agreement(
        _kappa(frames[:-1, :-1]), _kappa(frames), counts.scores(), counts.frames, one_sided
    )


def _kappa(frames: Ints) -> float:
    """Cohen's kappa: NaN without frames, and 1 where both use one and the same label."""
    if not frames.any():
        return math.nan
    shares = frames / frames.sum()
    chance = float(shares.sum(axis=0) @ shares.sum(axis=1))
    return (float(np.trace(shares)) - chance) / (1 - chance) if chance < 1 else 1.0

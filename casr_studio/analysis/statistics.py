"""How long each label lasts, and which label follows which."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from casr_studio.core.segmentation import Segmentation
from casr_studio.core.timebase import Timebase


@dataclass(frozen=True)
class Budget:
    """One label's time. `seconds` is NaN where a recording's frame rate is unknown."""

    segments: int = 0
    frames: int = 0
    seconds: float = 0.0


def time_budgets(recordings: Iterable[tuple[Segmentation, Timebase]]) -> dict[str, Budget]:
    """Sum each label over recordings. Touching equal labels count as separate segments."""
    budgets: dict[str, Budget] = {}
    for track, timebase in recordings:
        names = track.names
        classes = track.segment_classes(names)
        seconds = np.full(len(track), math.nan)
        if timebase.times is not None:
            seconds = timebase.seconds(track.stops) - timebase.seconds(track.starts)
        sums = (np.bincount(classes, w) for w in (None, track.stops - track.starts, seconds))
        for name, segments, frames, time in zip(names, *sums, strict=True):
            old = budgets.get(name, Budget())
            budgets[name] = Budget(
                old.segments + int(segments), old.frames + int(frames), old.seconds + float(time)
            )
    return budgets


def transition_counts(
    segmentations: Iterable[Segmentation], skip: Collection[str] = ()
) -> Counter[tuple[str, str]]:
    """Count each (label, next label), passing over gaps and the labels in `skip`."""
    counts: Counter[tuple[str, str]] = Counter()
    for track in segmentations:
        counts.update(pairwise(label for label in track.labels.tolist() if label not in skip))
    return counts

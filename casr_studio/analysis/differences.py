"""Places worth a look: where tracks disagree, and where habit beats the evidence."""

from collections.abc import Collection, Mapping

import numpy as np
from numpy.typing import NDArray

from casr_studio.analysis.overlay import Overlay, overlay
from casr_studio.core.labels import BACKGROUND_NAMES
from casr_studio.core.segmentation import UNLABELLED, Segmentation

Span = tuple[int, int]


def disagreements(first: Segmentation, second: Segmentation) -> list[Span]:
    """Return the maximal spans whose labels differ. A label differs from a gap."""
    pieces = overlay(first, second)
    return _spans(pieces, pieces.first != pieces.second)


def habit_errors(
    prediction: Segmentation,
    truth: Segmentation,
    usual: Mapping[tuple[str, str], int],
    background: Collection[str] = BACKGROUND_NAMES,
) -> list[Span]:
    """Find where a prediction gives the usual next action, though another follows (section 5.4).

    `usual` is `transition_counts` of the training labels, skipping the background. A right
    action that merely starts early or ends late is no such error.
    """
    actions = truth.without_blank().merged()
    actions = actions.take(np.array([name not in background for name in actions.labels], bool))
    pieces = overlay(prediction, truth)
    ids = {name: index for index, name in enumerate(pieces.names)}
    most: dict[str, int] = {}
    for (before, _), times in usual.items():
        most[before] = max(times, most.get(before, 1))
    # The last row and column stand for gaps, and for the time before the first action.
    habitual = np.zeros((len(ids) + 1, len(ids) + 1), bool)
    for (before, after), times in usual.items():
        if times == most[before] and before != after and before in ids and after in ids:
            habitual[ids[before], ids[after]] = True

    classes = np.append(actions.segment_classes(pieces.names), UNLABELLED)
    following = np.searchsorted(actions.stops, pieces.starts, side="right")
    wrong = (pieces.second != UNLABELLED) & (pieces.first != pieces.second)
    wrong &= habitual[classes[following - 1], pieces.first] & (pieces.first != classes[following])
    # A predicted segment that reaches frames where it is right is a misplaced boundary.
    merged = prediction.merged()
    segments = merged.indices_at(pieces.starts)
    return _spans(pieces, wrong & ~np.isin(segments, segments[pieces.first == pieces.second]))


def _spans(pieces: Overlay, chosen: NDArray[np.bool_]) -> list[Span]:
    edges = np.append(pieces.starts, pieces.lengths.sum())
    changes = edges[np.flatnonzero(np.diff(chosen, prepend=False, append=False))].tolist()
    return list(zip(changes[::2], changes[1::2], strict=True))

"""An outside model's class probabilities."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from casr_studio.analysis.prediction import Prediction
from casr_studio.core.errors import InputError
from casr_studio.core.segmentation import Segmentation
from casr_studio.formats.streams.features import open_features


def sums_to_one(rows: NDArray[Any]) -> bool:
    """Tell whether each row is a distribution over several classes."""
    with np.errstate(all="ignore"):
        totals = rows.sum(axis=1, dtype=np.float64)
        return rows.shape[1] > 1 and bool((rows >= 0).all() and (abs(totals - 1) < 0.01).all())


def read_probabilities(
    path: Path, labels: Sequence[str], steps_hint: int | None = None
) -> Prediction:
    """Read probabilities, log-probabilities or logits, either way round, in `labels`' order."""
    source = open_features(path, steps_hint=steps_hint, width_hint=len(labels))
    scores = np.array(source.load(), np.float32, order="C")
    if source.steps == source.width and sums_to_one(scores.T) and not sums_to_one(scores):
        scores = scores.T.copy()
    if source.width != len(labels):
        raise InputError(
            f"{source.path.name} has {source.steps:,} × {source.width:,} values, but there are "
            f"{len(labels)} labels. Add the mapping.txt that names the model's classes."
        )
    if scores.min() < 0 or scores.max() > 1.01:
        scores = np.exp(scores - scores.max(axis=1, keepdims=True))
    scores = np.maximum(scores, np.finfo(np.float32).tiny)
    scores /= scores.sum(axis=1, keepdims=True)
    return Prediction(tuple(labels), scores, Segmentation.from_classes(scores.argmax(1), labels))

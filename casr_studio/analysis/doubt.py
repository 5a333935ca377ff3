"""Where a suggestion is likely to be wrong, and what else it could be."""

import numpy as np
from numpy.typing import NDArray

from casr_studio.analysis.prediction import Prediction
from casr_studio.core.segmentation import Segmentation


def doubt(prediction: Prediction, suggestion: Segmentation) -> NDArray[np.float32]:
    """Return, per step, 0 where the suggestion is surely right and 1 where it is surely wrong."""
    labels = list(dict.fromkeys([*prediction.labels, *suggestion.names]))
    classes = suggestion.to_classes(labels)
    known = (classes >= 0) & (classes < len(prediction.labels))
    support = prediction.probabilities[np.arange(len(classes)), classes * known] * known
    return np.clip(1 - support, 0, 1).astype(np.float32)


def alternatives(prediction: Prediction, start: int, stop: int) -> list[tuple[str, float]]:
    """Return every label with its mean probability over the steps, likeliest first."""
    start = min(start, len(prediction.probabilities) - 1)
    means = prediction.probabilities[start : max(stop, start + 1)].mean(0, dtype=np.float64)
    return [(prediction.labels[i], float(means[i])) for i in np.argsort(-means, kind="stable")]

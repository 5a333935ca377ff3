"""Where a suggestion is likely to be wrong, and what else it could be."""

import numpy as np
from numpy.typing import NDArray

from casr_studio.analysis.prediction import Prediction
from casr_studio.core.segmentation import Segmentation

BACKBONE_SOFTENING, REFINED_SOFTENING = (0.64, 0.36), (0.42, 0.17)
"""The log of the temperature at 100 segments and 8 labels, and how it falls with the segments'."""
LABELS_SOFTENING = 0.25
ADAPTED_SOFTENING = 1.15
"""A model that has learned from its own answers is surer of them, by this factor."""


def temperature(segments: int, labels: int, softening: tuple[float, float]) -> float:
    """Return the temperature that suited new recordings, for so many training segments."""
    at_usual, fall = softening
    logarithm = at_usual - fall * np.log(min(segments, 1000) / 100)
    return round(max(1.0, float(np.exp(logarithm - LABELS_SOFTENING * np.log(labels / 8)))), 2)


def doubt(prediction: Prediction, suggestion: Segmentation) -> NDArray[np.float32]:
    """Return, per step, 0 where the suggestion is surely right and 1 where it is surely wrong.

    A model is surer of a new recording than it should be, so its log-odds are divided by the
    prediction's temperature.
    """
    labels = list(dict.fromkeys([*prediction.labels, *suggestion.names]))
    classes = suggestion.to_classes(labels)
    known = (classes >= 0) & (classes < len(prediction.labels))
    support = prediction.probabilities[np.arange(len(classes)), classes * known] * known
    right = np.clip(support, 0, 1) ** (1 / prediction.temperature)
    wrong = np.clip(1 - support, 0, 1) ** (1 / prediction.temperature)
    return (wrong / (wrong + right)).astype(np.float32)


def alternatives(prediction: Prediction, start: int, stop: int) -> list[tuple[str, float]]:
    """Return every label with its mean probability over the steps, likeliest first."""
    start = min(start, len(prediction.probabilities) - 1)
    means = prediction.probabilities[start : max(stop, start + 1)].mean(0, dtype=np.float64)
    return [(prediction.labels[i], float(means[i])) for i in np.argsort(-means, kind="stable")]

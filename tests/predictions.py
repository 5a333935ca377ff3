"""Predictions made by hand, over the labels a, b and c."""

import numpy as np

from casr_studio.analysis.prediction import Prediction
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tracks import CASR, Exposure, Origin
from tests.timelines import timeline


def predicted(probabilities, hidden=None):
    labels = tuple("abc"[: probabilities.shape[1]])
    raw = Segmentation.from_classes(probabilities.argmax(1), labels)
    return Prediction(labels, probabilities.astype(np.float32), raw, hidden)


def believing(shown, confidence, hidden=None):
    """Give each drawn label `confidence`, and share the rest equally."""
    chosen = np.eye(3, dtype=bool)[timeline(shown).to_classes("abc")]
    return predicted(np.where(chosen, confidence, (1 - confidence) / 2), hidden)


def suggest(project, name, shown, confidence=0.9, examples=1):
    """Store a prediction as a model that had learned from so many other recordings would."""
    origin, ids = Origin(run="made", exposure=Exposure.UNSEEN), project.labels.ids("abc")
    track = project.predictions.track_for(CASR, believing(shown, confidence), ids, origin)
    project.predictions.add(project[name], track)
    project.predictions.keep_first(project[name], track, examples)

"""Projects for the gallery, whose features give their actions away."""

import numpy as np

from casr_studio.analysis.prediction import Prediction
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tracks import CASR, Origin
from tests.scenes import SCRIPT, script_labels, write_features

FRAMES = 360
"""Six actions of 60 frames, which without a video play for 4 s each."""


def add_recordings(project, folder, count):
    """Add 'take0' and so on, without labels, and return what really happens in each."""
    project.labels.add(*SCRIPT)
    truths = {f"take{seed}": script_labels(seed, FRAMES) for seed in range(count)}
    for seed, (name, labels) in enumerate(truths.items()):
        project.add(write_features(folder / f"{name}.npy", labels, seed))
    return truths


def predict(project, name, labels, sure=0.8):
    """Store a model's answer of `labels`, which is so `sure` of each frame."""
    answer = Segmentation.from_labels(labels)
    chosen = np.eye(len(SCRIPT), dtype=bool)[answer.to_classes(SCRIPT)]
    sure = np.reshape(sure, (-1, 1))
    probabilities = np.where(chosen, sure, (1 - sure) / 2).astype(np.float32)
    prediction = Prediction(SCRIPT, probabilities, answer, uses_decoder=False)
    track = project.predictions.track_for(CASR, prediction, project.labels.ids(SCRIPT), Origin())
    project.predictions.add(project[name], track)


def really(truths, clip):
    return truths[clip.recording][(clip.start + clip.stop) // 2]

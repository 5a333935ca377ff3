"""What CASR adds to any model's probabilities."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.special import softmax

from casr_studio.analysis.prediction import Prediction
from casr_studio.core.progress import SILENT, Monitor, Progress
from casr_studio.core.segmentation import Segmentation
from casr_studio.formats.streams.features import FeatureSource
from casr_studio.learning.examples import Example
from casr_studio.learning.network import read_tensors, write_tensors
from casr_studio.learning.plans import Plan
from casr_studio.learning.pooling import PooledFeatures
from casr_studio.learning.runs import EXAMPLES, REFINER, Run


@dataclass(frozen=True)
class Refiner:
    plan: Plan
    means: np.ndarray

    @classmethod
    def load(cls, run: Run) -> Refiner:
        assert run.refiner is not None
        return cls(run.refiner, read_tensors(run.folder / REFINER)["means"].numpy())

    def save(self, run: Run) -> None:
        for name in (REFINER, EXAMPLES):
            write_tensors(run.folder / name, {"means": torch.from_numpy(self.means)})

    def refine(self, prediction: Prediction, features: FeatureSource) -> Prediction:
        steps, edges = _steps(features, self.plan)
        likeness = steps @ self.means.T / np.sqrt(steps.shape[1])
        middles, rows = (edges[:-1] + edges[1:] - 1) / 2, np.arange(features.steps)
        scores = np.stack([np.interp(rows, middles, column) for column in likeness.T], 1) / 4
        probabilities = softmax(np.log(prediction.probabilities + 1e-3) + scores, 1)
        units = steps / np.maximum(np.linalg.norm(steps, axis=1, keepdims=True), 1e-6)
        together = [(units * np.roll(units, -by, 0)).sum(1).clip(0, 1) for by in range(1, 17)]
        return replace(
            prediction,
            probabilities=probabilities.astype(np.float32),
            raw=Segmentation.from_classes(probabilities.argmax(1), prediction.labels),
            cut_bonus=np.zeros(features.steps, np.float32),
            adjacency=np.stack(together, 1).astype(np.float16),
        )


def train_refiner(
    plan: Plan, examples: Sequence[Example], labels: Sequence[str], monitor: Monitor = SILENT
) -> Refiner:
    sums = np.zeros((len(labels), examples[0].features.width), np.float32)
    counts = np.ones((len(labels), 1), np.float32)
    for done, example in enumerate(examples):
        monitor.report(Progress("Training the refiner", done, len(examples)))
        steps, edges = _steps(example.features, plan)
        classes = example.labels.to_classes(labels)[(edges[:-1] + edges[1:]) // 2]
        np.add.at(sums, classes[classes >= 0], steps[classes >= 0])
        np.add.at(counts, classes[classes >= 0], 1)
    return Refiner(plan, sums / counts)


def _steps(features: FeatureSource, plan: Plan) -> tuple[np.ndarray, np.ndarray]:
    reel = PooledFeatures(features, plan.layout, torch.device("cpu"))
    edges = reel.edges(0, features.steps, plan.layout.window)
    rows = reel.pooled(edges).numpy()
    return (rows - rows.mean(0)) / (rows.std(0) + 1e-6), edges

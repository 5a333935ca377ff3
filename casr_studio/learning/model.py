"""Applying a run to features, in bounded memory."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from casr_studio.analysis.prediction import Prediction, adjacency_batch
from casr_studio.analysis.refining import on_rows
from casr_studio.core.errors import CasrError
from casr_studio.core.progress import SILENT, Monitor, Part, Progress
from casr_studio.core.segmentation import Ints, Segmentation
from casr_studio.core.tracks import Exposure
from casr_studio.formats.streams.features import FeatureSource
from casr_studio.learning.devices import choose_device, is_out_of_memory
from casr_studio.learning.network import Network, cpu_settings, load_network
from casr_studio.learning.pooling import PooledFeatures, keep_what_fits
from casr_studio.learning.refiner import Refiner
from casr_studio.learning.runs import REFINER, Run, read_run
from casr_studio.learning.sharpening import sharpened

_MOST_OVERLAP = 8192
_LARGEST_HALF = 65504.0


@dataclass(frozen=True)
class Model:
    """A run, ready to turn features into probabilities and segments."""

    run: Run
    network: Network
    refiner: Refiner | None = None

    @classmethod
    def load(cls, run_folder: Path, device: str | None = None) -> Self:
        run = read_run(run_folder)
        chosen = choose_device(device)
        network = load_network(run).to(chosen).eval()
        if run.refiner is None:
            return cls(run, network)
        return cls(run, network, Refiner.load(run.folder / REFINER, run.refiner, chosen))

    @property
    def device(self) -> str:
        return str(self.network.mean.device)

    def exposure(self, name: str, features: FeatureSource) -> Exposure:
        """Say whether the model trained on a recording, adapted to it, or never saw it."""
        return self.run.exposure(name, features)

    def predict(
        self, features: FeatureSource, monitor: Monitor = SILENT, casr: bool = True
    ) -> Prediction:
        """Return CASR's prediction for every row or, without `casr`, the backbone's alone."""
        if casr:
            return self.predict_both(features, monitor)[1]
        return self._backbone_prediction(self._opened(features), monitor)

    def predict_both(
        self, features: FeatureSource, monitor: Monitor = SILENT
    ) -> tuple[Prediction, Prediction]:
        """Return the backbone's prediction and CASR's, which are one without a refiner."""
        recording, refiner = self._opened(features), self.refiner
        if refiner is None:
            backbone = self._backbone_prediction(recording, monitor)
            return backbone, backbone
        backbone = self._backbone_prediction(recording, Part(monitor, 0, 0.8))
        with cpu_settings():
            if refiner.plan.layout != self.run.plan.layout:
                recording = refiner.open(recording.source)
            reading = refiner.read(recording, Part(monitor, 0.8, 1))
        return backbone, refiner.refine(backbone, reading)

    def _backbone_prediction(self, recording: PooledFeatures, monitor: Monitor) -> Prediction:
        """Return probabilities for every row of `features`, averaged over the run's windows."""
        features, layout = recording.source, self.run.plan.layout
        try:
            with torch.inference_mode(), cpu_settings():
                evidence, hidden = self._evidence(recording, Part(monitor, 0, 0.7))
                if layout.sharpen:
                    evidence = sharpened(evidence, recording, self.network, Part(monitor, 0.7, 1))
                probabilities, classes = self.network.backbone.decide(evidence)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            raise CasrError(
                f"The device {recording.device} ran out of memory on {features.path}. "
                "Close other programs, or choose another device."
            ) from error
        if not probabilities.isfinite().all():
            raise CasrError(
                f"The model {self.run.folder} gives no finite answer for {features.path}. "
                "Check that these features are on the scale of those that it was trained on."
            )
        stride = int(layout.window) if layout.pooling == "first" else 1
        rows = np.arange(recording.source.steps) // stride
        return Prediction(
            self.run.labels,
            probabilities.numpy()[rows],
            Segmentation.from_classes(classes.numpy()[rows], self.run.labels),
            hidden.numpy(),
            self.run.priors,
            temperature=self.run.plan.temperature,
        )

    def adjacency(
        self,
        features: FeatureSource,
        start_step: int,
        both: tuple[Prediction, Prediction] | None = None,
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Return the learned P̂, and the backbone's C, for a batch that starts at a feature step.

        A row is one pooled step. The last batch ends with the file. Given `both` predictions, a
        refiner need not make them again.
        """
        if self.refiner:
            backbone, refined = both or self.predict_both(features)
            return adjacency_batch(refined, backbone.raw, start_step, self.refiner.plan.batch_size)
        recording, size = self._opened(features), self.run.plan.batch_size
        edges = recording.edges(0, recording.source.steps, self.run.plan.layout.window)
        first = max(0, min(int(np.searchsorted(edges, start_step)), len(edges) - 1 - size))
        with torch.inference_mode():
            _, hidden, logits = self._answer(
                recording, edges, first, min(first + size, len(edges) - 1)
            )
            shuffler = torch.Generator().manual_seed(0)
            learned, target = self.network.head.adjacency(hidden, logits, shuffler)
        return learned.cpu().numpy(), target.cpu().numpy()

    def _opened(self, features: FeatureSource) -> PooledFeatures:
        features = self.run.input_from(features)
        recording = PooledFeatures(features, self.run.plan.layout, self.network.mean.device)
        recording.hold_open()
        with cpu_settings():
            keep_what_fits([recording])
            self.network.centre([recording])
        return recording

    def _evidence(self, recording: PooledFeatures, monitor: Monitor) -> tuple[Tensor, Tensor]:
        """Return the mean evidence at the rate that decisions are made at, and hidden features."""
        plan, windows = self.run.plan, self.run.plan.layout.test_windows
        chunk = plan.layout.padded_length or max(plan.longest_piece, 2 * self._overlap)
        total, hidden = torch.zeros(()), []
        for done, (window, count) in enumerate(Counter(windows).items()):
            edges = recording.edges(0, recording.source.steps, window)
            steps, parts = len(edges) - 1, []
            for first in range(0, steps, chunk):
                monitor.report(Progress("Predicting", done + first / steps, len(set(windows))))
                evidence, features, _ = self._answer(
                    recording, edges, first, min(first + chunk, steps)
                )
                parts.append(evidence.cpu())
                if done == 0:
                    hidden.append(features.clamp(-_LARGEST_HALF, _LARGEST_HALF).half().cpu())
            total = total + _unpooled(torch.cat(parts), edges, recording) * (count / len(windows))
        return total, torch.cat(hidden)

    @property
    def _overlap(self) -> int:
        padded = self.run.plan.layout.padded_length
        return 0 if padded else min(self.network.backbone.reach, _MOST_OVERLAP)

    def _answer(
        self, recording: PooledFeatures, edges: Ints, first: int, last: int
    ) -> tuple[Tensor, ...]:
        """Return the evidence, hidden features and first logits of some steps, seen in context."""
        start = max(0, first - self._overlap)
        features = recording.pooled(edges[start : last + self._overlap + 1])
        (output,) = self.network.backbone([self.network.standardised(features)])
        wanted = slice(first - start, last - start)
        evidence = self.network.backbone.evidence(output)
        return evidence[wanted], output.hidden[wanted], output.first_logits[wanted]


def _unpooled(evidence: Tensor, edges: Ints, recording: PooledFeatures) -> Tensor:
    if recording.pooling == "first":
        return evidence
    if recording.pooling == "max":
        return evidence.repeat_interleave(torch.from_numpy(np.diff(edges)), 0)
    return torch.from_numpy(on_rows(evidence.numpy(), edges))

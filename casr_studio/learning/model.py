"""Applying a run to features, in bounded memory."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from casr_studio.analysis.prediction import Prediction, adjacency_batch
from casr_studio.core.errors import CasrError
from casr_studio.core.progress import SILENT, Monitor, Part, Progress
from casr_studio.core.segmentation import Ints, Segmentation
from casr_studio.core.tracks import Exposure
from casr_studio.formats.streams.features import FeatureSource
from casr_studio.learning.devices import choose_device, is_out_of_memory
from casr_studio.learning.network import Network, cpu_settings, load_network
from casr_studio.learning.pooling import PooledFeatures, keep_what_fits
from casr_studio.learning.refiner import Refiner
from casr_studio.learning.runs import Run, read_run

SHARPNESS, NEARNESS = 2.0, 0.75
"""What a window's unlikeness costs it, and how many windows away it still counts."""

_LEAST_JITTER = 0.05
_BLOCK_WINDOWS, _BLOCK_VALUES = 48, 2**22
_MOST_OVERLAP = 8192
_LARGEST_HALF = 65504.0


@dataclass(frozen=True)
class Model:
    """A run, ready to turn features into probabilities and segments."""

    run: Run
    network: Network
    refiner: Refiner | None = None

    @classmethod
    def load(cls, run_folder: Path, device: str | None = None) -> Model:
        run = read_run(run_folder)
        network = load_network(run).to(choose_device(device)).eval()
        return cls(run, network, Refiner.load(run) if run.refiner else None)

    def exposure(self, name: str, features: FeatureSource) -> Exposure:
        """Say whether the model trained on a recording, adapted to it, or never saw it."""
        return self.run.exposure(name, features)

    def predict(
        self, features: FeatureSource, monitor: Monitor = SILENT, casr: bool = True
    ) -> Prediction:
        """Return CASR's prediction for every row or, without `casr`, the backbone's alone."""
        if casr:
            return self.predict_both(features, monitor)[1]
        return self._backbone_prediction(features, monitor)

    def predict_both(
        self, features: FeatureSource, monitor: Monitor = SILENT
    ) -> tuple[Prediction, Prediction]:
        """Return the backbone's prediction and CASR's, which are one without a refiner."""
        features = self.run.input_from(features)
        backbone = self._backbone_prediction(features, monitor)
        return backbone, self.refiner.refine(backbone, features) if self.refiner else backbone

    def _backbone_prediction(self, features: FeatureSource, monitor: Monitor) -> Prediction:
        """Return probabilities for every row of `features`, averaged over the run's windows."""
        reel, layout = self._reel(features), self.run.plan.layout
        try:
            with torch.inference_mode(), cpu_settings():
                reel.hold_open()
                keep_what_fits([reel])
                evidence, hidden = self._evidence(reel, Part(monitor, 0, 0.7))
                if layout.sharpen:
                    evidence = self._sharpened(evidence, reel, Part(monitor, 0.7, 1))
                probabilities, classes = self.network.backbone.decide(evidence)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            raise CasrError(
                f"The device {reel.device} ran out of memory on {features.path}. "
                "Close other programs, or choose another device."
            ) from error
        if not probabilities.isfinite().all():
            raise CasrError(
                f"The model {self.run.folder} gives no finite answer for {features.path}. "
                "Check that these features are on the scale of those that it was trained on."
            )
        stride = int(layout.window) if layout.pooling == "first" else 1
        rows = np.arange(reel.source.steps) // stride
        return Prediction(
            self.run.labels,
            probabilities.numpy()[rows],
            Segmentation.from_classes(classes.numpy()[rows], self.run.labels),
            hidden.numpy(),
            self.run.priors,
        )

    def adjacency(
        self, features: FeatureSource, start_step: int
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Return the learned P̂, and the backbone's C, for a batch that starts at a feature step.

        A row is one pooled step. The last batch ends with the file.
        """
        if self.refiner:
            backbone, refined = self.predict_both(features)
            return adjacency_batch(refined, backbone.raw, start_step, self.refiner.plan.batch_size)
        reel, size = self._reel(features), self.run.plan.batch_size
        edges = reel.edges(0, reel.source.steps, self.run.plan.layout.window)
        first = max(0, min(int(np.searchsorted(edges, start_step)), len(edges) - 1 - size))
        with torch.inference_mode():
            _, hidden, logits = self._answer(reel, edges, first, min(first + size, len(edges) - 1))
            shuffler = torch.Generator().manual_seed(0)
            learned, target = self.network.head.adjacency(hidden, logits, shuffler)
        return learned.cpu().numpy(), target.cpu().numpy()

    def _reel(self, features: FeatureSource) -> PooledFeatures:
        features = self.run.input_from(features)
        return PooledFeatures(features, self.run.plan.layout, self.network.mean.device)

    def _evidence(self, reel: PooledFeatures, monitor: Monitor) -> tuple[Tensor, Tensor]:
        """Return the mean evidence at the rate that decisions are made at, and hidden features."""
        plan, windows = self.run.plan, self.run.plan.layout.test_windows
        chunk = plan.layout.padded_length or max(plan.longest_piece, 2 * self._overlap)
        total, hidden = torch.zeros(()), []
        for done, (window, count) in enumerate(Counter(windows).items()):
            edges = reel.edges(0, reel.source.steps, window)
            steps, parts = len(edges) - 1, []
            for first in range(0, steps, chunk):
                monitor.report(Progress("Predicting", done + first / steps, len(set(windows))))
                evidence, features, _ = self._answer(reel, edges, first, min(first + chunk, steps))
                parts.append(evidence.cpu())
                if done == 0:
                    hidden.append(features.clamp(-_LARGEST_HALF, _LARGEST_HALF).half().cpu())
            total = total + _unpooled(torch.cat(parts), edges, reel) * (count / len(windows))
        return total, torch.cat(hidden)

    def _sharpened(self, evidence: Tensor, reel: PooledFeatures, monitor: Monitor) -> Tensor:
        """Give each row the evidence of the nearby windows that look most like it.

        Where the features change at a boundary, this finds its exact row inside a window.
        """
        window, rows = self.run.plan.layout.window, reel.hold_open()
        edges = reel.edges(0, len(rows), window)
        middles = (edges[:-1] + edges[1:] - 1) // 2
        sharp = torch.empty_like(evidence)
        block = min(round(_BLOCK_WINDOWS * window), 1 + _BLOCK_VALUES // rows.shape[1])
        for start in range(0, len(rows), block):
            monitor.report(Progress("Predicting", start, len(rows)))
            stop = min(start + block, len(rows))
            first, last = np.searchsorted(middles, [start - 3 * window, stop + 3 * window])
            near = self.network.standardised(reel.pooled(edges[first : last + 1]))
            own = self.network.standardised(reel.send(np.array(rows[start:stop], np.float32)))
            apart = (np.arange(start, stop)[:, None] - middles[first:last]) / (NEARNESS * window)
            # A feature that jumps from row to row anyway says little about a boundary.
            jitter = (own.diff(dim=0).square_().sum(0) / len(own) + _LEAST_JITTER).sqrt_()
            unlike = torch.cdist(own / jitter, near / jitter).cpu().square_().add_(1)
            unlike *= SHARPNESS / unlike.amin(1, keepdim=True)
            weights = (-unlike - torch.from_numpy(apart**2 / 2).float()).softmax(1)
            sharp[start:stop] = weights @ evidence[middles[first:last]]
        return sharp

    @property
    def _overlap(self) -> int:
        padded = self.run.plan.layout.padded_length
        return 0 if padded else min(self.network.backbone.reach, _MOST_OVERLAP)

    def _answer(
        self, reel: PooledFeatures, edges: Ints, first: int, last: int
    ) -> tuple[Tensor, ...]:
        """Return the evidence, hidden features and first logits of some steps, seen in context."""
        start = max(0, first - self._overlap)
        features = reel.pooled(edges[start : last + self._overlap + 1])
        (output,) = self.network.backbone([self.network.standardised(features)])
        wanted = slice(first - start, last - start)
        evidence = self.network.backbone.evidence(output)
        return evidence[wanted], output.hidden[wanted], output.first_logits[wanted]


def _unpooled(evidence: Tensor, edges: Ints, reel: PooledFeatures) -> Tensor:
    if reel.pooling == "first":
        return evidence
    if reel.pooling == "max":
        return evidence.repeat_interleave(torch.from_numpy(np.diff(edges)), 0)
    middles = (edges[:-1] + edges[1:] - 1) / 2
    at = torch.from_numpy(np.interp(np.arange(edges[-1]), middles, np.arange(len(middles))))
    before = at.long()
    after = (before + 1).clamp(max=len(middles) - 1)
    return evidence[before].lerp_(evidence[after], (at - before).float()[:, None])

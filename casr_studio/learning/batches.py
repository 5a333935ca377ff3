"""The pieces of recordings that training steps read, and how they are varied."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from casr_studio.core.segmentation import UNLABELLED, Ints
from casr_studio.learning.examples import Example
from casr_studio.learning.network import Network
from casr_studio.learning.plans import Plan, piece_spans
from casr_studio.learning.reels import Reel

# Spreads of logarithms, or in standard deviations of a feature.
WINDOW_JITTER = 0.35
PACE_SPREAD, PACE_STEPS = 0.3, 16
MIXED_SHARE, MIXED_SPREAD, MIXED_STEPS = 0.35, 0.2, 8
NOISE, NOISE_STEPS = 0.4, 3
OFFSET = 0.2
GAIN = 0.15

_PIECES_FOR_STATISTICS = 256


class Piece(NamedTuple):
    recording: int
    start: int
    stop: int


class Batches:
    """Draws training batches. All that is random comes from the generator passed, and torch's."""

    def __init__(
        self, examples: Sequence[Example], reels: Sequence[Reel], labels: Sequence[str], plan: Plan
    ) -> None:
        self.reels, self.plan = reels, plan
        self.classes = [example.labels.to_classes(labels) for example in examples]
        self.pieces = [
            Piece(index, *span)
            for index, example in enumerate(examples)
            for span in piece_spans(example, plan.longest_piece * plan.layout.window)
        ]

    def epoch(self, random: Generator) -> list[list[Piece]]:
        """Deal every piece into batches of nearly equal size."""
        count = math.ceil(len(self.pieces) / self.plan.pieces_per_step)
        dealt = np.array_split(random.permutation(len(self.pieces)), count)
        return [[self.pieces[index] for index in batch] for batch in dealt]

    def statistics(self) -> tuple[Tensor, Tensor]:
        """Return each pooled feature's mean and standard deviation."""
        means, variances, counts = [], [], []
        for index, start, stop in self.pieces[:: 1 + len(self.pieces) // _PIECES_FOR_STATISTICS]:
            reel = self.reels[index]
            rows = reel.pooled(reel.edges(start, stop, self.plan.layout.window)).cpu().double()
            means.append(rows.mean(0))
            variances.append(rows.var(0, correction=0))
            counts.append(len(rows))
        shares = torch.tensor(counts, dtype=torch.float64) / sum(counts)
        mean = shares @ torch.stack(means)
        return mean, (shares @ (torch.stack(variances) + (torch.stack(means) - mean) ** 2)).sqrt()

    def counted_classes(self) -> list[Ints]:
        """Return the classes that loss weights are counted on; the authors count every frame."""
        layout = self.plan.layout
        stride = round(layout.window) if layout.pooling == "mean" else 1
        return [classes[::stride] for classes in self.classes]

    def draw(self, piece: Piece, network: Network, random: Generator) -> tuple[Tensor, Tensor]:
        """Return a piece as the backbone reads it, and its classes."""
        reel = self.reels[piece.recording]
        edges = self._edges(piece, random)
        features = network.standardised(reel.pooled(edges))
        if self.plan.distortion:
            features = self._distorted(features, network, random)
        if self.plan.channel_dropout:
            features = features * F.dropout(torch.ones_like(features[0]), self.plan.channel_dropout)
        return features, reel.send(self._classes(self.classes[piece.recording], edges))

    def _edges(self, piece: Piece, random: Generator) -> Ints:
        index, start, stop = piece
        layout, reel = self.plan.layout, self.reels[index]
        window, pace = layout.window, None
        if layout.pooling == "mean":
            window *= math.exp(random.uniform(-WINDOW_JITTER, WINDOW_JITTER))
            pace = np.exp(
                PACE_SPREAD * random.normal(size=int((stop - start) / window / PACE_STEPS) + 1)
            )
        elif self.plan.vary_window and random.random() < 0.5:
            least = max(window // 2, math.ceil((stop - start) / self.plan.longest_piece))
            window = max(
                least, int(math.exp(random.uniform(math.log(least), math.log(2 * window))))
            )
        return reel.edges(start, stop, window, pace)

    def _classes(self, classes: Ints, edges: Ints) -> Ints:
        if self.plan.layout.pooling == "mean":
            return classes[(edges[:-1] + edges[1:]) // 2]
        if self.plan.layout.pooling == "first":
            return classes[edges[:-1]]
        steps = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
        votes = np.zeros((len(edges) - 1, classes.max() + 2), np.int64)
        np.add.at(votes, (steps, classes[edges[0] : edges[-1]]), 1)
        votes = votes[:, :-1]  # The last column took the unlabelled frames.
        return np.where(votes.any(1), votes.argmax(1), UNLABELLED)

    def _distorted(self, features: Tensor, network: Network, random: Generator) -> Tensor:
        """Blend in another recording, whose labels do not count, then add drifting noise.

        Features from a trained extractor are far cleaner on its training videos than on new
        ones. Blending makes the mistakes that new recordings bring: another action's look.
        """
        steps, width = features.shape
        strength = self.plan.distortion
        other = self.pieces[random.integers(len(self.pieces))]
        reel = self.reels[other.recording]
        rows = network.standardised(reel.pooled(self._edges(other, random)))
        rows = rows[reel.send((np.arange(steps) + random.integers(len(rows))) % len(rows))]
        share = MIXED_SHARE + MIXED_SPREAD * _drift(features, MIXED_STEPS, 1)
        features = features.lerp(rows, (strength * share).clamp_(0, 1))
        features.add_(_drift(features, NOISE_STEPS, width), alpha=strength * NOISE)
        features.add_(torch.randn_like(features[0]), alpha=OFFSET)
        return features.mul_(math.exp(GAIN * random.normal()))


def _drift(like: Tensor, every: int, width: int) -> Tensor:
    """Return a row per row of `like`: noise that is drawn `every` so many, and interpolated."""
    knots = torch.randn(len(like) // every + 2, 1, width, device=like.device)
    along = torch.arange(every, device=like.device)[:, None] / every
    return knots[:-1].lerp(knots[1:], along).flatten(0, 1)[: len(like)]

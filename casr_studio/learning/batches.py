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
from casr_studio.learning.distortion import blended, noisy
from casr_studio.learning.examples import Example
from casr_studio.learning.network import Network
from casr_studio.learning.plans import Plan, piece_spans
from casr_studio.learning.pooling import PooledFeatures

WINDOW_JITTER = 0.35
PACE_SPREAD, PACE_STEPS = 0.3, 16
"""The speed of a piece drifts: the spread of its logarithm, and how often it is drawn."""
CLEAN_SHARE = 0.3
"""Pieces left unblended, so that the network still trusts features that look clean."""

_SEGMENTS_IN_MONTAGE = 16
_PIECES_FOR_STATISTICS = 256


class Piece(NamedTuple):
    recording: int
    start: int
    stop: int


class Batches:
    """Draws training batches. All that is random comes from the generator passed, and torch's."""

    def __init__(
        self,
        examples: Sequence[Example],
        reels: Sequence[PooledFeatures],
        labels: Sequence[str],
        plan: Plan,
    ) -> None:
        self.reels, self.plan = reels, plan
        self.classes = [example.labels.to_classes(labels) for example in examples]
        self.pieces = [
            Piece(index, *span)
            for index, example in enumerate(examples)
            for span in piece_spans(example, plan.longest_piece * plan.layout.window)
        ]
        self.segments = [
            Piece(index, start, stop)
            for index, example in enumerate(examples if plan.montage else ())
            for start, stop, *_ in example.labels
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
        plan, reel = self.plan, self.reels[piece.recording]
        montage = random.random() < plan.montage
        rows, classes = self._montage(random) if montage else self._read(piece, random)
        features = network.standardised(rows)
        if random.random() >= CLEAN_SHARE and plan.mixing:
            other, _ = self._read(self.pieces[random.integers(len(self.pieces))], random)
            segments = reel.send(np.append(0, np.diff(classes) != 0).cumsum())
            features = blended(features, network.standardised(other), segments, plan.mixing)
        if plan.layout.standardise:
            features = noisy(features, plan.mixing)
        if plan.channel_dropout:
            features = features * F.dropout(torch.ones_like(features[0]), plan.channel_dropout)
        return features, reel.send(classes)

    def _read(self, piece: Piece, random: Generator) -> tuple[Tensor, Ints]:
        edges = self._edges(piece, random)
        classes = self._classes(self.classes[piece.recording], edges)
        return self.reels[piece.recording].pooled(edges), classes

    def _montage(self, random: Generator) -> tuple[Tensor, Ints]:
        """Join labelled segments in a random order, so that their places cannot be memorised."""
        longest = int(self.plan.longest_piece * self.plan.layout.window / 4)
        parts, room = [], self.plan.longest_piece
        for drawn in random.integers(len(self.segments), size=_SEGMENTS_IN_MONTAGE):
            index, start, stop = self.segments[drawn]
            start += int(random.integers(max(1, stop - start - longest)))
            parts.append(self._read(Piece(index, start, min(stop, start + longest)), random))
            room -= len(parts[-1][1])
            if room < self.plan.longest_piece / 4:
                break
        rows, classes = zip(*parts, strict=True)
        return torch.cat(rows), np.concatenate(classes)

    def _edges(self, piece: Piece, random: Generator) -> Ints:
        index, start, stop = piece
        layout, reel = self.plan.layout, self.reels[index]
        window, pace = layout.window, None
        if layout.pooling == "mean":
            window *= math.exp(random.uniform(-WINDOW_JITTER, WINDOW_JITTER))
            changes = int((stop - start) / window / PACE_STEPS)
            pace = np.exp(PACE_SPREAD * random.normal(size=changes + 1))
        elif self.plan.vary_window and random.random() < 0.5:
            least = max(window // 2, math.ceil((stop - start) / self.plan.longest_piece))
            drawn = math.exp(random.uniform(math.log(least), math.log(2 * window)))
            window = max(least, int(drawn))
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

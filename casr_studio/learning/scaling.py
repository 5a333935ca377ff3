"""Putting every recording's features on one scale."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from casr_studio.core.segmentation import UNLABELLED
from casr_studio.learning.batches import Batches
from casr_studio.learning.plans import Layout
from casr_studio.learning.pooling import PooledFeatures

CHANCE_MARGIN = 2.0
"""A recording's offset counts as its own once it is this many times what chance would give."""
OWN_SPREAD = 0.8
"""At most this share of a feature's variance is taken from the recording itself."""

_FARTHEST = 10.0
"""Standard deviations. A feature that barely moved in training must not swamp the rest later."""
_PIECES_FOR_STATISTICS = 256
_STEPS_AT_ONCE = 1024


class Scaled(nn.Module):
    """A module that reads standardised features, and keeps their scaling among its weights."""

    mean: Tensor
    gain: Tensor
    class_variance: Tensor
    """The share of a feature's variance that lies between the classes, on average."""
    segment_steps: Tensor
    """The length of the segment around a typical step."""

    def __init__(self, width: int, layout: Layout) -> None:
        super().__init__()
        self.layout = layout
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("gain", torch.ones(width))
        if layout.centre:
            self.register_buffer("class_variance", torch.zeros(()))
            self.register_buffer("segment_steps", torch.ones(()))

    def standardised(self, features: Tensor) -> Tensor:
        if not self.layout.standardise:
            return features
        return (features - self.mean).mul_(self.gain).clamp_(-_FARTHEST, _FARTHEST)

    def learn_scaling(self, batches: Batches) -> None:
        """Scale each feature to unit variance, and ignore those that vary only by rounding."""
        if not self.layout.standardise:
            return
        mean, variance = _moments(rows for rows, _ in _pieces(batches))
        varies = variance.sqrt() > 1e-6 * mean.abs() + 1e-30
        self.mean.copy_(mean.float())
        self.gain.copy_(torch.where(varies, variance.rsqrt(), 0).float())
        if self.layout.centre:
            self._learn_chance(batches)

    def copy_scaling(self, other: "Scaled") -> None:
        for name, buffer in self.named_buffers(recurse=False):
            buffer.copy_(other.get_buffer(name))

    def centre(self, recordings: Sequence[PooledFeatures]) -> None:
        """Take away what sets each whole recording apart, such as its room or its person.

        A recording with few segments differs from the mean by which actions it happens to hold.
        That must stay, so only the share of its offset beyond such chance goes.
        """
        if not self.layout.centre:
            return
        for recording in recordings:
            mean, gain = self.mean.to(recording.device), self.gain.to(recording.device)
            edges = recording.edges(0, recording.source.steps, self.layout.window)
            offset, variance = _moments(
                (recording.pooled(edges[at : at + _STEPS_AT_ONCE + 1]) - mean).mul_(gain)
                for at in range(0, len(edges) - 1, _STEPS_AT_ONCE)
            )
            segments = max(1.0, (len(edges) - 1) / float(self.segment_steps))
            chance = CHANCE_MARGIN * float(self.class_variance) / segments
            chance += self.layout.usual_offset
            own = max(0.0, 1 - chance / max(float(offset.square().mean()), 1e-9))
            factor = (1 + own * OWN_SPREAD * (variance - 1)).rsqrt().float()
            shift = torch.where(gain > 0, own * offset.float().to(gain.device) / gain, 0)
            recording.rescale(mean + shift, factor, mean)

    def _learn_chance(self, batches: Batches) -> None:
        sums = torch.zeros(1 + max(int(c.max()) for c in batches.classes), len(self.mean))
        counts, lengths = torch.zeros(len(sums)), []
        for rows, classes in _pieces(batches):
            labelled = classes != UNLABELLED
            sums.index_add_(0, classes[labelled], self.standardised(rows)[labelled])
            counts += classes[labelled].bincount(minlength=len(sums))
            lengths.append(classes[labelled].unique_consecutive(return_counts=True)[1])
        runs = torch.cat(lengths)
        between = (sums.square().mean(1) / counts.clamp(min=1)).sum()
        self.class_variance.copy_(between / counts.sum().clamp(min=1))
        self.segment_steps.copy_(runs.square().sum().clamp(min=1) / runs.sum().clamp(min=1))


def _pieces(batches: Batches) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield the steps and classes of the training pieces, or of enough of them."""
    for piece in batches.pieces[:: 1 + len(batches.pieces) // _PIECES_FOR_STATISTICS]:
        rows, classes = batches.plain(piece)
        yield rows, torch.from_numpy(classes)


def _moments(blocks: Iterator[Tensor]) -> tuple[Tensor, Tensor]:
    """Return each column's mean and variance over several blocks of rows."""
    means, variances, counts = [], [], []
    for rows in blocks:
        variance, mean = torch.var_mean(rows.cpu().double(), 0, correction=0)
        means.append(mean)
        variances.append(variance)
        counts.append(len(rows))
    shares = torch.from_numpy(np.divide(counts, sum(counts)))
    mean = shares @ torch.stack(means)
    return mean, shares @ (torch.stack(variances) + (torch.stack(means) - mean) ** 2)

"""The refiner's network, which asks of nearby steps whether they share a segment.

That is the paper's adjacency C, with the truth as its target. It knows no classes, so every
labelled boundary teaches it. A second head gives each step's class from the same short context.

Shapes: P pieces, T steps, R offsets.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from casr_studio.core.segmentation import UNLABELLED
from casr_studio.nets.backbones.layers import Convs
from casr_studio.nets.batch import Batch, full_precision, masked, widened

OFFSETS = 16
"""Each step is compared with so many after it."""
CHANNELS, LAYERS, EMBEDDING = 48, 4, 32
DROPOUT, LABEL_SMOOTHING = 0.25, 0.05


class RefinerNet(nn.Module):
    reach = 2**LAYERS - 1 + OFFSETS

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.entry = nn.Linear(features, CHANNELS)
        self.dilated = Convs(LAYERS, CHANNELS, CHANNELS, 3)
        self.embedding = nn.Linear(CHANNELS, EMBEDDING)
        self.exit = nn.Linear(CHANNELS, classes)
        self.scale = nn.Parameter(torch.tensor(4.0))
        self.bias = nn.Parameter(torch.linspace(-1, -4, OFFSETS))

    def forward(self, features: Tensor, inside: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return P × T × R log-odds of sharing a segment, and P × T × classes logits."""
        h, steps = masked(self.entry(features), inside), features.shape[1]
        for layer, (weight, bias) in enumerate(self.dilated.layers(h)):
            padded = F.pad(h, (0, 0, 2**layer, 2**layer))
            taps = torch.cat([padded[:, :steps], h, padded[:, -steps:]], 2)
            branch = masked(F.linear(taps, weight.flatten(1), bias).relu(), inside)
            if self.training:  # F.dropout draws its mask more slowly on a CPU.
                branch = branch * (torch.rand_like(branch) >= DROPOUT) / (1 - DROPOUT)
            h = h + branch
        embedded, logits = widened(self.embedding(h)), widened(self.exit(h))
        with full_precision(h.device):
            units = F.normalize(embedded, dim=2)
            cosines = (units[:, :, None] @ _following(units, 0)).squeeze(2)
            return self.scale * cosines + self.bias, logits

    def losses(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the cross-entropies of the adjacency and of the classes."""
        together, logits = self(batch.features, batch.inside)
        classes = batch.classes
        segments = (classes != classes.roll(1, 1)).cumsum(1)
        same, later = _following(segments, -1) == segments[..., None], _following(classes, -1)
        # Equal labels on either side of a gap may be one segment, or two.
        gaps = (classes == UNLABELLED).cumsum(1)
        known = (later != classes[..., None]) | (_following(gaps, -1) == gaps[..., None])
        known = known & (later != UNLABELLED) & (classes != UNLABELLED)[..., None]
        with full_precision(logits.device):
            pairs = F.binary_cross_entropy_with_logits(
                together, same.float(), known.float(), reduction="sum"
            )
            steps = F.cross_entropy(
                logits.flatten(0, 1),
                classes.flatten(),
                ignore_index=UNLABELLED,
                reduction="sum",
                label_smoothing=LABEL_SMOOTHING,
            )
        return pairs / known.sum().clamp(min=1), steps / (classes != UNLABELLED).sum().clamp(min=1)


def _following(values: Tensor, beyond: int) -> Tensor:
    """Return the R steps after each step, on a new last axis."""
    padding = (*(0, 0) * (values.ndim - 2), 0, OFFSETS)
    return F.pad(values, padding, value=beyond)[:, 1:].unfold(1, OFFSETS, 1)

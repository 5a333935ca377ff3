"""The loss that MS-TCN introduced and most backbones share, and CETNet's circle loss."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from casr_studio.core.segmentation import UNLABELLED

SMOOTHING_WEIGHT = 0.15
LARGEST_JUMP = 4.0
CIRCLE_SCALE = 128
CIRCLE_MARGIN = 0.25
PAIRS_AT_ONCE = {True: 2**17, False: 2**24}


def summed_cross_entropy(log_probabilities: Tensor, classes: Tensor) -> Tensor:
    """Sum over the stages and labelled steps of stages × steps × classes."""
    return F.nll_loss(log_probabilities.sum(0), classes, ignore_index=UNLABELLED, reduction="sum")


def summed_jumps(log_probabilities: Tensor) -> Tensor:
    """Sum the truncated squared changes between steps; only the later step gets a gradient."""
    jumps = log_probabilities[:, 1:] - log_probabilities[:, :-1].detach()
    return F.hardtanh(jumps, -LARGEST_JUMP, LARGEST_JUMP).square().sum()


def standard_loss(logits: Tensor, classes: Tensor) -> Tensor:
    """Sum, over stages, the mean cross-entropy of the labelled steps and the smoothing term."""
    _, steps, width = logits.shape
    log_probabilities = logits.log_softmax(-1)
    labelled = (classes != UNLABELLED).sum().clamp(min=1)
    smoothing = summed_jumps(log_probabilities) * (SMOOTHING_WEIGHT / width / max(steps - 1, 1))
    return summed_cross_entropy(log_probabilities, classes) / labelled + smoothing


def circle_loss(hidden: Tensor, classes: Tensor) -> Tensor:
    unit = F.normalize(hidden, dim=1)
    rows = max(16, PAIRS_AT_ONCE[hidden.is_cpu] // len(unit))
    blocks = [
        checkpoint(
            _circle_block,
            unit[start:],
            classes[start:],
            rows,
            use_reentrant=False,
            preserve_rng_state=False,
        )
        for start in range(0, len(unit), rows)
    ]
    return F.softplus(torch.stack(blocks).logsumexp(0).sum())


def _circle_block(unit, classes, rows):
    s = unit[:rows] @ unit.T
    same = classes[:rows, None] == classes
    pairs = ((classes[:rows, None] >= 0) & (classes >= 0)).triu(1)
    a = 128 * (s.detach() + 0.25).clamp(min=0) * (s - 0.25)
    b = -128 * (1.25 - s.detach()) * (s - 0.75)
    return torch.stack(
        [
            a.where(pairs & ~same, -1e4).logsumexp((0, 1)),
            b.where(pairs & same, -1e4).logsumexp((0, 1)),
        ]
    )

"""The loss that MS-TCN introduced and most backbones share."""

import torch.nn.functional as F
from torch import Tensor

from casr_studio.core.segmentation import UNLABELLED

SMOOTHING_WEIGHT = 0.15
LARGEST_JUMP = 4.0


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

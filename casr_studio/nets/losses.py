"""The loss that MS-TCN introduced and most backbones share.

Each function takes one piece, or several on an axis before the steps, and answers for each.
"""

import torch.nn.functional as F
from torch import Tensor

from casr_studio.core.segmentation import UNLABELLED

SMOOTHING_WEIGHT = 0.15
LARGEST_JUMP = 4.0


def cross_entropies(log_probabilities: Tensor, classes: Tensor) -> Tensor:
    """Return each step's, summed over stages × steps × classes, and 0 where it is unlabelled."""
    rows = log_probabilities.sum(0).flatten(0, -2)
    losses = F.nll_loss(rows, classes.flatten(), ignore_index=UNLABELLED, reduction="none")
    return losses.view_as(classes)


def squared_jumps(changes: Tensor) -> Tensor:
    """Truncate and square stages × steps × classes; sum over stages and average over classes."""
    return F.hardtanh(changes, -LARGEST_JUMP, LARGEST_JUMP).square().sum(0).mean(-1)


def smoothing_terms(log_probabilities: Tensor) -> Tensor:
    """Return the cost of each change between steps; only the later step gets a gradient."""
    later, earlier = log_probabilities[..., 1:, :], log_probabilities[..., :-1, :].detach()
    return squared_jumps(later - earlier)


def mean_over_changes(terms: Tensor, inside: Tensor | None) -> Tensor:
    """Average a term for each pair of neighbouring steps, without those that reach the padding."""
    if inside is None:
        return terms.sum(-1) / max(terms.shape[-1], 1)
    return (terms * inside[..., 1:]).sum(-1) / (inside.sum(-1) - 1).clamp(min=1)


def standard_loss(logits: Tensor, classes: Tensor, inside: Tensor | None = None) -> Tensor:
    """Sum, over stages, the mean cross-entropy of the labelled steps and the smoothing term."""
    log_probabilities = logits.log_softmax(-1)
    labelled = (classes != UNLABELLED).sum(-1).clamp(min=1)
    entropy = cross_entropies(log_probabilities, classes).sum(-1) / labelled
    smoothing = mean_over_changes(smoothing_terms(log_probabilities), inside)
    return entropy + SMOOTHING_WEIGHT * smoothing

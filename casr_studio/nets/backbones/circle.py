"""CETNet's circle loss (Sun et al., 2020) over all pairs of steps, in bounded memory."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from casr_studio.core.segmentation import UNLABELLED
from casr_studio.nets.kernels import kernels_suit
from casr_studio.nets.kernels.circle import MARGIN, NEVER, SCALE, LogSums

PAIRS_AT_ONCE = 2**24


def circle_loss(hidden: Tensor, classes: Tensor, inside: Tensor | None = None) -> Tensor:
    """Pull the features of one class together and push the others apart, within each piece."""
    unit = F.normalize(hidden, dim=-1)
    if kernels_suit(unit, inside):
        return F.softplus(LogSums.apply(unit, classes))
    steps, height = classes.shape[-1], max(16, PAIRS_AT_ONCE // classes.numel())
    if height >= steps:
        return F.softplus(_log_sums(unit, classes, 0, steps).sum(0))
    # Each block's pairs are computed again for the gradient, instead of being kept.
    again = partial(checkpoint, _log_sums, use_reentrant=False, preserve_rng_state=False)
    blocks = [again(unit, classes, at, at + height) for at in range(0, steps, height)]
    return F.softplus(torch.stack(blocks).logsumexp(0).sum(0))


def _log_sums(unit: Tensor, classes: Tensor, start: int, stop: int) -> Tensor:
    """Return the log-sum-exp over the negative pairs, then the positive, that start in a span."""
    similarity = unit[..., start:stop, :] @ unit[..., start:, :].mT
    first, second = classes[..., start:stop, None], classes[..., None, start:]
    counted = ((first != UNLABELLED) & (second != UNLABELLED)).triu(1)
    fixed = similarity.detach()
    negative = SCALE * (fixed + MARGIN).relu() * (similarity - MARGIN)
    positive = -SCALE * (1 + MARGIN - fixed).relu() * (similarity - (1 - MARGIN))
    kinds = (negative, counted & (first != second)), (positive, counted & (first == second))
    return torch.stack([logits.where(kind, NEVER).logsumexp((-2, -1)) for logits, kind in kinds])

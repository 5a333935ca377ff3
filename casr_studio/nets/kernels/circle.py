"""The circle loss in blocks that stay in the cache, with a hand-written gradient."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from casr_studio.core.segmentation import UNLABELLED

SCALE = 128
MARGIN = 0.25
PAIRS_AT_ONCE = 2**16
NEVER = -1e4
"""The logit of a pair that does not count. Unlike -inf, it leaves an empty sum finite."""
FAINTEST = -60.0
"""Weaker terms cannot affect a float sum, and are slow as they near underflow."""


class LogSums(torch.autograd.Function):
    """The log-sum-exp of the negative pairs' logits plus that of the positive pairs'."""

    @staticmethod
    def forward(ctx: Any, unit: Tensor, classes: Tensor) -> Tensor:
        sums = []
        for _, logits, _ in _blocks(unit, classes):
            top = logits.amax((1, 2), keepdim=True)
            terms = logits.sub_(top).clamp_(min=FAINTEST).exp_()
            sums.append(terms.sum((1, 2), keepdim=True).log_().add_(top))
        totals = torch.stack(sums).logsumexp(0)
        ctx.save_for_backward(unit, classes, totals)
        return totals.sum()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        unit, classes, totals = ctx.saved_tensors
        result = torch.zeros_like(unit)
        for rows, logits, slopes in _blocks(unit, classes):
            pulls = logits.sub_(totals).clamp_(min=FAINTEST).exp_().mul_(slopes).sum(0)
            result[rows].addmm_(pulls, unit[rows.start :])
            result[rows.start :].addmm_(pulls.t(), unit[rows])
        return result.mul_(grad), None


def _blocks(unit: Tensor, classes: Tensor) -> Iterator[tuple[slice, Tensor, Tensor]]:
    """Yield some rows, and the logits of their pairs with all later steps, and their slopes.

    Both are 2 × rows × steps: as negative pairs, then as positive ones.
    """
    height = max(16, PAIRS_AT_ONCE // len(unit))
    ids, labelled = classes.to(unit), (classes != UNLABELLED).to(unit)
    for start in range(0, len(unit), height):
        rows = slice(start, start + height)
        similarity = unit[rows] @ unit[start:].T
        counted = (labelled[rows, None] * labelled[start:]).triu_(1)
        differ = (ids[rows, None] - ids[start:]).abs_().clamp_(max=1)
        kinds = torch.stack([differ, 1 - differ]).mul_(counted)
        slopes = torch.stack([(similarity + MARGIN).relu_(), similarity - (1 + MARGIN)]).mul_(SCALE)
        gaps = torch.stack([similarity - MARGIN, similarity - (1 - MARGIN)])
        logits = gaps.mul_(slopes).add_(1 - kinds, alpha=NEVER)
        yield rows, logits, slopes

"""The CASR loss (Du et al., 2023), for any network that has a first prediction."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from casr_studio.core.errors import InputError
from casr_studio.nets.whitening import whiten

WIDEST = 64
"""Wider features are projected to this, so that a sub-batch's covariance has full rank."""


class CasrHead(nn.Module):
    """Learns which steps lie in different segments from their whitened hidden features.

    Train its parameters with the network's. Prediction does not need it. A piece is cut into
    equal batches and sub-batches, as near the given sizes as its length allows.
    """

    def __init__(
        self,
        hidden_width: int,
        *,
        batch_size: int = 512,
        sub_batch_size: int = 128,
        whitening: bool = True,
        normalise_loss: bool = True,
        negative_start: bool = False,
    ) -> None:
        super().__init__()
        self.hidden_width = hidden_width
        self.batch_size, self.sub_batch_size = batch_size, sub_batch_size
        self.whitening, self.normalise_loss = whitening, normalise_loss
        wide = hidden_width > WIDEST
        self.projection = nn.Linear(hidden_width, WIDEST, bias=False) if wide else nn.Identity()
        self.pair = nn.Linear(min(hidden_width, WIDEST), 1)
        if negative_start:
            # Alike steps then mean one segment. From random signs the weights drift positive, to
            # fit C's mean, and P̂ barely shows the segments.
            nn.init.constant_(self.pair.weight, -0.05)
            nn.init.constant_(self.pair.bias, 1 + 0.05 * self.pair.in_features / 4)

    def forward(
        self, hidden: Tensor, first_logits: Tensor, generator: torch.Generator | None = None
    ) -> Tensor:
        """Return Eq. 6 for one piece: steps × width features and steps × classes logits.

        That is the squared error of P̂, summed over each batch's pairs and divided by the steps.
        `generator`, on the CPU, shuffles the sub-batches. With one of its own, CASR leaves the
        network's dropout as it would be without CASR.
        """
        self._check(hidden, first_logits)
        batches = max(1, round(len(hidden) / self.batch_size))
        z, steps, inside = self._shuffled(hidden, batches, generator)
        # Numbering the batches too keeps a segment that spans two of them apart.
        batch = torch.arange(batches, device=steps.device)[:, None]
        segments = _segments(first_logits)[steps] + batch
        total = _SquaredError.apply(
            z, self.pair.weight.squeeze(0), self.pair.bias, segments, inside
        )
        return total / len(hidden) if self.normalise_loss else total

    def adjacency(
        self, hidden: Tensor, first_logits: Tensor, generator: torch.Generator | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return the learned P̂ and its target C, steps × steps, for steps taken as one batch."""
        self._check(hidden, first_logits)
        z, steps, inside = self._shuffled(hidden, 1, generator)
        real = inside[0, :, 0] > 0
        p = z[0, real][steps[0, real].argsort()].sigmoid()
        segments = _segments(first_logits)
        return (p * self.pair.weight) @ p.T + self.pair.bias, (segments[:, None] != segments).to(p)

    def _check(self, hidden: Tensor, logits: Tensor) -> None:
        if logits.ndim != 2 or not len(logits) or hidden.shape != (len(logits), self.hidden_width):
            raise InputError(
                f"CASR needs features of steps × {self.hidden_width} and logits of steps × "
                f"classes, but got {tuple(hidden.shape)} and {tuple(logits.shape)}. "
                "Pass one recording at a time, with time as the first axis."
            )

    def _shuffled(
        self, hidden: Tensor, batches: int, generator: torch.Generator | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return batches × rows of whitened features, each row's step, and whether it is real."""
        each = max(1, round(len(hidden) / batches / self.sub_batch_size))
        edges = np.arange(batches * each + 1) * len(hidden) // (batches * each)
        spans = pairwise(edges[::each].tolist())
        order = [torch.randperm(b - a, generator=generator).numpy() + a for a, b in spans]
        slots = edges[:-1, None] + np.arange(-(-len(hidden) // (batches * each)))
        steps, inside = (
            torch.from_numpy(array).to(hidden.device, non_blocking=hidden.is_cuda)
            for array in (np.concatenate(order)[slots], slots < edges[1:, None])
        )
        z = self.projection(hidden.to(self.pair.weight.dtype)).index_select(0, steps.view(-1))
        inside = inside.to(z.dtype)[:, :, None]
        if self.whitening:
            z = whiten(z.view(*steps.shape, -1), inside)
        width = z.shape[-1]
        return z.view(batches, -1, width), steps.view(batches, -1), inside.view(batches, -1, 1)


def _segments(logits: Tensor) -> Tensor:
    """Number the runs of the arg-max, from 0 or 1 (Eq. 1)."""
    classes = logits.argmax(1)
    return (classes != classes.roll(1)).cumsum(0)


class _SquaredError(torch.autograd.Function):
    """Σ (C - P̂)² without a matrix of pairs.

    With a 1 appended to each p and b - 1 to w, P̂ - C is p·diag(w)·pᵀ, plus 1 within a segment.
    Its square then needs only the products of p's columns, and p's sum over each segment.
    """

    @staticmethod
    def forward(
        ctx: Any, z: Tensor, weight: Tensor, bias: Tensor, segments: Tensor, inside: Tensor
    ) -> Tensor:
        p, w = torch.cat([z.sigmoid().mul_(inside), inside], 2), torch.cat([weight, bias - 1])
        rows, segments = p.flatten(0, 1), segments.flatten()
        sums = rows.new_zeros(len(rows) + len(p), len(w))
        sums.scatter_add_(0, segments[:, None].expand_as(rows), rows)
        around = sums.index_select(0, segments).view_as(p)
        products, within = p.mT.bmm(p), (around * p).sum((0, 1))
        across = products.square().sum(0).mv(w)
        ctx.save_for_backward(p, w, products, around, across + within)
        return w.dot(across + 2 * within) + within[-1]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        p, w, products, around, half_grad_w = ctx.saved_tensors
        grad_w = half_grad_w * (2 * grad)
        grad_p = around[:, :, :-1].baddbmm(p, products[:, :, :-1] * w[:, None])
        grad_z = torch.ops.aten.sigmoid_backward(grad_p.mul_(w[:-1] * (4 * grad)), p[:, :, :-1])
        return grad_z, grad_w[:-1], grad_w[-1:], None, None

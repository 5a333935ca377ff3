"""The squared error of CASR's adjacency, Σ (C - P̂)², without a matrix of pairs.

With a 1 appended to each p and b - 1 to w, P̂ - C is p·diag(w)·pᵀ, plus 1 within a segment.
Its square then needs only the products of p's columns, and p's sum over each segment.
"""

import torch
from torch import Tensor


def squared_errors(
    z: Tensor, weight: Tensor, bias: Tensor, segments: Tensor, inside: Tensor
) -> Tensor:
    """Return the error of each batch of batches × rows × width.

    `segments` numbers each row's segment, and no two batches share a number. `inside`, batches ×
    rows × 1, is 0 for a row that only fills its batch up, and else 1.
    """
    p, w, products, around = pair_sums(z, weight, bias, segments, inside)
    across, within = (products.square() * w).sum(2), (around * p).sum(1)
    return ((across + 2 * within) * w).sum(1) + within[:, -1]


def pair_sums(
    z: Tensor, weight: Tensor, bias: Tensor, segments: Tensor, inside: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return p, w, the products of p's columns, and p's sum over each row's segment."""
    p, w = torch.cat([z.sigmoid() * inside, inside], 2), torch.cat([weight, bias - 1])
    rows, segments = p.flatten(0, 1), segments.flatten()
    sums = rows.new_zeros(len(rows) + len(p), len(w))
    sums.scatter_add_(0, segments[:, None].expand_as(rows), rows)
    return p, w, p.mT.bmm(p), sums.index_select(0, segments).view_as(p)

"""Cholesky whitening of many small groups at once, with a hand-written gradient."""

from typing import Any

import torch
from torch import Tensor

SHRINKAGE = 1e-3
"""The share of the mean variance that is added to each variance, for singular covariances."""
SMALLEST_VARIANCE = 1e-5


def whiten(x: Tensor, inside: Tensor) -> Tensor:
    """Give each group of groups × rows × width zero mean and unit covariance.

    `inside`, groups × rows × 1, is 0 for a row that only fills its group up, and else 1.
    """
    return _Whiten.apply(x, inside)


class _Whiten(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, inside: Tensor) -> Tensor:
        rows = inside.sum(1, keepdim=True)
        shares = inside / rows
        centred = (x - shares.mT.bmm(x)).mul_(inside)
        scale = (rows - 1).clamp_(min=1).reciprocal_()
        covariance = centred.mT.bmm(centred).mul_(scale)
        variances = covariance.diagonal(0, 1, 2)
        variances.add_(variances.mean(1, keepdim=True), alpha=SHRINKAGE).add_(SMALLEST_VARIANCE)
        # Unlike `cholesky`, this does not wait for a GPU; the shrinkage keeps it from failing.
        lower = torch.linalg.cholesky_ex(covariance).L
        identity = torch.eye(x.shape[2], dtype=x.dtype, device=x.device)
        inverse = torch.linalg.solve_triangular(lower, identity, upper=False)
        z = centred.bmm(inverse.mT)
        ctx.save_for_backward(z, centred, inverse, scale, inside, shares)
        return z

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        z, centred, inverse, scale, inside, shares = ctx.saved_tensors
        # Through the factor (Murray, 2016): the lower triangle of -gradᵀz, mirrored.
        lower = grad.mT.bmm(z).mul_(-scale).tril_()
        through = (lower + lower.tril(-1).mT).bmm(inverse)
        ridge = (through * inverse).sum((1, 2), keepdim=True).mul_(SHRINKAGE / z.shape[2])
        result = (grad * inside).bmm(inverse).baddbmm_(z, through).addcmul_(centred, ridge)
        return result.addcmul_(inside, shares.mT.bmm(result), value=-1), None

"""Cholesky whitening of many small groups at once."""

import torch
from torch import Tensor

SHRINKAGE = 1e-3
"""The share of the mean variance that is added to each variance, for singular covariances."""
SMALLEST_VARIANCE = 1e-5


def whiten(x: Tensor, inside: Tensor) -> Tensor:
    """Give each group of groups × rows × width zero mean and unit covariance.

    `inside`, groups × rows × 1, is 0 for a row that only fills its group up, and else 1.
    """
    centred, inverse, _, _ = whitening_terms(x, inside)
    return centred.bmm(inverse.mT)


def whitening_terms(x: Tensor, inside: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return the centred rows, the inverse Cholesky factor, 1 / (rows - 1) and the rows' shares."""
    rows = inside.sum(1, keepdim=True)
    shares, scale = inside / rows.clamp(min=1), 1 / (rows - 1).clamp(min=1)
    centred = (x - shares.mT.bmm(x)).mul_(inside)
    covariance = centred.mT.bmm(centred).mul_(scale)
    ridge = SHRINKAGE * covariance.diagonal(0, 1, 2).mean(1) + SMALLEST_VARIANCE
    identity = torch.eye(x.shape[2], dtype=x.dtype, device=x.device)
    # Unlike `cholesky`, this does not wait for a GPU; the shrinkage keeps it from failing.
    lower = torch.linalg.cholesky_ex(covariance.addcmul(ridge[:, None, None], identity)).L
    return centred, torch.linalg.solve_triangular(lower, identity, upper=False), scale, shares

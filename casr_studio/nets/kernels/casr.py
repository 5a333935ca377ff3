"""Hand-written gradients for the two costly parts of the CASR loss."""

from typing import Any

import torch
from torch import Tensor

from casr_studio.nets.pairs import pair_sums
from casr_studio.nets.whitening import SHRINKAGE, whitening_terms


class Whiten(torch.autograd.Function):
    """`whitening.whiten`."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, inside: Tensor) -> Tensor:
        centred, inverse, scale, shares = whitening_terms(x, inside)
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


class SquaredError(torch.autograd.Function):
    """`pairs.squared_errors`, summed over the batches."""

    @staticmethod
    def forward(
        ctx: Any, z: Tensor, weight: Tensor, bias: Tensor, segments: Tensor, inside: Tensor
    ) -> Tensor:
        p, w, products, around = pair_sums(z, weight, bias, segments, inside)
        across, within = products.square().sum(0).mv(w), (around * p).sum((0, 1))
        ctx.save_for_backward(p, w, products, around, across + within)
        return w.dot(across + 2 * within) + within[-1]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        p, w, products, around, half_grad_w = ctx.saved_tensors
        grad_w = half_grad_w * (2 * grad)
        grad_p = around[:, :, :-1].baddbmm(p, products[:, :, :-1] * w[:, None])
        slopes = torch.addcmul(p, p, p, value=-1)[:, :, :-1]
        grad_z = grad_p.mul_(w[:-1] * (4 * grad)).mul_(slopes)
        return grad_z, grad_w[:-1], grad_w[-1:], None, None

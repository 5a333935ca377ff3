"""Stacks of dilated residual layers. Each is one autograd node with a hand-written backward."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from casr_studio.nets.kernels.convolution import (
    convolve,
    input_gradient,
    relu_gradient_,
    weight_gradient,
)
from casr_studio.nets.kernels.dropout import Masks


def residual(h: Tensor, training: bool, *weights: Tensor) -> Tensor:
    """Run a `ResidualStack`, given its parameters in their order."""
    masks = Masks(len(weights[0]), h, training)
    return _Residual.apply(masks, torch.is_grad_enabled(), h.contiguous(), *weights)


def dual(h: Tensor, training: bool, *weights: Tensor) -> Tensor:
    """Run a `DualStack`, given its parameters in their order."""
    shrinking, shrinking_bias, growing, growing_bias, fusion, fusion_bias = weights
    # No activation precedes the fusion, so it folds into the convolutions, whose middle taps
    # then add up: five products a step in place of eight.
    fusion, shape = fusion.squeeze(2), growing.shape
    left, right = fusion.chunk(2, -1)
    before, middle, after = right.bmm(growing.flatten(2)).view(shape).unbind(2)
    shrinking = left.bmm(shrinking.flatten(2)).view(shape) + F.pad(middle[:, :, None], (0, 0, 1, 1))
    bias = (fusion * torch.cat([shrinking_bias, growing_bias], 1)[:, None]).sum(2) + fusion_bias
    folded = shrinking, torch.stack([before, after], 2), bias
    masks = Masks(len(bias), h, training)
    return _Dual.apply(masks, torch.is_grad_enabled(), h.contiguous(), *folded)


class _Residual(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, masks: Masks, learning: bool, h: Tensor, *weights: Tensor) -> Tensor:
        kept = []
        for i, (dilated, dilated_bias, mix, mix_bias) in enumerate(zip(*weights, strict=True)):
            u = convolve(h, dilated, dilated_bias, 2**i).relu_()
            if learning:
                kept += [h, u]
            branch = convolve(u, mix, mix_bias)
            h = torch.addcmul(h, masks[i], branch, out=branch)
        ctx.masks = masks
        ctx.save_for_backward(*weights, *kept)
        return h

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors
        weights, kept = saved[:4], saved[4:]
        grads = [torch.empty_like(weight) for weight in weights]
        grad = grad.clone(memory_format=torch.contiguous_format)
        layers = zip(kept[::2], kept[1::2], weights[0], weights[2], *grads, strict=True)
        for i, layer in reversed(list(enumerate(layers))):
            h, u, dilated, mix, to_dilated, to_dilated_bias, to_mix, to_mix_bias = layer
            grad_branch = grad * ctx.masks[i]
            weight_gradient(grad_branch, u, to_mix)
            torch.sum(grad_branch, 0, out=to_mix_bias)
            grad_u = relu_gradient_(input_gradient(grad_branch, mix), u)
            weight_gradient(grad_u, h, to_dilated, 2**i)
            torch.sum(grad_u, 0, out=to_dilated_bias)
            input_gradient(grad_u, dilated, 2**i, onto=grad)
        return None, None, grad, *grads


class _Dual(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, masks: Masks, learning: bool, h: Tensor, *weights: Tensor) -> Tensor:
        kept, last = [], len(weights[0]) - 1
        for i, (shrinking, growing, bias) in enumerate(zip(*weights, strict=True)):
            u = convolve(h, shrinking, bias, 2 ** (last - i))
            u = convolve(h, growing, u, 2**i).relu_()
            if learning:
                kept += [h, u]
            h = torch.addcmul(h, masks[i], u)
        ctx.masks = masks
        ctx.save_for_backward(*weights, *kept)
        return h

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors
        weights, kept = saved[:3], saved[3:]
        grads, last = [torch.empty_like(weight) for weight in weights], len(weights[0]) - 1
        grad = grad.clone(memory_format=torch.contiguous_format)
        layers = zip(kept[::2], kept[1::2], *weights[:2], *grads, strict=True)
        for i, layer in reversed(list(enumerate(layers))):
            h, u, shrinking, growing, to_shrinking, to_growing, to_bias = layer
            grad_u = relu_gradient_(grad * ctx.masks[i], u)
            torch.sum(grad_u, 0, out=to_bias)
            weight_gradient(grad_u, h, to_shrinking, 2 ** (last - i))
            weight_gradient(grad_u, h, to_growing, 2**i)
            input_gradient(grad_u, shrinking, 2 ** (last - i), onto=grad)
            input_gradient(grad_u, growing, 2**i, onto=grad)
        return None, None, grad, *grads

"""Stacks of dilated residual layers. Each is one autograd node with a hand-written backward."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from casr_studio.nets.convolution import (
    Convs,
    convolve,
    input_gradient,
    relu_gradient_,
    weight_gradient,
)
from casr_studio.nets.dropout import Masks
from casr_studio.nets.onednn import roomy_length


class ResidualStack(nn.Module):
    """MS-TCN's layers: h + drop(mix(ReLU(dilated(h)))), the dilation doubling from 1."""

    def __init__(self, channels: int, layers: int) -> None:
        super().__init__()
        self.dilated = Convs(layers, channels, channels, 3)
        self.mix = Convs(layers, channels, channels)
        self.reach = 2**layers - 1

    def forward(self, h: Tensor) -> Tensor:
        weights = self.dilated.weight, self.dilated.bias, self.mix.weight, self.mix.bias
        return _run(_Residual, h, weights, self.training)


class DualStack(nn.Module):
    """MS-TCN++'s layers: h + drop(ReLU(fusion([shrinking(h); growing(h)])))."""

    def __init__(self, channels: int, layers: int) -> None:
        super().__init__()
        self.shrinking = Convs(layers, channels, channels, 3)
        self.growing = Convs(layers, channels, channels, 3)
        self.fusion = Convs(layers, 2 * channels, channels)
        self.reach = sum(2 ** max(i, layers - 1 - i) for i in range(layers))

    def forward(self, h: Tensor) -> Tensor:
        # No activation precedes the fusion, so it folds into the convolutions, whose middle taps
        # then add up: five products a step in place of eight.
        left, right = self.fusion.weight.squeeze(2).chunk(2, -1)
        shape = self.growing.weight.shape
        shrinking = left.bmm(self.shrinking.weight.flatten(2)).view(shape)
        before, middle, after = right.bmm(self.growing.weight.flatten(2)).view(shape).unbind(2)
        shrinking = shrinking + F.pad(middle[:, :, None], (0, 0, 1, 1))
        biases = torch.cat([self.shrinking.bias, self.growing.bias], 1)[:, None]
        bias = (self.fusion.weight.squeeze(2) * biases).sum(2) + self.fusion.bias
        return _run(_Dual, h, (shrinking, torch.stack([before, after], 2), bias), self.training)


def _run(function: Any, h: Tensor, weights: tuple[Tensor, ...], training: bool) -> Tensor:
    # The masks keep the added rows at zero, so they act as the convolutions' own padding.
    steps, rows = len(h), roomy_length(h)
    h = F.pad(h, (0, 0, 0, rows - steps)) if rows > steps else h.contiguous()
    masks = Masks(len(weights[0]), h, steps, training)
    h = function.apply(masks, torch.is_grad_enabled(), h, *weights)
    return h[:steps] if rows > steps else h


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

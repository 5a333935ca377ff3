"""Dilated convolutions over steps × channels, with their gradients as plain functions.

A weight is outputs × taps × inputs. Three taps read the steps t - d, t and t + d, two taps read
t - d and t + d, and one reads t. Outside the input they read zeros.

Each tap is one matrix product, which has little overhead and skips the padding. Long inputs go
to oneDNN instead, where that is faster.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from casr_studio.nets import onednn


class Convs(nn.Module):
    """The weights of `count` like convolutions in one tensor, which the optimiser takes at once."""

    def __init__(self, count: int, inputs: int, outputs: int, taps: int = 1) -> None:
        super().__init__()
        bound = (inputs * taps) ** -0.5  # As nn.Conv1d.
        weight = torch.empty(count, outputs, taps, inputs)
        self.weight = nn.Parameter(weight.uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(count, outputs).uniform_(-bound, bound))

    def forward(self, x: Tensor) -> Tensor:
        """Apply a lone, undilated convolution to batch × steps × inputs."""
        return _undilated(x, self.weight.squeeze(0), self.bias.squeeze(0))


class Pointwise(nn.Linear):
    """A linear layer that is quicker on long, wide input."""

    def forward(self, x: Tensor) -> Tensor:
        if self.in_features < 256 or not onednn.suits(x):
            return super().forward(x)
        return _undilated(x[None], self.weight[:, None], self.bias).squeeze(0)


def convolve(x: Tensor, weight: Tensor, start: Tensor, dilation: int = 1) -> Tensor:
    """Add the convolution to `start`: a bias, or for two taps an output, which changes in place."""
    sides_only = weight.shape[1] == 2
    if onednn.suits(x):
        y = onednn.convolve(x, weight, None if sides_only else start, dilation)
        return start.add_(y) if sides_only else y
    taps = weight.permute(1, 2, 0).unbind()
    y = start if sides_only else torch.addmm(start, x, taps[len(taps) // 2])
    if len(taps) > 1 and dilation < x.shape[0]:
        y[dilation:].addmm_(x[:-dilation], taps[0])
        y[:-dilation].addmm_(x[dilation:], taps[-1])
    return y


def input_gradient(
    grad: Tensor, weight: Tensor, dilation: int = 1, onto: Tensor | None = None
) -> Tensor:
    """Return the gradient of `convolve`'s input, added in place to `onto` (two taps need one)."""
    if onednn.suits(grad):
        result = onednn.input_gradient(grad, weight, dilation)
        return result if onto is None else onto.add_(result)
    taps = weight.unbind(1)
    if onto is None:
        onto = grad.mm(taps[len(taps) // 2])
    elif len(taps) != 2:
        onto.addmm_(grad, taps[len(taps) // 2])
    if len(taps) > 1 and dilation < grad.shape[0]:
        onto[:-dilation].addmm_(grad[dilation:], taps[0])
        onto[dilation:].addmm_(grad[:-dilation], taps[-1])
    return onto


def weight_gradient(grad: Tensor, x: Tensor, out: Tensor, dilation: int = 1) -> None:
    """Write the gradient of `convolve`'s weight to `out`."""
    if onednn.suits(x) and 2 * dilation < x.shape[0]:
        out.copy_(onednn.weight_gradient(grad, x, out.shape[1], dilation))
        return
    taps, across = out.unbind(1), grad.t()
    if len(taps) != 2:
        torch.mm(across, x, out=taps[len(taps) // 2])
    if len(taps) > 1:
        torch.mm(across[:, dilation:], x[:-dilation], out=taps[0])
        torch.mm(across[:, :-dilation], x[dilation:], out=taps[-1])


def relu_gradient_(grad: Tensor, output: Tensor) -> Tensor:
    """Zero `grad` in place where a ReLU gave zero."""
    return torch.ops.aten.threshold_backward.grad_input(grad, output, 0, grad_input=grad)


def _undilated(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if onednn.suits(x, least_steps=16):  # Wide layers repay the overhead far sooner.
        return _Undilated.apply(x.contiguous(), weight, bias)
    taps = weight.shape[1]
    windows = F.pad(x, (0, 0, taps // 2, taps // 2)).unfold(1, taps, 1).mT
    return F.linear(windows.flatten(2), weight.flatten(1), bias)


class _Undilated(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return onednn.convolve(x, weight, bias, 1)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        grad = grad.contiguous()
        grad_x = onednn.input_gradient(grad, weight, 1) if ctx.needs_input_grad[0] else None
        return grad_x, onednn.weight_gradient(grad, x, weight.shape[1], 1), grad.sum((0, 1))

"""Dilated convolutions over steps × channels, with their gradients as plain functions.

A weight is outputs × taps × inputs. Three taps read the steps t - d, t and t + d, two taps read
t - d and t + d, and one reads t. Outside the input they read zeros.

Each tap is one matrix product, which has little overhead and skips the padding.
"""

import torch
import torch.nn.functional as F
from torch import Tensor


def convolve(x: Tensor, weight: Tensor, start: Tensor, dilation: int = 1) -> Tensor:
    """Add the convolution to `start`: a bias, or for two taps an output, which changes in place."""
    taps = weight.permute(1, 2, 0).unbind()
    y = start if len(taps) == 2 else torch.addmm(start, x, taps[len(taps) // 2])
    if len(taps) > 1 and dilation < x.shape[0]:
        y[dilation:].addmm_(x[:-dilation], taps[0])
        y[:-dilation].addmm_(x[dilation:], taps[-1])
    return y


def as_one_product(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Convolve pieces × steps × inputs without dilation. On wide layers this beats `conv2d`."""
    taps = weight.shape[1]
    windows = F.pad(x, (0, 0, taps // 2, taps // 2)).unfold(1, taps, 1).mT
    return F.linear(windows.flatten(2), weight.flatten(1), bias)


def input_gradient(
    grad: Tensor, weight: Tensor, dilation: int = 1, onto: Tensor | None = None
) -> Tensor:
    """Return the gradient of `convolve`'s input, added in place to `onto` (two taps need one)."""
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
    taps, across = out.unbind(1), grad.t()
    if len(taps) != 2:
        torch.mm(across, x, out=taps[len(taps) // 2])
    if len(taps) > 1:
        torch.mm(across[:, dilation:], x[:-dilation], out=taps[0])
        torch.mm(across[:, :-dilation], x[dilation:], out=taps[-1])


def relu_gradient_(grad: Tensor, output: Tensor) -> Tensor:
    """Zero `grad` in place where a ReLU gave zero."""
    return grad.mul_(output.sign())

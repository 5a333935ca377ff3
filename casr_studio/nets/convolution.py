"""Dilated convolutions over steps × channels, with their gradients as plain functions.

A weight is outputs × taps × inputs. Three taps read the steps t - d, t and t + d, two taps read
t - d and t + d, and one reads t. Outside the input they read zeros.

Short inputs take one matrix product per tap, which has little overhead and skips the padding.
Long ones on a CPU go to oneDNN, which is up to twice as fast but compiles for each new shape.
"""

from typing import Any

import torch
from torch import Tensor, nn

LONG = 704
"""Steps from which oneDNN repays its overhead."""

_convolution_backward = torch.ops.aten.convolution_backward.default


class Convs(nn.Module):
    """The weights of `count` like convolutions in one tensor, which the optimiser takes at once."""

    def __init__(self, count: int, inputs: int, outputs: int, taps: int = 1) -> None:
        super().__init__()
        bound = (inputs * taps) ** -0.5  # As nn.Conv1d.
        weight = torch.empty(count, outputs, taps, inputs)
        self.weight = nn.Parameter(weight.uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(count, outputs).uniform_(-bound, bound))

    def forward(self, images: Tensor) -> Tensor:
        """Apply a lone, undilated convolution to batch × inputs × 1 × steps, channels last."""
        padding = (0, self.weight.shape[2] // 2)
        return torch.conv2d(images, _kernel(self.weight.squeeze(0)), self.bias[0], 1, padding)


class Pointwise(nn.Linear):
    """A linear layer that is quicker on long, wide input."""

    def forward(self, x: Tensor) -> Tensor:
        if self.in_features < 256 or not is_long(x):
            return super().forward(x)
        return _Pointwise.apply(x, self.weight[:, None], self.bias)


class _Pointwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x := x.contiguous(), weight)
        return convolve(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        grad, grad_weight = grad.contiguous(), torch.empty_like(weight)
        weight_gradient(grad, x, grad_weight)
        grad_x = input_gradient(grad, weight) if ctx.needs_input_grad[0] else None
        return grad_x, grad_weight, grad.sum(0)


def is_long(x: Tensor) -> bool:
    return x.shape[0] >= LONG and x.is_cpu and torch.backends.mkldnn.is_available()


def roomy_length(x: Tensor) -> int:
    """Round a long input's steps up, by 6% at most, so that compiled kernels are used again."""
    steps = x.shape[0]
    unit = 1 << (steps.bit_length() - 5) if is_long(x) else 1
    return steps + -steps % unit


def convolve(x: Tensor, weight: Tensor, bias: Tensor, dilation: int = 1) -> Tensor:
    if is_long(x):
        padding, spacing = _geometry(weight, dilation)
        return _rows(torch.conv2d(_image(x), _kernel(weight), bias, 1, padding, spacing))
    taps = weight.permute(1, 2, 0).unbind()
    if len(taps) == 2:
        y = bias.repeat(x.shape[0], 1)
    else:
        y = torch.addmm(bias, x, taps[len(taps) // 2])
    if len(taps) > 1 and dilation < x.shape[0]:
        y[dilation:].addmm_(x[:-dilation], taps[0])
        y[:-dilation].addmm_(x[dilation:], taps[-1])
    return y


def input_gradient(
    grad: Tensor, weight: Tensor, dilation: int = 1, onto: Tensor | None = None
) -> Tensor:
    """Return the gradient of `convolve`'s input, added in place to `onto` (two taps need one)."""
    if is_long(grad):
        shaped = _image(grad.new_empty(grad.shape[0], weight.shape[2]))
        result = _rows(_gradient(0, _image(grad), shaped, weight, dilation))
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
    # oneDNN's own dilated weight gradient is no faster than the matrix products.
    taps = out.unbind(1)
    if len(taps) != 2:
        _outer(grad, x, taps[len(taps) // 2])
    if len(taps) > 1:
        _outer(grad[dilation:], x[:-dilation], taps[0])
        _outer(grad[:-dilation], x[dilation:], taps[-1])


def relu_gradient_(grad: Tensor, output: Tensor) -> Tensor:
    """Zero `grad` in place where a ReLU gave zero."""
    return torch.ops.aten.threshold_backward.grad_input(grad, output, 0, grad_input=grad)


def _outer(grad: Tensor, x: Tensor, out: Tensor) -> None:
    if is_long(x):
        shaped = out.new_empty(out.shape[0], 1, out.shape[1])
        out.copy_(_gradient(1, _image(grad), _image(x), shaped, 1)[:, :, 0, 0])
    else:
        torch.mm(grad.t(), x, out=out)


def _gradient(which: int, grad: Tensor, x: Tensor, weight: Tensor, dilation: int) -> Tensor:
    padding, spacing = _geometry(weight, dilation)
    wanted = (which == 0, which == 1, False)
    return _convolution_backward(
        grad, x, _kernel(weight), None, (1, 1), padding, spacing, False, (0, 0), 1, wanted
    )[which]


def _geometry(weight: Tensor, dilation: int) -> tuple[tuple[int, int], tuple[int, int]]:
    taps = weight.shape[1]
    if taps == 1:
        return (0, 0), (1, 2)  # Undilated, torch would keep a single tap from oneDNN.
    return (0, dilation), (1, dilation * (4 - taps))


def _image(x: Tensor) -> Tensor:
    """View contiguous steps × channels as a channels-last image of one row."""
    steps, channels = x.shape
    return x.as_strided((1, channels, 1, steps), (steps * channels, 1, steps * channels, channels))


def _rows(image: Tensor) -> Tensor:
    return image[0, :, 0].t().contiguous()


def _kernel(weight: Tensor) -> Tensor:
    return weight[:, None].permute(0, 3, 1, 2)

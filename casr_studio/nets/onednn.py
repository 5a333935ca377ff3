"""Convolutions by oneDNN, which uses AVX-512 on CPUs where torch's matrix products do not.

It is then twice as fast, but has more overhead and compiles a kernel for each new shape.
Tensors are contiguous, steps × channels, with or without a batch axis before them.
"""

from functools import cache
from itertools import chain

import torch
import torch.nn.functional as F
from torch import Tensor

LONG = 704
"""The steps from which oneDNN repays its overhead."""


def suits(x: Tensor, least_steps: int = LONG) -> bool:
    return x.shape[-2] >= least_steps and x.is_cpu and x.dtype is torch.float32 and available()


@cache
def available() -> bool:
    """Try the calls below once: torch does not promise to keep them, or their arguments."""
    if torch.backends.cpu.get_cpu_capability() != "AVX512":
        return False
    # Small whole numbers multiply exactly, and leave the random generator alone.
    numbers = torch.arange(24, dtype=torch.float32, device="cpu")
    x, weight, bias = numbers.view(6, 4), numbers.view(2, 3, 4), numbers[:2]
    try:
        return (
            linear(x, x[:2], bias).equal(F.linear(x, x[:2], bias))
            and convolve(x, weight, bias, 1).equal(F.conv1d(x.T, weight.mT, bias, padding=1).T)
            and _transposed(x).equal(x.T)
        )
    except (AttributeError, TypeError, RuntimeError):
        return False


def roomy_length(x: Tensor) -> int:
    """Round a long input's steps up, by 3% at most, so that compiled kernels are used again."""
    steps = x.shape[0]
    unit = 1 << (steps.bit_length() - 6) if suits(x) else 1
    return steps + -steps % unit


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", (), "")


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None, dilation: int) -> Tensor:
    taps = weight.shape[1]
    if taps == 1:
        return linear(x, weight.squeeze(1), bias)
    padding, spacing = (0, taps // 2 * dilation), (1, 2 * dilation if taps == 2 else dilation)
    y = torch.mkldnn_convolution(_image(x), _image(weight), bias, padding, (1, 1), spacing, 1)
    return y.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


def input_gradient(grad: Tensor, weight: Tensor, dilation: int) -> Tensor:
    """Convolve with the mirrored weight, which uses the forward pass's compiled kernel again."""
    outputs, taps, inputs = weight.shape
    if taps == 1:
        return linear(grad, weight.squeeze(1).t())
    by_tap = _transposed(weight.flatten(1)).view(taps, inputs, outputs).unbind()
    bias = None if taps == 2 else grad.new_zeros(inputs)
    return convolve(grad, torch.stack(by_tap[::-1], 1), bias, dilation)


def weight_gradient(grad: Tensor, x: Tensor, taps: int, dilation: int) -> Tensor:
    """Multiply the input by a shifted copy of `grad` for each tap; oneDNN's own way is slower."""
    if grad.ndim == 3:  # Gaps keep a batch's pieces apart.
        gap = (0, 0, 0, taps // 2 * dilation)
        grad, x = (F.pad(t, gap).flatten(0, 1) if len(t) > 1 else t[0] for t in (grad, x))
    across = _transposed(grad)
    if taps > 1:
        shifts = [dilation * tap for tap in range(1, taps // 2 + 1)]
        early = [(across[:, shift:], across.new_zeros(len(across), shift)) for shift in shifts]
        late = [(zeros, across[:, : -zeros.shape[1]]) for _, zeros in early]
        parts = chain(*reversed(early), [across] * (taps % 2), *late)
        across = torch.cat(list(parts), 1).view(-1, x.shape[0])
    return linear(across, x.t()).view(grad.shape[1], taps, -1)


def _transposed(x: Tensor) -> Tensor:
    """Return `x.t().contiguous()`, by the one vectorised transposition that torch exposes."""
    steps, size = x.shape[0], x.numel()
    pixel = x.as_strided((1, size, 1, 1), (size, 1, size, size))
    return torch.native_channel_shuffle(pixel, steps).view(-1, steps)


def _image(x: Tensor) -> Tensor:
    """View as a batch of channels-last images of one row."""
    steps, channels = x.shape[-2:]
    size = steps * channels
    return x.as_strided((x.numel() // size, channels, 1, steps), (size, 1, size, channels))

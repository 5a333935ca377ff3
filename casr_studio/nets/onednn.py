"""Convolutions by oneDNN, which uses AVX-512 on CPUs where torch's matrix products do not.

It is then twice as fast, but has more overhead and compiles a kernel for each new shape.
Tensors are contiguous, steps × channels, with or without a batch axis before them.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

LONG = 704
"""The steps from which oneDNN repays its overhead."""

AVAILABLE = torch.backends.cpu.get_cpu_capability() == "AVX512" and hasattr(
    torch.ops.mkldnn, "_linear_pointwise"
)


def suits(x: Tensor, least_steps: int = LONG) -> bool:
    return x.shape[-2] >= least_steps and AVAILABLE and x.is_cpu and x.dtype is torch.float32


def roomy_length(x: Tensor) -> int:
    """Round a long input's steps up, by 6% at most, so that compiled kernels are used again."""
    steps = x.shape[0]
    unit = 1 << (steps.bit_length() - 5) if suits(x) else 1
    return steps + -steps % unit


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", (), "")


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None, dilation: int) -> Tensor:
    taps = weight.shape[1]
    if taps == 1:
        return linear(x, weight.squeeze(1), bias)
    padding, spacing = _geometry(taps, dilation)
    y = torch.mkldnn_convolution(_image(x), _image(weight), bias, padding, (1, 1), spacing, 1)
    return _rows(y, x)


def input_gradient(grad: Tensor, weight: Tensor, dilation: int) -> Tensor:
    _, taps, inputs = weight.shape
    if taps == 1:
        return linear(grad, weight.squeeze(1).t())
    padding, spacing = _geometry(taps, dilation)
    shaped, wanted = _image(grad.new_empty(*grad.shape[:-1], inputs)), (True, False, False)
    result, _, _ = torch.ops.aten.convolution_backward.default(
        _image(grad),
        shaped,
        _image(weight),
        None,
        (1, 1),
        padding,
        spacing,
        False,
        (0, 0),
        1,
        wanted,
    )
    return _rows(result, grad)


def weight_gradient(grad: Tensor, x: Tensor, taps: int, dilation: int) -> Tensor:
    """Multiply the input by a shifted copy of `grad` for each tap; oneDNN's own way is slower."""
    steps, outputs = grad.shape[-2:]
    across, inputs = grad.view(-1, outputs).t().contiguous(), x.view(-1, x.shape[-1]).t()
    if taps == 1:
        return linear(across, inputs).unsqueeze(1)
    (_, reach), (_, spacing) = _geometry(taps, dilation)
    padded = F.pad(across.view(outputs, -1, steps), (reach, reach))
    shifted = torch.stack(padded.unfold(2, steps, spacing).unbind(2)[::-1], 1)
    return linear(shifted.view(outputs * taps, -1), inputs).view(outputs, taps, -1)


def _geometry(taps: int, dilation: int) -> tuple[tuple[int, int], tuple[int, int]]:
    """Return the padding, and the spacing of the taps, for an image of one row."""
    return (0, taps // 2 * dilation), (1, 2 * dilation if taps == 2 else dilation)


def _image(x: Tensor) -> Tensor:
    """View as a batch of channels-last images of one row."""
    steps, channels = x.shape[-2:]
    size = steps * channels
    return x.as_strided((x.numel() // size, channels, 1, steps), (size, 1, size, channels))


def _rows(images: Tensor, like: Tensor) -> Tensor:
    return images.permute(0, 2, 3, 1).reshape(*like.shape[:-1], -1)

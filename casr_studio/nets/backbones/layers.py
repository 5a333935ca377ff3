"""Dilated convolutions, and the stacks of residual layers that are made of them.

Input is steps × channels, or pieces × steps × channels with the mask `inside`. A stack keeps the
padding at zero, so that it acts as the convolutions' own and changes no real step.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from casr_studio.nets.batch import masked
from casr_studio.nets.kernels import is_plain_cpu, kernels_suit, stacks
from casr_studio.nets.kernels.convolution import as_one_product

DROPOUT = 0.5

Layer = tuple[Tensor, Tensor]
"""A convolution's weight, outputs × taps × inputs, and its bias."""


class Convs(nn.Module):
    """The weights of `count` like convolutions in one tensor, which the optimiser takes at once."""

    def __init__(self, count: int, inputs: int, outputs: int, taps: int = 1) -> None:
        super().__init__()
        bound = (inputs * taps) ** -0.5  # As nn.Conv1d.
        weight = torch.empty(count, outputs, taps, inputs)
        self.weight = nn.Parameter(weight.uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(count, outputs).uniform_(-bound, bound))

    def forward(self, x: Tensor) -> Tensor:
        """Apply a lone, undilated convolution."""
        layer = self.weight.squeeze(0), self.bias.squeeze(0)
        return as_one_product(x, *layer) if is_plain_cpu(x) and x.ndim == 3 else convolve(x, layer)

    def layers(self, like: Tensor) -> list[Layer]:
        """Return each convolution in the input's precision: one cast, not autocast's many."""
        return list(zip(self.weight.to(like.dtype), self.bias.to(like.dtype), strict=True))


class ResidualStack(nn.Module):
    """MS-TCN's layers: h + drop(mix(ReLU(dilated(h)))), the dilation doubling from 1."""

    def __init__(self, channels: int, layers: int) -> None:
        super().__init__()
        self.dilated = Convs(layers, channels, channels, 3)
        self.mix = Convs(layers, channels, channels)
        self.reach = 2**layers - 1

    def forward(self, h: Tensor, inside: Tensor | None = None) -> Tensor:
        if kernels_suit(h, inside):
            return stacks.residual(h, self.training, *self.parameters())
        h, keeps = masked(h, inside), dropout_masks(len(self.mix.bias), h, inside, self.training)
        layers = zip(self.dilated.layers(h), self.mix.layers(h), keeps, strict=True)
        for i, (dilated, mix, keep) in enumerate(layers):
            h = h + keep * convolve(convolve(h, dilated, 2**i).relu(), mix)
        return h


class DualStack(nn.Module):
    """MS-TCN++'s layers: h + drop(ReLU(fusion([shrinking(h); growing(h)])))."""

    def __init__(self, channels: int, layers: int) -> None:
        super().__init__()
        self.shrinking = Convs(layers, channels, channels, 3)
        self.growing = Convs(layers, channels, channels, 3)
        self.fusion = Convs(layers, 2 * channels, channels)
        self.reach = sum(2 ** max(i, layers - 1 - i) for i in range(layers))

    def forward(self, h: Tensor, inside: Tensor | None = None) -> Tensor:
        if kernels_suit(h, inside):
            return stacks.dual(h, self.training, *self.parameters())
        count = len(self.fusion.bias)
        h, keeps = masked(h, inside), dropout_masks(count, h, inside, self.training)
        convs = self.shrinking.layers(h), self.growing.layers(h), self.fusion.layers(h)
        for i, (shrinking, growing, fusion) in enumerate(zip(*convs, strict=True)):
            both = [convolve(h, shrinking, 2 ** (count - 1 - i)), convolve(h, growing, 2**i)]
            h = h + keeps[i] * convolve(torch.cat(both, -1), fusion).relu()
        return h


def convolve(x: Tensor, layer: Layer, dilation: int = 1) -> Tensor:
    """Convolve over the steps, reading zeros beyond either end."""
    weight, bias = layer
    taps = weight.shape[1]
    if taps == 1:
        return F.linear(x, weight.squeeze(1), bias)
    if x.ndim == 2:
        return convolve(x[None], layer, dilation).squeeze(0)
    padding = (0, taps // 2 * dilation)
    y = F.conv2d(as_images(x), as_images(weight), bias, padding=padding, dilation=(1, dilation))
    return as_steps(y)


def dropout_masks(count: int, like: Tensor, inside: Tensor | None, training: bool) -> Tensor:
    """Return what multiplies the branches of `count` layers: dropout, and zero in the padding."""
    ones = masked(torch.ones_like(like), inside)
    return F.dropout(ones.expand(count, *like.shape).contiguous(), DROPOUT, training)


def as_images(x: Tensor) -> Tensor:
    """View pieces × steps × channels as images, for which torch has channels-last kernels."""
    return x[:, None].permute(0, 3, 1, 2)


def as_steps(images: Tensor) -> Tensor:
    return images.permute(0, 2, 3, 1).squeeze(1)

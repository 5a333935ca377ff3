"""Dropout at one half, which needs a random bit for each element instead of a random float."""

from functools import cache

import torch
from torch import Tensor


class Masks:
    """The dropout masks of `count` layers, kept as bits and unpacked on each use.

    Rows from `steps` on are padding, and are zero in training and evaluation alike.
    """

    def __init__(self, count: int, like: Tensor, steps: int, training: bool) -> None:
        rows, self.channels = like.shape
        self.rows, self.steps, self.dtype = rows, steps, like.dtype
        self.words: tuple[Tensor, ...] = ()
        if training:
            self.powers, self.two = _constants(like.device)
            shape = (count, -(-rows * self.channels // 16))
            self.words = like.new_empty(shape, dtype=torch.int32).random_().unbind()
        else:
            self.inside = (torch.arange(rows, device=like.device)[:, None] < steps).to(like.dtype)

    def __getitem__(self, layer: int) -> Tensor:
        """Return what multiplies the layer's branch: 0 or 2 in training, else 1."""
        if not self.words:
            return self.inside
        bits = (self.words[layer] * self.powers).bitwise_and_(self.two).view(torch.float32)
        mask = bits.as_strided((self.rows, self.channels), (self.channels, 1))
        if self.steps < self.rows:
            mask[self.steps :].zero_()
        return mask.to(self.dtype)


@cache
def _constants(device: torch.device) -> tuple[Tensor, Tensor]:
    """Return the factors that bring 16 bits to bit 30, and that bit, which as a float is 2.0."""
    powers = 2 ** torch.arange(16, dtype=torch.int32, device=device)[:, None]
    return powers, torch.full((), 1 << 30, dtype=torch.int32, device=device)

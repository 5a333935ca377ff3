"""Dropout at one half, which needs a random bit for each element instead of a random float."""

import torch
from torch import Tensor

_POWERS = 2 ** torch.arange(16, dtype=torch.int32, device="cpu")[:, None]
_TWO = torch.tensor(1 << 30, dtype=torch.int32, device="cpu")
"""The factors bring each of 16 bits to bit 30, which as a float is 2.0."""


class Masks:
    """The dropout masks of `count` layers, kept as bits and unpacked on each use."""

    def __init__(self, count: int, like: Tensor, training: bool) -> None:
        self.shape, self.dtype = like.shape, like.dtype
        self.words: tuple[Tensor, ...] = ()
        if training:
            shape = (count, -(-like.numel() // 16))
            self.words = like.new_empty(shape, dtype=torch.int32).random_().unbind()

    def __getitem__(self, layer: int) -> Tensor:
        """Return what multiplies the layer's branch: 0 or 2 in training, else 1."""
        if not self.words:
            return torch.ones((), dtype=self.dtype)
        bits = (self.words[layer] * _POWERS).bitwise_and_(_TWO).view(torch.float32)
        mask = bits.as_strided(self.shape, (self.shape[1], 1))
        return mask if self.dtype is torch.float32 else mask.to(self.dtype)

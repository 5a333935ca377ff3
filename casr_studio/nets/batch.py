"""The pieces of one training step, padded to one length, and the arithmetic of their masks."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor


class Batch(NamedTuple):
    features: Tensor
    """Pieces × steps × width, and zero in the padding."""
    classes: Tensor
    """Pieces × steps. Unlabelled steps and the padding are -1."""
    inside: Tensor
    """Pieces × steps: true for a piece's own steps, which come first."""
    lengths: tuple[int, ...] | None = None
    """Each piece's steps. None in a step of a fixed shape, where only the device knows them."""

    def pieces(self, rows: Tensor) -> list[Tensor]:
        """Cut the padding off pieces × steps × anything."""
        lengths = self.lengths or self.inside.sum(1).tolist()
        if len(rows) == 1 and lengths[0] == rows.shape[1]:
            return [rows.squeeze(0)]  # Unlike a slice, this has a gradient that copies nothing.
        return [piece[:length] for piece, length in zip(rows, lengths, strict=True)]


def fixed_length(longest: int) -> int:
    """Round up to 256, 512, 768, 1024, 1536, 2048, 3072 and so on."""
    unit = max(256, (1 << (longest - 1).bit_length()) // 4)
    return longest + -longest % unit


def stack_padded(pieces: Sequence[Tensor], length: int, value: int = 0) -> Tensor:
    """Join pieces of steps × anything into pieces × `length` × anything."""
    others = (0, 0) * (pieces[0].ndim - 1)
    padded = [
        F.pad(piece, (*others, 0, length - len(piece)), value=value)
        if len(piece) < length
        else piece
        for piece in pieces
    ]
    return torch.stack(padded) if len(padded) > 1 else padded[0][None]


def steps_inside(lengths: Tensor, length: int) -> Tensor:
    """Return the mask of pieces of `lengths` that are padded to `length`."""
    return torch.arange(length, device=lengths.device) < lengths[:, None]


def masked(rows: Tensor, inside: Tensor | None) -> Tensor:
    """Zero the padding of pieces × steps × channels. Without a mask there is none."""
    return rows if inside is None else rows * inside[..., None]


def mean_over_steps(rows: Tensor, inside: Tensor | None) -> Tensor:
    """Average each piece's own steps, and keep their axis."""
    if inside is None:
        return rows.mean(-2, keepdim=True)
    return masked(rows, inside).sum(-2, keepdim=True) / inside.sum(-1)[..., None, None]


def full_precision(device: torch.device) -> AbstractContextManager[object]:
    """Leave `torch.autocast`, for arithmetic that 16 bits would spoil."""
    if torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(device.type):
        return torch.autocast(device.type, enabled=False)
    return nullcontext()


def widened(x: Tensor) -> Tensor:
    """Return `x` in at least 32 bits."""
    return x.to(torch.promote_types(x.dtype, torch.float32))

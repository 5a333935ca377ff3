"""Dealing a piece's steps into CASR's batches, and shuffling each into its sub-batches.

Both are equal in size, and as near the given sizes as the piece's length allows.
"""

from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


class Deal(NamedTuple):
    """Batches × sub-batches × rows."""

    steps: Tensor
    real: Tensor
    """False for a row that only fills the shape up."""


def deal(
    length: int, batch_size: int, sub_batch_size: int, generator: torch.Generator | None
) -> Deal:
    """Deal one piece, on the CPU."""
    batches, each, rows = _shape(length, batch_size, sub_batch_size)
    edges = np.arange(batches * each + 1) * length // (batches * each)
    spans = pairwise(edges[::each].tolist())
    order = [torch.randperm(b - a, generator=generator).numpy() + a for a, b in spans]
    slots = edges[:-1, None] + np.arange(rows)
    arrays = np.concatenate(order)[slots], slots < edges[1:, None]
    return Deal(*(torch.from_numpy(array.reshape(batches, each, rows)) for array in arrays))


def deal_padded(inside: Tensor, batch_size: int, sub_batch_size: int) -> Deal:
    """Deal padded pieces on their device, into a shape that would hold any of their lengths.

    Steps are counted through all the pieces, padding included, and each has as many batches.
    """
    (pieces, padded), device = inside.shape, inside.device
    shape = _largest_shape(padded, batch_size, sub_batch_size)
    length = inside.sum(1).view(-1, 1, 1, 1)
    batches = (length / batch_size).round().long().clamp(min=1)
    each = (length / (batches * sub_batch_size)).round().long().clamp(min=1)
    batch, sub_batch, row = (torch.arange(size, device=device) for size in shape)
    batch, sub_batch = batch[:, None, None], sub_batch[:, None]
    group, groups = batch * each + sub_batch, batches * each
    slots = group * length // groups + row
    real = (batch < batches) & (sub_batch < each) & (slots < (group + 1) * length // groups)

    # Sorting by the batch and a random fraction shuffles each batch, and puts the padding last.
    counted = torch.arange(1, padded + 1, device=device)
    owners = (counted * batches.view(-1, 1) - 1) // length.view(-1, 1)
    order = (owners + torch.rand(inside.shape, device=device) / 2).argsort(1)
    steps = order.gather(1, slots.flatten(1).clamp(max=padded - 1))
    steps = steps + padded * torch.arange(pieces, device=device)[:, None]
    return Deal(steps.view(-1, *shape[1:]), real.flatten(0, 1))


def _shape(length: int, batch_size: int, sub_batch_size: int) -> tuple[int, int, int]:
    batches = max(1, round(length / batch_size))
    each = max(1, round(length / (batches * sub_batch_size)))
    return batches, each, -(-length // (batches * each))


@cache
def _largest_shape(longest: int, batch_size: int, sub_batch_size: int) -> tuple[int, ...]:
    shapes = [_shape(length, batch_size, sub_batch_size) for length in range(1, longest + 1)]
    return tuple(map(max, zip(*shapes, strict=True)))

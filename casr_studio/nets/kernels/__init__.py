"""CPU speed-ups, each tested equal to its plain definition.

Most take one unpadded piece and have a hand-written gradient. They write into slices of tensors,
which not every GPU gets right.
"""

import torch
from torch import Tensor


def is_plain_cpu(x: Tensor) -> bool:
    return x.is_cpu and not torch.is_autocast_enabled("cpu")


def kernels_suit(x: Tensor, inside: Tensor | None = None) -> bool:
    """Say whether a kernel for one piece may stand in for the definition."""
    return is_plain_cpu(x) and x.ndim == 2 and inside is None

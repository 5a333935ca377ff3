"""CPU speed-ups with hand-written gradients, each tested equal to its plain definition.

They take one unpadded piece, and write into slices of tensors, which not every GPU gets right.
"""

import torch
from torch import Tensor


def kernels_suit(x: Tensor, inside: Tensor | None = None) -> bool:
    """Say whether a kernel may stand in for the definition, given its input and mask."""
    return x.is_cpu and x.ndim == 2 and inside is None and not torch.is_autocast_enabled("cpu")

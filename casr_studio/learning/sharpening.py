"""Placing boundaries inside a window, by the features of single rows."""

import numpy as np
import torch
from torch import Tensor

from casr_studio.core.progress import Monitor, Progress
from casr_studio.learning.pooling import PooledFeatures
from casr_studio.learning.scaling import Scaled

SHARPNESS, NEARNESS = 2.0, 0.75
"""What a window's unlikeness costs it, and how many windows away it still counts."""

_LEAST_JITTER = 0.05
_BLOCK_WINDOWS, _BLOCK_VALUES = 48, 2**22


def sharpened(
    evidence: Tensor, recording: PooledFeatures, scaling: Scaled, monitor: Monitor
) -> Tensor:
    """Give each row the evidence of the nearby windows that look most like it.

    Where the features change at a boundary, this finds its exact row inside a window.
    """
    window, rows = scaling.layout.window, recording.hold_open()
    edges = recording.edges(0, len(rows), window)
    middles = (edges[:-1] + edges[1:] - 1) // 2
    sharp = torch.empty_like(evidence)
    block = min(round(_BLOCK_WINDOWS * window), 1 + _BLOCK_VALUES // rows.shape[1])
    for start in range(0, len(rows), block):
        monitor.report(Progress("Predicting", start, len(rows)))
        stop = min(start + block, len(rows))
        first, last = np.searchsorted(middles, [start - 3 * window, stop + 3 * window])
        near = scaling.standardised(recording.pooled(edges[first : last + 1]))
        own = recording.rescaled(recording.send(np.array(rows[start:stop], np.float32)))
        own = scaling.standardised(own)
        apart = (np.arange(start, stop)[:, None] - middles[first:last]) / (NEARNESS * window)
        # A feature that jumps from row to row anyway says little about a boundary.
        jitter = (own.diff(dim=0).square_().sum(0) / len(own) + _LEAST_JITTER).sqrt_()
        unlike = torch.cdist(own / jitter, near / jitter).cpu().square_().add_(1)
        unlike *= SHARPNESS / unlike.amin(1, keepdim=True)
        weights = (-unlike - torch.from_numpy(apart**2 / 2).float()).softmax(1)
        sharp[start:stop] = weights @ evidence[middles[first:last]]
    return sharp

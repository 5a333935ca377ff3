"""Making standardised training features as unreliable as those of a new recording.

Features are steps × width. Randomness comes from torch's generator on their device.
"""

import torch
from torch import Tensor

# In standard deviations of a feature, except the shares and the logarithm of the gain.
SHARE, SEGMENT_SPREAD, SHARE_DRIFT, SHARE_STEPS = 0.4, 0.2, 0.2, 8
SHIFT = 1.5
NOISE, NOISE_STEPS = 0.8, 3
OFFSET = 0.2
GAIN = 0.12


def blended(features: Tensor, other: Tensor, segments: Tensor, strength: float) -> Tensor:
    """Blend each segment with its own stretch of another piece, whose labels do not count.

    This makes a new recording's typical fault, an action that looks like another, and so teaches
    the network to lean on context. `segments` numbers each step's segment.
    """
    steps, device = len(features), features.device
    starts = torch.randint(len(other), (steps,), device=device)[segments]
    rows = other[(starts + torch.arange(steps, device=device)) % len(other)]
    share = SHARE + SEGMENT_SPREAD * torch.randn(steps, 1, device=device)[segments]
    share += SHARE_DRIFT * _drift(features, SHARE_STEPS, 1)
    shift = other.mean(0) * torch.randn((), device=device)
    return features.lerp(rows, (strength * share).clamp_(0, 1)).add_(shift, alpha=strength * SHIFT)


def noisy(features: Tensor, strength: float) -> Tensor:
    """Add an offset and a gain for the whole piece and, by `strength`, drifting noise."""
    features = features.add(torch.randn_like(features[0]), alpha=(1 + strength) * OFFSET)
    if strength:
        features.add_(_drift(features, NOISE_STEPS, features.shape[1]), alpha=strength * NOISE)
    return features.mul_(torch.randn((), device=features.device).mul_(GAIN).exp_())


def _drift(like: Tensor, every: int, width: int) -> Tensor:
    """Return a row per row of `like`: noise that is drawn `every` so many, and interpolated."""
    knots = torch.randn(len(like) // every + 2, 1, width, device=like.device)
    along = torch.arange(every, device=like.device)[:, None] / every
    return knots[:-1].lerp(knots[1:], along).flatten(0, 1)[: len(like)]

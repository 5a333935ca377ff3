"""Making standardised training features as unreliable as those of a new recording.

Features are pieces × steps × width. Randomness comes from torch's generator on their device.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from casr_studio.nets.batch import steps_inside

# In standard deviations of a feature, except the shares and the logarithm of the gain.
SHARE, SEGMENT_SPREAD, SHARE_DRIFT, SHARE_STEPS = 0.4, 0.2, 0.2, 8
SHIFT = 1.5
NOISE, NOISE_STEPS = 0.8, 3
OFFSET = 0.2
GAIN = 0.12


def blended(
    features: Tensor, classes: Tensor, others: Tensor, other_lengths: Tensor, strengths: Tensor
) -> Tensor:
    """Blend each segment with its own stretch of another piece, whose labels do not count.

    This makes a new recording's typical fault, an action that looks like another, and so teaches
    the network to lean on context. Each piece has one of `others`, and one of `strengths`.
    """
    (pieces, steps), device = classes.shape, features.device
    segments = (classes != classes.roll(1, 1)).cumsum(1)
    lengths, strengths = other_lengths[:, None], strengths[:, None, None]

    starts = (torch.rand(pieces, steps + 1, device=device).gather(1, segments) * lengths).long()
    chosen = (starts + torch.arange(steps, device=device)) % lengths
    chosen = chosen + others.shape[1] * torch.arange(pieces, device=device)[:, None]
    rows = others.flatten(0, 1).index_select(0, chosen.flatten()).view_as(features)

    spreads = torch.randn(pieces, steps + 1, device=device).gather(1, segments)[..., None]
    share = SHARE + SEGMENT_SPREAD * spreads + SHARE_DRIFT * _drift(features, SHARE_STEPS, 1)
    means = (steps_inside(other_lengths, others.shape[1]) / lengths)[:, None].bmm(others)
    shift = means * (SHIFT * strengths * torch.randn_like(strengths))
    return features.lerp(rows, (strengths * share).clamp_(0, 1)).add_(shift)


def noisy(features: Tensor, strength: float) -> Tensor:
    """Add an offset and a gain for each whole piece and, by `strength`, drifting noise."""
    (pieces, _, width), device = features.shape, features.device
    offsets = torch.randn(pieces, 1, width, device=device)
    features = features.add(offsets, alpha=(1 + strength) * OFFSET)
    if strength:
        features.add_(_drift(features, NOISE_STEPS, width), alpha=strength * NOISE)
    return features.mul_(torch.randn(pieces, 1, 1, device=device).mul_(GAIN).exp_())


def without_channels(features: Tensor, share: float) -> Tensor:
    """Zero a share of the features for each whole piece, and scale the others up."""
    return features * F.dropout(features.new_ones(len(features), 1, features.shape[2]), share)


def _drift(like: Tensor, every: int, width: int) -> Tensor:
    """Return a row per step of `like`: noise that is drawn `every` so many, and interpolated."""
    pieces, steps, _ = like.shape
    knots = torch.randn(pieces, steps // every + 2, 1, width, device=like.device)
    along = torch.arange(every, device=like.device)[:, None] / every
    return knots[:, :-1].lerp(knots[:, 1:], along).flatten(1, 2)[:, :steps]

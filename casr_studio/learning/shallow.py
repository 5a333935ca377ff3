"""The shallow learner: kernel ridge regression on window statistics. Imports no torch.

With one or two labelled recordings it beats the networks. Its input is a recording's standardised
steps × width, and it is stored as plain arrays.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh, solve
from scipy.ndimage import uniform_filter1d
from scipy.special import softmax

from casr_studio.core.segmentation import UNLABELLED, Ints

Floats = NDArray[np.float32]

COMPONENTS, MOST_LANDMARKS = 96, 2000
CONTEXT = ((1, 0), (3, -2), (3, 2), (7, -7), (7, 7), (15, -16), (15, 16))
"""The length of each window that is averaged, and its middle's distance from the step."""
SPREAD_STEPS = 7
TIME_WEIGHT = 0.2
"""What the place in the recording counts for, against one window."""
RIDGE, SHARPNESS = 0.5, 8.0

_STEPS_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class Shallow:
    """A step's scores are its likeness to each of the `landmarks`, times `weights`."""

    projection: Floats
    landmarks: NDArray[np.float16]
    weights: Floats

    def probabilities(self, projected: Floats) -> Floats:
        """Return steps × classes for a whole recording's steps times `projection`."""
        landmarks, scores = self.landmarks.astype(np.float32), []
        for at in range(0, len(projected), _STEPS_AT_ONCE):
            steps = np.arange(at, min(at + _STEPS_AT_ONCE, len(projected)))
            scores.append(_likeness(described(projected, steps), landmarks) @ self.weights)
        result: Floats = softmax(SHARPNESS * np.concatenate(scores), 1)
        return result


def leading_components(steps: Floats) -> Floats:
    """Return the width × components projection under which the steps have unit variance in all."""
    width = steps.shape[1]
    kept = (max(0, width - COMPONENTS), width - 1)
    variances, axes = eigh(steps.T @ steps / len(steps), subset_by_index=kept)
    return np.asarray(axes / np.sqrt(max(variances.sum(), 1e-6)), np.float32)


def choose_steps(classes: Sequence[Ints], most: int, random: np.random.Generator) -> list[Ints]:
    """Choose labelled steps of each recording. Rare classes get more than their share."""
    joined = np.concatenate(classes)
    chosen = np.flatnonzero(joined != UNLABELLED)
    if len(chosen) > most:
        shares = np.bincount(joined[chosen])[joined[chosen]] ** -0.5
        chosen = np.sort(random.choice(chosen, most, False, shares / shares.sum()))
    starts = np.cumsum([0, *map(len, classes)])
    parts = np.split(chosen, np.searchsorted(chosen, starts[1:-1]))
    return [part - start for part, start in zip(parts, starts, strict=False)]


def fit_shallow(projection: Floats, landmarks: Floats, classes: Ints, count: int) -> Shallow:
    """Fit to described steps. A class weighs as the root of its number of steps."""
    stored = landmarks.astype(np.float16)
    kernel = _likeness(*[stored.astype(np.float32)] * 2)
    shares = np.bincount(classes)[classes] * len(np.unique(classes)) / len(classes)
    kernel[np.diag_indices(len(kernel))] += RIDGE * np.sqrt(shares)
    targets = np.eye(count, dtype=np.float32)[classes] - np.float32(1 / count)
    return Shallow(projection, stored, solve(kernel, targets, assume_a="pos"))


def described(projected: Floats, steps: Ints) -> Floats:
    """Describe some rising steps of a recording by the windows around them, and by their time."""
    reach = max(length + abs(shift) for length, shift in CONTEXT)
    first = max(0, int(steps[0]) - reach)
    near = projected[first : int(steps[-1]) + reach]

    def mean(rows: Floats, length: int, shift: int = 0) -> Floats:
        means: Floats = uniform_filter1d(rows, length, 0, mode="nearest")
        return means[np.clip(steps - first + shift, 0, len(near) - 1)]

    variance = mean(near**2, SPREAD_STEPS) - mean(near, SPREAD_STEPS) ** 2
    time = (steps[:, None] + 0.5) / len(projected) * np.sqrt(12 * TIME_WEIGHT)
    columns = [*(mean(near, *window) for window in CONTEXT), np.sqrt(variance.clip(0)), time]
    return np.concatenate(columns, 1, dtype=np.float32)


def _likeness(rows: Floats, landmarks: Floats) -> Floats:
    """Return a Gaussian kernel as wide as the landmarks lie apart."""
    distances = rows @ landmarks.T
    distances *= -2
    distances += np.square(rows).sum(1)[:, None]
    distances += np.square(landmarks).sum(1)
    likeness: Floats = np.exp(distances.clip(0) / -np.float32(2 * landmarks.var(0).sum() + 1e-6))
    return likeness

"""The forest: extremely randomised trees on single steps. Imports no torch.

Where behaviours recur in no order, it finds a rare one much better than the learners that lean on
context. It is stored as plain arrays, so scikit-learn is needed only to fit it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.segmentation import Ints

TREES, MOST_STEPS = 60, 8000
SHARPNESS = 2.0
"""Its shares of votes are softer than a network's probabilities, so they count by this power."""

_LEAF = -1


@dataclass(frozen=True, eq=False)
class Forest:
    """Every tree's nodes, in one list. Each tree starts at one of the `roots`."""

    roots: NDArray[np.int32]
    children: NDArray[np.int32]
    """Nodes × 2: where a step goes if its feature is at most the threshold, and if it is above."""
    thresholds: NDArray[np.float32]
    choices: NDArray[np.int32]
    """The feature that a node tests, or a leaf's class."""
    counts: NDArray[np.int32]
    """How many of the steps that it learned from had each class."""

    def check(self, width: int, classes: int) -> None:
        """Raise a ValueError unless every walk ends, and names a feature or class that exists."""
        count, leaves = len(self.choices), self.children[:, 0] == _LEAF
        onward = (self.children > np.arange(count)[:, None]) & (self.children < count)
        fits = (self.choices >= 0) & (self.choices < np.where(leaves, classes, width))
        fits &= (leaves | onward.all(1)) & np.isfinite(self.thresholds)
        has_counts = self.counts.shape == (classes,) and self.counts.min() >= 0
        if not (has_counts and fits.all() and 0 <= self.roots.min() <= self.roots.max() < count):
            raise ValueError("The trees do not fit.")

    def probabilities(self, steps: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return steps × classes, as if all were equally common, so that rare ones can win."""
        evidence = self.votes(steps) / (self.counts + 1)
        return np.asarray(evidence / evidence.sum(1, keepdims=True), np.float32)

    def votes(self, steps: NDArray[np.float32]) -> Ints:
        """Return steps × classes: how many trees choose each."""
        classes = len(self.counts)
        nodes, rows = np.tile(self.roots, len(steps)), np.arange(len(steps)).repeat(len(self.roots))
        walking = np.arange(len(nodes))
        while len(walking := walking[self.children[nodes[walking], 0] != _LEAF]):
            at = nodes[walking]
            is_above = steps[rows[walking], self.choices[at]] > self.thresholds[at]
            nodes[walking] = self.children[at, is_above.astype(np.int8)]
        votes = np.bincount(rows * classes + self.choices[nodes], minlength=len(steps) * classes)
        return votes.reshape(-1, classes)


def fit_forest(steps: NDArray[np.float32], classes: Ints, count: int, seed: int) -> Forest:
    from sklearn.ensemble import ExtraTreesClassifier

    fitted = ExtraTreesClassifier(TREES, random_state=seed % 2**32).fit(steps, classes)
    trees = [estimator.tree_ for estimator in fitted.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children, choices = [], []
    for root, tree in zip(roots, trees, strict=True):
        own, is_leaf = np.stack([tree.children_left, tree.children_right], 1), tree.feature < 0
        children.append(np.where(is_leaf[:, None], _LEAF, own + root))
        choices.append(np.where(is_leaf, fitted.classes_[tree.value[:, 0].argmax(1)], tree.feature))
    return Forest(
        roots.astype(np.int32),
        np.concatenate(children).astype(np.int32),
        np.concatenate([tree.threshold for tree in trees]).astype(np.float32),
        np.concatenate(choices).astype(np.int32),
        np.bincount(classes, minlength=count).astype(np.int32),
    )

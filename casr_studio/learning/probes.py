"""Quick measurements of a training set, from which the default recipe takes its settings."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from casr_studio.core.segmentation import UNLABELLED
from casr_studio.learning.examples import Example

_PROBE_STEPS, _PROBE_WIDTH, _PROBE_RIDGE = 4096, 1025, 0.1


def separability(examples: Sequence[Example]) -> float:
    """Return the share of single labelled steps that a linear classifier gets right.

    It is fitted on other steps of the same recordings, so this is how easily the training set
    is learned by heart, not how well a model will do on new recordings.
    """
    random = np.random.default_rng(0)
    stride = max(1.0, sum(e.labels.labelled_frames for e in examples) / _PROBE_STEPS)
    rows, labels = [], []
    for example in examples:
        owners = example.labels.indices_at(np.arange(example.labels.length))
        steps = np.flatnonzero(owners != UNLABELLED)
        steps = steps[np.arange(random.random() * stride, len(steps), stride).astype(np.int64)]
        rows.append(example.features.load()[steps].astype(np.float64))
        labels.append(example.labels.labels[owners[steps]])
    x = np.concatenate(rows)[:, :: 1 + examples[0].features.width // _PROBE_WIDTH]
    x = (x - x.mean(0)) / np.maximum(x.std(0), 1e-30)
    _, classes = np.unique(np.concatenate(labels), return_inverse=True)
    x = np.column_stack([x, np.ones(len(x))])
    fit = np.arange(len(x)) % 4 != 1
    if fit.all():
        return 1.0
    gram = x[fit].T @ x[fit] + _PROBE_RIDGE * fit.sum() * np.eye(x.shape[1])
    weights = np.linalg.solve(gram, x[fit].T @ np.eye(classes.max() + 1)[classes[fit]])
    return float(np.mean((x[~fit] @ weights).argmax(1) == classes[~fit]))


def order_regularity(examples: Sequence[Example]) -> float:
    """Return the share of segments that the two labels before them foretell, leaving one out."""
    followers: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for example in examples:
        labels = example.labels.merged().labels.tolist()
        for first, second, third in zip(labels, labels[1:], labels[2:], strict=False):
            followers[first, second][third] += 1
    foretold = 0
    for counts in followers.values():
        most, runner_up = [*sorted(counts.values(), reverse=True), 0][:2]
        foretold += most if most - 1 > runner_up else 0
    return foretold / max(1, sum(counts.total() for counts in followers.values()))

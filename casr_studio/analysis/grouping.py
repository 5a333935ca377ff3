"""A cold start: boundaries and groups of similar segments, from features alone."""

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.progress import SILENT, Monitor, Progress
from casr_studio.core.rows import Rows
from casr_studio.core.segmentation import Ints, Segmentation

Floats = NDArray[np.float64]

_SAMPLE_ROWS = 1024
_CHUNK_ROWS = 4096
_COMPONENTS = 24
_MOST_GROUPS = 12
_MOST_SEGMENTS_CLUSTERED = 400
_LEAST_GROUP_SHARE = 0.004
# In variances: a boundary must explain more than noise does, and more where change is slow.
_NOISE_COST = 2.0
_COST_PER_STEP_OF_MEMORY = 0.08


def propose_groups(
    features: Rows, groups: int | None = None, monitor: Monitor = SILENT
) -> Segmentation:
    """Label every step of `features`, steps × width, 'group 1', 'group 2' and so on.

    Groups are numbered as they first appear, and the data decide how many unless `groups` does.
    It errs towards too many, since giving two groups one name is easier than splitting one.
    """
    projected = _projected(features, monitor)
    memory = _memory(_unit(projected))
    radius = 1 + memory // 10
    points = _described(projected, radius)
    cost = (_NOISE_COST + _COST_PER_STEP_OF_MEMORY * memory) * points.var(axis=0).sum()
    cost = max(cost, 1e-6)
    edges = _boundaries(points, cost)
    sizes = np.diff(edges)
    means = np.add.reduceat(points, edges[:-1]) / sizes[:, None]
    clusters = _clusters(means, sizes, groups, cost / 2).tolist()
    numbers = {cluster: number for number, cluster in enumerate(dict.fromkeys(clusters))}
    classes = np.repeat([numbers[cluster] for cluster in clusters], sizes)
    return Segmentation.from_classes(classes, [f"group {n + 1}" for n in range(len(numbers))])


def _projected(features: Rows, monitor: Monitor) -> Floats:
    """Standardise, and keep the main directions, half whitened so that none drowns the rest."""
    sample = np.asarray(features[:: -(-len(features) // _SAMPLE_ROWS)], np.float64)
    centre, spread = sample.mean(axis=0), sample.std(axis=0)
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-9 * np.abs(centre))
    sample = (sample - centre) * scale
    sketch = sample.T @ np.random.default_rng(0).normal(size=(len(sample), 2 * _COMPONENTS))
    basis = np.linalg.qr(sample.T @ (sample @ sketch)).Q
    _, strengths, turns = np.linalg.svd(sample @ basis, full_matrices=False)
    weights = (strengths + 0.1 * strengths[0] + 1e-12) ** -0.5
    precision = np.result_type(features.dtype, np.float32)
    projection = (scale[:, None] * (basis @ turns.T) * weights)[:, :_COMPONENTS].astype(precision)
    parts = []
    for start in range(0, len(features), _CHUNK_ROWS):
        monitor.report(Progress("Looking for groups", start, len(features)))
        parts.append(
            (features[start : start + _CHUNK_ROWS] - centre.astype(precision)) @ projection
        )
    return np.concatenate(parts, dtype=np.float64)


def _unit(rows: Floats) -> Floats:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12)


def _memory(points: Floats) -> int:
    """Return the lag from which steps stay less than half as alike as neighbours are."""
    centred = points - points.mean(axis=0)
    half, memory, lag = np.vdot(centred[1:], centred[:-1]) / 2, 1, 1
    # Looking twice as far keeps the dips of a rhythmic signal from ending the search.
    while half > 0 and lag < min(2 * memory + 4, len(points) // 2):
        lag += 1 + lag // 5
        if np.vdot(centred[lag:], centred[:-lag]) > half:
            memory = lag
    return memory


def _described(projected: Floats, radius: int) -> Floats:
    """Give each step a local direction, and a restlessness that tells walking from standing."""
    steps = np.arange(len(projected))
    low, high = np.maximum(steps - radius, 0), np.minimum(steps + radius + 1, len(steps))
    changes = np.linalg.norm(np.diff(projected, axis=0), axis=1)
    changes = np.pad(changes, (1, 0), "edge") if len(changes) else np.zeros(1)
    restlessness = np.log(changes + 0.15 * changes.mean() + 1e-12) / 2
    sums = _running_sums(np.column_stack([_unit(projected), restlessness]))
    local = (sums[high] - sums[low]) / (high - low)[:, None]
    return np.column_stack([_unit(local[:, :-1]), local[:, -1]])


def _running_sums(rows: Floats) -> Floats:
    return np.pad(np.cumsum(rows, axis=0), ((1, 0), (0, 0)))


def _boundaries(points: Floats, cost: float) -> Ints:
    """Join neighbours, cheapest first, while a join adds less than `cost` of squared error."""
    sums, edges = _running_sums(points), np.arange(len(points) + 1)
    random = np.random.default_rng(0)
    while len(edges) > 2:
        sizes = np.diff(edges)
        jumps = np.diff(np.diff(sums[edges], axis=0) / sizes[:, None], axis=0)
        costs = np.einsum("ij,ij->i", jumps, jumps) / (1 / sizes[1:] + 1 / sizes[:-1])
        # Breaking near-ties at random lets a steady stretch shrink everywhere at once.
        costs *= random.uniform(0.95, 1, len(costs))
        costs += 1e-6 * cost * random.random(len(costs))
        beside = np.pad(costs, 1, constant_values=np.inf)
        joined = (costs <= cost) & (costs <= beside[:-2]) & (costs <= beside[2:])
        if not joined.any():
            break
        edges = edges[~np.pad(joined, 1)]
    return edges


def _clusters(means: Floats, sizes: Ints, groups: int | None, noise: float) -> Ints:
    """Cluster a sample of the segments by Ward's method; each then joins the nearest cluster."""
    chosen = np.random.default_rng(0).permutation(len(sizes))[:_MOST_SEGMENTS_CLUSTERED]
    centres, weights = means[chosen], sizes[chosen].astype(np.float64)
    spread = weights @ ((centres - np.average(centres, 0, weights)) ** 2).sum(axis=1)
    least = max(_LEAST_GROUP_SHARE * spread, noise)
    while len(centres) > (groups or 1):
        squares = (centres**2).sum(axis=1)
        costs = squares[:, None] + squares - 2 * centres @ centres.T
        costs /= 1 / weights[:, None] + 1 / weights
        np.fill_diagonal(costs, np.inf)
        a, b = sorted(divmod(int(costs.argmin()), len(costs)))
        if not groups and len(costs) <= _MOST_GROUPS and costs[a, b] > least:
            break
        centres[a] = np.average(centres[[a, b]], 0, weights[[a, b]])
        weights[a] += weights[b]
        centres, weights = np.delete(centres, b, 0), np.delete(weights, b)
    return ((centres**2).sum(axis=1) - 2 * means @ centres.T).argmin(axis=1)

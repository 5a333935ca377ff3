"""Features from tracked body points, which need no skeleton and no setting.

Shapes: T frames, I individuals, P parts, D coordinates. Lengths are in bodies, and speeds in
bodies a frame.
"""

from itertools import combinations, permutations

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.poses import Poses

Floats = NDArray[np.float32]

LEAST_LIKELIHOOD = 0.1
SPEED_SPANS = (1, 5)
"""Speeds are measured over this many frames to either side."""

_MOST_PARTS, _MOST_PARTS_OF_A_PAIR = 24, 6
_MOST_INDIVIDUALS_UNSWAPPED = 4
_FARTHEST = 20.0
_WALL_DIRECTIONS = 64
_FRAMES_SAMPLED = 4000


def pose_features(poses: Poses, subject: int | None = None, place: bool = True) -> Floats:
    """Return frames × width, describing each individual and its nearest neighbour.

    With a `subject`, the scene is seen from that individual. Without one, the features are the
    least and the most over the individuals, so that it does not matter who is who. Only those of
    `place` change when all the points are moved, turned or scaled.
    """
    parts = _evenly(poses.points.shape[2], _MOST_PARTS)
    points = poses.points[:, :, parts].astype(np.float32)
    if poses.likelihoods is not None:
        points[poses.likelihoods[:, :, parts] < LEAST_LIKELIHOOD] = np.nan
    if subject is None:
        points = _unswapped(points)
    found = np.isfinite(points.sum(-1))
    points = _in_bodies(_filled(points, found), found)
    bodies = [
        _individual(own, seen, points if place else None)
        for own, seen in zip(points.swapaxes(0, 1), found.swapaxes(0, 1), strict=True)
    ]
    if len(bodies) == 1:
        return bodies[0]
    frames, nearest = np.arange(len(points)), _nearest(points)
    views = np.stack(
        [
            np.concatenate([body, _pair(points[:, index], points, nearest[:, index])], 1)
            for index, body in enumerate(bodies)
        ]
    )
    if subject is None:
        return np.concatenate([views.min(0), views.max(0)], 1)
    return np.concatenate([views[subject], views[nearest[:, subject], frames]], 1)


def _evenly(count: int, most: int) -> NDArray[np.int64]:
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def _unswapped(points: Floats) -> Floats:
    """Undo a tracker's exchanges of identity, which would look like leaps."""
    frames, count = points.shape[:2]
    if not 1 < count <= _MOST_INDIVIDUALS_UNSWAPPED or frames < 2:
        return points
    # How far each individual's points lie from each one's of the frame before.
    moves = _length(points[:-1, :, None] - points[1:, None])
    known = np.isfinite(moves)
    moves = np.where(known, moves, 0).sum(-1) / np.maximum(known.sum(-1), 1)
    orders = np.array(list(permutations(range(count))))
    costs = moves[:, np.arange(count), orders].sum(-1)
    swapped = (known.sum(-1).min((1, 2)) > 0) & (costs.min(1) < costs[:, 0] / 2)
    order, owners = orders[0], np.tile(orders[0], (frames, 1))
    changes = np.flatnonzero(swapped) + 1
    for start, stop in zip(changes, np.append(changes, frames)[1:], strict=True):
        order = orders[costs[start - 1].argmin()][order]
        owners[start:stop] = order
    return points[np.arange(frames)[:, None], owners]


def _filled(points: Floats, found: NDArray[np.bool_]) -> Floats:
    """Fill the gaps, a lost part moving with the rest of its body, and remove one-frame leaps."""
    there = found[..., None]
    counts = there.sum(2, keepdims=True)
    guess = _interpolated(points, found)
    for _ in range(2):
        centres = guess.mean(2, keepdims=True)
        offsets = _interpolated(guess - centres, found)
        sums = np.where(there, points - offsets, 0).sum(2, keepdims=True)
        centres = _interpolated(sums / np.maximum(counts, 1), counts[..., 0] > 0)
        guess = np.where(there, points, centres + offsets)
    # Of three frames, keep the point that lies opposite the longest side: a median that turns
    # with the scene, as one taken along each axis would not.
    before, after = _shifted(guess, -1), _shifted(guess, 1)
    sides = np.stack([_length(after - before), _length(after - guess), _length(guess - before)])
    middle: Floats = np.choose(sides.argmax(0)[..., None], [guess, before, after])
    return middle


def _interpolated(values: NDArray[np.floating], found: NDArray[np.bool_]) -> Floats:
    """Join the values that were found by lines. What was never found lies amid the others."""
    result = values.astype(np.float32)
    middle = values[found].mean(0) if found.any() and not found.any(0).all() else 0
    for individual, part in np.argwhere(~found.all(0)):
        track, known = result[:, individual, part], found[:, individual, part]
        if not known.any():
            track[:] = middle
            continue
        lost, kept = np.flatnonzero(~known), np.flatnonzero(known)
        for coordinate in track.T:
            coordinate[lost] = np.interp(lost, kept, coordinate[kept])
    return result


def _in_bodies(points: Floats, found: NDArray[np.bool_]) -> Floats:
    """Centre the scene, and scale it by the median distance between a body's farthest parts."""
    frames = _evenly(len(points), _FRAMES_SAMPLED)
    sample = points[frames][found[frames].any(-1)]
    if not len(sample):
        return np.zeros_like(points)
    middle = sample.mean((0, 1), dtype=np.float64).astype(np.float32)
    size = np.median(_length(sample[:, :, None] - sample[:, None]).max((1, 2)))
    # A single point has no size, so its range stands in.
    return (points - middle) / np.float32(size or _length(sample - middle).mean() / 4 or 1)


def _individual(own: Floats, found: NDArray[np.bool_], scene: Floats | None) -> Floats:
    centre = own.mean(1, keepdims=True)
    offsets = own - centre
    first, second = np.array(list(combinations(range(own.shape[1]), 2)) or [(0, 0)]).T
    columns = [np.minimum(_length(own[:, first] - own[:, second]), _FARTHEST), found]
    for span in SPEED_SPANS:
        columns += [_root(_length(_velocity(of, span))) for of in (own, offsets, centre)]
    span = SPEED_SPANS[-1]
    columns.append(_root(_velocity(_length(offsets), span)))
    # Along the line to each part, so that no part need be known as the head.
    outward = _unit(offsets)
    columns.append(_root((_velocity(centre, span) * outward).sum(-1)))
    columns.append(_root(_length(_velocity(outward, span))))
    # Scratching and shaking show as acceleration, and as reversals.
    columns.append(_root(_length(_velocity(_velocity(own, 1), 1))))
    heading = _unit(_velocity(own, 2))
    columns.append((_shifted(heading, 2) * _shifted(heading, -2)).sum(-1))
    if scene is not None:
        columns += _place(own, scene)
    return np.concatenate(columns, 1, dtype=np.float32)


def _place(own: Floats, scene: Floats) -> list[Floats]:
    """Say how near the edge of the visited area each part is and, in 3D, how the body lies."""
    centre = own.mean(1)
    if own.shape[-1] == 3:
        # No file says which axis points up, so the model gets all three.
        offsets = (own - centre[:, None]).reshape(len(own), -1)
        speeds = _root(_velocity(own, SPEED_SPANS[-1] // 2)).reshape(len(own), -1)
        return [offsets, speeds, np.tanh(centre - np.median(centre, 0))]
    angles = np.linspace(0, 2 * np.pi, _WALL_DIRECTIONS, endpoint=False, dtype=np.float32)
    directions = np.stack([np.cos(angles), np.sin(angles)])
    visited = scene[_evenly(len(scene), _FRAMES_SAMPLED)].mean(2).reshape(-1, 2)
    walls = np.percentile(visited @ directions, 99.5, axis=0).astype(np.float32)
    room = np.stack([(walls - part @ directions).min(1) for part in own.swapaxes(0, 1)], 1)
    return [np.tanh(room), centre / np.maximum(visited.std(0), np.float32(1e-3))]


def _nearest(points: Floats) -> NDArray[np.int64]:
    """Return T × I: each individual's nearest other."""
    centres = points.mean(2)
    apart = _length(centres[:, :, None] - centres[:, None])
    apart[:, np.eye(points.shape[1], dtype=bool)] = np.inf
    return apart.argmin(2)


def _pair(own: Floats, scene: Floats, nearest: NDArray[np.int64]) -> Floats:
    """Describe how an individual stands, and moves, towards its nearest neighbour."""
    frames, parts = np.arange(len(own)), _evenly(own.shape[1], _MOST_PARTS_OF_A_PAIR)
    other = scene[frames, nearest]
    apart = _length(own[:, parts, None] - other[:, None, parts])
    centre, their_centre = own.mean(1, keepdims=True), other.mean(1, keepdims=True)
    towards, outward = _unit(their_centre - centre), _unit(own - centre)[:, parts]
    least = apart.min((1, 2))[:, None]
    distances = [apart.reshape(len(own), -1), apart.min(2), least, _length(their_centre - centre)]
    columns = [np.log(distance + np.float32(0.1)) for distance in distances]
    columns.append((outward * towards).sum(-1))
    columns.append((outward * _unit(other - their_centre)[:, parts]).sum(-1))
    for span in SPEED_SPANS:
        moving = _velocity(centre, span)
        relative = moving - _velocity(scene.mean(2), span)[frames, nearest, None]
        columns += [_root((speed * towards).sum(-1)) for speed in (moving, relative)]
        columns.append(_root(_length(relative)))
    return np.concatenate(columns, 1, dtype=np.float32)


def _shifted(values: Floats, by: int) -> Floats:
    return values[np.clip(np.arange(len(values)) + by, 0, len(values) - 1)]


def _velocity(values: Floats, span: int) -> Floats:
    return (_shifted(values, span) - _shifted(values, -span)) / np.float32(2 * span)


def _length(vectors: Floats) -> Floats:
    lengths: Floats = np.sqrt(np.einsum("...d,...d->...", vectors, vectors))
    return lengths


def _unit(vectors: Floats) -> Floats:
    return vectors / (_length(vectors)[..., None] + np.float32(1e-3))


def _root(speeds: Floats) -> Floats:
    """Keep the sign, and stop a tracker's leaps from swamping slow movements."""
    return np.sign(speeds) * np.sqrt(np.minimum(np.abs(speeds), np.float32(1)))

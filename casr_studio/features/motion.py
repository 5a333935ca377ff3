"""The default features: optical flow less the camera's own, and coarse appearance.

Shapes: S steps, H × W cells of the working grid, C channels.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from casr_studio.media.video.reader import Pixels

Floats = NDArray[np.float32]

PICTURE_SIZE = (96, 72)

_COLUMNS, _ROWS = 24, 18
_PATCH_STRIDE = 5
_NOISE_LEVELS = 0.6
_CAMERA_ROUNDS = 8
_PLACED_APPEARANCE = 4 * 3 * 7
_X = np.linspace(-1, 1, _COLUMNS, dtype=np.float32)
_Y = np.linspace(-1, 1, _ROWS, dtype=np.float32)
_AFFINE = np.stack(np.broadcast_arrays(np.float32(1), _X, _Y[:, None]), -1).reshape(-1, 3)
_HUES, _COMPASS = (
    np.stack([f(np.arange(ways) * 2 * np.pi / ways) for f in (np.cos, np.sin)]).astype(np.float32)
    for ways in (6, 8)
)
_SLOW = np.float32(0.3)
"""Pixels a second. The direction of slower flow fades away."""


def describe(
    before: Sequence[Pixels], after: Sequence[Pixels], seconds: Floats, version: int
) -> Floats:
    """Return S × width for pairs of RGB pictures of `PICTURE_SIZE`, `seconds` apart.

    Version 1, which stored runs read, has the flow on fixed grids alone.
    """
    shape = (len(before), *before[0].shape)
    colour = cv2.cvtColor(np.concatenate(before), cv2.COLOR_RGB2YCrCb).reshape(shape)
    first = np.ascontiguousarray(colour[..., 0], np.uint8)
    second = cv2.cvtColor(np.concatenate(after), cv2.COLOR_RGB2GRAY).reshape(first.shape)

    cells = _cells(colour)
    edges = _edges(first)
    change = _cells(cv2.absdiff(first, second)[..., None].astype(np.float32))
    # Where nothing changed, flow is noise or has bled in from a neighbour.
    changed = np.clip(change / _NOISE_LEVELS - 1, 0, 1)
    flow = _cells(_flow(first, second)) * changed
    textured = np.clip(edges.max(-1, keepdims=True) / 4, 0, 1)
    camera = _camera(flow, 0.1 + np.maximum(changed, textured))
    own = (flow - (_AFFINE @ camera).reshape(flow.shape)) * changed

    per_second = 1 / seconds[:, None, None, None]
    directions = np.maximum(np.concatenate([own, -own], -1), 0) * per_second
    camera = camera.reshape(len(flow), -1) / seconds[:, None]
    chroma = (cells[..., 1:] - 128) / np.float32(32)
    if version == 1:
        parts = [np.sqrt(_pooled(directions, *grid)) for grid in [(8, 6), (2, 2), (1, 1)]]
    else:
        parts = [*_ways(own * per_second, directions), *_near(change, directions, edges, cells)]
    parts += [
        *_around_the_motion(directions, chroma),
        np.sqrt(_pooled(change / np.float32(16), 4, 3)),
        np.sign(camera) * np.sqrt(np.abs(camera)),
        np.sqrt(np.abs(camera).sum(1, keepdims=True)),
        np.sqrt(_pooled(np.maximum(chroma @ _HUES, 0), 1, 1)),
        *_appearance(cells, edges, 1, 1),
        *_appearance(cells, edges, 4, 3),
    ]
    return np.concatenate(parts, 1, dtype=np.float32)


def remove_the_scene(features: Floats) -> None:
    """Centre a whole video's appearance by place, which otherwise mostly tells rooms apart."""
    placed = features[:, -_PLACED_APPEARANCE:]
    placed -= placed.mean(0, np.float64)


def _appearance(cells: Floats, edges: Floats, columns: int, rows: int) -> list[Floats]:
    colour = (_pooled(cells, columns, rows) - 128) / np.float32(64)
    return [colour, np.sqrt(_pooled(edges, columns, rows) / 16)]


def _flow(first: Pixels, second: NDArray[np.generic]) -> Floats:
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    search.setFinestScale(0)
    search.setPatchStride(_PATCH_STRIDE)
    # No flow is passed in, since DIS would start from it and tie each step to the last.
    return np.stack([search.calc(a, b, None) for a, b in zip(first, second, strict=True)])  # type: ignore[call-overload]


def _cells(pictures: NDArray[np.generic], columns: int = _COLUMNS, rows: int = _ROWS) -> Floats:
    """Average onto a grid that divides the pictures. They are stacked, to take one call."""
    steps, _, width, channels = pictures.shape
    tall = pictures.reshape(-1, width, channels)
    means = cv2.resize(tall, (columns, steps * rows), interpolation=cv2.INTER_AREA)  # type: ignore[arg-type]
    return means.reshape(steps, rows, columns, channels).astype(np.float32, copy=False)


def _pooled(cells: Floats, columns: int, rows: int) -> Floats:
    return _cells(cells, columns, rows).reshape(len(cells), -1)


def _edges(grey: Pixels) -> Floats:
    """Return the contrast across four orientations, S × H × W × 4."""
    padded = np.pad(grey, [(0, 0), (0, 1), (0, 1)], "edge")
    right, below, diagonal = padded[:, :-1, 1:], padded[:, 1:, :-1], padded[:, 1:, 1:]
    pairs = [(grey, right), (grey, below), (grey, diagonal), (right, below)]
    contrasts = (np.maximum(a, b) - np.minimum(a, b) for a, b in pairs)
    return np.concatenate([_cells(contrast[..., None]) for contrast in contrasts], -1)


def _camera(flow: Floats, evidence: Floats) -> Floats:
    """Fit S × 3 × 2 affine motions by least absolute error, starting from a camera at rest."""
    places = _AFFINE[::5]
    flow, evidence = (
        array.reshape(len(flow), len(_AFFINE), -1)[:, ::5] for array in (flow, evidence)
    )
    camera = np.zeros((len(flow), 3, 2), np.float32)
    for _ in range(_CAMERA_ROUNDS):
        error = np.abs(flow - places @ camera)
        weighted = (places * (evidence / (0.02 + error[..., :1] + error[..., 1:]))).swapaxes(1, 2)
        camera = np.linalg.solve(weighted @ places, weighted @ flow).astype(np.float32)
    return camera


def _ways(flow: Floats, directions: Floats) -> list[Floats]:
    """Say which way things move, in forms that change little with their exact place and speed.

    On a fine grid, a few labelled videos teach where an action happened, and not what it is.
    """
    speed = np.hypot(flow[..., :1], flow[..., 1:]) + np.float32(1e-6)
    along = np.maximum(flow @ _COMPASS, 0)
    compass = along * np.square(along / speed)
    overall = _pooled(directions, 1, 1).sum(1, keepdims=True) + _SLOW
    regions = (_cells(directions, *grid) for grid in [(2, 2), (2, 1), (3, 1)])
    return [
        *(np.sqrt(_pooled(directions, *grid)) for grid in [(12, 1), (1, 9)]),
        *(np.sqrt(_pooled(compass, *grid)) for grid in [(2, 1), (1, 2), (1, 1)]),
        *(np.sqrt(_pooled(directions, *grid) / overall) for grid in [(2, 2), (2, 1), (1, 1)]),
        *((own / (own.sum(-1, keepdims=True) + _SLOW)).reshape(len(own), -1) for own in regions),
    ]


def _near(change: Floats, directions: Floats, edges: Floats, cells: Floats) -> list[Floats]:
    """Describe the flow, edges and brightness on grids that follow what changes most."""
    weights = np.square(change[..., 0])
    weights /= weights.sum((1, 2), keepdims=True) + np.float32(1e-6)
    middle = weights.sum(1) @ _X, weights.sum(2) @ _Y
    brightness = _followed(cells[..., :1], middle, 5, 0.25)
    brightness /= _followed(np.ones_like(change), middle, 5, 0.25) + np.float32(1e-6)
    return [
        np.sqrt(_followed(directions, middle, 4, 0.4)),
        np.sqrt(_followed(edges, middle, 3, 0.3) / 16),
        (brightness - brightness.mean(1, keepdims=True)) / np.float32(64),
    ]


def _followed(cells: Floats, middle: tuple[Floats, Floats], side: int, apart: float) -> Floats:
    """Pool softly on `side` × `side` places around each step's `middle`. The picture is 2 wide."""
    offsets = (np.arange(side, dtype=np.float32) - (side - 1) / 2) * apart
    across, down = (
        np.exp(-2 * np.square((axis - own[:, None, None] - offsets[:, None]) / apart))
        for axis, own in zip((_X, _Y), middle, strict=True)
    )
    steps, rows, columns, _ = cells.shape
    bands = (down @ cells.reshape(steps, rows, -1)).reshape(steps, side, columns, -1)
    pooled: Floats = (across[:, None] @ bands).reshape(steps, -1)
    return pooled / np.float32(np.pi / 8 * apart**2 * rows * columns)


def _around_the_motion(directions: Floats, chroma: Floats) -> list[Floats]:
    """Describe what moves: its place, spread and colour, and the flow in each quarter of it."""
    steps = len(directions)
    directions = directions.reshape(steps, -1, 4)
    speed = directions @ np.ones(4, np.float32)
    # The constant lets all of these fade to zero as the motion does.
    share = (speed / (speed.sum(1, keepdims=True) + 1))[:, None]
    centre = share @ _AFFINE[:, 1:]
    x, y = (_AFFINE[:, axis + 1] - centre[..., axis] for axis in range(2))
    right, low = (np.clip(0.5 + 4 * offset, 0, 1) for offset in (x, y))
    quarters = np.stack([a * b for a in (right, 1 - right) for b in (low, 1 - low)], 1)
    parts = [
        centre,
        np.sqrt(share @ np.stack([x * x, y * y], -1)),
        share @ chroma.reshape(steps, -1, 2),
        np.sqrt(quarters @ directions / len(_AFFINE)),
    ]
    return [part.reshape(steps, -1) for part in parts]

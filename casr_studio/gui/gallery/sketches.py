"""Pictures for clips that have no video: moving points, or a sensor's traces."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QLineF, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen
from scipy.sparse.csgraph import minimum_spanning_tree

from casr_studio.analysis.ranking import evenly
from casr_studio.core.errors import InputError
from casr_studio.core.labels import label_colour
from casr_studio.core.poses import Poses
from casr_studio.core.rows import Rows
from casr_studio.core.segmentation import Ints
from casr_studio.features.poses import LEAST_LIKELIHOOD

MOST_TRACES = 32
"""Wider features are a network's or an extractor's, and tell a person nothing."""

SURROUND = QColor("#101216")

_GRID, _BAND, _INK = QColor("#20242c"), QColor("#232935"), QColor("#f2f4f7")
_FRAMES_SAMPLED, _ROWS_BRIDGED = 500, 60
_LEAST_BODIES_IN_VIEW = 1.5
_COST_OF_SWAY = 6
_TRACES_DRAWN = 6


class Bodies(NamedTuple):
    points: NDArray[np.float32]
    """Frames × individuals × parts × 2, with y downwards."""
    bones: list[tuple[int, int]]
    size: float

    @classmethod
    def of(cls, poses: Poses) -> Self:
        """No file gives a skeleton, so join the parts that stay near, and at a steady distance."""
        points = poses.points.copy()
        if poses.likelihoods is not None:
            points[poses.likelihoods < LEAST_LIKELIHOOD] = np.nan
        sample = points[evenly(np.arange(len(points)), _FRAMES_SAMPLED)]
        sample = np.ma.masked_invalid(sample.reshape(-1, *points.shape[2:]))
        if points.shape[-1] == 3:
            # Nor does any say which way is up, so stand the body's longest axis upright.
            points = points[..., (sample.max(1) - sample.min(1)).mean(0).filled(0).argsort()[1:]]
            points[..., 1] *= -1
        offsets = (sample - sample[:, [part]] for part in range(points.shape[2]))
        lengths = (np.ma.sqrt((own**2).sum(-1)) for own in offsets)
        apart, sway = np.stack(
            [[own.mean(0).filled(0), own.std(0).filled(0)] for own in lengths], 1
        )
        first, second = minimum_spanning_tree(apart + _COST_OF_SWAY * sway).nonzero()
        return cls(points, [*zip(first.tolist(), second.tolist(), strict=True)], apart.max() or 1)


def draw_poses(bodies: Bodies, rows: Ints, box: QSize) -> list[QImage]:
    """Draw each row in a view that holds still, and fits what moves during the clip."""
    first = max(0, int(rows[0]) - _ROWS_BRIDGED)
    points = bodies.points[first : rows[-1] + 1 + _ROWS_BRIDGED].astype(np.float64)
    found = np.isfinite(points.sum(-1))
    points, found = _bridged(points, found)[rows - first], found[rows - first]
    drawn = points[np.isfinite(points.sum(-1))]
    if not len(drawn):
        raise InputError("The tracker found nobody here.")
    low, high = np.percentile(drawn, [1, 99], axis=0)
    room = np.array([box.width(), box.height()])
    scale = (room / np.maximum(1.15 * (high - low), _LEAST_BODIES_IN_VIEW * bodies.size)).min()
    corner = room / 2 - scale * (low + high) / 2
    points, backdrop = corner + scale * points, _blank(box)
    with QPainter(backdrop) as painter:
        painter.setPen(_GRID)
        step = max(8, scale * bodies.size / 2)
        for x in np.arange(corner[0] % step, room[0], step):
            painter.drawLine(QLineF(x, 0, x, room[1]))
        for y in np.arange(corner[1] % step, room[1], step):
            painter.drawLine(QLineF(0, y, room[0], y))
    width, images = float(np.clip(scale * bodies.size / 30, 1.5, 3.5)), []
    for scene, tracked in zip(points, found, strict=True):
        images.append(backdrop.copy())
        with QPainter(images[-1]) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for who, (body, known) in enumerate(zip(scene, tracked, strict=True)):
                _draw_body(painter, body, known, bodies.bones, QColor(label_colour(who)), width)
    return images


def draw_traces(features: Rows, rows: Ints, box: QSize) -> list[QImage]:
    """Draw the first columns, with as much again on either side, and a sweeping line."""
    start, stop = int(rows[0]), int(rows[-1]) + 1
    first, last = max(0, 2 * start - stop), min(len(features), 2 * stop - start)
    values = np.asarray(features[first:last], np.float64)[:, :_TRACES_DRAWN]
    spread = np.asarray(features[evenly(np.arange(len(features)), _FRAMES_SAMPLED)]).std(0)
    lane, across = box.height() / values.shape[1], box.width() / (last - first)
    backdrop, shown = _blank(box), evenly(np.arange(len(values)), 2 * box.width())
    with QPainter(backdrop) as painter:
        band = QRectF((start - first) * across, 0, (stop - start) * across, box.height())
        painter.fillRect(band, _BAND)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for number, column in enumerate(values.T):
            heights = number + 0.5 - (column - column.mean()) / (5 * spread[number] + 1e-12)
            painter.setPen(QColor(label_colour(number)))
            painter.drawPolyline([QPointF((at + 0.5) * across, heights[at] * lane) for at in shown])
    images = []
    for x in ((rows - first + 0.5) * across).tolist():
        images.append(backdrop.copy())
        with QPainter(images[-1]) as painter:
            painter.setPen(_INK)
            painter.drawLine(QLineF(x, 0, x, box.height()))
    return images


def _blank(box: QSize) -> QImage:
    image = QImage(box, QImage.Format.Format_RGB32)
    image.fill(SURROUND)
    return image


def _bridged(points: NDArray[np.float64], found: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Carry a part straight across the frames in which it is lost, since flicker hides movement."""
    points, frames = points.copy(), np.arange(len(points))
    for who, part in np.argwhere(found.any(0) & ~found.all(0)):
        known = found[:, who, part]
        for track in points[:, who, part].T:
            track[:] = np.interp(frames, frames[known], track[known], np.nan, np.nan)
    return points


def _draw_body(
    painter: QPainter,
    body: NDArray[np.float64],
    tracked: NDArray[np.bool_],
    bones: list[tuple[int, int]],
    colour: QColor,
    width: float,
) -> None:
    """Only tracked parts get a dot. The first, which is usually the head, gets a larger one."""
    spots = {at: QPointF(x, y) for at, (x, y) in enumerate(body.tolist()) if np.isfinite(x + y)}
    painter.setPen(QPen(colour.darker(130), width, c=Qt.PenCapStyle.RoundCap))
    for first, second in bones:
        if first in spots and second in spots:
            painter.drawLine(spots[first], spots[second])
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colour)
    for part in np.flatnonzero(tracked).tolist():
        radius = width * (1.2 if part else 1.9)
        painter.drawEllipse(spots[part], radius, radius)

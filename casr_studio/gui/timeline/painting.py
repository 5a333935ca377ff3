"""Drawing a segmentation as a strip, at one lookup per pixel however many segments it has."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QImage, QPainter, QPainterPath, QPixmap, QPolygonF

from casr_studio.core.labels import BACKGROUND_COLOUR, BLANK, rgb
from casr_studio.core.segmentation import Segmentation
from casr_studio.gui.state.viewport import GUTTER, Viewport
from casr_studio.gui.theme import ink_on, theme

Edges = NDArray[np.float64]
_NARROWEST_NAMED = 22
_NARROWEST_PARTED = 4


def label_text(label: str | None) -> str:
    return "no label yet" if label is None else label or "nothing"


def faded(colour: str, alpha: int) -> QColor:
    result = QColor(colour)
    result.setAlpha(alpha)
    return result


def draw_columns(painter: QPainter, area: QRectF, pixels: NDArray[np.uint32]) -> None:
    """Stretch one ARGB value per column over an area."""
    painter.drawImage(area, QImage(pixels.tobytes(), len(pixels), 1, QImage.Format.Format_ARGB32))


def _middles(edges: Edges) -> NDArray[np.int64]:
    return ((edges[:-1] + edges[1:]) / 2).astype(np.int64)


def columns(labels: Segmentation, edges: Edges, colours: Mapping[str, str]) -> NDArray[np.uint32]:
    """Colour each column by the segment at its middle, with a hairline between wide segments."""
    used, which, widths = np.unique(
        labels.indices_at(_middles(edges)), return_inverse=True, return_counts=True
    )
    names = labels.labels[used[used >= 0]].tolist()
    known = {name: QColor(colours.get(name, BACKGROUND_COLOUR)).rgba() for name in set(names)}
    known[BLANK] = 0
    gap = [0] * (len(used) - len(names))
    pixels = np.array([*gap, *map(known.__getitem__, names)], np.uint32)[which]
    parted = (np.diff(which, prepend=which[0]) != 0) & (widths[which] >= _NARROWEST_PARTED)
    pixels[parted] = 0
    return pixels


def draw_strip(
    painter: QPainter,
    area: QRectF,
    edges: Edges,
    labels: Segmentation,
    colours: Mapping[str, str],
    settled: Segmentation | None = None,
) -> None:
    """Draw segments, striped where `settled` leaves them out, and dot those too thin to see."""
    outline = QPainterPath()
    outline.addRoundedRect(area, 3, 3)
    painter.save()
    painter.setClipPath(outline)
    painter.fillRect(area, QColor(theme().well))
    pixels = columns(labels, edges, colours)
    draw_columns(painter, area, pixels)
    if settled is not None and settled.labelled_frames < settled.length:
        is_settled = settled.indices_at(_middles(edges)) >= 0
        if len(labels):
            # Where nothing is suggested, the stripes tell unreviewed frames from blank ones.
            grey = np.uint32(faded(theme().faint, 70).rgba())
            draw_columns(painter, area, grey * ((pixels == 0) & ~is_settled))
        painter.fillRect(area, _stripes(painter.device().devicePixelRatioF()))
        draw_columns(painter, area, pixels * is_settled)
    labels = labels.without_blank()
    hidden = np.diff(np.searchsorted(labels.starts, _middles(edges), side="right"), prepend=0) > 1
    hidden[0] = False
    dots = QRectF(area.left(), area.bottom() - 3, area.width(), 3)
    draw_columns(painter, dots, hidden * np.uint32(QColor(theme().text).rgba()))
    painter.restore()


def _stripes(ratio: float) -> QBrush:
    tile = QPixmap(round(8 * ratio), round(8 * ratio))
    tile.setDevicePixelRatio(ratio)
    tile.fill(faded(theme().well, 60))
    with QPainter(tile) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(faded(theme().well, 85))
        for left in (-8, 0):
            corners = ((left, 8), (left + 8, 0), (left + 11, 0), (left + 3, 8))
            painter.drawPolygon(QPolygonF([QPointF(*corner) for corner in corners]))
    return QBrush(tile)


def draw_names(
    painter: QPainter,
    area: QRectF,
    view: Viewport,
    labels: Segmentation,
    colours: Mapping[str, str],
    settled: Segmentation | None,
) -> None:
    """Name each segment that is wide enough, so that colour is never the only cue."""
    ends = (np.stack([labels.starts, labels.stops]) - view.first) * view.width / view.span
    lefts, rights = GUTTER + ends.clip(0, view.width)
    metrics = painter.fontMetrics()
    for index in np.flatnonzero(rights - lefts >= _NARROWEST_NAMED).tolist():
        start, stop, label, note = labels[index]
        box = QRectF(lefts[index] + 5, area.top(), rights[index] - lefts[index] - 7, area.height())
        text = metrics.elidedText(
            f"✎ {label}" if note else label, Qt.TextElideMode.ElideRight, int(box.width())
        )
        striped = settled is not None and settled.index_at(start + (stop - start) // 4) is None
        fill = np.array(rgb(colours.get(label, BACKGROUND_COLOUR)))
        if striped:
            fill = (2 * fill + rgb(theme().well)) // 3
        painter.setPen(ink_on(QColor(*fill.tolist())))
        if len(text) > 4 or not text.endswith("…"):
            painter.drawText(box, Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine, text)


def draw_spans(
    painter: QPainter, area: QRectF, edges: Edges, spans: ArrayLike, colour: QColor
) -> None:
    """Fill every column that a span touches."""
    starts, stops = np.reshape(spans, (-1, 2)).T
    touched = np.searchsorted(starts, edges[1:]) > np.searchsorted(stops, edges[:-1], "right")
    draw_columns(painter, area, touched * np.uint32(colour.rgba()))


def draw_doubt(painter: QPainter, area: QRectF, edges: Edges, doubt: NDArray[np.float32]) -> None:
    """Draw each column's greatest doubt as a bar."""
    starts = np.minimum(edges[:-1].astype(np.int64), len(doubt) - 1)
    heights = np.maximum.reduceat(doubt[: int(np.ceil(edges[-1]))], starts)
    rows = round(area.height() * painter.device().devicePixelRatioF())
    cover = (heights * rows - np.arange(rows)[::-1, None]).clip(0, 1)
    pixels = (cover * 255).astype(np.uint32) << 24 | QColor(theme().warning).rgb() & 0xFFFFFF
    image = QImage(pixels.tobytes(), len(starts), rows, QImage.Format.Format_ARGB32)
    painter.drawImage(area, image)


def draw_diamond(painter: QPainter, centre: QPointF, colour: QColor) -> None:
    corners = [centre + QPointF(*step) for step in ((0, -5), (5, 0), (0, 5), (-5, 0))]
    painter.setPen(QColor(theme().text))
    painter.setBrush(colour)
    painter.drawPolygon(QPolygonF(corners))

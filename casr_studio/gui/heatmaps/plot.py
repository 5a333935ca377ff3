"""A square frames × frames picture with label strips, a colour bar and the playhead."""

from __future__ import annotations

import math
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QFontMetrics, QResizeEvent
from PySide6.QtWidgets import QGraphicsRectItem, QWidget

from casr_studio.analysis.similarity import block_edges
from casr_studio.core.segmentation import Ints
from casr_studio.gui.heatmaps.pictures import Kind, Picture

FIRST_COLOUR, SECOND_COLOUR = "#e69f00", "#3d9be0"

_STRIP, _GAP, _BAR = 7, 2, 9
_FEWEST_FRAMES = 8
_MOST_PIXELS = 900


class _FrameAxis(pg.AxisItem):
    def tickValues(self, low: float, high: float, size: float) -> list[tuple[float, list[int]]]:
        low, high = sorted((low, high))
        least = max((high - low) * 48 / max(size, 1), 1)
        power = 10 ** math.floor(math.log10(least))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
        return [(step, list(range(math.ceil(low / step) * step, math.floor(high) + 1, step)))]

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        if spacing >= 1000:
            return [f"{value / 1000:.0f}k" if value else "0" for value in values]
        return [f"{value:.0f}" for value in values]


class HeatmapPlot(pg.GraphicsView):
    """The wheel zooms, a drag pans, a click asks for a frame and a double click shows all."""

    view_changed = Signal()
    frame_clicked = Signal(int)
    hovered = Signal(object)
    """Carries the (row, column) frames under the mouse, or None."""

    def __init__(self, parent: QWidget | None = None) -> None:
        self._box: Any = None  # The base class resizes while it is being built.
        super().__init__(parent, background=None)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.picture: Picture | None = None
        self._frames = self._frame = 0
        self._box, self._top, self._left, self._bar = boxes = [
            pg.ViewBox(
                enableMenu=False, enableMouse=index == 0, defaultPadding=0, invertY=index < 3
            )
            for index in range(4)
        ]
        self._images = [pg.ImageItem(axisOrder="row-major") for _ in boxes]
        self._across, self._down = _FrameAxis("bottom"), _FrameAxis("left")
        self._scale = pg.AxisItem("right")
        self._outline = QGraphicsRectItem()
        for box, image in zip(boxes, self._images, strict=True):
            box.disableAutoRange()
            box.addItem(image)
        for item in (*boxes, self._across, self._down, self._scale, self._outline):
            self.scene().addItem(item)
        self._cursor = [pg.InfiniteLine(angle=angle) for angle in (0, 90)]
        for line in self._cursor:
            self._box.addItem(line, ignoreBounds=True)
        self._box.sigRangeChanged.connect(self._follow_range)
        self.scene().sigMouseClicked.connect(self._click)
        self.scene().sigMouseMoved.connect(self._hover)
        self._apply_palette()

    @property
    def square(self) -> QRectF:
        """Where the picture lies in the widget."""
        return QRectF(self._box.geometry())

    def visible_blocks(self) -> tuple[Ints, Ints]:
        """Return the edges of the rows and columns that fill the view."""
        pixels = min(round(self.square.width() * self.devicePixelRatioF()), _MOST_PIXELS)
        columns, rows = (
            block_edges(max(math.floor(low), 0), min(math.ceil(high), self._frames), pixels)
            for low, high in self._box.viewRange()
        )
        return rows, columns

    def set_frames(self, frames: int) -> None:
        if frames != self._frames:
            self._frames, end = frames, max(frames, 1)
            fewest = min(_FEWEST_FRAMES, end)
            self._box.setLimits(
                xMin=0, xMax=end, yMin=0, yMax=end, minXRange=fewest, minYRange=fewest
            )
            self.show_all()

    def show_all(self) -> None:
        whole = (0, max(self._frames, 1))
        self._box.setRange(xRange=whole, yRange=whole, padding=0)

    def set_frame(self, frame: int) -> None:
        """Move the cursor. A view that held it keeps it in sight."""
        view, before, after = self._box.viewRect(), self._frame + 0.5, frame + 0.5
        self._frame = frame
        if view.contains(before, before) and not view.contains(after, after):
            self._box.translateBy(x=after - view.center().x(), y=after - view.center().y())
        # A move of less than half a pixel is not worth a repaint.
        if abs(self._cursor[0].value() - after) * 2 * self.square.width() >= view.width():
            self._place_cursor()

    def set_picture(self, picture: Picture | None) -> None:
        self.picture = picture
        if picture is None:
            for image in self._images:
                image.clear()
            return
        (top, bottom), (left, right) = (
            edges[[0, -1]].tolist() for edges in (picture.request.rows, picture.request.columns)
        )
        colours = self._colour_map(picture.request.kind).getLookupTable(nPts=256, alpha=False)
        low, high = picture.levels
        main, above, beside, bar = self._images
        main.setImage(picture.values, levels=picture.levels, lut=colours)
        main.setRect(left, top, right - left, bottom - top)
        above.setImage(picture.top[None], levels=None, autoLevels=False)
        above.setRect(left, 0, right - left, 1)
        beside.setImage(picture.left[:, None], levels=None, autoLevels=False)
        beside.setRect(0, top, 1, bottom - top)
        bar.setImage(colours[:, None], levels=None, autoLevels=False)
        bar.setRect(0, 0, 1, 1)
        self._scale.setRange(low, high)
        # A difference is a share of pairs on either side of zero, so it has no sign.
        signed = picture.request.kind is not Kind.DIFFERENCE
        ticks = (low, (low + high) / 2, high)
        self._scale.setTicks([[(t, f"{round(t if signed else abs(t), 2) + 0:g}") for t in ticks]])

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        if self._box is not None:
            self._lay_out()
            self.view_changed.emit()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange and self._box is not None:
            self._apply_palette()

    def leaveEvent(self, event: QEvent) -> None:
        super().leaveEvent(event)
        self.hovered.emit(None)

    def _lay_out(self) -> None:
        metrics = self._scale_metrics
        digits, line = metrics.horizontalAdvance("000000") + 2, metrics.height()
        before, after = digits + _STRIP + _GAP, 8 + _BAR + digits - 6
        side = max(min(self.width() - before - after, self.height() - _STRIP - _GAP - line - 8), 16)
        x = before + (self.width() - before - after - side) // 2
        y = _STRIP + _GAP + 1 + max(self.height() - _STRIP - _GAP - line - 8 - side, 0) // 2
        self._box.setGeometry(x, y, side, side)
        self._outline.setRect(x - 0.5, y - 0.5, side + 1, side + 1)
        self._top.setGeometry(x, y - _STRIP - _GAP, side, _STRIP)
        self._left.setGeometry(x - _STRIP - _GAP, y, _STRIP, side)
        self._bar.setGeometry(x + side + 8, y, _BAR, side)
        for axis in (self._down, self._scale):
            axis.setWidth(digits)
        self._across.setHeight(line + 6)
        self._across.setGeometry(x, y + side, side, line + 6)
        self._down.setGeometry(x - before, y, digits, side)
        self._scale.setGeometry(x + side + 8 + _BAR, y, digits, side)

    def _apply_palette(self) -> None:
        palette, font = self.palette(), self.font()
        font.setPointSizeF(font.pointSizeF() * 0.85)
        self._scale_metrics = QFontMetrics(font)
        text, rule, cursor = (palette.windowText().color() for _ in range(3))
        text.setAlphaF(0.7)
        rule.setAlphaF(0.2)
        cursor.setAlphaF(0.75)
        for axis in (self._across, self._down, self._scale):
            axis.setStyle(
                tickFont=font,
                tickLength=0,
                tickAlpha=0,
                tickTextOffset=3,
                hideOverlappingLabels=False,
            )
            axis.setPen(pg.mkPen(None))
            axis.setTextPen(text)
        self.setBackground(palette.window())
        self._outline.setPen(pg.mkPen(rule))
        for line in self._cursor:
            line.setPen(cursor)
        self._lay_out()
        self.set_picture(self.picture)

    def _colour_map(self, kind: Kind) -> Any:
        if kind is Kind.SIMILARITY:
            return pg.colormap.get("viridis")
        base = self.palette().base().color()
        if kind is Kind.DIFFERENCE:
            return pg.ColorMap(None, [QColor(SECOND_COLOUR), base, QColor(FIRST_COLOUR)])
        return pg.ColorMap(None, [QColor(SECOND_COLOUR), base])

    def _follow_range(self) -> None:
        across, down = self._box.viewRange()
        self._top.setRange(xRange=across, yRange=(0, 1), padding=0)
        self._left.setRange(xRange=(0, 1), yRange=down, padding=0)
        self._across.setRange(*across)
        self._down.setRange(*reversed(down))
        self._place_cursor()
        self.view_changed.emit()

    def _place_cursor(self) -> None:
        for line in self._cursor:
            line.setValue(self._frame + 0.5)

    def _frames_at(self, position: QPointF) -> tuple[int, int] | None:
        if not self.square.contains(position):
            return None
        point, last = self._box.mapSceneToView(position), self._frames - 1
        return min(int(point.y()), last), min(int(point.x()), last)

    def _click(self, event: Any) -> None:
        frames = self._frames_at(event.scenePos())
        if event.double():
            self.show_all()
        elif frames is not None and event.button() == Qt.MouseButton.LeftButton:
            self.frame_clicked.emit(frames[1])

    def _hover(self, position: QPointF) -> None:
        self.hovered.emit(self._frames_at(position))

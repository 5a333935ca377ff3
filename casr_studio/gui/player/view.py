"""The picture, with zoom and a side-by-side view of a boundary."""

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, QSizeF, Qt, QTimer
from PySide6.QtGui import (
    QColor,
    QImage,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QSizePolicy, QWidget

from casr_studio.gui.player.lane import Picture
from casr_studio.gui.player.player import Player

_MOST_ZOOM = 16
_GAP = 8
_WAIT_SHOWN_MS = 200
# Video is judged against a dark surround in either theme.
_SURROUND, _CHIP = QColor("#101216"), QColor(16, 18, 22, 205)
_TEXT, _FAINT = QColor("#f2f4f7"), QColor("#aab2bd")


class VideoView(QWidget):
    def __init__(self, player: Player, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self._player = player
        self.brightness = self.contrast = 0.0
        self._zoom, self._centre = 1.0, QPointF(0.5, 0.5)
        self._dragged_from: QPointF | None = None
        self._waiting = False
        self._patience = QTimer(self, singleShot=True, interval=_WAIT_SHOWN_MS)
        self._patience.timeout.connect(self._show_waiting)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(160, 90)
        self.setAccessibleName("Video")
        player.picture_changed.connect(self._refresh)
        player.moved.connect(self._refresh)

    def sizeHint(self) -> QSize:
        return QSize(640, 360)

    def adjust(self, brightness: float, contrast: float) -> None:
        """Each runs from -1 to 1, and 0 leaves the picture as it is."""
        self.brightness, self.contrast = brightness, contrast
        self.update()

    def show_boundary(self, frame: int | None) -> None:
        """Show a frame beside the one before it, or go back to the playhead's."""
        self._player.set_boundary(frame)

    def reset_zoom(self) -> None:
        self._zoom = 1.0
        self._refresh()

    def picture_rects(self) -> list[QRectF]:
        """Return where the picture lies, or a boundary's two. Zoom may take them past the edges."""
        return [self._placed(pane) for pane in self._panes()]

    def _panes(self) -> list[QRectF]:
        if self._player.pair is None:
            return [QRectF(self.rect())]
        width = (self.width() - _GAP) // 2
        return [QRectF(left, 0, width, self.height()) for left in (0, self.width() - width)]

    def _placed(self, pane: QRectF) -> QRectF:
        ratio = self.devicePixelRatioF()
        size = QSizeF(self._player.video_size).scaled(
            pane.size(), Qt.AspectRatioMode.KeepAspectRatio
        )
        size = QSizeF((size * self._zoom * ratio).toSize()) / ratio
        shift = QPointF(self._centre.x() * size.width(), self._centre.y() * size.height())
        return QRectF(QPointF(((pane.center() - shift) * ratio).toPoint()) / ratio, size)

    def _refresh(self) -> None:
        player = self._player
        if player.video_size.isValid():
            pane = self._panes()[0]
            size = self._placed(pane).size()
            self._centre = QPointF(
                _kept_in_view(self._centre.x(), pane.width() / max(size.width(), 1)),
                _kept_in_view(self._centre.y(), pane.height() / max(size.height(), 1)),
            )
            pixels = (size * self.devicePixelRatioF()).toSize()
            enlarged = self._zoom > 1 and pixels.width() > player.video_size.width()
            player.set_picture_size(player.video_size if enlarged else pixels)
        elif player.picture is None:
            self._zoom = 1.0
        if not player.has_video or (player.picture and player.picture.frame == player.frame):
            self._waiting = False
            self._patience.stop()
        elif not self._patience.isActive():
            self._patience.start()
        self.setCursor(
            Qt.CursorShape.OpenHandCursor if self._zoom > 1 else Qt.CursorShape.ArrowCursor
        )
        self.update()

    def _show_waiting(self) -> None:
        self._waiting = True
        self.update()

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.DevicePixelRatioChange:
            self._refresh()
        return super().event(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._refresh()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self._player.picture is None:
            return
        pane = min(self._panes(), key=lambda pane: abs(pane.center().x() - event.position().x()))
        zoom = min(max(self._zoom * 1.25 ** (event.angleDelta().y() / 120), 1), _MOST_ZOOM)
        self._pan((event.position() - pane.center()) * (1 - self._zoom / zoom))
        self._zoom = zoom
        self._refresh()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._dragged_from = event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._dragged_from is not None and self._player.picture is not None:
            self._pan(self._dragged_from - event.position())
            self._dragged_from = event.position()
            self._refresh()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._dragged_from = None

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.reset_zoom()

    def _pan(self, pixels: QPointF) -> None:
        placed = self.picture_rects()[0]
        self._centre += QPointF(
            pixels.x() / max(placed.width(), 1), pixels.y() / max(placed.height(), 1)
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        player, area = self._player, QRectF(self.rect())
        with QPainter(self) as painter:
            if not player.has_video:
                painter.fillRect(area, self.palette().base())
                text = player.problem
                self._draw_text(painter, area, text, self.palette().placeholderText().color())
            else:
                painter.fillRect(area, _SURROUND)
            pictures = player.pair or ([player.picture] if player.picture else [])
            for picture, pane in zip(pictures, self._panes(), strict=False):
                self._draw_picture(painter, picture, pane)
            if player.pair:
                return
            if player.picture:
                area &= self._placed(area)
            if self._waiting:
                note = "Seeking…" if player.video_size.isValid() else "Opening…"
                self._draw_footer(painter, area, note)

    def _draw_picture(self, painter: QPainter, picture: Picture, pane: QRectF) -> None:
        placed = self._placed(pane)
        if picture.image.isNull():
            self._draw_text(painter, pane, f"Frame {picture.frame:,} is damaged.", _FAINT)
        else:
            painter.setClipRect(pane)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(placed, self._adjusted(picture.image))
            painter.setClipping(False)
        if self._player.pair:
            side = "before" if picture is self._player.pair[0] else "after"
            self._draw_footer(painter, pane & placed, f"Frame {picture.frame:,}", side)

    def _adjusted(self, image: QImage) -> QImage:
        if not self.brightness and not self.contrast:
            return image
        # A power lifts dark video without burning out what is already bright.
        levels = np.linspace(0, 1, 256) ** (3.0**-self.brightness)
        table = (255 * np.clip(0.5 + (levels - 0.5) * 3.0**self.contrast, 0, 1)).astype(np.uint8)
        image = image.convertToFormat(QImage.Format.Format_RGB888)
        pixels = bytes(image.constBits()).translate(table.tobytes())
        size, line = image.size(), image.bytesPerLine()
        return QImage(pixels, size.width(), size.height(), line, image.format()).copy()

    def _draw_text(self, painter: QPainter, area: QRectF, text: str, colour: QColor) -> None:
        painter.setPen(colour)
        flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
        painter.drawText(area.adjusted(24, 0, -24, 0), flags, text)

    def _draw_footer(self, painter: QPainter, area: QRectF, text: str, faint: str = "") -> None:
        corner = area.bottomLeft() + QPointF(_GAP, -_GAP - self.fontMetrics().height() - 6)
        self._draw_chip(painter, corner, faint, text)

    def _draw_chip(self, painter: QPainter, corner: QPointF, faint: str, text: str) -> None:
        metrics = self.fontMetrics()
        parts = [
            (
                metrics.elidedText(
                    " ".join(part.split()), Qt.TextElideMode.ElideRight, self.width() // 3
                ),
                colour,
            )
            for part, colour in ((faint, _FAINT), (text, _TEXT))
            if part
        ]
        left = _GAP
        widths = [metrics.horizontalAdvance(part) + _GAP for part, _ in parts]
        chip = QRectF(corner, QSizeF(left + sum(widths), metrics.height() + 6))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(_CHIP)
        painter.drawRoundedRect(chip, 5, 5)
        for (part, colour), width in zip(parts, widths, strict=True):
            painter.setPen(colour)
            painter.drawText(chip.adjusted(left, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, part)
            left += width


def _kept_in_view(centre: float, visible: float) -> float:
    """Limit the point at the middle of a view that shows the fraction `visible` of the picture."""
    return 0.5 if visible >= 1 else min(max(centre, visible / 2), 1 - visible / 2)

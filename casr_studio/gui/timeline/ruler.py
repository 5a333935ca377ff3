"""The ruler, with the video's thumbnails under it. Dragging here scrubs."""

import math
from itertools import count

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPolygonF

from casr_studio.gui.controllers.navigation import Navigator, clock
from casr_studio.gui.player.player import Player
from casr_studio.gui.player.thumbnails import Thumbnails
from casr_studio.gui.state.session import Session
from casr_studio.gui.state.viewport import GUTTER, Viewport
from casr_studio.gui.theme import theme
from casr_studio.gui.timeline.strip import Strip

_SCALE_HEIGHT, _THUMBNAIL_HEIGHT, _THUMBNAIL_WIDTH = 22, 36, 64
_PIXELS_BETWEEN_TICKS = 80
_SECONDS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)


class Ruler(Strip):
    def __init__(
        self, session: Session, player: Player, view: Viewport, navigator: Navigator
    ) -> None:
        super().__init__(session, player, view)
        self._navigator, self._wants_thumbnails = navigator, True
        self.thumbnails = Thumbnails(self)
        self.thumbnails.ready.connect(self.outdate)
        self.setAccessibleName("Ruler")
        self.setFixedHeight(_SCALE_HEIGHT)
        session.media_changed.connect(self._fit_height)

    def show_thumbnails(self, shown: bool) -> None:
        self._wants_thumbnails = shown
        self._fit_height()

    def _fit_height(self) -> None:
        has_thumbnails = self._wants_thumbnails and self.session.media.video is not None
        self.setFixedHeight(_SCALE_HEIGHT + (_THUMBNAIL_HEIGHT if has_thumbnails else 0))

    def picture(self, painter: QPainter) -> None:
        painter.setClipRect(self.frames_area())
        for frame, text in self._ticks():
            x = round(self.view.x_of(frame))
            painter.fillRect(QRectF(x, 6, 1, _SCALE_HEIGHT - 8), QColor(theme().line))
            painter.setPen(QColor(theme().faint))
            painter.drawText(QPointF(x + 5, _SCALE_HEIGHT - 6), text)
        if self.height() > _SCALE_HEIGHT:
            self._draw_thumbnails(painter)

    def overlay(self, painter: QPainter) -> None:
        if loop := self._navigator.loop:
            area = self.span_area(*loop)
            area.setHeight(4)
            painter.fillRect(area, QColor(theme().accent))
        x = self.view.x_of(self.player.frame)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(theme().danger))
        painter.drawPolygon(QPolygonF([QPointF(x - 6, 0), QPointF(x + 6, 0), QPointF(x, 8)]))

    def _ticks(self) -> list[tuple[int, str]]:
        """Return round times or, close up and without times, round frames."""
        view, timebase = self.view, self.session.media.timebase
        least = view.span * _PIXELS_BETWEEN_TICKS / view.width
        first, last = int(view.first), min(math.ceil(view.first + view.span), view.frames)
        if timebase.times is None or least < 6:
            step = next(m * 10**p for p in count() for m in (1, 2, 5) if m * 10**p >= least)
            return [(frame, f"{frame:,}") for frame in range(first - first % step, last, step)]
        wanted = least / timebase.fps
        seconds = next((s for s in _SECONDS if s >= wanted), 3600 * math.ceil(wanted / 3600))
        start, stop = timebase.seconds([first, last]) / seconds
        times = [number * seconds for number in range(int(start), int(stop) + 1)]
        digits = -2 if seconds < 1 else -4
        return [(int(timebase.nearest_frames(time)), clock(time)[:digits]) for time in times]

    def _draw_thumbnails(self, painter: QPainter) -> None:
        view = self.view
        frames_each = view.span * _THUMBNAIL_WIDTH / view.width
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        for number in range(
            int(view.first / frames_each), int((view.first + view.span) / frames_each) + 1
        ):
            left = view.x_of(number * frames_each)
            box = QRectF(left, _SCALE_HEIGHT, _THUMBNAIL_WIDTH - 1, _THUMBNAIL_HEIGHT - 1)
            frame = min(int((number + 0.5) * frames_each), view.frames - 1)
            image = self.thumbnails.image(frame, int(frames_each / 2))
            painter.fillRect(box, QColor(theme().well))
            if image is not None:
                source = QRectF(
                    QPointF(), box.size().scaled(image.size(), Qt.AspectRatioMode.KeepAspectRatio)
                )
                source.moveCenter(QRectF(image.rect()).center())
                painter.drawImage(box, image, source)

    def dragged(self, x: float) -> None:
        self.player.scrub(self.view.frame_at(x))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.session.frames and event.position().x() >= GUTTER:
            self.player.pause()
            self.drag_to(event.position().x())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.session.frames and self.dragging:
            self.drag_to(event.position().x())

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self.dragging:
            self.end_drag()
            self.player.seek(self.player.frame)

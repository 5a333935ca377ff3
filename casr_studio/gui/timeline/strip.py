"""What the ruler and the lanes share: a cached picture, the playhead, and the wheel."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QRect, QRectF, QSize, Qt, QTimer
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPixmap, QWheelEvent
from PySide6.QtWidgets import QWidget

from casr_studio.gui.player.player import Player
from casr_studio.gui.state.session import Session
from casr_studio.gui.state.viewport import GUTTER, Viewport
from casr_studio.gui.theme import theme
from casr_studio.gui.timeline.painting import faded

_SCROLL_ZONE = 16


class Strip(QWidget):
    """A subclass draws its `picture`, which is kept until outdated, and follows `dragged`."""

    def __init__(self, session: Session, player: Player, view: Viewport) -> None:
        super().__init__()
        self.session, self.player, self.view = session, player, view
        self._picture: QPixmap | None = None
        self._playhead = QRect()
        self._drag_x = 0.0
        self._scrolling = QTimer(self, interval=16)
        self._scrolling.timeout.connect(self._scroll)
        view.changed.connect(self.outdate)
        player.moved.connect(self._move_playhead)
        session.marks_changed.connect(self.update)

    def picture(self, painter: QPainter) -> None:
        raise NotImplementedError

    def dragged(self, x: float) -> None:
        raise NotImplementedError

    def overlay(self, painter: QPainter) -> None:
        """Draw what changes too often to be part of the picture."""

    def drawn(self, height: int, draw: Callable[[QPainter], None]) -> QPixmap:
        """Return a transparent picture as wide as the widget, with `draw`'s work on it."""
        ratio = self.devicePixelRatioF()
        picture = QPixmap(QSize(self.width(), height) * ratio)
        picture.setDevicePixelRatio(ratio)
        picture.fill(Qt.GlobalColor.transparent)
        with QPainter(picture) as painter:
            painter.setFont(self.font())
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            draw(painter)
        return picture

    def outdate(self) -> None:
        self._picture = None
        self.update()

    def drag_to(self, x: float) -> None:
        """Follow the pointer, scrolling for as long as it is held at either end."""
        self._drag_x = x
        self.dragged(min(max(x, GUTTER), GUTTER + self.view.width))
        self._scrolling.start()

    @property
    def dragging(self) -> bool:
        return self._scrolling.isActive()

    def end_drag(self) -> None:
        self._scrolling.stop()

    def frames_area(self) -> QRectF:
        return QRectF(GUTTER, 0, self.view.width, self.height())

    def span_area(self, start: float, stop: float) -> QRectF:
        left, right = self.view.x_of(start), self.view.x_of(stop)
        return QRectF(left, 0, max(right - left, 1), self.height()) & self.frames_area()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.session.frames or self.view.frames != self.session.frames:
            return
        if self._picture is None or self._picture.size() != self.size() * self.devicePixelRatioF():
            self._picture = self.drawn(self.height(), self.picture)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._picture)
            painter.setClipRect(self.frames_area().adjusted(-1, 0, 1, 0))
            self._draw_marks(painter)
            self.overlay(painter)
            frame = self.player.frame
            painter.fillRect(self.span_area(frame, frame + 1), faded(theme().text, 55))
            line = QRectF(self.view.x_of(frame) - 1, 0, 2, self.height())
            painter.fillRect(line, QColor(theme().danger))
        self._playhead = self._playhead_area()

    def wheelEvent(self, event: QWheelEvent) -> None:
        turn, x = event.angleDelta(), event.position().x()
        if x < GUTTER:
            event.ignore()
        elif abs(turn.x()) > abs(turn.y()) or event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.view.pan(-(turn.x() or turn.y()))
        else:
            self.view.zoom(1.25 ** (turn.y() / 120), self.view.position_at(x))

    def changeEvent(self, event: QEvent) -> None:
        if event.type() in (QEvent.Type.PaletteChange, QEvent.Type.StyleChange):
            self.outdate()

    def _draw_marks(self, painter: QPainter) -> None:
        first, last = self.session.mark_in, self.session.mark_out
        if first is not None and last is not None:
            painter.fillRect(self.span_area(first, last), faded(theme().accent, 60))
        for frame in (first, last):
            if frame is not None:
                line = QRectF(self.view.x_of(frame) - 1, 0, 2, self.height())
                painter.fillRect(line, QColor(theme().accent))

    def _playhead_area(self) -> QRect:
        frame = self.player.frame
        return self.span_area(frame, frame + 1).toAlignedRect().adjusted(-7, 0, 7, 0)

    def _move_playhead(self) -> None:
        self.update(self._playhead)
        self.update(self._playhead_area())

    def _scroll(self) -> None:
        inner = min(
            max(self._drag_x, GUTTER + _SCROLL_ZONE), GUTTER + self.view.width - _SCROLL_ZONE
        )
        if inner != self._drag_x and self.view.span < self.view.frames:
            self.view.pan((self._drag_x - inner) / 2)
            self.drag_to(self._drag_x)

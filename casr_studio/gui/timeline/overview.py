"""The whole recording in one thin bar, with a handle for the part in view."""

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from casr_studio.gui.player.player import Player
from casr_studio.gui.state.session import Session
from casr_studio.gui.state.viewport import GUTTER, Viewport
from casr_studio.gui.theme import theme
from casr_studio.gui.timeline.painting import columns, draw_columns, faded


class Overview(QWidget):
    def __init__(self, session: Session, player: Player, view: Viewport) -> None:
        super().__init__()
        self._session, self._player, self._view = session, player, view
        self._pixels: np.ndarray[tuple[int, ...], np.dtype[np.uint32]] | None = None
        self.setFixedHeight(16)
        self.setAccessibleName("Overview")
        self.setToolTip("The whole recording. Drag to scroll; turn the wheel on a track to zoom.")
        session.tracks_changed.connect(self._outdate)
        view.changed.connect(self.update)
        player.moved.connect(self.update)

    def _outdate(self) -> None:
        self._pixels = None
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        corrections, view = self._session.corrections, self._view
        if corrections is None or not view.frames:
            return
        if self._pixels is None or len(self._pixels) != view.width:
            edges = np.linspace(0, view.frames, view.width + 1)
            self._pixels = columns(corrections.shown, edges, self._session.colours)
        scale, bar = view.width / view.frames, QRectF(GUTTER, 5, view.width, 6)
        handle = QRectF(GUTTER + view.first * scale, 2, max(view.span * scale, 6), 12)
        with QPainter(self) as painter:
            painter.fillRect(bar, QColor(theme().well))
            painter.setOpacity(0.6)
            draw_columns(painter, bar, self._pixels)
            painter.setOpacity(1)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if view.span < view.frames:
                painter.setPen(QPen(QColor(theme().text), 1.5))
                painter.setBrush(faded(theme().text, 30))
                painter.drawRoundedRect(handle, 3, 3)
            playhead = QRectF(GUTTER + self._player.frame * scale - 1, 2, 2, 12)
            painter.fillRect(playhead, QColor(theme().danger))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        view = self._view
        middle = (event.position().x() - GUTTER) * view.frames / view.width
        view.show(middle - view.span / 2, view.span)

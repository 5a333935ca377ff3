"""Which frames the timeline shows, and where each one is drawn."""

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QObject, Signal

GUTTER = 148
"""The width of the track names, left of the frames."""
MARGIN = 12
_FEWEST_FRAMES = 12


class Viewport(QObject):
    """Shows the frames `[first, first + span)` across `width` pixels."""

    changed = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.frames, self.first, self.span, self.width = 0, 0.0, 1.0, 1

    def set_frames(self, frames: int) -> None:
        self.frames = frames
        self.show(0, frames)

    def set_widget_width(self, width: int) -> None:
        self.width = max(width - GUTTER - MARGIN, 1)
        self.changed.emit()

    def show(self, first: float, span: float) -> None:
        self.span = max(min(max(span, _FEWEST_FRAMES), self.frames), 1)
        self.first = min(max(first, 0), max(self.frames - self.span, 0))
        self.changed.emit()

    def zoom(self, factor: float, around: float) -> None:
        """Magnify, keeping the frame `around` where it is."""
        span = min(max(self.span / factor, _FEWEST_FRAMES), max(self.frames, 1))
        self.show(around - (around - self.first) * span / self.span, span)

    def pan(self, pixels: float) -> None:
        self.show(self.first + pixels * self.span / self.width, self.span)

    def reveal(self, frame: int) -> None:
        """Turn the page, if the frame is out of view."""
        if frame + 1 <= self.first:
            self.show(frame - 0.8 * self.span, self.span)
        elif frame >= self.first + self.span:
            self.show(frame - 0.2 * self.span, self.span)

    def x_of(self, frame: float) -> float:
        return GUTTER + (frame - self.first) * self.width / self.span

    def position_at(self, x: float) -> float:
        return self.first + (x - GUTTER) * self.span / self.width

    def frame_at(self, x: float) -> int:
        return min(max(int(self.position_at(x)), 0), self.frames - 1)

    def boundary_at(self, x: float) -> int:
        return min(max(round(self.position_at(x)), 0), self.frames)

    def column_edges(self, ratio: float) -> NDArray[np.float64]:
        """Return the positions at which the device's pixel columns start, then the last's end."""
        return np.linspace(self.first, self.first + self.span, round(self.width * ratio) + 1)

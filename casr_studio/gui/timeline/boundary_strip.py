"""The frames around a boundary. A click on one makes it the first of the later segment."""

from PySide6.QtCore import QEvent, QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from casr_studio.core.labels import BACKGROUND_COLOUR
from casr_studio.gui.actions.menus import Actions
from casr_studio.gui.controllers.boundaries import BoundaryChooser, Choices
from casr_studio.gui.player.thumbnails import Thumbnails
from casr_studio.gui.state.session import Session
from casr_studio.gui.state.viewport import GUTTER
from casr_studio.gui.theme import theme
from casr_studio.gui.timeline.painting import faded, label_text

HEIGHT = 96
_TAGS, _BAR, _MARGIN = 19, 5, 12
_NOTHING_YET = "Press a label's key as an action begins. Then click here on its first frame."


class BoundaryStrip(QWidget):
    def __init__(self, session: Session, chooser: BoundaryChooser, actions: Actions) -> None:
        super().__init__(visible=False)
        self._session, self._chooser, self._actions = session, chooser, actions
        self._pointed: int | None = None
        self.thumbnails = Thumbnails(self)
        self.thumbnails.ready.connect(self.update)
        self.setFixedHeight(HEIGHT)
        self.setMouseTracking(True)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAccessibleName("The frames at the boundary")
        chooser.changed.connect(self.update)

    def box_of(self, index: int) -> QRectF:
        """Return where one of the choices' frames is drawn."""
        choices = self._chooser.choices
        width = (self.width() - GUTTER - _MARGIN) / (len(choices.frames) if choices else 1)
        return QRectF(GUTTER + index * width, _TAGS, width - 3, HEIGHT - _TAGS - _BAR - 8)

    def _frame_at(self, point: QPointF) -> int | None:
        choices = self._chooser.choices
        if choices is None:
            return None
        for place, tag in self._tags(choices):
            if tag.contains(point):
                return place
        boxes = ((frame, self.box_of(index)) for index, frame in enumerate(choices.frames))
        return next((f for f, box in boxes if box.left() <= point.x() <= box.right() + 3), None)

    def _tags(self, choices: Choices) -> list[tuple[int, QRectF]]:
        """Put each likely place's tag where its frame would begin, between the pictures."""
        middle = len(choices.frames) // 2
        origin, width = self.box_of(middle).left(), self.box_of(1).left() - self.box_of(0).left()
        lefts = (origin + width * (at - choices.boundary) / choices.apart for at in choices.places)
        return [
            (place, QRectF(left, 1, 56, _TAGS - 3))
            for place, left in zip(choices.places, lefts, strict=True)
        ]

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pointed = self._frame_at(event.position())
        self.update()

    def leaveEvent(self, event: QEvent) -> None:
        self._pointed = None
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        frame = self._frame_at(event.position())
        if frame is not None and event.button() == Qt.MouseButton.LeftButton:
            self._chooser.choose(frame)

    def paintEvent(self, event: QPaintEvent) -> None:
        choices = self._chooser.choices
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.fillRect(QRectF(0, HEIGHT - 2, self.width(), 1), QColor(theme().line))
            painter.setPen(QColor(theme().faint))
            if choices is None:
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, _NOTHING_YET)
                return
            self._draw_question(painter, choices)
            small = self.font()
            small.setPointSizeF(small.pointSizeF() * 0.86)
            painter.setFont(small)
            for index, frame in enumerate(choices.frames):
                if frame is not None:
                    self._draw_frame(painter, choices, frame, self.box_of(index))
            self._draw_tags(painter, choices)

    def _draw_question(self, painter: QPainter, choices: Choices) -> None:
        name = label_text(choices.after or choices.before)
        name = painter.fontMetrics().elidedText(name, Qt.TextElideMode.ElideRight, GUTTER - 24)
        lines = ("Click the first", "frame of" if choices.after else "frame after", name)
        for number, line in enumerate(lines):
            painter.setPen(QColor(theme().text if line is name else theme().faint))
            painter.drawText(QPointF(12, 36 + 17 * number), line)

    def _draw_frame(self, painter: QPainter, choices: Choices, frame: int, box: QRectF) -> None:
        painter.fillRect(box, QColor(theme().well))
        image = self.thumbnails.image(frame, 0)
        if image is not None:
            size = QSizeF(image.size()).scaled(box.size(), Qt.AspectRatioMode.KeepAspectRatio)
            whole = QRectF(QPointF(), size)
            whole.moveCenter(box.center())
            whole.moveTop(box.top())
            painter.drawImage(whole, image)
        else:
            painter.setPen(QColor(theme().faint))
            painter.drawText(box, Qt.AlignmentFlag.AlignCenter, f"{frame:,}")
        self._draw_offset(painter, frame - choices.boundary, box)
        # The colours show the result of a click before it is made.
        boundary = choices.boundary if self._pointed is None else self._pointed
        label = choices.after if frame >= boundary else choices.before
        colour = self._session.colours.get(label, BACKGROUND_COLOUR) if label else theme().line
        painter.fillRect(QRectF(box.left(), box.bottom() + 1, box.width(), _BAR), QColor(colour))
        if frame in (choices.boundary, self._pointed):
            ink = theme().accent if frame == choices.boundary else theme().warning
            painter.setPen(QPen(QColor(ink), 3))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRoundedRect(box.adjusted(1, 1, -1, -1), 2, 2)

    def _draw_offset(self, painter: QPainter, frames: int, box: QRectF) -> None:
        """The strip lies over the timeline, whose times are not its own."""
        timebase = self._session.media.timebase
        text = f"{frames:+,}" if timebase.times is None else f"{frames / timebase.fps:+.1f} s"
        text = text.replace("-", "\N{MINUS SIGN}") if frames else "as it is"
        corner = QRectF(box.left(), box.bottom() - 14, 0, 14)
        corner.setWidth(painter.fontMetrics().horizontalAdvance(text) + 8)
        painter.fillRect(corner, faded(theme().panel, 215))
        painter.setPen(QColor(theme().text))
        painter.drawText(corner, Qt.AlignmentFlag.AlignCenter, text)

    def _draw_tags(self, painter: QPainter, choices: Choices) -> None:
        for rank, (_, tag) in enumerate(self._tags(choices), 1):
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(theme().chosen))
            painter.drawRoundedRect(tag, 3, 3)
            painter.fillRect(QRectF(tag.left(), 1, 2, _TAGS + 6), QColor(theme().accent))
            painter.setPen(QColor(theme().text))
            key = self._actions.key_text(f"place_{rank}")
            painter.drawText(tag, Qt.AlignmentFlag.AlignCenter, key)

"""The clips of a page, each playing in a loop."""

import time
from typing import NamedTuple

from PySide6.QtCore import QPoint, QPointF, QRect, QRectF, QSize, QSizeF, Qt, QTimer, Signal
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QCursor,
    QHideEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
    QShowEvent,
)
from PySide6.QtWidgets import QSizePolicy, QWidget

from casr_studio.core.labels import BACKGROUND_COLOUR
from casr_studio.gui.controllers.bundle import Controllers
from casr_studio.gui.controllers.navigation import clock
from casr_studio.gui.gallery.reels import Reel, Reels
from casr_studio.gui.state.gallery_page import Seen
from casr_studio.gui.theme import ink_on, theme
from casr_studio.gui.timeline.painting import faded, label_text
from casr_studio.workflows.gallery import Clip, Listing

_GAP, _RIM, _BAR, _CAPTION = 6, 3, 3, 22
_USUAL_WIDTH, _LEAST_USUAL_COLUMNS = 380, 4
_MOST_ROWS, _MOST_COLUMNS = 5, 8
_REST_SECONDS = 0.25
"""The last picture stays for so long, which shows where the loop ends."""
_LONGEST_TICK_SECONDS = 0.1
"""After a stall the clips go on from where they were, so that no part goes unseen."""
# Video is judged against a dark surround in either theme.
_SURROUND, _FAINT = QColor("#101216"), QColor("#aab2bd")


class _Tile(NamedTuple):
    clip: Clip
    box: QRect
    is_example: bool
    continues: bool
    """Whether it starts where the clip before it stops."""


class ClipGrid(QWidget):
    """It draws the controller's page, and tells it what has really been on the screen."""

    menu_requested = Signal(object, QPoint)

    def __init__(self, controllers: Controllers) -> None:
        super().__init__()
        self._gallery, self._session = controllers.gallery, controllers.session
        self._player = controllers.player
        self.reels, self.speed, self.message = Reels(self), 1.0, ""
        self.tiles: list[_Tile] = []
        self._zoom, self._columns, self._aspect = 0, 1, 4 / 3
        self._seconds: dict[Clip, float] = {}
        self._drawn: dict[Clip, int] = {}
        self._looks: dict[Clip, object] = {}
        self._clicked: tuple[Clip, dict[Clip, str | None]] | None = None
        self._ticked = time.monotonic()
        self._timer = QTimer(self, interval=33)
        self._timer.timeout.connect(self._tick)
        self.setMouseTracking(True)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setAccessibleName("Clips")
        self._gallery.changed.connect(self._arrange)

    def box_of(self, clip: Clip) -> QRect:
        return next(tile.box for tile in self.tiles if tile.clip == clip and not tile.is_example)

    def point_at(self, clip: Clip | None) -> None:
        self._gallery.pointed = clip
        self._repaint_changes()

    def move_pointer(self, columns: int, rows: int) -> None:
        clips, pointed = self._gallery.page.clips, self._gallery.pointed
        if pointed in clips:
            index = clips.index(pointed) + columns + rows * self._columns
            self.point_at(clips[index] if 0 <= index < len(clips) else pointed)

    def zoom(self, steps: int) -> None:
        """Show a row fewer for each step, and so larger clips."""
        rows = min(max(self._rows - steps, 1), _MOST_ROWS)
        self._zoom += self._rows - rows
        self._fit()

    @property
    def _rows(self) -> int:
        width = min(_USUAL_WIDTH, self.width() / _LEAST_USUAL_COLUMNS)
        usual = min(round(self.height() / (width / self._aspect + _CAPTION + _GAP)), _MOST_ROWS)
        return min(max(usual - self._zoom, 1), _MOST_ROWS)

    def _fit(self) -> None:
        """Have as many clips on a page as fill the rows."""
        size = self._player.video_size
        self._aspect = size.width() / size.height() if not size.isEmpty() else 4 / 3
        width = self._aspect * max(1, self.height() / self._rows - _CAPTION - _GAP) + _GAP
        columns = min(max(round(self.width() / width), 2), _MOST_COLUMNS)
        self._gallery.resize(self._rows * columns)
        self._arrange()

    def _arrange(self) -> None:
        gallery = self._gallery
        if not self.isVisible():
            return
        clips, is_alike = gallery.page.clips, gallery.page.query.listing is Listing.ALIKE
        example = gallery.ranked.example if gallery.ranked and is_alike and clips else None
        shown = [example, *clips] if example else clips
        count = max(len(shown), gallery.size)
        self._columns = max(range(1, count + 1), key=lambda own: self._picture(count, own).width())
        picture = self._picture(count, self._columns)
        step = picture + QSize(2 * _RIM + _GAP, _RIM + _CAPTION + _GAP)
        rows = -(-count // self._columns)
        left = (self.width() + _GAP - self._columns * step.width()) // 2
        top = (self.height() + _GAP - rows * step.height()) // 2
        tiles = []
        for index, clip in enumerate(shown):
            row, column = divmod(index, self._columns)
            corner = QPoint(left + column * step.width(), top + row * step.height())
            is_example = example is not None and index == 0
            box, last = QRect(corner, step - QSize(_GAP, _GAP)), shown[index - 1]
            continues = index > 0 and (last.recording, last.stop) == (clip.recording, clip.start)
            tiles.append(_Tile(clip, box, is_example, continues))
        if tiles != self.tiles:
            self.tiles = tiles
            self._seconds = {clip: at for clip, at in self._seconds.items() if clip in shown}
            self._drawn = {clip: at for clip, at in self._drawn.items() if clip in shown}
            self.update()
        if gallery.pointed not in clips:
            under = self._tile_at(self.mapFromGlobal(QCursor.pos())) if self.underMouse() else None
            gallery.pointed = (
                under.clip if under and under.clip in clips else next(iter(clips), None)
            )
        self.reels.want(shown, gallery.upcoming, picture * self.devicePixelRatioF())
        self._repaint_changes()

    def _picture(self, count: int, columns: int) -> QSize:
        width = (self.width() + _GAP) / columns - _GAP - 2 * _RIM
        height = (self.height() + _GAP) / -(-count // columns) - _GAP - _RIM - _CAPTION
        width = max(16, min(width, height * self._aspect))
        return QSize(int(width) // 2 * 2, max(2, int(width / self._aspect) // 2 * 2))

    def _repaint_changes(self) -> None:
        gallery, looks = self._gallery, dict[Clip, object]()
        for clip, box, *_ in self.tiles:
            looks[clip] = (gallery.page.answers.get(clip, 0), clip == gallery.pointed)
            if looks[clip] != self._looks.get(clip):
                self.update(box)
        self._looks = looks

    def _tick(self) -> None:
        now = time.monotonic()
        passed, self._ticked = min(now - self._ticked, _LONGEST_TICK_SECONDS), now
        moved = set()
        for clip, box, *_ in self.tiles:
            reel = self.reels.get(clip)
            if reel is None:
                continue
            if clip not in self._drawn:
                self.update(box)
                continue
            # Time moves on only from a picture that has been drawn.
            if clip not in moved and self._drawn[clip] == self._index(clip, reel):
                moved.add(clip)
                seconds = self._seconds.get(clip, 0) + passed * self.speed
                has_ended = self._drawn[clip] == len(reel.images) - 1
                is_over = has_ended and seconds > clip.seconds + _REST_SECONDS * self.speed
                self._seconds[clip] = 0 if is_over else seconds
            if self._drawn[clip] != self._index(clip, reel):
                self.update(_picture_in(box))
            is_whole = self._drawn[clip] == len(reel.images) - 1
            seen = Seen.WHOLE if is_whole else Seen.PARTLY
            self._gallery.note_seen(clip, seen if reel.images else Seen.NOTHING_TO_SEE)

    def _index(self, clip: Clip, reel: Reel) -> int:
        count = len(reel.images)
        return min(int(self._seconds.get(clip, 0) / clip.seconds * count), count - 1)

    def showEvent(self, event: QShowEvent) -> None:
        self._timer.start()
        self._fit()

    def hideEvent(self, event: QHideEvent) -> None:
        self._timer.stop()
        self.tiles, self._seconds, self._drawn = [], {}, {}
        self.reels.clear()

    def resizeEvent(self, event: QResizeEvent) -> None:
        # A notice that comes or goes must not take a clip from under the user's eyes.
        if self.isVisible() and event.size().width() != event.oldSize().width():
            self._fit()
        self._arrange()

    def _tile_at(self, point: QPoint) -> _Tile | None:
        return next((tile for tile in self.tiles if tile.box.contains(point)), None)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if (tile := self._tile_at(event.position().toPoint())) and not tile.is_example:
            self.point_at(tile.clip)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        tile, self._clicked = self._tile_at(event.position().toPoint()), None
        if tile and not tile.is_example and event.button() == Qt.MouseButton.LeftButton:
            self._clicked = tile.clip, dict(self._gallery.page.answers)
            self.point_at(tile.clip)
            self._gallery.answer(tile.clip, None)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        tile = self._tile_at(event.position().toPoint())
        if tile and event.button() == Qt.MouseButton.LeftButton:
            if self._clicked and self._clicked[0] == tile.clip:  # Its first half was no verdict.
                self._gallery.page.answers = self._clicked[1]
            self._gallery.show_on_timeline(tile.clip)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if (tile := self._tile_at(event.pos())) and not tile.is_example:
            self.point_at(tile.clip)
            self.menu_requested.emit(tile.clip, event.globalPos())

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if not self.tiles:
                painter.setPen(QColor(theme().faint))
                margin = max(20, (self.width() - 620) // 2)
                painter.drawText(
                    self.rect().adjusted(margin, 0, -margin, 0), _WRAPPED, self.message
                )
            for tile in self.tiles:
                due = event.region().intersected(tile.box)
                if not due.isEmpty():
                    if not _picture_in(tile.box).contains(due.boundingRect()):
                        self._draw_card(painter, tile)
                    self._draw_picture(painter, tile)

    def _verdict(self, tile: _Tile) -> tuple[QColor | None, str]:
        """Return the colour of a tile's card, unless it is plain, and the words in its corner."""
        clip, gallery, colours = tile.clip, self._gallery, self._session.colours
        label, answers = gallery.label.name if gallery.label else "", gallery.page.answers
        if tile.is_example:
            return QColor(colours.get(label, BACKGROUND_COLOUR)), "Your example"
        if clip not in answers:
            is_extra = gallery.page.query.listing is Listing.SUGGESTIONS and not clip.suggested
            return None, "checked before" if clip.checked else "not suggested" * is_extra
        if (answer := answers[clip]) is None:
            return QColor(
                theme().danger
            ), "✕ What is it?" if clip.needs_answer else f"✕ not {label}"
        return QColor(colours.get(answer, BACKGROUND_COLOUR)), f"→ {label_text(answer)}"

    def _draw_card(self, painter: QPainter, tile: _Tile) -> None:
        (fill, words), clip = self._verdict(tile), tile.clip
        is_pointed = clip == self._gallery.pointed and not tile.is_example
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setBrush(fill or QColor(theme().chosen if is_pointed else theme().panel))
        rim = QColor(theme().text if fill else theme().accent)
        painter.setPen(QPen(rim, 2) if is_pointed else Qt.PenStyle.NoPen)
        painter.drawRoundedRect(QRectF(tile.box).adjusted(1, 1, -1, -1), 5, 5)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        line = tile.box.adjusted(8, tile.box.height() - _CAPTION, -8, -1)
        metrics, timebase = self.fontMetrics(), clip.media.timebase
        words = metrics.elidedText(words, Qt.TextElideMode.ElideRight, line.width() * 2 // 3)
        painter.setPen(ink_on(fill) if fill else QColor(theme().faint))
        painter.drawText(line, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter, words)
        is_timed = timebase.times is not None
        at = (
            clock(float(timebase.seconds(clip.start)))[:-4] if is_timed else f"frame {clip.start:,}"
        )
        room = line.width() - metrics.horizontalAdvance(f"{words}   ")
        where = "… continued" if tile.continues else clip.recording
        place = metrics.elidedText(f"{where}  {at}", Qt.TextElideMode.ElideLeft, room)
        painter.drawText(line, Qt.AlignmentFlag.AlignVCenter, place)

    def _draw_picture(self, painter: QPainter, tile: _Tile) -> None:
        clip, box, reel = tile.clip, _picture_in(tile.box), self.reels.get(tile.clip)
        painter.fillRect(box, _SURROUND)
        if reel is not None:
            self._drawn[clip] = index = self._index(clip, reel)
        if reel is None or not reel.images:
            painter.setPen(_FAINT)
            painter.drawText(
                box.adjusted(8, 0, -8, 0), _WRAPPED, reel.problem if reel else "Loading…"
            )
            return
        image = reel.images[index]
        size = QSizeF(image.size()).scaled(QSizeF(box.size()), Qt.AspectRatioMode.KeepAspectRatio)
        corner = QRectF(box).center() - QPointF(size.width(), size.height()) / 2
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(QRect(corner.toPoint(), size.toSize()), image)
        if not tile.is_example and self._gallery.page.answers.get(clip, "") is None:
            painter.fillRect(box, faded("#101216", 110))
        played = box.width() * (index + 1) // len(reel.images)
        is_seen = tile.is_example or self._gallery.page.seen.get(clip) is Seen.WHOLE
        bar = QRect(box.left(), box.bottom() + 1 - _BAR, played, _BAR)
        painter.fillRect(bar, faded("#aab2bd", 90) if is_seen else QColor(theme().accent))


_WRAPPED = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap


def _picture_in(box: QRect) -> QRect:
    return box.adjusted(_RIM, _RIM, -_RIM, -_CAPTION)

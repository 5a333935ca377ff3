"""The tracks, one lane each, and editing them with the mouse."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from PySide6.QtCore import QPoint, QPointF, QRectF, Qt, QVariantAnimation, Signal
from PySide6.QtGui import QColor, QContextMenuEvent, QMouseEvent, QPainter, QPixmap, QResizeEvent
from PySide6.QtWidgets import QApplication

from casr_studio.analysis.differences import Span, disagreements
from casr_studio.core import edits
from casr_studio.core.labels import BACKGROUND_COLOUR
from casr_studio.core.segmentation import Ints, Segmentation
from casr_studio.core.tracks import Role
from casr_studio.core.words import counted
from casr_studio.gui.controllers.bundle import Controllers
from casr_studio.gui.state.lanes import Lane
from casr_studio.gui.state.viewport import GUTTER
from casr_studio.gui.theme import theme
from casr_studio.gui.timeline import painting
from casr_studio.gui.timeline.strip import Strip

_LOWEST, _TALLEST, _GAP, _DOUBT_HEIGHT = 32, 52, 6, 13
_ALONE = 44
_GRAB_PIXELS = 5


@dataclass
class _Drag:
    """A drag in a lane: it moves `boundary`, or else marks a span, or in other lanes scrubs."""

    start_x: float
    anchor: int
    editing: bool
    boundary: int | None = None
    position: int | None = None


class Lanes(Strip):
    boundary_shown = Signal(object)
    label_requested = Signal()
    menu_requested = Signal(object, QPoint)

    def __init__(self, controllers: Controllers) -> None:
        session = controllers.session
        super().__init__(session, controllers.player, controllers.viewport)
        self._editor, self._navigator = controllers.editor, controllers.navigator
        self._watching, self._only_editable = controllers.watching, False
        self._last_frame = 0
        self._drag: _Drag | None = None
        self._differences: tuple[object, ArrayLike] = (None, [])
        self._lane_pictures: dict[str, tuple[object, QPixmap]] = {}
        self.highlighted: list[Span] = []
        self._glow = QVariantAnimation(self, startValue=170, endValue=0, duration=1200)
        self._glow.valueChanged.connect(self.update)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName("Timeline")
        session.tracks_changed.connect(self._fit_lanes)
        self.player.moved.connect(self._repaint_passed)
        self._watching.changed.connect(self.update)
        session.resuggested.connect(self._highlight)
        session.media_changed.connect(self._abandon_drag)

    @property
    def shown(self) -> list[Lane]:
        lanes = self.session.lanes
        return [lane for lane in lanes if lane.role.editable] if self._only_editable else lanes

    def show_only_editable(self, only: bool) -> None:
        self._only_editable = only
        self._fit_lanes()

    def lane_area(self, name: str) -> QRectF:
        lanes = self.shown
        height = min(max((self.height() - _DOUBT_HEIGHT) // len(lanes), _LOWEST), _TALLEST)
        index = [lane.name for lane in lanes].index(name)
        return QRectF(GUTTER, index * height + _GAP, self.view.width, height - _GAP)

    def _lane_at(self, y: float) -> Lane | None:
        areas = ((lane, self.lane_area(lane.name)) for lane in self.shown)
        return next((lane for lane, a in areas if a.top() - _GAP <= y <= a.bottom()), None)

    def _fit_lanes(self) -> None:
        height = _ALONE if len(self.shown) == 1 else _LOWEST
        self.setMinimumHeight(len(self.shown) * height + _DOUBT_HEIGHT)
        self.outdate()

    def _highlight(self, spans: list[Span]) -> None:
        self.highlighted = spans
        self._glow.stop()
        if spans:
            self._glow.start()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.view.set_widget_width(self.width())

    def picture(self, painter: QPainter) -> None:
        """Draw the lanes, keeping the picture of each that an edit left as it was."""
        session, view, drag, ratio = self.session, self.view, self._drag, self.devicePixelRatioF()
        pictures, self._lane_pictures = self._lane_pictures, {}
        for lane in self.shown:
            area, active = self.lane_area(lane.name), lane.name == session.track
            if active and drag and drag.boundary and drag.position is not None:
                moved = edits.move_boundary(lane.segmentation, drag.boundary, drag.position)
                lane = replace(lane, segmentation=moved.segmentation)
            looks = (view.first, view.span, area.size(), ratio, theme(), session.colours, active)
            key = (*vars(lane).values(), *looks)
            if pictures.get(lane.name, (None,))[0] != key:
                draw = partial(self._draw_lane, lane, area.translated(0, _GAP - area.top()))
                pictures[lane.name] = (key, self.drawn(int(area.height()) + _GAP, draw))
            self._lane_pictures[lane.name] = pictures[lane.name]
            painter.drawPixmap(QPointF(0, area.top() - _GAP), pictures[lane.name][1])
        self._draw_findings(painter, view.column_edges(ratio))

    def _draw_lane(self, lane: Lane, area: QRectF, painter: QPainter) -> None:
        labels, colours = lane.segmentation, self.session.colours
        edges = self.view.column_edges(self.devicePixelRatioF())
        self._draw_header(painter, area, lane)
        painting.draw_strip(painter, area, edges, labels, colours, lane.settled)
        painting.draw_names(painter, area, self.view, labels, colours, lane.settled)
        if not len(labels) and lane.name == self.session.track:
            painter.setPen(QColor(theme().faint))
            painter.drawText(area, Qt.AlignmentFlag.AlignCenter, self._invitation())
        self._draw_points(painter, area, lane)

    def _invitation(self) -> str:
        if self.session.labels:
            return "Enter plays the video. Press a label's key as each action begins"
        return "Press T and type an action's name to start it here, or drag over a span first"

    def _draw_header(self, painter: QPainter, area: QRectF, lane: Lane) -> None:
        active = lane.name == self.session.track
        if active:
            painter.fillRect(QRectF(4, area.top(), 3, area.height()), QColor(theme().accent))
        name, small = self.font(), self.font()
        name.setWeight(name.Weight.DemiBold)
        small.setPointSizeF(small.pointSizeF() * 0.86)
        caption = _caption(lane)
        lines = [
            (name, theme().accent if active else theme().text, lane.title, -2 if caption else 4),
            (small, theme().warning if lane.seen else theme().faint, caption, 11),
        ]
        for font, colour, text, drop in lines:
            painter.setFont(font)
            painter.setPen(QColor(colour))
            text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, GUTTER - 16)
            painter.drawText(QPointF(12, area.center().y() + drop), text)
        painter.setFont(self.font())

    def _draw_points(self, painter: QPainter, area: QRectF, lane: Lane) -> None:
        # Points that share a pixel are drawn once.
        columns = {round(self.view.x_of(point.frame + 0.5)): point.label for point in lane.points}
        for x, label in columns.items():
            if area.left() <= x <= area.right():
                colour = QColor(self.session.colours.get(label, BACKGROUND_COLOUR))
                painting.draw_diamond(painter, QPointF(x, area.top() + 2), colour)

    def _draw_findings(self, painter: QPainter, edges: painting.Edges) -> None:
        """Mark disagreements above the second compared lane, and habits under the prediction."""
        session = self.session
        if not self._only_editable and (pair := session.compared):
            key = (pair[0].segmentation, pair[1].segmentation)
            if key != self._differences[0]:
                self._differences = (key, np.array(disagreements(*key)))
            area = self.lane_area(pair[1].name)
            line = QRectF(area.left(), area.top() - 5, area.width(), 4)
            painting.draw_spans(painter, line, edges, self._differences[1], QColor(theme().accent))
        if not self._only_editable and (habits := self._navigator.habits()):
            last = [lane for lane in session.lanes if lane.role is Role.PREDICTION][-1]
            area = self.lane_area(last.name)
            line = QRectF(area.left(), area.bottom() - 3, area.width(), 3)
            painting.draw_spans(painter, line, edges, habits, QColor(theme().danger))
        if session.doubt is not None and session.doubt.any():
            top = self.lane_area(session.lanes[-1].name).bottom() + 1
            area = QRectF(GUTTER, top, self.view.width, _DOUBT_HEIGHT - 1)
            painting.draw_doubt(painter, area, edges, session.doubt)
            small = self.font()
            small.setPointSizeF(small.pointSizeF() * 0.86)
            painter.setFont(small)
            painter.setPen(QColor(theme().warning))
            painter.drawText(QPointF(12, area.bottom() - 1), "doubt")

    def _repaint_passed(self, frame: int) -> None:
        start, stop = sorted([self._last_frame, frame])
        self._last_frame = frame
        if span := self._editor.running_span():
            start = min(start, span[0])  # Its name appears once it is wide enough.
        self.update(self.span_area(start, stop + 1).toAlignedRect())

    def _draw_progress(self, painter: QPainter) -> None:
        """Show what a key or Enter would take: the running label, and the frames that played."""
        lane = self.lane_area(self.session.track)
        if span := self._editor.running_span():
            start, stop, label = span
            colour = self.session.colours.get(label, theme().well)
            painter.save()
            painter.setClipRect(self.span_area(start, stop) & lane, Qt.ClipOperation.IntersectClip)
            painter.fillRect(lane, QColor(colour))
            # Its name is written again, just where the fill has covered it.
            first, last = edits.span_at(self._editor.shown, start - 1)
            whole = [(first, max(last, stop), label, "")]
            running = Segmentation.from_segments(self.session.frames, whole)
            painting.draw_names(painter, lane, self.view, running, self.session.colours, None)
            painter.restore()
        for start, stop in self._watching.spans:
            area = self.span_area(start, stop)
            line = QRectF(area.left(), lane.top() - 4, area.width(), 3)
            painter.fillRect(line, QColor(theme().text))

    def overlay(self, painter: QPainter) -> None:
        if self.session.corrections:
            self._draw_progress(painter)
        if self._glow.state() is self._glow.State.Running and self.session.corrections:
            edges = self.view.column_edges(self.devicePixelRatioF())
            colour = painting.faded("#ffffff", self._glow.currentValue())
            area = self.lane_area(self.session.track)
            painting.draw_spans(painter, area, edges, self.highlighted, colour)

    def _nearest(self, frames: Ints, x: float) -> int | None:
        """Return the nearest of some frames, if the pointer is within reach of it."""
        if not len(frames):
            return None
        nearest = int(frames[np.abs(frames - self.view.position_at(x)).argmin()])
        return nearest if abs(self.view.x_of(nearest) - x) <= _GRAB_PIXELS else None

    def _snapped(self, x: float) -> int:
        """Snap to the playhead and to the other lanes' boundaries, unless Shift is held."""
        if not QApplication.keyboardModifiers() & Qt.KeyboardModifier.ShiftModifier:
            moving = self._drag is not None and self._drag.boundary is not None
            lanes = [a for a in self.session.lanes if not moving or a.name != self.session.track]
            targets = np.concatenate(
                [[self.player.frame], *(a.segmentation.boundaries for a in lanes)]
            )
            if moving and self._drag:
                targets = targets[targets != self._drag.boundary]
            if (target := self._nearest(targets, x)) is not None:
                return target
        return self.view.boundary_at(x)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        x, lane = event.position().x(), self._lane_at(event.position().y())
        if lane is None or event.button() != Qt.MouseButton.LeftButton:
            return
        if x < GUTTER and lane.role.editable:
            self.session.set_track(lane.name)
        elif x >= GUTTER:
            editing = lane.name == self.session.track
            self.player.pause()
            self._drag = _Drag(x, self._snapped(x), editing)
            if editing:
                self._drag.boundary = self._nearest(lane.segmentation.boundaries[1:-1], x)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        x, lane = event.position().x(), self._lane_at(event.position().y())
        if self._drag:
            if self.dragging or abs(x - self._drag.start_x) > 2:
                self.drag_to(x)
            return
        inside = lane is not None and x >= GUTTER
        grabs = inside and lane and lane.name == self.session.track
        if grabs and lane and self._nearest(lane.segmentation.boundaries[1:-1], x) is not None:
            self.setCursor(Qt.CursorShape.SplitHCursor)
        else:
            self.unsetCursor()
        index = lane.segmentation.index_at(self.view.frame_at(x)) if inside and lane else None
        if lane and index is not None:
            start, stop, label, note = lane.segmentation[index]
            self.session.hinted.emit(
                f"{label or 'Blank'}: frames {start:,} to {stop - 1:,}. {note}"
            )
        elif lane and x < GUTTER:
            choosable = lane.role.editable and lane.name != self.session.track
            clicks = f"{'click to edit it, ' if choosable else ''}right-click for more"
            self.session.hinted.emit(f"{lane.model or lane.title}: {clicks}.")

    def dragged(self, x: float) -> None:
        drag = self._drag
        if drag is None:
            return
        if not drag.editing:
            self.player.scrub(self.view.frame_at(x))
        elif drag.boundary is None:
            start, stop = sorted([drag.anchor, self._snapped(x)])
            self.session.set_marks(*((start, stop) if start < stop else (None, None)))
            self.boundary_shown.emit(self._snapped(x))
        elif drag.boundary in (edges := self._editor.shown.boundaries):
            index = int(np.searchsorted(edges, drag.boundary))
            drag.position = int(np.clip(self._snapped(x), edges[index - 1], edges[index + 1]))
            self.boundary_shown.emit(drag.position)
            self.outdate()
        else:
            self._abandon_drag()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        drag, moved = self._drag, self.dragging
        if drag is None or event.button() != Qt.MouseButton.LeftButton:
            return
        self._abandon_drag()
        if not moved or not drag.editing:
            frame = self.view.frame_at(event.position().x())
            self._navigator.go(frame if drag.boundary is None else drag.boundary)
            if drag.editing and self._editor.shown.label_at(self.player.frame):
                self._editor.select_segment()
            elif drag.editing:
                self.session.set_marks(None, None)
        elif drag.boundary is not None and drag.position is not None:
            self._editor.move_boundary(drag.boundary, drag.position)
            self._navigator.go(drag.position)
        elif self.session.mark_in is not None:
            self._navigator.go(self.session.mark_in)
            self.session.hinted.emit("Press a label's key or click a label to paint this span.")

    def _abandon_drag(self) -> None:
        self._drag = None
        self.end_drag()
        self.boundary_shown.emit(None)
        self.outdate()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Relabel a segment of the edited lane, or copy another lane's segment into it."""
        x, lane = event.position().x(), self._lane_at(event.position().y())
        if lane is None or x < GUTTER or event.button() != Qt.MouseButton.LeftButton:
            return
        index = lane.segmentation.index_at(self.view.frame_at(x))
        if lane.name == self.session.track:
            self.label_requested.emit()
        elif index is not None:
            self._editor.paint(*lane.segmentation[index][:3])

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if lane := self._lane_at(event.pos().y()):
            editing = lane.name == self.session.track and event.pos().x() >= GUTTER
            if editing:
                self._navigator.go(self.view.frame_at(event.pos().x()))
            self.menu_requested.emit(None if editing else lane, event.globalPos())


def _caption(lane: Lane) -> str:
    if lane.seen:
        return "trained on this one"
    if lane.settled is not None:
        share = lane.settled.labelled_frames / lane.settled.length
        return f"{int(100 * share)}% reviewed"
    if lane.counts and lane.counts.frames:
        scores = lane.counts.scores()
        return f"F1@50 {scores.f1_50:.0f} · CED {scores.ced:.1f}"
    segments = counted(len(lane.segmentation.without_blank()), "segment")
    return f"the truth · {segments}" if lane.is_truth and lane.name != "Truth" else segments

"""The line above the picture: the label at the playhead, and what else it could be."""

from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from casr_studio.core.labels import BACKGROUND_COLOUR
from casr_studio.gui.actions.menus import Actions
from casr_studio.gui.controllers.bundle import Controllers
from casr_studio.gui.theme import ink_on, theme
from casr_studio.gui.timeline.painting import label_text

_HEIGHT, _GAP = 36, 8
_SECONDS_AHEAD = 3.0


class Chip(NamedTuple):
    key: str
    label: str
    note: str


class Captions(QWidget):
    """`label` is what a key or Enter would record at the playhead, and `state` says why."""

    def __init__(self, controllers: Controllers, actions: Actions) -> None:
        super().__init__()
        self._controllers, self._actions = controllers, actions
        self.label: str | None = None
        self.state = ""
        self.chips: list[Chip] = []
        self.setFixedHeight(_HEIGHT)
        self.setAccessibleName("The label at the playhead")
        session, player = controllers.session, controllers.player
        for signal in (player.moved, session.tracks_changed, session.marks_changed):
            signal.connect(self._follow)

    def _follow(self) -> None:
        c, layers = self._controllers, self._controllers.session.corrections
        if layers is None or layers.shown.length != c.session.frames:
            return
        frame, running = min(c.player.frame, layers.shown.length - 1), c.editor.running_span()
        label, state, chips = layers.shown.label_at(frame), "", []
        if running and running[1] > frame:
            label, state = running[2], "until your next key"
            if len(layers.suggestion):
                chips = [Chip(self._actions.key_text("accept_and_next"), "", "back to suggestions")]
        elif layers.settled.index_at(frame) is not None:
            state = "reviewed"
        elif label is not None:
            state, chips = "suggested", self._suggested(frame)
            if c.session.doubt is not None:
                doubt = float(c.session.doubt[slice(*layers.piece_at(frame))].mean())
                state += f", {5 * round(20 * (1 - doubt))}% sure"
        if (label, state, chips) != (self.label, self.state, self.chips):
            self.label, self.state, self.chips = label, state, chips
            self.update()

    def _suggested(self, frame: int) -> list[Chip]:
        """Offer the model's other labels, each after its key, and name what comes next."""
        c, chips = self._controllers, []
        for rank, (label, share) in enumerate(c.editor.alternatives()[:3], 1):
            key = self._actions.key_text(f"alternative_{rank}")
            chips.append(Chip(key, label_text(label), f"{share:.0%}"))
        shown = c.editor.shown
        index = shown.index_at(frame)
        if index is not None and index + 1 < len(shown):
            following = shown[index + 1]
            if following.start - frame <= c.session.media.timebase.frames_in(_SECONDS_AHEAD):
                chips.append(Chip("", label_text(following.label), "comes next"))
        return chips

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = self._controllers.session.colours
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            large = QFont(self.font())
            large.setPointSizeF(large.pointSizeF() * 1.25)
            large.setWeight(QFont.Weight.DemiBold)
            painter.setFont(large)
            fill = QColor(
                colours.get(self.label, BACKGROUND_COLOUR) if self.label else theme().well
            )
            ink = ink_on(fill) if self.label else QColor(theme().faint)
            x = self._pill(painter, _GAP, label_text(self.label), fill, ink, 28) + _GAP
            painter.setFont(self.font())
            x = self._text(painter, x, self.state, theme().faint) + 2 * _GAP
            for key, label, note in self.chips:
                if key:
                    raised, text = QColor(theme().raised), QColor(theme().text)
                    x = self._pill(painter, x, key, raised, text, 20) + 5
                if label in colours:
                    painter.setPen(Qt.PenStyle.NoPen)
                    painter.setBrush(QColor(colours[label]))
                    painter.drawEllipse(QPointF(x + 4.5, _HEIGHT / 2), 4.5, 4.5)
                    x += 13
                x = self._text(painter, x, label, theme().text) + (4 if label else 0)
                x = self._text(painter, x, note, theme().faint) + 2 * _GAP

    def _elided(self, painter: QPainter, text: str) -> tuple[str, float]:
        metrics = QFontMetricsF(painter.font())
        text = metrics.elidedText(" ".join(text.split()), Qt.TextElideMode.ElideRight, 220)
        return text, metrics.horizontalAdvance(text)

    def _text(self, painter: QPainter, x: float, text: str, colour: str) -> float:
        """Draw text, if all of it fits, and return where it ends."""
        text, width = self._elided(painter, text)
        if x + width <= self.width():
            painter.setPen(QColor(colour))
            painter.drawText(QRectF(x, 0, width + 1, _HEIGHT), Qt.AlignmentFlag.AlignVCenter, text)
        return x + width

    def _pill(
        self, painter: QPainter, x: float, text: str, fill: QColor, ink: QColor, height: int
    ) -> float:
        text, width = self._elided(painter, text)
        box = QRectF(x, (_HEIGHT - height) / 2, width + height * 0.7, height)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(fill)
        painter.drawRoundedRect(box, 5, 5)
        painter.setPen(ink)
        painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)
        return box.right()

"""How right the model has been on new recordings, and what is most worth labelling next."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen, QShowEvent
from PySide6.QtWidgets import QGridLayout, QPushButton, QSizePolicy, QTreeWidgetItem, QWidget

from casr_studio.core.labels import BACKGROUND_COLOUR
from casr_studio.core.progress import Monitor
from casr_studio.core.words import counted
from casr_studio.gui.controllers.navigation import Navigator
from casr_studio.gui.jobs.newest_only import NewestOnly
from casr_studio.gui.state.session import Session
from casr_studio.gui.theme import theme
from casr_studio.gui.widgets import menu_text, plain_list, swatch, text_label, tooltip
from casr_studio.project.project import Project
from casr_studio.workflows.review import review_queue
from casr_studio.workflows.track_record import TrackRecord, track_record, verdict


class TrackRecordPanel(QWidget):
    def __init__(self, session: Session, navigator: Navigator) -> None:
        super().__init__()
        self._session, self._next = session, ""
        self.summary = text_label(wrap=True)
        self.summary.setToolTip(
            "Each finished recording is compared with the suggestion that it had before you "
            "began.\nWhat you accepted counts as right."
        )
        self.labels, self.trend = plain_list(["", ""], header=False), Trend()
        self.labels.setSelectionMode(self.labels.SelectionMode.NoSelection)
        self.next = QPushButton()
        self.next.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.next.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.next.setToolTip(
            "The model is least sure of this recording, so your labels there teach it most.\n"
            "It opens at its most doubtful segment."
        )
        grid = QGridLayout(self)
        grid.setContentsMargins(6, 2, 6, 6)
        grid.addWidget(self.summary, 0, 0, 1, 2)
        grid.addWidget(self.labels, 1, 0)
        grid.addWidget(self.trend, 1, 1)
        grid.addWidget(self.next, 2, 0, 1, 2)
        grid.setRowStretch(1, 1)
        grid.setColumnStretch(0, 6)
        grid.setColumnStretch(1, 5)

        self._scoring = NewestOnly(self)
        self._scoring.finished.connect(self._show)
        self._scoring.failed.connect(self.summary.setText)
        self.next.clicked.connect(lambda: navigator.review(self._next))
        session.recordings_changed.connect(self._refresh)
        self._show(TrackRecord())

    @property
    def idle(self) -> bool:
        return self._scoring.idle

    def shutdown(self) -> None:
        self._scoring.shutdown()

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _refresh(self) -> None:
        session = self._session
        if not self.isVisible() or session.project is None:
            return
        self._scoring.submit(partial(_score, session.folder, session.tier))
        self._next, doubt = next(iter(review_queue(session.project)), ("", 0.0))
        self.next.setText(menu_text(f"Label {self._next} next: {doubt:.0%} in doubt"))
        self.next.setVisible(bool(self._next))

    def _show(self, record: TrackRecord) -> None:
        self.summary.setText(record.summary())
        self.trend.set_points(record.trend())
        self.labels.clear()
        for label, mending in record.by_label().items():
            item = QTreeWidgetItem(self.labels, [label, verdict(mending)])
            item.setIcon(0, swatch(self._session.colours.get(label, BACKGROUND_COLOUR)))
            item.setForeground(1, QColor(theme().faint))
            details = (
                f"{label}\nOf {counted(mending.segments, 'segment')}, {mending.right:,} started "
                f"within half a second, {mending.misplaced:,} were off, and {mending.missed:,} "
                f"were missed. {counted(mending.false_alarms, 'false alarm')}."
            )
            for column in (0, 1):
                item.setToolTip(column, tooltip(details))


class Trend(QWidget):
    """The share of frames that were right, against the number of recordings learned from."""

    def __init__(self) -> None:
        super().__init__()
        self.points: dict[int, float] = {}
        self.setAccessibleName("Frames right, by recordings learned from")

    def set_points(self, points: dict[int, float]) -> None:
        self.points = points
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.points:
            return
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            small = self.font()
            small.setPointSizeF(small.pointSizeF() * 0.86)
            painter.setFont(small)
            area = QRectF(self.rect()).adjusted(36, 8, -8, -30)
            first, last = min(self.points), max(self.points)
            lowest = 0.5 if min(self.points.values()) >= 0.5 else 0.0

            def place(examples: int, share: float) -> QPointF:
                across = (examples - first) / (last - first) if last > first else 0.5
                up = (share - lowest) / (1 - lowest)
                return area.bottomLeft() + QPointF(across * area.width(), -up * area.height())

            for share in (lowest, (1 + lowest) / 2, 1):
                y = place(first, share).y()
                painter.setPen(QColor(theme().line))
                painter.drawLine(QPointF(area.left(), y), QPointF(area.right(), y))
                self._write(painter, QPointF(15, y), f"{share:.0%}")
            for examples in {first, last}:
                self._write(painter, place(examples, lowest) + QPointF(0, 9), str(examples))
            self._write(painter, QPointF(self.width() / 2, self.height() - 8), "recordings learned")
            points = [place(*point) for point in self.points.items()]
            painter.setPen(QPen(QColor(theme().accent), 1.5))
            painter.setBrush(QColor(theme().accent))
            painter.drawPolyline(points)
            for point in points:
                painter.drawEllipse(point, 1.8, 1.8)

    def _write(self, painter: QPainter, centre: QPointF, text: str) -> None:
        box = QRectF(0, 0, self.width(), 20)
        box.moveCenter(centre)
        painter.setPen(QColor(theme().faint))
        painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)


def _score(folder: Path, tier: int, _: Monitor) -> TrackRecord:
    with Project(folder) as project:
        return track_record(project, tier)

"""This recording's suggestions in time order, and the most doubtful recordings."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QHBoxLayout, QTreeWidgetItem, QVBoxLayout, QWidget

from casr_studio.core.labels import BACKGROUND_COLOUR
from casr_studio.gui.controllers.navigation import Navigator, clock
from casr_studio.gui.state.session import Session
from casr_studio.gui.timeline.painting import label_text
from casr_studio.gui.widgets import plain_list, swatch, text_label
from casr_studio.workflows.review import review_queue

_LONGEST_LIST = 50


class ReviewPanel(QWidget):
    def __init__(self, session: Session, navigator: Navigator) -> None:
        super().__init__()
        self._session = session
        self.places = plain_list(["Here", "At", "Doubt"])
        self.recordings = plain_list(["In the project", "Doubt"])
        self._advice = text_label(style="faint", wrap=True)
        lists = QHBoxLayout()
        lists.addWidget(self.places)
        lists.addWidget(self.recordings)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 2, 6, 6)
        layout.addLayout(lists, 1)
        layout.addWidget(self._advice)
        self.places.itemClicked.connect(
            lambda item: navigator.go(item.data(0, Qt.ItemDataRole.UserRole))
        )
        self.recordings.itemClicked.connect(lambda item: navigator.review(item.text(0)))
        self._navigator = navigator
        session.tracks_changed.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _refresh(self) -> None:
        session = self._session
        if not self.isVisible() or session.project is None:
            return
        places = self._navigator.places()
        self.places.clear()
        timebase = session.media.timebase
        for start, _, label, doubt in places[:_LONGEST_LIST]:
            is_timed = timebase.times is not None
            at = clock(float(timebase.seconds(start)))[:-4] if is_timed else f"{start:,}"
            item = QTreeWidgetItem(self.places, [label_text(label), at, f"{doubt:.0%}"])
            item.setIcon(0, swatch(session.colours.get(label, BACKGROUND_COLOUR)))
            item.setData(0, Qt.ItemDataRole.UserRole, start)
            item.setToolTip(0, f"From frame {start:,}")
        self.recordings.clear()
        for name, doubt in review_queue(session.project)[:_LONGEST_LIST]:
            QTreeWidgetItem(self.recordings, [name, f"{doubt:.0%}"])
        self._advice.setText(
            f"{len(places):,} left here. Enter plays through them; D jumps to the next in doubt."
            if places
            else "Nothing to review here. A model's unreviewed suggestions are listed here."
        )

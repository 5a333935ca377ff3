"""The panels of an open recording, and how they are laid out."""

from PySide6.QtCore import QByteArray, QSettings, Qt
from PySide6.QtWidgets import QSplitter, QTabWidget, QVBoxLayout, QWidget

from casr_studio.gui.actions.menus import Actions
from casr_studio.gui.controllers.bundle import Controllers
from casr_studio.gui.panels.curves import CurvesPanel
from casr_studio.gui.panels.heat import HeatPanel
from casr_studio.gui.panels.history import HistoryPanel
from casr_studio.gui.panels.labels import LabelsPanel
from casr_studio.gui.panels.recordings import RecordingsPanel
from casr_studio.gui.panels.review import ReviewPanel
from casr_studio.gui.panels.scores import ScoresPanel
from casr_studio.gui.panels.segments import SegmentsPanel
from casr_studio.gui.panels.track_record import TrackRecordPanel
from casr_studio.gui.panels.viewer import Viewer
from casr_studio.gui.timeline.panel import Timeline

_ACROSS, _DOWN = Qt.Orientation.Horizontal, Qt.Orientation.Vertical


class Workbench(QWidget):
    def __init__(self, c: Controllers, actions: Actions, settings: QSettings) -> None:
        super().__init__()
        self._controllers, self._settings = c, settings
        session = c.session
        self.recordings = RecordingsPanel(session)
        self.labels = LabelsPanel(session, c.editor, actions)
        self.viewer, self.timeline = Viewer(c, actions), Timeline(c, actions)
        self.heat, self.scores = HeatPanel(session, c.player), ScoresPanel(session)
        self.segments = SegmentsPanel(session, c.navigator)
        self.review = ReviewPanel(session, c.navigator)
        self.history, self.curves = HistoryPanel(session, c.undoer), CurvesPanel()
        self.record = TrackRecordPanel(session, c.navigator)
        self.side = _tabs(
            Heatmaps=self.heat,
            Segments=self.segments,
            Review=self.review,
            Model=self.record,
            History=self.history,
        )
        self.side.setMinimumWidth(self.side.tabBar().sizeHint().width())
        self.results = _tabs(Scores=self.scores, Training=self.curves)
        self._usual_sizes: dict[str, QByteArray] | None = None
        self._arrange()

        session.media_changed.connect(self._place_heatmaps)
        self.segments.menu_requested.connect(self.timeline.show_menu)
        self.segments.note_requested.connect(actions["note"].trigger)
        self.labels.gallery_requested.connect(c.gallery.open)
        self.recordings.chosen.connect(self.timeline.lanes.setFocus)
        self.recordings.finished.connect(c.modeller.keep_up)
        self.timeline.lanes.boundary_shown.connect(self.viewer.video.show_boundary)
        self.timeline.height_needed.connect(self._fit_timeline)
        c.worker.progressed.connect(self.curves.report)
        c.modeller.training_began.connect(self.curves.clear)
        c.modeller.training_began.connect(lambda: self.results.setCurrentWidget(self.curves))
        c.modeller.trained.connect(lambda: self.results.setCurrentWidget(self.scores))
        c.modeller.demo_ready.connect(self._pose_demo)
        c.view.set_focus_layout.connect(self._set_focus_layout)
        c.view.focus_timeline.connect(self.timeline.lanes.setFocus)
        c.view.search_recordings.connect(self.recordings.search.setFocus)
        c.view.step_recordings.connect(self.recordings.step)
        c.view.next_panel.connect(self._next_panel)

    @property
    def idle(self) -> bool:
        return self.heat.idle and self.scores.idle and self.record.idle

    def shutdown(self) -> None:
        if self._controllers.session.recording:
            for name, state in (self._usual_sizes or self._sizes()).items():
                self._settings.setValue(f"layout/{name}", state)
        for part in (self.heat, self.scores, self.record, self.timeline):
            part.shutdown()

    def _arrange(self) -> None:
        left = _splitter(_DOWN, {self.recordings: (240, 1), self.labels: (210, 1)})
        right = _splitter(_DOWN, {self.side: (295, 1), self.results: (160, 0)})
        top = _splitter(_ACROSS, {left: (215, 0), self.viewer: (720, 3), right: (415, 1)})
        whole = _splitter(_DOWN, {top: (440, 4), self.timeline: (218, 0)})
        self._splitters = {"left": left, "right": right, "top": top, "whole": whole}
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(whole)
        for name, splitter in self._splitters.items():
            if self._settings.contains(f"layout/{name}"):
                splitter.restoreState(self._settings.value(f"layout/{name}"))

    def _sizes(self) -> dict[str, QByteArray]:
        return {name: splitter.saveState() for name, splitter in self._splitters.items()}

    def _set_focus_layout(self, on: bool) -> None:
        """Keep the picture, the labels and the editable tracks, and give the picture the rest."""
        if on == (self._usual_sizes is not None):
            return
        usual, self._usual_sizes = self._usual_sizes, self._sizes() if on else None
        for widget in (self.recordings, self._splitters["right"]):
            widget.setVisible(not on)
        self.timeline.show_only_editable(on)
        for name, state in (usual or {}).items():
            self._splitters[name].restoreState(state)
        self._fit_timeline()

    def _fit_timeline(self) -> None:
        """The timeline takes what its lanes need: exactly in the focus layout, else at least."""
        whole, needed = self._splitters["whole"], self.timeline.needed_height()
        total, present = sum(whole.sizes()), whole.sizes()[1]
        is_focused = self._usual_sizes is not None
        height = min(needed if is_focused else max(needed, present), total // 2)
        if total and (is_focused or height > present):
            whole.setSizes([total - height, height])

    def _next_panel(self) -> None:
        self.side.setCurrentIndex((self.side.currentIndex() + 1) % self.side.count())

    def _place_heatmaps(self) -> None:
        """Without a video, the heatmaps get its room."""
        session = self._controllers.session
        on_stage = bool(session.frames) and session.media.video is None
        if on_stage and self.side.indexOf(self.heat) == 0:
            self.side.removeTab(0)
            self.viewer.stand_in(self.heat)
        elif not on_stage and self.side.indexOf(self.heat) < 0:
            self.viewer.stand_in(None)
            self.side.setCurrentIndex(self.side.insertTab(0, self.heat, "Heatmaps"))

    def _pose_demo(self) -> None:
        """Open in the middle of an action, with what CASR has learned in the heatmap."""
        shown = self._controllers.editor.shown.without_blank()
        longest = shown[int((shown.stops - shown.starts).argmax())]
        self._controllers.navigator.go((longest.start + longest.stop) // 2)
        self.heat.heatmaps.show_view("learned")


def _tabs(**panels: QWidget) -> QTabWidget:
    tabs = QTabWidget()
    tabs.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    for title, panel in panels.items():
        tabs.addTab(panel, title)
    return tabs


def _splitter(direction: Qt.Orientation, parts: dict[QWidget, tuple[int, int]]) -> QSplitter:
    """Each part comes with its size in a 1366 × 768 window, and its share of any more room."""
    splitter = QSplitter(direction, handleWidth=6)
    for index, (widget, (_, share)) in enumerate(parts.items()):
        splitter.addWidget(widget)
        splitter.setStretchFactor(index, share)
    splitter.setSizes([size for size, _ in parts.values()])
    return splitter

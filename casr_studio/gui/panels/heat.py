"""Feeds the heatmaps from the session. They load when first shown, since pyqtgraph is slow to."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QVBoxLayout, QWidget

from casr_studio.core.tracks import CASR
from casr_studio.gui.player.player import Player
from casr_studio.gui.state.session import Session
from casr_studio.workflows.feature_loaders import feature_loaders

if TYPE_CHECKING:
    from casr_studio.gui.heatmaps.panel import HeatmapPanel
    from casr_studio.gui.heatmaps.pictures import Learned


class HeatPanel(QWidget):
    def __init__(self, session: Session, player: Player) -> None:
        super().__init__()
        self._session, self._player = session, player
        self._heatmaps: HeatmapPanel | None = None
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._soon = QTimer(self, singleShot=True, interval=60)
        self._soon.timeout.connect(self._feed)
        session.tracks_changed.connect(self._soon.start)

    @property
    def heatmaps(self) -> HeatmapPanel:
        if self._heatmaps is None:
            from casr_studio.gui.heatmaps.panel import HeatmapPanel

            self._heatmaps = HeatmapPanel()
            self._layout.addWidget(self._heatmaps)
            self._heatmaps.seek_requested.connect(self._player.seek)
            self._player.moved.connect(self._heatmaps.set_frame)
        return self._heatmaps

    @property
    def idle(self) -> bool:
        return not self._soon.isActive() and (self._heatmaps is None or self._heatmaps.idle)

    def shutdown(self) -> None:
        self._soon.stop()
        if self._heatmaps is not None:
            self._heatmaps.shutdown()

    def showEvent(self, event: QShowEvent) -> None:
        self._soon.start()

    def _feed(self) -> None:
        session = self._session
        if not self.isVisible() or session.project is None or session.recording is None:
            return
        loaders = feature_loaders(session.project, session.recording)
        self.heatmaps.set_recording(session.frames, loaders)
        tracks = {lane.title: lane.segmentation for lane in session.lanes}
        self.heatmaps.set_tracks(tracks, session.colours)
        self.heatmaps.set_learned(self._learned())
        self.heatmaps.set_frame(self._player.frame)

    def _learned(self) -> Learned | None:
        from casr_studio.gui.heatmaps.pictures import Learned

        session = self._session
        track = session.recording.native_tracks().get(CASR) if session.recording else None
        arrays = session.project.predictions.arrays(track) if session.project and track else None
        return (
            Learned(arrays, session.media, track.segmentation.length) if track and arrays else None
        )

"""Feeds the heatmaps from the session. They load when first shown, since pyqtgraph is slow to."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QVBoxLayout, QWidget

from casr_studio.core.errors import InputError
from casr_studio.core.segmentation import Ints
from casr_studio.core.tracks import Role
from casr_studio.gui.player.player import Player
from casr_studio.gui.session import Session
from casr_studio.project.media import Media
from casr_studio.project.predictions import Arrays

if TYPE_CHECKING:
    from casr_studio.gui.heatmaps.panel import HeatmapPanel


@dataclass(frozen=True)
class _Loader:
    """Loads a recording's input features or, with `arrays`, a model's hidden ones."""

    media: Media
    arrays: Arrays | None = None

    def __call__(self) -> tuple[NDArray[Any], Ints]:
        features = self.media.features
        assert features is not None
        edges = self.media.timebase.step_edges(self.media.grid(features.steps))
        rows = features.load() if self.arrays is None else self.arrays.hidden()
        if rows is None:
            raise InputError("This model's hidden features were not imported with it.")
        return rows, edges[np.arange(len(rows) + 1) * features.steps // len(rows)]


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
        session, media = self._session, self._session.media
        if not self.isVisible() or session.project is None or session.recording is None:
            return
        loaders = {"Input": _Loader(media)} if media.features else {}
        for lane in session.lanes:
            if lane.role is Role.PREDICTION and media.features:
                arrays = session.project.predictions.arrays(session.recording, lane.name)
                loaders |= {lane.name: _Loader(media, arrays)} if arrays else {}
        self.heatmaps.set_recording(session.frames, loaders)
        tracks = {lane.name: lane.segmentation for lane in session.lanes}
        self.heatmaps.set_tracks(tracks, session.colours)
        self.heatmaps.set_frame(self._player.frame)

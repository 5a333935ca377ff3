"""The heatmap panel: choosers above, the picture, and a line that explains it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from html import escape

import numpy as np
from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import (
    QComboBox,
    QHBoxLayout,
    QLabel,
    QSizePolicy,
    QStackedLayout,
    QVBoxLayout,
    QWidget,
)

from casr_studio.analysis.similarity import Loader
from casr_studio.core.progress import Progress
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tracks import BACKBONE, CASR
from casr_studio.gui.heatmaps.pictures import Features, Kind, Learned, Picture, Request, draw
from casr_studio.gui.heatmaps.plot import FIRST_COLOUR, SECOND_COLOUR, HeatmapPlot
from casr_studio.gui.jobs.newest_only import NewestOnly

_MISSING = {
    Kind.ADJACENCY: "Label a span, drop a label file or train a model to see which frames "
    "share a segment.",
    Kind.DIFFERENCE: "Two labelled tracks are needed to see where their segments differ. "
    "Train a model, or drop a second label file.",
    Kind.SIMILARITY: "Drop a feature file, or extract features from the video, to see which "
    "frames look alike.",
    Kind.LEARNED: "Train a model to see which frames CASR has learned to put together.",
}
_HELP = {
    Kind.ADJACENCY: "Causal adjacency: 0 where two frames share a segment, 1 where they do not",
    Kind.DIFFERENCE: "The picture of CED: pairs of frames that share a segment in one track only",
    Kind.SIMILARITY: "Cosine similarity between the features of two frames",
    Kind.LEARNED: "CASR's learned chance that two frames share a segment, beside the backbone's",
}


class HeatmapPanel(QWidget):
    """Shows the user's choice where the recording has it, and else the nearest thing it has."""

    seek_requested = Signal(int)

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self._frames = 0
        self._features: dict[str, Features] = {}
        self._tracks: dict[str, Segmentation] = {}
        self._colours: Mapping[str, str] = {}
        self._kind: Kind | None = None
        self._names: dict[Kind, tuple[str, ...]] = {}
        self._learned: Learned | None = None
        self._subject: object = None
        self._legend = ""

        self.kinds, self.first, self.second = choosers = [QComboBox() for _ in range(3)]
        row = QHBoxLayout()
        for chooser, name in zip(choosers, ("Heatmap", "Subject", "Second track"), strict=True):
            chooser.setAccessibleName(name)
            chooser.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            chooser.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            row.addWidget(chooser, 1)
        for index, kind in enumerate(Kind):
            self.kinds.addItem(kind.capitalize())
            self.kinds.setItemData(index, _HELP[kind], Qt.ItemDataRole.ToolTipRole)
        self.plot = HeatmapPlot()
        self.plot.setToolTip("Click to go there, scroll to zoom, drag to pan, double-click for all")
        self.message = QLabel(wordWrap=True, margin=16, textFormat=Qt.TextFormat.PlainText)
        self.caption = QLabel(textFormat=Qt.TextFormat.RichText)
        self.caption.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        for label in (self.message, self.caption):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.message.setForegroundRole(self.palette().ColorRole.PlaceholderText)
        self._pages = QStackedLayout()
        self._pages.addWidget(self.message)
        self._pages.addWidget(self.plot)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 6, 6, 4)
        layout.setSpacing(4)
        layout.addLayout(row)
        layout.addLayout(self._pages, 1)
        layout.addWidget(self.caption)

        self._drawing = NewestOnly(self)
        self._drawing.finished.connect(self._show_picture)
        self._drawing.failed.connect(self._show_message)
        self._drawing.progressed.connect(self._show_progress)
        self._soon = QTimer(self, singleShot=True, interval=15)
        self._soon.timeout.connect(self._refresh)
        self.plot.view_changed.connect(self._invalidate)
        self.plot.frame_clicked.connect(self.seek_requested)
        self.plot.hovered.connect(self._describe)
        self.kinds.activated.connect(self._choose_kind)
        self.first.activated.connect(self._choose_names)
        self.second.activated.connect(self._choose_names)

    @property
    def idle(self) -> bool:
        """Whether the picture is up to date. A hidden panel draws nothing."""
        return self._drawing.idle and not self._soon.isActive()

    def set_recording(self, frames: int, features: Mapping[str, Loader]) -> None:
        """Offer these features; a loader equal to the last one of its name is not run again."""
        kept = self._features if frames == self._frames else {}
        self._features = {
            name: kept[name] if name in kept and kept[name].loader == loader else Features(loader)
            for name, loader in features.items()
        }
        self._frames = frames
        self.plot.set_frames(frames)
        self._invalidate()

    def set_tracks(self, tracks: Mapping[str, Segmentation], colours: Mapping[str, str]) -> None:
        """Take the tracks on the recording's frames, and '#rrggbb' for each label."""
        self._tracks, self._colours = dict(tracks), dict(colours)
        self._invalidate()

    def set_learned(self, learned: Learned | None) -> None:
        if learned != self._learned:
            self._learned = learned
            self._invalidate()

    def set_frame(self, frame: int) -> None:
        self.plot.set_frame(frame)

    def show_view(self, kind: str, *names: str) -> None:
        """Show a `Kind`: adjacency TRACK, difference TRACK TRACK, similarity FEATURES [TRACK]."""
        self._kind = Kind(kind)
        if names:
            self._names[self._kind] = names
        self._invalidate()

    def shutdown(self) -> None:
        self._soon.stop()
        self._drawing.shutdown()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._invalidate()

    def _invalidate(self) -> None:
        if self.isVisible() and not self._soon.isActive():
            self._soon.start()

    def _choose_kind(self, index: int) -> None:
        self.show_view(list(Kind)[index])

    def _choose_names(self) -> None:
        kind = list(Kind)[self.kinds.currentIndex()]
        self.show_view(kind, self.first.currentText(), self.second.currentText())

    def _refresh(self) -> None:
        tracks = {n: t for n, t in self._tracks.items() if len(t) and t.length == self._frames}
        kind = self._kind or (Kind.SIMILARITY if self._features else Kind.ADJACENCY)
        wanted = (*self._names.get(kind, ()), "", "")
        self.kinds.setCurrentIndex(list(Kind).index(kind))
        if kind is Kind.LEARNED:
            self._show_learned(tracks)
            return
        first = _offer(self.first, self._features if kind is Kind.SIMILARITY else tracks, wanted[0])
        others = [name for name in tracks if kind is Kind.SIMILARITY or name != first]
        second = _offer(self.second, () if kind is Kind.ADJACENCY else others, wanted[1])
        if not self._frames or not first or (kind is Kind.DIFFERENCE and not second):
            self._subject = None
            self._show_message(_MISSING[kind] if self._frames else "Drop a video or features.")
            return

        features = self._features[first] if kind is Kind.SIMILARITY else None
        blank = Segmentation.from_segments(self._frames)
        top = tracks[first] if features is None else tracks.get(second, blank)
        subject = (kind, self._frames, features or (first, second))
        edges, blocks = (top, tracks.get(second, top)), self.plot.visible_blocks()
        request = Request(kind, subject, edges, features, self._colours, *blocks)
        self._draw(request, _legend(kind, first, second))

    def _show_learned(self, tracks: Mapping[str, Segmentation]) -> None:
        for chooser in (self.first, self.second):
            _offer(chooser, (), "")
        if self._learned is None or BACKBONE not in tracks or CASR not in tracks:
            self._subject = None
            self._show_message(_MISSING[Kind.LEARNED])
            return
        edges, blocks = (tracks[CASR], tracks[BACKBONE]), self.plot.visible_blocks()
        subject = (Kind.LEARNED, self._learned)
        request = Request(Kind.LEARNED, subject, edges, None, self._colours, *blocks, self._learned)
        self._draw(request, "Frames together: ◥ as CASR learned, ◣ in the Backbone")

    def _draw(self, request: Request, legend: str) -> None:
        if request.subject != self._subject:
            self._subject = request.subject
            self.plot.set_picture(None)
        self._legend = legend
        self._pages.setCurrentWidget(self.plot)
        self._describe(None)
        self._drawing.submit(partial(draw, request))

    def _show_picture(self, picture: Picture) -> None:
        if picture.request.subject == self._subject:
            self.plot.set_picture(picture)
            self._describe(None)

    def _show_message(self, text: str) -> None:
        self.plot.set_picture(None)
        self._legend = ""
        self.caption.clear()
        self.message.setText(text)
        self._pages.setCurrentWidget(self.message)

    def _show_progress(self, progress: Progress) -> None:
        self.caption.setText(f"{progress.stage}: {progress.done / progress.total:.0%}")

    def _describe(self, frames: tuple[int, int] | None) -> None:
        picture = self.plot.picture
        if frames is None or picture is None:
            self.caption.setText(self._legend)
            return
        request, (row, column) = picture.request, frames
        down = np.searchsorted(request.rows[1:-1], row, side="right")
        across = np.searchsorted(request.columns[1:-1], column, side="right")
        value = picture.values[down, across]
        if request.kind is Kind.DIFFERENCE:
            value = abs(value)
        places = (
            f"{frame:,} {escape(track.label_at(frame) or '')}".strip()
            for track, frame in zip(request.tracks, (column, row), strict=True)
        )
        shown = "no features" if np.isnan(value) else f"{value:.2f}"
        self.caption.setText(f"<b>{shown}</b>&ensp;{' × '.join(places)}")


def _offer(chooser: QComboBox, choices: Iterable[str], wanted: str) -> str:
    """Fill a chooser, and return its choice: `wanted`, else the first, else ''."""
    names = list(choices)
    if names != [chooser.itemText(index) for index in range(chooser.count())]:
        chooser.clear()
        chooser.addItems(names)
    chooser.setCurrentIndex(names.index(wanted) if wanted in names else 0)
    chooser.setVisible(bool(names))
    return chooser.currentText()


def _legend(kind: Kind, first: str, second: str) -> str:
    def key(colour: str, text: str) -> str:
        return f'<span style="color: {colour}">■</span> {escape(text)}'

    if kind is Kind.ADJACENCY:
        return key(SECOND_COLOUR, "Frames in the same segment")
    if kind is Kind.DIFFERENCE:
        return f"Joined only in {key(FIRST_COLOUR, first)} {key(SECOND_COLOUR, second)}"
    return "Cosine similarity between frames"

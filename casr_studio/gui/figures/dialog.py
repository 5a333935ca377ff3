"""A list of the figures, a preview of the chosen one, and its table."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QImage
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QListWidget,
    QPushButton,
    QSpinBox,
    QStackedWidget,
    QTableView,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from casr_studio.core.progress import Monitor, Progress
from casr_studio.figures.catalogue import FIGURES, FigureKind
from casr_studio.figures.data import FigureData, Subject
from casr_studio.figures.tables import Rows
from casr_studio.formats.names import file_names
from casr_studio.gui.figures.views import Preview, RowsModel
from casr_studio.gui.jobs.newest_only import NewestOnly
from casr_studio.workflows.figures import export_figure

_PREVIEW_DPI = 130


class _Drawn(NamedTuple):
    subject: Subject
    image: QImage
    rows: Rows


class FiguresDialog(QDialog):
    """Shows the figures of `data`. Closing it ends its threads, so open a new one each time."""

    exported = Signal(Path)

    def __init__(self, data: FigureData, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setWindowTitle(f"Figures: {data.recording.name}")
        self.resize(1040, 640)
        self._data, self._subject = data, Subject(data)
        self._folder = Path.home()
        self._drawing, self._exporting = NewestOnly(self), NewestOnly(self)
        self._build_choices()
        self._build_views()

        self._drawing.finished.connect(self._show_drawn)
        self._drawing.failed.connect(self._show_message)
        self._drawing.progressed.connect(self._show_progress)
        self._exporting.finished.connect(self._show_exported)
        self._exporting.failed.connect(self._show_status)
        self.figures.currentRowChanged.connect(self._draw)
        for chooser in (self.scope, self.track):
            chooser.currentIndexChanged.connect(self._draw)
        for box in (self.start, self.stop):
            box.setKeyboardTracking(False)
            box.valueChanged.connect(self._draw)
        self.export_button.clicked.connect(self._ask_where)
        self.finished.connect(self.shutdown)
        self.figures.setCurrentRow(0)

    @property
    def idle(self) -> bool:
        return self._drawing.idle and self._exporting.idle

    def show_figure(self, key: str) -> None:
        """Show the figure that has this key in `FIGURES`."""
        self.figures.setCurrentRow(list(FIGURES).index(key))

    def export(self, path: Path) -> None:
        """Write what is shown, in the format of the path's suffix."""
        kind, subject = self._kind, self._subject

        def write(_: Monitor) -> Path:
            export_figure(kind, subject, path)
            return path

        self._folder = path.parent
        self._exporting.submit(write)
        self._show_status(f"Writing {path.name}…")

    def shutdown(self) -> None:
        """Stop drawing, and let an export finish."""
        self._drawing.shutdown()
        self._exporting.shutdown()

    @property
    def _kind(self) -> FigureKind:
        return list(FIGURES.values())[self.figures.currentRow()]

    def _build_choices(self) -> None:
        recording = self._data.recording
        self.figures = QListWidget()
        self.figures.setSpacing(2)
        self.figures.setAccessibleName("Figures")
        self.figures.addItems([kind.title for kind in FIGURES.values()])
        self.scope, self.track = QComboBox(), QComboBox()
        self.scope.addItems(["This recording", "All recordings"])
        self.track.addItems(["Automatic", *recording.tracks])
        frames = recording.timebase.frames
        self.start = QSpinBox(minimum=0, maximum=frames - 1)
        self.stop = QSpinBox(minimum=1, maximum=frames, value=frames)
        self._form = QFormLayout()
        self._form.addRow("&Covers", self.scope)
        self._form.addRow("&Track", self.track)
        self._form.addRow("&From frame", self.start)
        self._form.addRow("&Up to frame", self.stop)

    def _build_views(self) -> None:
        plain = Qt.TextFormat.PlainText
        self.description = QLabel(wordWrap=True, textFormat=plain)
        self.status = QLabel(wordWrap=True, textFormat=plain)
        self.message = QLabel(wordWrap=True, textFormat=plain, margin=40)
        self.message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.preview, self.table, self._rows = Preview(), QTableView(), RowsModel(self)
        self.table.setModel(self._rows)
        self.table.verticalHeader().hide()
        self._tabs = QTabWidget()
        self._tabs.addTab(self.preview, "Fi&gure")
        self._tabs.addTab(self.table, "Ta&ble")
        self._pages = QStackedWidget()
        self._pages.addWidget(self.message)
        self._pages.addWidget(self._tabs)
        self.export_button = QPushButton("&Export…", autoDefault=False)
        close = QPushButton("Close", autoDefault=False)
        close.clicked.connect(self.reject)

        choices = QWidget()
        choices.setFixedWidth(self.fontMetrics().averageCharWidth() * 36)
        left, right, buttons = QVBoxLayout(choices), QVBoxLayout(), QHBoxLayout()
        left.setContentsMargins(0, 0, 0, 0)
        left.addWidget(self.figures, 1)
        left.addLayout(self._form)
        buttons.addWidget(self.status, 1)
        buttons.addWidget(self.export_button)
        buttons.addWidget(close)
        right.addWidget(self.description)
        right.addWidget(self._pages, 1)
        right.addLayout(buttons)
        layout = QHBoxLayout(self)
        layout.addWidget(choices)
        layout.addLayout(right, 1)

    def _draw(self) -> None:
        kind = self._kind
        heeded = (bool(kind.table), kind.uses_track, kind.uses_frames, kind.uses_frames)
        for row, visible in enumerate(heeded):
            self._form.setRowVisible(row, visible)
        self._tabs.setTabVisible(1, bool(kind.table))
        self.description.setText(kind.description)
        track = self.track.currentText() if kind.uses_track and self.track.currentIndex() else ""
        frames = (self.start.value(), self.stop.value())
        self._subject = kind.heeded(
            Subject(self._data, track, frames, bool(self.scope.currentIndex()))
        )
        self._show_message("Drawing…")
        dpi = _PREVIEW_DPI * max(self.devicePixelRatioF(), 1.5)
        self._drawing.submit(partial(_drawn, kind, self._subject, dpi))

    def _show_drawn(self, drawn: _Drawn) -> None:
        if drawn.subject is self._subject:
            self.preview.set_image(drawn.image)
            self._rows.set_rows(drawn.rows)
            self.table.resizeColumnsToContents()
            self._pages.setCurrentWidget(self._tabs)
            self._show_status("")

    def _show_message(self, text: str) -> None:
        self.message.setText(text)
        self._pages.setCurrentWidget(self.message)
        self.export_button.setEnabled(False)

    def _show_progress(self, progress: Progress) -> None:
        self.message.setText(f"{progress.stage}: {progress.done / progress.total:.0%}")

    def _show_status(self, text: str) -> None:
        self.status.setText(text)
        self.export_button.setEnabled(self._tabs.isVisibleTo(self) and self._exporting.idle)

    def _show_exported(self, path: Path) -> None:
        self._show_status(f"Wrote {path}")
        self.exported.emit(path)

    def _ask_where(self) -> None:
        suffixes = list(self._kind.suffixes)
        if self._tabs.currentWidget() is self.table:
            suffixes.sort(key=lambda suffix: suffix != "csv")
        filters = {f"{suffix.upper()} (*.{suffix})": suffix for suffix in suffixes}
        (stem,) = file_names([self._subject.title], plain=True).values()
        chooser = QFileDialog(self, "Export", str(self._folder))
        chooser.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        chooser.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        chooser.setNameFilters(list(filters))
        chooser.setDefaultSuffix(suffixes[0])
        chooser.selectFile(f"{stem}-{list(FIGURES)[self.figures.currentRow()]}")
        chooser.filterSelected.connect(lambda chosen: chooser.setDefaultSuffix(filters[chosen]))
        chooser.fileSelected.connect(lambda name: self.export(Path(name)))
        chooser.open()


def _drawn(kind: FigureKind, subject: Subject, dpi: float, monitor: Monitor) -> _Drawn:
    watched = replace(subject, monitor=monitor)
    image = QImage.fromData(kind.render(watched, "png", dpi))
    return _Drawn(subject, image, kind.table(watched) if kind.table else [])

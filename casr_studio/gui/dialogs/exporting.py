"""Choosing what to export, and where to."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from PySide6.QtWidgets import QCheckBox, QComboBox, QWidget

from casr_studio.gui.dialogs.asking import FolderField, Form
from casr_studio.gui.state.session import Session
from casr_studio.gui.widgets import text_label
from casr_studio.project.recording import CORRECTIONS
from casr_studio.workflows.export import ALL_TRACKS, DATASET, FORMATS


class ExportChoice(NamedTuple):
    folder: Path
    format: str
    recordings: list[str] | None
    track: str
    suggestions: bool


class ExportDialog(Form):
    def __init__(
        self,
        parent: QWidget,
        session: Session,
        folder: Path,
        last_format: str,
        then: Callable[[ExportChoice], object],
    ) -> None:
        text = (
            "Each recording's file takes its name. Nothing that you imported is replaced unasked."
        )
        super().__init__(parent, "Export", text, "Export", lambda: then(self._choice()))
        assert session.project is not None
        assert session.recording is not None
        self._session, self._name = session, session.recording.name
        self._summaries = session.project.summaries()
        self.format, self.scope, self.track = QComboBox(), QComboBox(), QComboBox()
        for key, title in FORMATS.items():
            self.format.addItem(title, key)
        self.format.setMaxVisibleItems(len(FORMATS))
        self.scope.addItems([f"All {len(self._summaries):,}", f"Only {self._name}"])
        for name in dict.fromkeys([session.track, CORRECTIONS, *session.project.track_names()]):
            self.track.addItem(name, name)
        self.track.addItem("Every track", ALL_TRACKS)
        self.folder = FolderField(folder)
        self.suggestions = QCheckBox("Include unreviewed suggestions")
        self.suggestions.setChecked(True)
        self.unreviewed = text_label(style="faint", wrap=True)
        for title, field in (
            ("Format", self.format),
            ("Recordings", self.scope),
            ("Track", self.track),
            ("Folder", self.folder),
            ("", self.suggestions),
            ("", self.unreviewed),
        ):
            self.rows.addRow(title, field)
        self.scope.currentIndexChanged.connect(self._count_unreviewed)
        self.format.currentIndexChanged.connect(self._fit_scope)
        self.format.setCurrentIndex(max(self.format.findData(last_format), 0))
        self.setMinimumWidth(540)
        self._count_unreviewed()

    def _fit_scope(self) -> None:
        if self.format.currentData() == DATASET:
            self.scope.setCurrentIndex(0)

    def _count_unreviewed(self) -> None:
        rows = [s for s in self._summaries if not self.scope.currentIndex() or s.name == self._name]
        frames = sum(row.frames for row in rows)
        left = round(sum(row.frames * (1 - row.progress) for row in rows))
        self.unreviewed.setText(
            f"{left:,} of {frames:,} frames ({left / frames:.0%}) are unreviewed."
            if left
            else "Every frame has been reviewed."
        )

    def _choice(self) -> ExportChoice:
        return ExportChoice(
            self.folder.path(),
            self.format.currentData(),
            [self._name] if self.scope.currentIndex() else None,
            self.track.currentData(),
            self.suggestions.isChecked(),
        )

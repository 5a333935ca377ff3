"""Choosing what to export, and where to."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from PySide6.QtWidgets import QComboBox, QWidget

from casr_studio.core.tracks import CORRECTIONS
from casr_studio.gui.dialogs.asking import FolderField, Form
from casr_studio.gui.state.lanes import MY_LABELS
from casr_studio.gui.state.session import Session
from casr_studio.gui.widgets import text_label
from casr_studio.workflows.export import DATASET, FORMATS
from casr_studio.workflows.export_tracks import ALL_TRACKS


class ExportChoice(NamedTuple):
    folder: Path
    format: str
    recordings: list[str] | None
    track: list[str]
    suggestions: bool
    done_only: bool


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
        if done := sum(own.done for own in self._summaries):
            self.scope.addItem(f"The {done:,} marked done")
        tiers = [tier.name for tier in session.project.tiers]
        self.track.addItem(MY_LABELS if len(tiers) == 1 else "The labels of every subject", [])
        names = [*(tiers if len(tiers) > 1 else ()), *session.project.track_names()]
        for name in dict.fromkeys(name for name in names if name not in ("", CORRECTIONS)):
            self.track.addItem(name, [name])
        self.track.addItem("Every track, the models' too", [ALL_TRACKS])
        self.folder = FolderField(folder)
        self.suggestions = QComboBox()
        self.suggestions.addItems(["Leave them out", "Include them, though nobody checked them"])
        self.unreviewed = text_label(style="faint", wrap=True)
        for title, field in (
            ("Format", self.format),
            ("Recordings", self.scope),
            ("Track", self.track),
            ("Folder", self.folder),
            ("Suggestions", self.suggestions),
            ("", self.unreviewed),
        ):
            self.rows.addRow(title, field)
        self.scope.currentIndexChanged.connect(self._count_unreviewed)
        self.format.currentIndexChanged.connect(self._fit_scope)
        self.format.setCurrentIndex(max(self.format.findData(last_format), 0))
        self.setMinimumWidth(540)
        self._count_unreviewed()

    def _fit_scope(self) -> None:
        is_dataset = self.format.currentData() == DATASET
        self.suggestions.setEnabled(not is_dataset)
        if is_dataset:
            self.scope.setCurrentIndex(0)
            self.suggestions.setCurrentIndex(0)

    def _count_unreviewed(self) -> None:
        scope = self.scope.currentIndex()
        rows = [s for s in self._summaries if (True, s.name == self._name, s.done)[scope]]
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
            [self._name] if self.scope.currentIndex() == 1 else None,
            self.track.currentData(),
            bool(self.suggestions.currentIndex()),
            self.scope.currentIndex() == 2,
        )

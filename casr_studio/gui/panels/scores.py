"""Each track's scores against the truth, for this recording or over the project."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QShowEvent
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QTreeWidgetItem, QVBoxLayout, QWidget

from casr_studio.analysis.agreement import agreement
from casr_studio.analysis.scores import SCORE_TITLES, Counts
from casr_studio.core.progress import Monitor
from casr_studio.core.tracks import Role
from casr_studio.gui.jobs.newest_only import NewestOnly
from casr_studio.gui.state.session import Session
from casr_studio.gui.theme import theme
from casr_studio.gui.widgets import plain_list, text_label, tooltip
from casr_studio.project.project import Project
from casr_studio.workflows.project_scores import project_counts

_HEADINGS = ("F1@10", "@25", "@50", "Edit", "Acc", "CED", "by label")
_HELP = {
    "ced": "The share of frame pairs that share a segment in only one track. Lower is better.",
    "ced_by_label": "CED where all frames with one label count as one segment. Lower is better.",
}


class _Row(NamedTuple):
    name: str
    model: str
    counts: Counts
    seen: bool = False


class ScoresPanel(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.table = plain_list(["", *_HEADINGS])
        self.table.setSelectionMode(self.table.SelectionMode.NoSelection)
        heading = self.table.headerItem()
        for column, (key, title) in enumerate(SCORE_TITLES.items(), 1):
            heading.setToolTip(column, _HELP.get(key, f"{title}, in percent. Higher is better."))
            heading.setTextAlignment(column, Qt.AlignmentFlag.AlignRight)
        self.scope = QComboBox()
        self.scope.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.scope.addItems(["This recording", "All unseen"])
        self.scope.setToolTip("Totals leave out the recordings that a run trained on")
        self.note = text_label(style="faint", wrap=True)
        bottom = QHBoxLayout()
        bottom.addWidget(self.note, 1)
        bottom.addWidget(self.scope, 0, Qt.AlignmentFlag.AlignBottom)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 2, 6, 6)
        layout.setSpacing(2)
        layout.addWidget(self.table, 1)
        layout.addLayout(bottom)

        self._totals = NewestOnly(self)
        self._totals.finished.connect(self._show_totals)
        self._totals.failed.connect(self.note.setText)
        self.scope.currentIndexChanged.connect(self.refresh)
        session.tracks_changed.connect(self.refresh)

    @property
    def idle(self) -> bool:
        return self._totals.idle

    def shutdown(self) -> None:
        self._totals.shutdown()

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()

    def refresh(self) -> None:
        session = self._session
        if not self.isVisible() or session.project is None:
            return
        if self.scope.currentIndex():
            self._totals.submit(partial(_totals, session.folder, session.tier))
            return
        lanes = [lane for lane in session.lanes if lane.counts and lane.counts.frames]
        self._fill([_Row(a.title, a.model, a.counts, a.seen) for a in lanes if a.counts])
        explanation = self._explanation(bool(lanes), any(lane.seen for lane in lanes))
        self.note.setText(f"{_models([lane.model for lane in lanes])}{explanation}")

    def _explanation(self, scored: bool, seen: bool) -> str:
        pair = self._session.compared
        if pair and all(lane.role is not Role.PREDICTION for lane in pair):
            first, second = (
                lane.segmentation
                if lane.settled is None
                else lane.segmentation.restricted(lane.settled)
                for lane in pair
            )
            both = agreement([(first, second)])
            return f"{pair[0].title} and {pair[1].title} agree with κ = {both.kappa:.2f}."
        if seen:
            return "* Trained on this recording, so this score flatters."
        if not scored:
            return "Scores need a prediction, and some true or reviewed frames."
        lanes, layers = self._session.lanes, self._session.corrections
        truth = next((lane for lane in lanes if lane.is_truth and lane.settled is None), None)
        if truth is None:
            return "Against what you reviewed; accepted suggestions flatter."
        corrected = " as you corrected it" if layers and len(layers.reviewed) else ""
        adapted = " CASR adapted to it, without its labels."
        return f"Against {truth.name}{corrected}.{adapted if any(a.adapted for a in lanes) else ''}"

    def _show_totals(self, totals: dict[tuple[str, str], Counts]) -> None:
        if self.scope.currentIndex():
            rows = [_Row(f"{t} ({c.recordings:,})", model, c) for (t, model), c in totals.items()]
            self._fill(rows)
            models = _models([model for _, model in totals])
            self.note.setText(f"{models}In brackets, the labelled recordings not trained on.")

    def _fill(self, rows: list[_Row]) -> None:
        self.table.clear()
        for name, model, counts, seen in rows:
            scores = counts.scores()
            cells = [f"{getattr(scores, key):.1f}".replace("100.0", "100") for key in SCORE_TITLES]
            item = QTreeWidgetItem(self.table, [f"{name} *" if seen else name, *cells])
            item.setToolTip(0, tooltip(f"{name}\n{model}".strip()))
            for column in range(1, len(cells) + 1):
                right = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
                item.setTextAlignment(column, right)
                if seen:
                    item.setForeground(column, QColor(theme().faint))


def _models(descriptions: list[str]) -> str:
    """Warn where the rows are of several models, whose gap is no gain from CASR."""
    if len(set(filter(None, descriptions))) > 1:
        return "⚠ Not a pair: these are different models. Point at a row to see which. "
    return ""


def _totals(folder: Path, tier: int, monitor: Monitor) -> dict[tuple[str, str], Counts]:
    with Project(folder) as project:
        return project_counts(project, tier, monitor)

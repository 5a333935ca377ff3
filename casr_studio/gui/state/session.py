"""What the window is showing. Widgets read it and listen to it; they keep no state of their own."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QObject, Signal

from casr_studio.analysis.differences import disagreements
from casr_studio.core.corrections import Corrections
from casr_studio.core.errors import StoreError
from casr_studio.core.labels import Label
from casr_studio.core.tiers import MAIN_TIER
from casr_studio.core.timebase import Timebase
from casr_studio.core.tracks import CORRECTIONS, Role
from casr_studio.gui.state.lanes import Lane, LaneMaker
from casr_studio.gui.state.outside_changes import OutsideChanges
from casr_studio.gui.state.suggestions import Suggestions
from casr_studio.project.media import Media
from casr_studio.project.project import Project
from casr_studio.project.recording import Recording
from casr_studio.workflows.review import Reviewer, open_doubt, reviewer_for
from casr_studio.workflows.track_record import is_held_back

Offer = tuple[str, Callable[[], object]]
"""A button on a notice: its text, and what it does."""

_MOST_EMPTY_TIERS = 12


class Session(QObject):
    """The open project and recording. It follows changes that jobs and other programs make."""

    project_changed = Signal()
    recordings_changed = Signal()
    labels_changed = Signal()
    media_changed = Signal()
    tracks_changed = Signal()
    marks_changed = Signal()
    leaving = Signal()
    """The user is about to leave the open recording or track."""
    model_arriving = Signal()
    """The active track is about to show another prediction's suggestions."""
    edited = Signal()
    resuggested = Signal(list)
    """The spans that a new suggestion changed."""
    hinted = Signal(str)
    told = Signal(list, object, bool)
    """Lines for a notice, its `Offer` if any, and whether it is a problem."""
    notices_outdated = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.project: Project | None = None
        self.recording: Recording | None = None
        self.media = Media(Timebase(0))
        self.labels: list[Label] = []
        self.colours: dict[str, str] = {}
        self.background: frozenset[str] = frozenset()
        self.lanes: list[Lane] = []
        self.track = CORRECTIONS
        """The editable track that edits go to. `corrections` and `doubt` are its own."""
        self.corrections: Corrections | None = None
        self.doubt: NDArray[np.float32] | None = None
        self.is_held_back = False
        """Whether there are suggestions, but they have been costing more work than they save."""
        self.mark_in: int | None = None
        self.mark_out: int | None = None
        self.suggestions = Suggestions(self)
        self._compared: tuple[str, ...] = ()
        self._arrays: object = None
        self._lane_maker, self._outside = LaneMaker(), OutsideChanges(self)
        self.suggestions.changed.connect(self._show_new_suggestion)
        self.suggestions.failed.connect(self.complain)
        self._outside.noticed.connect(self.reload)
        self._outside.failed.connect(self.complain)

    @property
    def idle(self) -> bool:
        return self.suggestions.idle

    @property
    def frames(self) -> int:
        return self.media.timebase.frames

    @property
    def folder(self) -> Path:
        assert self.project is not None
        return self.project.folder

    @property
    def tier(self) -> int:
        return self.corrections.track.tier if self.corrections else MAIN_TIER

    @property
    def reviewer(self) -> Reviewer | None:
        return self.suggestions.reviewer(self.track)

    def tell(self, lines: Sequence[str], offer: Offer | None = None) -> None:
        self.told.emit(list(lines), offer, False)

    def complain(self, *lines: str, offer: Offer | None = None) -> None:
        self.told.emit(list(lines), offer, True)

    def set_project(self, project: Project | None, recording: str = "") -> None:
        self._leave()
        old, self.project = self.project, project
        self._open(project[recording] if project is not None and recording in project else None)
        self.notices_outdated.emit()
        self.project_changed.emit()
        self.reload()
        _close(old)

    def show_recording(self, name: str) -> None:
        if self.project is not None and (self.recording is None or name != self.recording.name):
            self._leave()
            tier = self.tier
            self._open(self.project[name])
            self.track = self.project[name].own_track(tier)
            self.refresh()

    def set_track(self, name: str) -> None:
        """Choose which editable track the edits go to."""
        if name != self.track:
            self.leaving.emit()
            self.track, self._arrays = name, None
            self.refresh()

    def set_marks(self, mark_in: int | None, mark_out: int | None) -> None:
        """Mark the frames `[mark_in, mark_out)`; either end may be open."""
        if (mark_in, mark_out) != (self.mark_in, self.mark_out):
            self.mark_in, self.mark_out = mark_in, mark_out
            self.marks_changed.emit()

    def lane(self, name: str) -> Lane | None:
        return next((lane for lane in self.lanes if lane.name == name), None)

    @property
    def compared(self) -> tuple[Lane, Lane] | None:
        """The two tracks whose disagreements are marked: as chosen, else two predictions."""
        first, second = map(self.lane, self._compared or ("", ""))
        if first and second:
            return first, second
        predictions = [lane for lane in self.lanes if lane.role is Role.PREDICTION]
        return (predictions[-2], predictions[-1]) if len(predictions) > 1 else None

    def compare(self, first: str, second: str) -> None:
        self._compared = (first, second)
        self.refresh()

    def change(self, action: Callable[[Recording], object]) -> None:
        """Change the open recording. The window then shows what the store holds, come what may."""
        if self.recording is None:
            return
        try:
            action(self.recording)
        finally:
            self._read_labels()
            self.refresh()
        self.edited.emit()

    def change_project(self, action: Callable[[Project], object]) -> None:
        if self.project is not None:
            try:
                action(self.project)
            finally:
                self.reload()

    def reload(self) -> None:
        """Read everything again, as after an import or a change to the labels."""
        self._outside.watch(self.project)
        self._read_labels()
        self._read_recording()
        self.recordings_changed.emit()
        self.tracks_changed.emit()

    def refresh(self) -> None:
        """Read the open recording again."""
        shown = self.recording
        self._read_recording()
        if self.recording is not shown:
            self.recordings_changed.emit()
        self.tracks_changed.emit()

    def shutdown(self) -> None:
        self._leave()
        self._outside.watch(None)
        self.suggestions.shutdown()
        project, self.project, self.recording = self.project, None, None
        _close(project)

    def _leave(self) -> None:
        self.leaving.emit()
        if self.project and self.recording and self.doubt is not None and self.tier == MAIN_TIER:
            with suppress(StoreError):  # Only the order of the review queue depends on it.
                self.project.set_doubt(self.recording, float(self.doubt.mean()))

    def _open(self, recording: Recording | None) -> None:
        self.recording, self.track, self._arrays = recording, CORRECTIONS, None
        self.corrections, self.doubt, self.is_held_back = None, None, False
        self._lane_maker = LaneMaker()
        self.suggestions.forget()
        self.set_marks(None, None)

    def _read_labels(self) -> None:
        labels = list(self.project.labels) if self.project else []
        self.colours = self.project.labels.colours if self.project else {}
        if labels != self.labels:
            self.labels = labels
            self.background = frozenset(label.name for label in labels if label.background)
            self.labels_changed.emit()

    def _read_recording(self) -> None:
        project, before = self.project, self.media
        if project is not None:
            with project.snapshot():
                own = self.recording
                if own is None or own.name not in project or project[own.name].id != own.id:
                    self._open(next(iter(project), None))
                if self.recording is not None:
                    self.media = self.recording.media
                    self._read_tracks(project, self.recording)
        if self.recording is None:
            self.media = Media(Timebase(0)) if before.timebase.frames else before
            self.lanes = []
        if self.media is not before:
            if self.frames != before.timebase.frames:
                self.set_marks(None, None)
            self.media_changed.emit()

    def _read_tracks(self, project: Project, recording: Recording) -> None:
        tiers = {tier.id: tier.name for tier in project.tiers}
        names = recording.editable_tracks()
        if len(tiers) > _MOST_EMPTY_TIERS:
            coded = {MAIN_TIER, *(track.tier for track in recording.tracks().values())}
            empty = {name for name, tier in zip(names, tiers, strict=False) if tier not in coded}
            names = [name for name in names if name not in empty]
        stored = {name: recording.corrections(name) for name in names}
        self.track = self.track if self.track in stored else CORRECTIONS
        held = {name for name, layers in stored.items() if _is_held_back(project, layers)}
        self.is_held_back = self.track in held
        stored |= {name: stored[name].unaided() for name in held}
        reviewers = {name: reviewer_for(project, recording, own) for name, own in stored.items()}
        reviewer = reviewers[self.track]
        arrays, self._arrays = self._arrays, reviewer and reviewer.arrays
        if arrays and self._arrays and arrays != self._arrays:
            self.model_arriving.emit()
        editable = self.suggestions.shown(stored, reviewers)
        self.corrections, doubt = editable[self.track], self.suggestions.doubt(self.track)
        self.doubt = None if doubt is None else open_doubt(self.corrections, doubt)
        self.lanes = self._lane_maker.lanes(
            recording, editable, self.track, tiers, self.background, self._compared
        )

    def _show_new_suggestion(self) -> None:
        before = self.corrections
        self.refresh()
        if before and self.corrections and before.shown.length == self.frames:
            self.resuggested.emit(disagreements(before.shown, self.corrections.shown))


def _is_held_back(project: Project, layers: Corrections) -> bool:
    is_chosen = layers.suggester == layers.track.filling.source
    return bool(layers.suggester) and not is_chosen and is_held_back(project, layers.track.tier)


def _close(project: Project | None) -> None:
    if project is not None:
        with project:
            if project.has_written:
                project.back_up(now=True)

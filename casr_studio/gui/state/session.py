"""What the window is showing. Widgets read it and listen to it; they keep no state of their own."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QObject, QTimer, Signal

from casr_studio.analysis.differences import Span, disagreements
from casr_studio.analysis.scores import Counts, count
from casr_studio.core.corrections import Corrections
from casr_studio.core.errors import StoreError
from casr_studio.core.labels import Label
from casr_studio.core.progress import Monitor
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.timebase import Timebase
from casr_studio.core.tracks import Point, Role
from casr_studio.gui.jobs.newest_only import NewestOnly
from casr_studio.project.media import Media
from casr_studio.project.project import Project
from casr_studio.project.recording import CORRECTIONS, Recording
from casr_studio.workflows.review import Review, Reviewer, reviewer_for

_WATCH_MILLISECONDS = 300


@dataclass(frozen=True, eq=False)
class Lane:
    """A track as it is drawn. An editable one has `settled`, the mask of what people decided.

    `counts` scores it against the truth, and `seen` says that its run trained on this recording.
    """

    name: str
    role: Role
    segmentation: Segmentation
    points: tuple[Point, ...] = ()
    settled: Segmentation | None = None
    counts: Counts | None = None
    seen: bool = False
    is_truth: bool = False
    model: str = ""


class Session(QObject):
    """The open project and recording. It follows changes that jobs and other programs make."""

    project_changed = Signal()
    recordings_changed = Signal()
    labels_changed = Signal()
    media_changed = Signal()
    tracks_changed = Signal()
    marks_changed = Signal()
    edited = Signal()
    resuggested = Signal(list)
    """The spans that a new suggestion changed."""
    hinted = Signal(str)
    told = Signal(list, object)
    """Lines for a notice, and what it offers."""
    failed = Signal(str)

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
        self.corrections: Corrections | None = None
        self.reviewer: Reviewer | None = None
        self.doubt: NDArray[np.float32] | None = None
        self.mark_in: int | None = None
        self.mark_out: int | None = None
        self._compared: tuple[str, str] | None = None
        self._suggestion: Segmentation | None = None
        self._asked: tuple[object, ...] = ()
        self._counts: dict[str, tuple[tuple[object, ...], Counts]] = {}
        self._outside_version = 0
        self._suggesting = NewestOnly(self)
        self._suggesting.finished.connect(self._take_review)
        self._suggesting.failed.connect(self.failed)
        self._watch = QTimer(self, interval=_WATCH_MILLISECONDS)
        self._watch.timeout.connect(self._follow_others)

    @property
    def idle(self) -> bool:
        return self._suggesting.idle

    @property
    def frames(self) -> int:
        return self.media.timebase.frames

    @property
    def folder(self) -> Path:
        assert self.project is not None
        return self.project.folder

    def set_project(self, project: Project | None, recording: str = "") -> None:
        old, self.project, self.recording = self.project, project, None
        if project is None:
            self._watch.stop()
        else:
            self._watch.start()
        self._forget_recording()
        if project is not None and recording in project:
            self.recording = project[recording]
        self.project_changed.emit()
        self.reload()
        _close(old)

    def show_recording(self, name: str) -> None:
        if self.project is not None and (self.recording is None or name != self.recording.name):
            self.recording = self.project[name]
            self._forget_recording()
            self._read_recording()

    def set_track(self, name: str) -> None:
        """Choose which editable track the edits go to."""
        if name != self.track:
            self.track, self._suggestion = name, None
            self._read_recording()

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
        own = [lane for lane in predictions if lane.model]
        predictions = own if len(own) > 1 else predictions
        return (predictions[-2], predictions[-1]) if len(predictions) > 1 else None

    def compare(self, first: str, second: str) -> None:
        self._compared = (first, second)
        self._read_recording()

    def change(self, action: Callable[[Recording], object]) -> None:
        """Change the open recording. The window then shows what the store holds, come what may."""
        if self.recording is None:
            return
        try:
            action(self.recording)
        finally:
            self._read_labels()
            self._read_recording()
        self.edited.emit()

    def reload(self) -> None:
        """Read everything again, as after an import or a change to the labels."""
        project = self.project
        if project is not None:
            self._outside_version = project.store.outside_version
            name = self.recording.name if self.recording else ""
            if name not in project or (self.recording and project[name].id != self.recording.id):
                self.recording = next(iter(project), None)
                self._forget_recording()
        self._read_labels()
        self.recordings_changed.emit()
        self._read_recording()

    def shutdown(self) -> None:
        self._watch.stop()
        self._suggesting.shutdown()
        project, self.project, self.recording = self.project, None, None
        _close(project)

    def _follow_others(self) -> None:
        try:
            if self.project and self.project.store.outside_version != self._outside_version:
                self.reload()
        except StoreError as error:
            self.failed.emit(str(error))

    def _forget_recording(self) -> None:
        self.track, self._suggestion, self.reviewer = CORRECTIONS, None, None
        self._counts.clear()
        self.set_marks(None, None)

    def _read_labels(self) -> None:
        labels = list(self.project.labels) if self.project else []
        self.colours = self.project.labels.colours if self.project else {}
        if labels != self.labels:
            self.labels = labels
            self.background = frozenset(label.name for label in labels if label.background)
            self.labels_changed.emit()

    def _read_recording(self) -> None:
        project, recording, before = self.project, self.recording, self.media
        if project is None or recording is None:
            self.media = Media(Timebase(0)) if before.timebase.frames else before
            self.lanes, self.corrections, self.doubt = [], None, None
        else:
            with project.store.transaction(reading=True):
                self.media = recording.media
                self._read_tracks(project, recording)
        if self.media is not before:
            if self.frames != before.timebase.frames:
                self.set_marks(None, None)
            self.media_changed.emit()
        self.tracks_changed.emit()

    def _read_tracks(self, project: Project, recording: Recording) -> None:
        tracks, origins = recording.tracks(), recording.history.origins()
        own = [name for name, track in tracks.items() if track.role is Role.CORRECTIONS]
        editable = {name: recording.corrections(name) for name in [CORRECTIONS, *own]}
        source = self.corrections and self.corrections.track.source
        self.track = self.track if self.track in editable else CORRECTIONS
        if source != editable[self.track].track.source:
            self._suggestion, self._asked = None, ()
        self.corrections = editable[self.track] = self._suggested(
            editable[self.track], reviewer_for(project, recording, editable[self.track])
        )
        truths = [track for track in tracks.values() if track.role is Role.TRUTH]
        predictions = [
            tracks[n] for n in origins if n in tracks and tracks[n].role is Role.PREDICTION
        ]
        # Without an imported truth, models are scored on the frames that people have labelled.
        truth = truths[0].segmentation if truths else editable[CORRECTIONS].human
        self.lanes = [
            Lane(
                track.name,
                track.role,
                track.segmentation,
                track.points,
                counts=self._scored(track.name, track.segmentation, truth, track.role),
                seen=origins[track.name].seen,
                model=origins[track.name].model,
                is_truth=track.segmentation is truth,
            )
            for track in [*truths, *predictions]
        ]
        for name, layers in editable.items():
            is_truth = not truths and name == CORRECTIONS
            counts = None if is_truth else self._scored(name, layers.shown, truth, Role.CORRECTIONS)
            lane = Lane(name, Role.CORRECTIONS, layers.shown, layers.track.points, layers.settled)
            self.lanes.append(replace(lane, counts=counts, is_truth=is_truth))

    def _scored(
        self, name: str, labels: Segmentation, truth: Segmentation, role: Role
    ) -> Counts | None:
        """Another subject's or tier's track is no attempt at the truth, unless it is compared."""
        attempts = role is Role.PREDICTION or name in (CORRECTIONS, *(self._compared or ()))
        if not attempts or labels is truth or not len(labels) or not len(truth):
            return None
        key = (labels, truth, self.background)
        if name not in self._counts or self._counts[name][0] != key:
            self._counts[name] = (key, count(labels, truth, self.background))
        return self._counts[name][1]

    def _suggested(self, corrections: Corrections, reviewer: Reviewer | None) -> Corrections:
        """Keep showing the last suggestion while the next is decoded on its own thread."""
        old = self.reviewer
        if not (old and reviewer and (old.arrays, old.media) == (reviewer.arrays, reviewer.media)):
            self.reviewer, self._suggestion, self.doubt, self._asked = reviewer, None, None, ()
        asked = (self.reviewer, self.track, corrections.human, corrections.settled)
        if self.reviewer and asked != self._asked:
            self._asked = asked
            self._suggesting.submit(partial(_review, self.reviewer, corrections, asked))
        if self._suggestion is None:
            return corrections
        return replace(corrections, suggestion=self._suggestion)

    def _take_review(self, answer: tuple[tuple[object, ...], Review]) -> None:
        asked, review = answer
        if asked is not self._asked or self.corrections is None or self.reviewer is None:
            return
        before, first = self.corrections.shown, self._suggestion is None
        self._suggestion, self.doubt = review
        if self.project and self.recording and self.track == CORRECTIONS:
            with suppress(StoreError):  # Only the order of the review queue depends on it.
                self.project.set_doubt(self.recording.name, review.mean_doubt)
        self._read_recording()
        if not first and before.length == self.frames:
            changed: list[Span] = disagreements(before, self.corrections.shown)
            self.resuggested.emit(changed)


def _close(project: Project | None) -> None:
    if project is not None:
        with project:
            if project.store.has_written:
                project.store.back_up(now=True)


def _review(
    reviewer: Reviewer, corrections: Corrections, asked: tuple[object, ...], _: Monitor
) -> tuple[tuple[object, ...], Review]:
    return asked, reviewer.review(corrections)

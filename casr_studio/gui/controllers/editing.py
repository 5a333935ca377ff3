"""The user's edits, made at the playhead or on the marked span."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QObject

from casr_studio.core import edits
from casr_studio.core.corrections import Corrections
from casr_studio.core.errors import InputError
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tracks import Point, Role
from casr_studio.gui.player.player import Player
from casr_studio.gui.state.session import Session
from casr_studio.project.history import Step
from casr_studio.project.recording import Recording

Change = Callable[[Segmentation], edits.Edit]


class Editor(QObject):
    """An edit that makes no sense here, such as splitting a gap, is a hint and not an error."""

    def __init__(self, session: Session, player: Player) -> None:
        super().__init__(session)
        self._session, self._player = session, player
        self._passing_selection = False
        player.moved.connect(self._drop_passing_selection)
        session.marks_changed.connect(self._keep_selection)

    @property
    def shown(self) -> Segmentation:
        return self._corrections.shown

    @property
    def _corrections(self) -> Corrections:
        assert self._session.corrections is not None
        return self._session.corrections

    def points_here(self) -> list[Point]:
        return [p for p in self._corrections.track.points if p.frame == self._player.frame]

    def is_group(self, label: str | None) -> bool:
        """Tell a proposed group, which must be named before it is accepted, from a label."""
        return label is not None and all(label != own.name for own in self._session.labels)

    def marked(self) -> tuple[int, int] | None:
        """Return the marked span. The playhead stands in for a missing mark."""
        first, last, frame = self._session.mark_in, self._session.mark_out, self._player.frame
        if first is None:
            return None if last is None else (min(frame, last - 1), max(frame + 1, last))
        return (min(first, frame), max(first, frame) + 1) if last is None else (first, last)

    def target(self) -> tuple[int, int]:
        """Return the marked span, or else the segment or gap at the playhead."""
        return self.marked() or self._corrections.piece_at(self._player.frame)

    def mark_in(self) -> None:
        frame, last = self._player.frame, self._session.mark_out
        keep = last is not None and last > frame and not self._passing_selection
        self._session.set_marks(frame, last if keep else None)

    def mark_out(self) -> None:
        """Mark the frame shown as the span's last."""
        frame, first = self._player.frame, self._session.mark_in
        self._session.set_marks(first if first is not None and first <= frame else None, frame + 1)

    def select_segment(self) -> None:
        """Mark the segment at the playhead, until the playhead moves."""
        self._session.set_marks(*self._corrections.piece_at(self._player.frame))
        self._passing_selection = True

    def apply_label(self, label: str) -> None:
        """Paint the marked span or, without one, start the action at the playhead."""
        frame = self._player.frame
        if self._session.recording is None:
            return
        if span := self.marked():
            self.paint(*span, label)
        else:
            stop = self._corrections.piece_at(frame)[1]
            self._edit(f"Start {label}", lambda shown: edits.paint(shown, frame, stop, label))

    def paint(self, start: int, stop: int, label: str | None) -> None:
        description = "Delete" if label is None else f"Paint {label}"
        self._edit(description, lambda shown: edits.paint(shown, start, stop, label))

    def relabel_alike(self, frame: int, label: str) -> None:
        description = f"Relabel every {self.shown.label_at(frame) or 'gap'} as {label}"
        self._edit(description, lambda shown: edits.relabel_alike(shown, frame, label))

    def delete(self) -> None:
        """Delete the marked span, else a point event at the playhead, else the segment there."""
        if (points := self.points_here()) and not self.marked():
            self.toggle_point(points[0])
        else:
            self.paint(*self.target(), None)

    def end_action(self) -> None:
        """Stop the running action before the frame shown, and leave the rest to be decided."""
        frame, corrections, track = self._player.frame, self._corrections, self._session.track
        stop = corrections.piece_at(frame)[1]
        if corrections.reviewed.index_at(frame) is None or corrections.truth.label_at(frame):
            self.paint(frame, stop, None)
        else:
            self._change(lambda recording: recording.release(frame, stop, track, "End the action"))

    def split(self) -> None:
        frame = self._player.frame
        self._edit("Split", lambda shown: edits.split(shown, frame))

    def merge(self) -> None:
        frame = self._player.frame
        self._edit("Merge with the next", lambda shown: edits.merge(shown, frame))

    def accept(self) -> None:
        start, stop = self.marked() or edits.span_at(self.shown, self._player.frame)
        self._accept("Accept", start, stop)

    def _accept(self, description: str, start: int, stop: int) -> None:
        span = edits.mask(self.shown.length, start, stop)
        if any(map(self.is_group, self.shown.restricted(span).names)):
            self._session.hinted.emit("A group needs a name before it is accepted: press Shift+R.")
        else:
            self._edit(description, lambda shown: edits.accept(shown, start, stop))

    def accept_all(self) -> None:
        self._accept("Accept all", 0, self.shown.length)

    def unreview(self) -> None:
        start, stop = self.target()
        self._change(lambda recording: recording.release(start, stop, self._session.track))

    def annotate(self, frame: int, note: str) -> None:
        self._edit("Note", lambda shown: edits.annotate(shown, frame, note))

    def annotate_point(self, point: Point, note: str) -> None:
        self._change(lambda recording: recording.annotate_point(point, note, self._session.track))

    def toggle_suggestions(self) -> None:
        self._change(Recording.toggle_suggestions)

    def toggle_point(self, point: Point) -> None:
        self._change(lambda recording: recording.toggle_point(point, self._session.track))

    def move_boundary(self, boundary: int, frame: int) -> None:
        if frame != boundary:
            move = partial(edits.move_boundary, boundary=boundary, frame=frame)
            self._edit("Move a boundary", move, frame)

    def nearest_boundary(self) -> int | None:
        inner = self.shown.boundaries[1:-1]
        return int(inner[np.abs(inner - self._player.frame).argmin()]) if len(inner) else None

    def nudge(self, frames: int) -> int | None:
        """Move the boundary nearest the playhead, go there, and return where it now is."""
        boundary = self.nearest_boundary()
        if boundary is None:
            self._session.hinted.emit("There is no boundary to nudge.")
            return None
        self._player.pause()
        self.move_boundary(boundary, boundary + frames)
        self._player.seek(min(boundary + frames, self._session.frames - 1))
        return self.nearest_boundary()

    def alternatives(self) -> list[tuple[str, float]]:
        """Return the model's other labels for the target span, likeliest first."""
        reviewer = self._session.reviewer
        if reviewer is None or self._session.corrections is None:
            return []
        start, stop = self.target()
        own = self.shown.label_at(start)
        return [pair for pair in reviewer.alternatives(start, stop) if pair[0] != own]

    def take_alternative(self, rank: int) -> None:
        others = self.alternatives()
        if others and not self.marked() and self._corrections.settled.label_at(self._player.frame):
            self._session.hinted.emit("This frame is reviewed. Press R to relabel it.")
        elif rank < len(others):
            self.paint(*self.target(), others[rank][0])
        else:
            self._session.hinted.emit("Train a model to get its other labels for a segment.")

    def start_from(self, source: str | None = None) -> None:
        """Fill the unreviewed frames from a track, by default the preferred prediction."""

        def start(recording: Recording) -> None:
            prediction = recording.preferred(Role.PREDICTION)
            if source is None and prediction is None:
                raise InputError("There is no prediction yet. Train a model, or drop one.")
            name = source or (prediction.name if prediction else "")
            recording.start_from(name, self._session.track)

        self._change(start)

    def undo(self) -> None:
        self._travel(Recording.undo, "Undid", "undo")

    def redo(self) -> None:
        self._travel(Recording.redo, "Redid", "redo")

    def _travel(self, move: Callable[[Recording], Step | None], did: str, verb: str) -> None:
        steps: list[Step | None] = []
        self._change(lambda recording: steps.append(move(recording)))
        step = steps[0] if steps else None
        text = f"{did}: {step}" if step else f"Nothing to {verb} in this recording."
        self._session.hinted.emit(text)

    def _edit(self, description: str, change: Change, frame: int | None = None) -> None:
        session = self._session
        if session.corrections is not None:
            suggestion = session.corrections.suggestion
            self._change(
                lambda own: own.edit(description, change, session.track, suggestion, frame)
            )

    def _change(self, action: Callable[[Recording], object]) -> None:
        self._session.hinted.emit("")
        try:
            self._session.change(action)
        except InputError as error:
            self._session.hinted.emit(str(error))
        else:
            self._session.set_marks(None, None)

    def _keep_selection(self) -> None:
        self._passing_selection = False

    def _drop_passing_selection(self) -> None:
        if self._passing_selection:
            self._session.set_marks(None, None)

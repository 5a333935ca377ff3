"""The user's edits, made at the playhead or on the marked span."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import QObject

from casr_studio.core import edits, onsets
from casr_studio.core.corrections import Corrections
from casr_studio.core.errors import InputError
from casr_studio.core.labels import BLANK
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tracks import Point, Role, Track
from casr_studio.gui.player.player import Player
from casr_studio.gui.state.lateness import Lateness
from casr_studio.gui.state.session import Session
from casr_studio.gui.state.watching import Watching
from casr_studio.project import track_list
from casr_studio.project.recording import Recording
from casr_studio.workflows.track_record import show_anyway

Change = Callable[[Segmentation], edits.Edit]

_LEAST_LIKELY = 0.02


class Editor(QObject):
    """An edit that makes no sense here, such as splitting a gap, is a hint and not an error."""

    def __init__(self, session: Session, player: Player, watching: Watching) -> None:
        super().__init__(session)
        self._session, self._player, self._watching = session, player, watching
        self.lateness = Lateness(session, player)
        self._passing_selection = False
        self._key_step: int | None = None
        self._ran_until = 0
        player.moved.connect(self._drop_passing_selection)
        player.played.connect(self._note_played)
        player.speed_changed.connect(self._keep_on_pause)
        session.leaving.connect(self.keep_what_ran)
        session.leaving.connect(self.forget_the_key)
        session.marks_changed.connect(self._keep_selection)

    @property
    def shown(self) -> Segmentation:
        return self._layers.shown

    @property
    def _layers(self) -> Corrections:
        assert self._session.corrections is not None
        return self._session.corrections

    def points_here(self) -> list[Point]:
        return [p for p in self._layers.track.points if p.frame == self._player.frame]

    def is_group(self, label: str | None) -> bool:
        """Tell a proposed group, which must be named before it is accepted, from a label."""
        return bool(label) and all(label != own.name for own in self._session.labels)

    def marked(self) -> tuple[int, int] | None:
        """Return the marked span. The playhead stands in for a missing mark."""
        first, last, frame = self._session.mark_in, self._session.mark_out, self._player.frame
        if first is None:
            return None if last is None else (min(frame, last - 1), max(frame + 1, last))
        return (min(first, frame), max(first, frame) + 1) if last is None else (first, last)

    def target(self) -> tuple[int, int]:
        """Return the marked span, or else the segment or gap at the playhead."""
        return self.marked() or self._layers.piece_at(self._player.frame)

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
        self._session.set_marks(*self._layers.piece_at(self._player.frame))
        self._passing_selection = True

    def apply_label(self, label: str) -> None:
        """Paint the marked span or, without one, start the action at the playhead."""
        if self._session.recording is None:
            return
        if span := self.marked():
            self.paint(*span, label)
        else:
            self._start(f"Start {label}", label)

    def end_action(self) -> None:
        """Say that nothing happens from the frame shown."""
        self._start("End the action", BLANK)

    def _start(self, description: str, label: str) -> None:
        frame, watched = self._player.frame, self._acceptable()
        playing = self._player.speed > 0
        earlier = self.lateness.onset_for(frame) if playing else frame

        def start(layers: Corrections) -> Track:
            if earlier < frame:
                return onsets.start_label_late(layers, earlier, frame, label, watched).track
            return onsets.start_label(layers, frame, label, watched, playing).track

        self._key_step = self._store(description, start, earlier)
        self.lateness.forget_the_key()
        if playing and self._key_step and earlier in self.shown.boundaries[1:]:
            self.lateness.note_key(frame, earlier)
        self._ran_until = frame + 1

    def running_span(self) -> tuple[int, int, str] | None:
        """Return the frames up to the playhead that the running label would take, and it."""
        layers = self._session.corrections
        return onsets.running_span(layers, self._player.frame + 1) if layers else None

    def keep_what_ran(self) -> None:
        """Settle the frames that have played since a label's key, as part of that key's step."""
        project, layers, until = self._session.project, self._session.corrections, self._ran_until
        if self._key_step and project and layers and onsets.running_span(layers, until):
            last = project.last_step()
            if last and last.number == self._key_step:
                self._store("", lambda own: onsets.run_until(own, until).track, None, last.number)

    def forget_the_key(self) -> None:
        """Playing changes nothing more, until a label's key is pressed again."""
        self._key_step = None

    def accept_to_playhead(self) -> int | None:
        """Accept what has played, and let the suggestions take over from a running label."""
        frame, watched = self._player.frame, self._acceptable()

        def accept(layers: Corrections) -> Track:
            return onsets.follow_suggestions(onsets.accept_until(layers, frame + 1, watched)).track

        return self._store("Accept up to here", accept, frame)

    def unaccepted(self) -> Segmentation:
        """Mask the frames that have played, and that nothing has settled or is about to."""
        return edits.without(
            self._acceptable(), onsets.run_until(self._layers, self._ran_until).settled
        )

    def place_boundary(self, boundary: int, frame: int) -> None:
        """Move a boundary during a review, which accepts what has played up to it."""
        watched, playhead = self._acceptable(), self._player.frame

        def place(layers: Corrections) -> Track:
            # A running label may have swept over the boundary's far side, or the boundary itself.
            layers = onsets.run_until(layers, min(playhead, max(boundary, frame)) + 1)
            if frame != boundary:
                layers = onsets.place_boundary(layers, boundary, frame)
            return onsets.follow_suggestions(onsets.accept_until(layers, frame + 1, watched)).track

        self._store("Place a boundary", place, frame)
        self.lateness.note_move(boundary, frame)

    def paint(self, start: int, stop: int, label: str) -> None:
        description = f"Paint {label}" if label else "Clear"
        self._edit(description, lambda shown: edits.paint(shown, start, stop, label), start)

    def relabel_alike(self, frame: int, label: str) -> None:
        """Relabel the segments like the one at a frame: people's own, or else the suggested."""
        layers = self._layers
        old = layers.shown.label_at(frame)
        among = layers.locked if layers.settled.index_at(frame) is not None else layers.unreviewed
        alike = layers.shown.gaps() if old is None else among.take(among.labels == old)
        where = edits.mask_of(alike)
        description = f"Relabel every {old or 'gap'} as {label}"
        self._edit(description, lambda shown: edits.relabel(shown, where, label), frame)

    def delete(self) -> None:
        """Clear the marked span, else a point event at the playhead, else the segment there."""
        if (points := self.points_here()) and not self.marked():
            self.toggle_point(points[0])
        elif self.marked() or self.shown.label_at(self._player.frame):
            self.paint(*self.target(), BLANK)
        else:
            self._session.hinted.emit("There is no segment at the playhead.")

    def split(self) -> None:
        frame = self._player.frame
        self._edit("Split", lambda shown: edits.split(shown, frame), frame)

    def merge(self) -> None:
        frame = self._player.frame
        self._edit("Merge with the next", lambda shown: edits.merge(shown, frame), frame)

    def accept(self) -> None:
        self._accept("Accept", *self.target())

    def accept_all(self) -> None:
        self._accept("Accept all", 0, self.shown.length)

    def _accept(self, description: str, start: int, stop: int) -> None:
        span = edits.mask(self.shown.length, start, stop)
        if any(map(self.is_group, self.shown.restricted(span).names)):
            self._session.hinted.emit("A group needs a name before it is accepted: press Shift+R.")
        else:
            self._edit(description, lambda shown: edits.accept(shown, span), start)

    def unreview(self) -> None:
        start, stop = self.target()
        self._store("Unreview", lambda layers: layers.released(start, stop), start)

    def annotate(self, frame: int, note: str) -> None:
        self._edit("Note", lambda shown: edits.annotate(shown, frame, note), frame)

    def annotate_point(self, point: Point, note: str) -> None:
        def annotate(layers: Corrections) -> Track:
            points = tuple(p._replace(note=note) if p == point else p for p in layers.track.points)
            return replace(layers.track, points=points)

        self._store("Note", annotate, point.frame)

    def toggle_suggestions(self) -> None:
        session = self._session
        if session.is_held_back:
            session.change_project(partial(show_anyway, tier=session.tier))
        else:
            self._change(partial(track_list.toggle_suggestions, track=session.track))

    def toggle_point(self, point: Point) -> None:
        self.keep_what_ran()
        self._change(lambda recording: recording.toggle_point(point, self._session.track))

    def move_boundary(self, boundary: int, frame: int) -> None:
        if frame != boundary:
            move = partial(onsets.place_boundary, boundary=boundary, frame=frame)
            self._store("Move a boundary", lambda layers: move(layers).track, frame)

    def nearest_boundary(self) -> int | None:
        inner = self.shown.boundaries[1:-1]
        return int(inner[np.abs(inner - self._player.frame).argmin()]) if len(inner) else None

    def nudge(self, frames: int) -> int | None:
        """Move the boundary nearest the playhead, go there, and return where it now is."""
        self._player.pause()
        boundary = self.nearest_boundary()
        if boundary is None:
            self._session.hinted.emit("There is no boundary to nudge.")
            return None
        self.move_boundary(boundary, boundary + frames)
        self._player.seek(min(boundary + frames, self._session.frames - 1))
        return self.nearest_boundary()

    def alternatives(self) -> list[tuple[str, float]]:
        """Return the other labels that the model thinks possible for the target, best first."""
        reviewer = self._session.reviewer
        if reviewer is None or self._session.corrections is None:
            return []
        start, stop = self.target()
        own = self.shown.label_at(start)
        others = (pair for pair in reviewer.alternatives(start, stop) if pair[0] != own)
        return [pair for pair in others if pair[1] >= _LEAST_LIKELY]

    def take_alternative(self, rank: int) -> None:
        others = self.alternatives()
        if others and not self.marked() and self._layers.settled.label_at(self._player.frame):
            self._session.hinted.emit("This frame is reviewed. Press R to relabel it.")
        elif rank >= len(others):
            self._session.hinted.emit("No other label is offered here. Press R to choose any.")
        elif self._watching.active and not self.marked():
            # The rest of the segment has not played yet, so it only becomes a suggestion.
            label, playhead, watched = others[rank][0], self._player.frame, self._acceptable()
            start = self.target()[0]
            relabel = partial(onsets.relabel_so_far, start=start, frame=playhead, label=label)
            self._store(
                f"Take {label or 'blank'}",
                lambda layers: relabel(onsets.accept_until(layers, start, watched)).track,
                start,
            )
        else:
            self.paint(*self.target(), others[rank][0])

    def start_from(self, source: str | None = None) -> None:
        """Fill the unreviewed frames from a track, by default the preferred prediction."""

        def start(recording: Recording) -> None:
            prediction = recording.preferred(Role.PREDICTION, self._session.tier)
            if source is None and prediction is None:
                raise InputError("There is no prediction yet. Train a model, or drop one.")
            name = source or (prediction.name if prediction else "")
            track_list.start_from(recording, name, self._session.track)

        self._change(start)

    def _acceptable(self) -> Segmentation:
        """Mask the frames that have played in this review, but for groups without a name."""
        guess, watched = self._layers.suggestion, self._watching.mask
        groups = [name for name in guess.names if self.is_group(name)]
        return (
            edits.without(watched, guess.take(np.isin(guess.labels, groups))) if groups else watched
        )

    def _edit(self, description: str, change: Change, frame: int) -> None:
        def edit(layers: Corrections) -> Track:
            return onsets.follow_suggestions(layers.edited(change(layers.shown))).track

        self.keep_what_ran()
        self._store(description, edit, frame)

    def _store(
        self,
        description: str,
        change: Callable[[Corrections], Track],
        frame: int | None,
        extends: int | None = None,
    ) -> int | None:
        """Return the step's number, or None if the edit made no sense."""
        session, steps = self._session, []
        if session.corrections is not None:
            edit = partial(
                Recording.edit,
                description=description,
                change=change,
                track=session.track,
                suggestion=session.corrections.suggestion,
                frame=frame,
                extends=extends,
            )
            self._change(lambda recording: steps.append(edit(recording)), extends is None)
        return steps[0] if steps else None

    def _change(self, action: Callable[[Recording], object], uses_marks: bool = True) -> None:
        self._session.hinted.emit("")
        try:
            self._session.change(action)
        except InputError as error:
            self._session.hinted.emit(str(error))
        else:
            if uses_marks:
                self._session.set_marks(None, None)

    def _note_played(self, start: int, stop: int) -> None:
        if start <= self._ran_until:
            self._ran_until = max(self._ran_until, stop)

    def _keep_on_pause(self, speed: float) -> None:
        if not speed:
            self.keep_what_ran()

    def _keep_selection(self) -> None:
        self._passing_selection = False

    def _drop_passing_selection(self) -> None:
        if self._passing_selection:
            self._session.set_marks(None, None)

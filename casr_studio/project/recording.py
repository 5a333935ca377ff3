"""One recording of a project: its media, tracks, edits and history."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import chain, count
from operator import index
from pathlib import Path

from casr_studio.core import edits
from casr_studio.core.corrections import Corrections
from casr_studio.core.errors import InputError, did_you_mean
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tracks import Point, Role, Track
from casr_studio.project.history import History, Origin, Step
from casr_studio.project.labels import LabelSet
from casr_studio.project.media import Media, read_media, write_media
from casr_studio.project.places import same_place
from casr_studio.project.store import Store

CORRECTIONS = "Corrections"
"""The editable track that every recording has. It is the one that is trained on and exported."""


class Recording:
    """A video, features or both, with its tracks. Every change is on disk when it returns."""

    def __init__(self, store: Store, labels: LabelSet, recording_id: int, name: str) -> None:
        self.id, self.name = recording_id, name
        self.history = History(store, labels, recording_id)
        self._store = store
        self._media: tuple[object, Media] | None = None
        self._on_frames: dict[str, tuple[Track, Media, Track]] = {}

    def __repr__(self) -> str:
        return f"<Recording {self.name!r}>"

    def __len__(self) -> int:
        """Count the frames: the video's, or the feature rows where there is no video."""
        return self.media.timebase.frames

    @property
    def media(self) -> Media:
        with self._store.transaction(reading=True):
            sql = "SELECT frames, video, features, grids FROM recordings WHERE id = ?"
            rows = self._store.rows(sql, self.id)
            if not rows:
                raise InputError(f"{self.name} has been removed from the project.")
            if self._media is None or self._media[0] != tuple(rows[0]):
                self._media = (tuple(rows[0]), read_media(self._store, self.id))
        return self._media[1]

    def set_media(self, media: Media, subject: str, how: str | None = None) -> None:
        """Replace the media, laying every existing track on its frames. See `Timebase.align`."""
        with self._store.transaction():
            write_media(self._store, self.id, media.fitted(self.history.lengths(), subject, how))
            self._media = None
            self._note_progress()

    @property
    def test(self) -> bool:
        """Whether the recording is held out of training."""
        return bool(self._store.value("SELECT test FROM recordings WHERE id = ?", self.id))

    @test.setter
    def test(self, test: bool) -> None:
        self._store.write("UPDATE recordings SET test = ? WHERE id = ?", bool(test), self.id)

    @property
    def done(self) -> bool:
        return bool(self._store.value("SELECT done FROM recordings WHERE id = ?", self.id))

    @done.setter
    def done(self, done: bool) -> None:
        self._store.write("UPDATE recordings SET done = ? WHERE id = ?", bool(done), self.id)

    def tracks(self) -> dict[str, Track]:
        """Return every stored track on the frames, the preferred of each role first."""
        with self._store.transaction(reading=True):
            media, native = self.media, self.history.tracks()
        tracks = {}
        for name in sorted(native, key=lambda name: native[name].rank):
            cached = self._on_frames.get(name)
            if cached is None or cached[0] is not native[name] or cached[1] is not media:
                cached = (native[name], media, media.track_on_frames(native[name]))
                self._on_frames[name] = cached
            tracks[name] = cached[2]
        return tracks

    def preferred(self, role: Role) -> Track | None:
        """Return the truth that counts, or the prediction that suggests."""
        return next((track for track in self.tracks().values() if track.role is role), None)

    def corrections(self, track: str = CORRECTIONS) -> Corrections:
        """Return an editable track with its layers. The suggestion is its prediction as stored."""
        with self._store.transaction(reading=True):
            tracks, empty = self.tracks(), Segmentation.from_segments(len(self))
            own = tracks.get(track)
            if track != CORRECTIONS and (own is None or own.role is not Role.CORRECTIONS):
                raise InputError(f"{self.name} has no editable track {track!r}.")
            source = tracks.get(own.source) if own else None
            truth = source if source and source.role is Role.TRUTH else None
            suggester = source if source and source.role is Role.PREDICTION else None
            if track == CORRECTIONS and suggester is None:
                truth = truth or self.preferred(Role.TRUTH)
                suggester = None if own and own.source == track else self.preferred(Role.PREDICTION)
        return Corrections(
            own or Track(track, empty, truth.points if truth else (), Role.CORRECTIONS, empty),
            truth.segmentation if truth else empty,
            suggester.segmentation if suggester else empty,
            suggester.name if suggester else "",
        )

    def segmentation(self) -> Segmentation:
        """Return what people have labelled: the truth, overridden by reviewed corrections."""
        corrections, truth = self.corrections(), self.preferred(Role.TRUTH)
        if truth and not len(corrections.truth):
            corrections = replace(corrections, truth=truth.segmentation)
        return corrections.human

    def labels(self) -> list[str | None]:
        """Return `segmentation()` as one name per frame, None where unlabelled."""
        return self.segmentation().to_labels()

    def paint(self, start: int, stop: int, label: str | None, track: str = CORRECTIONS) -> None:
        """Label the frames `[start, stop)`, making the label if it is new. None unlabels them."""
        start, stop = index(start), index(stop)
        description = "Clear" if label is None else f"Paint {label}"
        self.edit(description, lambda shown: edits.paint(shown, start, stop, label), track)

    def edit(
        self,
        description: str,
        change: Callable[[Segmentation], edits.Edit],
        track: str = CORRECTIONS,
        suggestion: Segmentation | None = None,
        frame: int | None = None,
    ) -> None:
        """Apply an edit to what a track shows, with `suggestion` where the caller shows its own.

        The history places it at `frame`, by default the first that it settles.
        """
        with self._store.transaction():
            corrections = self.corrections(track)
            if suggestion is not None and suggestion.length == corrections.suggestion.length:
                corrections = replace(corrections, suggestion=suggestion)
            edit = change(corrections.shown)
            if frame is None and len(edit.touched):
                frame = int(edit.touched.starts[0])
            self._commit(description, {track: corrections.after(edit)}, frame)

    def release(
        self, start: int, stop: int, track: str = CORRECTIONS, description: str = "Unreview"
    ) -> None:
        """Make frames unreviewed again, so that the truth or the suggestion shows."""
        with self._store.transaction():
            released = self.corrections(track).released(edits.mask(len(self), start, stop))
            self._commit(description, {track: released}, start)

    def toggle_point(self, point: Point, track: str = CORRECTIONS) -> None:
        """Mark a point event, or remove it if it is there."""
        with self._store.transaction():
            edits.mask(len(self), point.frame, point.frame + 1)
            own = self.corrections(track).track
            points = tuple(sorted(set(own.points) ^ {point}))
            verb = "Mark" if point in points else "Unmark"
            self._commit(f"{verb} {point.label}", {track: replace(own, points=points)}, point.frame)

    def annotate_point(self, point: Point, note: str, track: str = CORRECTIONS) -> None:
        with self._store.transaction():
            own = self.corrections(track).track
            points = tuple(p._replace(note=note) if p == point else p for p in own.points)
            self._commit("Note", {track: replace(own, points=points)}, point.frame)

    def toggle_suggestions(self) -> None:
        """Hide or show the model's suggestions in this recording, to label it unaided."""
        with self._store.transaction():
            own = self.corrections().track
            hidden = own.source == CORRECTIONS
            changed = replace(own, source="" if hidden else CORRECTIONS)
            self._commit(f"{'Show' if hidden else 'Hide'} the suggestions", {CORRECTIONS: changed})

    def start_from(self, source: str, track: str = CORRECTIONS) -> None:
        """Fill a track's unreviewed frames from a truth or prediction track."""
        with self._store.transaction():
            own, other = self.corrections(track).track, self._track(source)
            if other.role is Role.CORRECTIONS:
                raise InputError("Corrections start from a truth or a prediction.")
            points = tuple(sorted({*own.points, *other.points}))
            changed = replace(own, source=source, points=points)
            self._commit(f"Start from {source}", {track: changed})

    def new_track(self, name: str, source: str = "") -> None:
        """Add an editable track, for another subject or annotator."""
        with self._store.transaction():
            self._check_new_name(name)
            empty = Segmentation.from_segments(len(self))
            points = self._track(source).points if source else ()
            self._commit(
                f"Add track {name}",
                {name: Track(name, empty, points, Role.CORRECTIONS, empty, source)},
            )

    def rename_track(self, name: str, new_name: str) -> None:
        with self._store.transaction():
            self._check_new_name(new_name)
            tracks = self.history.tracks()
            changes: dict[str, Track | None] = {
                other: replace(track, source=new_name)
                for other, track in tracks.items()
                if track.source == name
            }
            changes |= {
                name: None,
                new_name: replace(tracks[self._track(name).name], name=new_name),
            }
            self.history.commit(f"Rename {name} to {new_name}", changes)
            self.history.set_origin(new_name, self.history.origins()[name])

    def remove_track(self, name: str) -> None:
        with self._store.transaction():
            self._commit(f"Remove track {self._track(name).name}", {name: None})

    def prefer(self, name: str, role: Role) -> None:
        """Make any track but Corrections the first of `role`, truth or prediction."""
        with self._store.transaction():
            if name == CORRECTIONS:
                raise InputError(f"{CORRECTIONS} always stays editable.")
            changed = replace(self.history.tracks()[self._track(name).name], role=role)
            if changed.reviewed is not None:
                layers = self.corrections(name)
                changed = Track(name, layers.human, layers.track.points, role)
            changed = replace(changed, rank=min(self._ranks()) - 1)
            self._commit(f"Use {name} as {role}", {name: changed})

    def add_track(
        self, track: Track, origin: Origin, subject: str | Path = "", how: str | None = None
    ) -> str:
        """Store an imported or predicted track on its own grid, and return the name that it gets.

        It replaces only a track of that name from the same file or from a run; otherwise it is
        numbered. Replacing an imported track is a step that can be undone.
        """
        with self._store.transaction():
            media = self.media
            fitted = media.fitted([track.segmentation.length], str(subject or track.name), how)
            if fitted.grids != media.grids:
                write_media(self._store, self.id, fitted)
            name, truth = self._free_name(track.name, origin), self.preferred(Role.TRUTH)
            ranks, old = self._ranks(), self.history.tracks().get(name)
            leads = bool(origin.run or origin.arrays)
            track = replace(track, name=name, rank=min(ranks) - 1 if leads else max(ranks) + 1)
            if origin.file and name in self.history.origins():
                if old and (old.reviewed is None) == (track.reviewed is None):
                    track = replace(track, role=old.role, rank=old.rank)
                changes = {name: track} | self._points_carried(truth, track)
                self.history.commit(f"Import {name} again", changes)
            else:
                self.history.put(track, hidden_labels=not origin.file and not origin.arrays)
                self.history.commit("Import points", self._points_carried(truth, track))
            self.history.set_origin(name, origin)
            self._note_progress()
        return name

    def undo(self) -> Step | None:
        """Take back this recording's last step, and return it."""
        with self._store.transaction():
            step = self.history.step(self.history.head)
            if step:
                self.go_to(step.number - 1)
        return step

    def redo(self) -> Step | None:
        with self._store.transaction():
            step = self.history.step(self.history.head + 1)
            if step:
                self.go_to(step.number)
        return step

    def go_to(self, step: int) -> None:
        """Undo or redo until `step` is the last one applied; 0 is before the first."""
        with self._store.transaction():
            if step and self.history.step(step) is None:
                raise InputError(f"{self.name} has no step {step}.")
            self.history.go_to(step)
            self._note_progress()

    def _check_new_name(self, name: str) -> None:
        if not name.strip() or name == CORRECTIONS or name in self.tracks():
            raise InputError(f"{self.name} needs a new, non-empty name for this track.")

    def _track(self, name: str) -> Track:
        tracks = self.tracks()
        if name not in tracks:
            raise InputError(f"{self.name} has no track {name!r}.{did_you_mean(name, tracks)}")
        return tracks[name]

    def _commit(
        self, description: str, changes: Mapping[str, Track | None], frame: int | None = None
    ) -> None:
        self.history.commit(description, changes, frame)
        self._note_progress()

    def _ranks(self) -> list[int]:
        return [0, *(track.rank for track in self.history.tracks().values())]

    def _free_name(self, wanted: str, origin: Origin) -> str:
        taken = self.history.origins()

        def is_free(name: str) -> bool:
            if name not in taken:
                return name != CORRECTIONS
            if origin.file:
                return same_place(taken[name].file, origin.file, self._store.folder)
            return bool(taken[name].run) and self.history.was_only_predicted(name)

        return next(filter(is_free, chain([wanted], (f"{wanted} {n}" for n in count(2)))))

    def _points_carried(self, truth: Track | None, new: Track) -> dict[str, Track]:
        """Corrections hold a copy of the truth's point events, which follows a new truth."""
        own = self.tracks().get(CORRECTIONS)
        if not own or new.role is not Role.TRUTH or (truth and truth.name != new.name):
            return {}
        before, after = (
            set(truth.points if truth else ()),
            set(self.media.track_on_frames(new).points),
        )
        points = tuple(sorted(set(own.points) - (before - after) | (after - before)))
        return {} if points == own.points else {CORRECTIONS: replace(own, points=points)}

    def _note_progress(self) -> None:
        progress = self.corrections().settled.labelled_frames / len(self)
        self._store.write("UPDATE recordings SET progress = ? WHERE id = ?", progress, self.id)

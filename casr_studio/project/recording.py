"""One recording of a project: its media, marks, tracks and edits."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from operator import index
from typing import Any

from casr_studio.core import edits
from casr_studio.core.corrections import Corrections
from casr_studio.core.errors import InputError
from casr_studio.core.labels import BLANK
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tiers import MAIN_TIER
from casr_studio.core.tracks import CORRECTIONS, Point, Role, Track
from casr_studio.project.history import History
from casr_studio.project.labels import LabelSet
from casr_studio.project.media import Media, read_media, write_media
from casr_studio.project.steps import Scope, Step, StepKind
from casr_studio.project.store import Store
from casr_studio.project.tiers import TierSet
from casr_studio.project.track_table import TrackTable

_NEAR_SECONDS = 2.0


class Recording:
    """Streams on one clock, with their tracks. Every change is on disk when it returns.

    Wherever a method takes an editable `track`, a tier's name means that tier's own.
    """

    def __init__(
        self, store: Store, history: History, labels: LabelSet, recording_id: int, name: str
    ) -> None:
        self.id, self.name = recording_id, name
        self._store, self._history, self._tiers = store, history, TierSet(store)
        self._table = TrackTable(store, history, labels, recording_id)
        self._media: tuple[object, Media] | None = None
        self._on_frames: dict[str, tuple[Track, Media, Track]] = {}
        self._layers: dict[tuple[str, int], tuple[tuple[object, ...], Corrections]] = {}

    def __repr__(self) -> str:
        return f"<Recording {self.name!r}>"

    def __len__(self) -> int:
        """Count the frames: the video's, or the feature rows where there is no video."""
        return self.media.timebase.frames

    @property
    def media(self) -> Media:
        with self._store.transaction(reading=True):
            streams = self._store.rows("SELECT * FROM streams WHERE recording = ?", self.id)
            state = (self._cell("frames || grids"), *map(tuple, streams))
            if self._media is None or self._media[0] != state:
                self._media = (state, read_media(self._store, self.id))
        return self._media[1]

    def set_media(self, media: Media, subject: str, how: str | None = None) -> None:
        """Replace the media, laying every existing track on its frames. See `Timebase.align`."""
        with self.writing():
            lengths = {track.segmentation.length for track in self.native_tracks().values()}
            write_media(self._store, self.id, media.fitted(lengths, subject, how))
            self._media = None

    @property
    def test(self) -> bool:
        """Whether the recording is held out of training."""
        return bool(self._cell("test"))

    @test.setter
    def test(self, test: bool) -> None:
        description = f"Hold {self.name} out" if test else f"Use {self.name} for training"
        self._set_cells(description, test=bool(test))

    @property
    def done(self) -> bool:
        """Whether people have finished with it. Marking it so makes its gaps blank.

        That holds for the main tier and those coded so far, since nobody has looked at the rest.
        """
        return bool(self._cell("done"))

    @done.setter
    def done(self, done: bool) -> None:
        description = f"Mark {self.name} {'done' if done else 'not done'}"
        with self._store.transaction():
            tiers = sorted({MAIN_TIER, *self.coded_tiers()}) if done else []
            self._set_cells(description, done=bool(done), blank_tiers=json.dumps(tiers))

    def blank_the_gaps(self, tier: int = MAIN_TIER) -> None:
        """Say that nothing happens in the frames that have no label in a tier."""
        with self._store.transaction():
            tiers = json.dumps(sorted({tier, *self._blank_tiers}))
            self._set_cells(f"Take the gaps of {self.name} as blank", blank_tiers=tiers)

    @property
    def _blank_tiers(self) -> list[int]:
        return list(json.loads(self._cell("blank_tiers")))

    def coded_tiers(self) -> set[int]:
        """Return the tiers in which people have labelled, or marked, anything here."""
        tracks = self.native_tracks().values()
        own = (track for track in tracks if track.role in (Role.TRUTH, Role.CORRECTIONS))
        return {track.tier for track in own if len(track.seen) or track.points}

    @property
    def variables(self) -> dict[str, str | float]:
        """What is known of the recording as a whole, such as a treatment or an age."""
        return dict(json.loads(self._cell("variables")))

    @variables.setter
    def variables(self, variables: Mapping[str, str | float]) -> None:
        self._set_cells(f"Describe {self.name}", variables=json.dumps(dict(variables)))

    def native_tracks(self) -> dict[str, Track]:
        """Return every stored track on the grid that it was made on, the preferred first."""
        with self._store.transaction(reading=True):
            return self._laid(self.media) if self._has_tracks() else {}

    def tracks(self) -> dict[str, Track]:
        """Return every stored track on the frames, the preferred of each role first."""
        with self._store.transaction(reading=True):
            media = self.media
            native = self._laid(media)
        cached, self._on_frames = self._on_frames, {}
        for name, track in native.items():
            known = cached.get(name)
            if known is None or known[0] is not track or known[1] is not media:
                known = (track, media, media.track_on_frames(track))
            self._on_frames[name] = known
        return {name: known[2] for name, known in self._on_frames.items()}

    def preferred(self, role: Role, tier: int = MAIN_TIER) -> Track | None:
        """Return a tier's truth that counts, its prediction that suggests, or its corrections."""
        return _first(self.tracks(), role, tier)

    def editable_tracks(self) -> list[str]:
        """Name each tier's own editable track, stored yet or not, and then the second opinions."""
        with self._store.transaction(reading=True):
            tracks = self.tracks()
            own = [self._own_name(tracks, tier.id) for tier in self._tiers]
        return own + [name for name, track in tracks.items() if track.role is Role.OPINION]

    def own_track(self, tier: int) -> str:
        """Name the editable track in which people label a tier."""
        return self._own_name(self.tracks(), tier)

    def corrections(self, track: str = CORRECTIONS) -> Corrections:
        """Return an editable track with its layers. The suggestion is its prediction as stored."""
        with self._store.transaction(reading=True):
            tracks = self.tracks()
            return self._layers_of(tracks, *self._editable(tracks, track))

    def people(self, tier: int = MAIN_TIER) -> Segmentation:
        """Return people's labels for a tier, with their blank stretches."""
        with self._store.transaction(reading=True):
            tracks = self.tracks()
            return self._layers_of(tracks, self._own_name(tracks, tier), tier).people

    def was_trained_on(self, track: Track) -> bool:
        """Tell whether a prediction's model learned from this recording's labels.

        Without a split, the training split is everything for a checkpoint, and nothing for
        another program's file.
        """
        could_teach = not self.test and self.preferred(Role.TRUTH, track.tier) is not None
        return track.origin.exposure.counts_as_trained(
            could_teach
            and bool(track.origin.run or self._store.value("SELECT 1 FROM recordings WHERE test"))
        )

    def segmentation(self) -> Segmentation:
        """Return what people have labelled: the truth, overridden by reviewed corrections."""
        return self.people().without_blank()

    def labels(self) -> list[str | None]:
        """Return `segmentation()` as one name per frame, None where blank or unlabelled."""
        return self.segmentation().to_labels()

    def paint(self, start: int, stop: int, label: str | None, track: str = CORRECTIONS) -> None:
        """Label the frames `[start, stop)`, making the label if it is new. None clears them."""
        start, stop = index(start), index(stop)
        if label == BLANK:
            raise InputError("A label needs a name. Paint None to clear frames.")
        description, name = ("Clear", BLANK) if label is None else (f"Paint {label}", label)

        def painted(layers: Corrections) -> Track:
            return layers.after(edits.paint(layers.shown, start, stop, name))

        self.edit(description, painted, track, frame=start)

    def edit(
        self,
        description: str,
        change: Callable[[Corrections], Track],
        track: str = CORRECTIONS,
        *,
        suggestion: Segmentation | None = None,
        frame: int | None = None,
        extends: int | None = None,
    ) -> int:
        """Store what `change` makes of a track's latest layers, and return the step's number.

        `suggestion` is the one that the caller shows, and `frame` where the history places the
        step. With `extends`, the edit joins that step if it is still the last.
        """
        with self._history.step(description, StepKind.EDIT, self.id, frame, extends) as number:
            layers = self.corrections(track)
            if suggestion is not None and suggestion.length == layers.suggestion.length:
                layers = layers.over(suggestion)
            if (changed := change(layers)) != layers.track:
                self._table.write(changed)
                self.note_progress()
        return number

    def toggle_point(self, point: Point, track: str = CORRECTIONS) -> None:
        """Mark a point event, or remove it if it is there."""
        with self._store.transaction():
            edits.mask(len(self), point.frame, point.frame + 1)
            own = self.corrections(track).track
            toggled = replace(own, points=tuple(sorted(set(own.points) ^ {point})))
            verb = "Mark" if point in toggled.points else "Unmark"
            self.edit(f"{verb} {point.label}", lambda _: toggled, track, frame=point.frame)

    def new_track(self, name: str) -> None:
        """Add an editable track for another subject, which is a tier of the whole project."""
        with self.editing(f"Add track {name}") as table:
            if name in self.tracks() or name in (CORRECTIONS, self._tiers[MAIN_TIER].name):
                raise InputError(f"{self.name} needs a new, non-empty name for this track.")
            table.write(self.corrections(self.own_track(self._tiers.add(name))).track)

    @contextmanager
    def editing(self, description: str, kind: StepKind = StepKind.EDIT) -> Iterator[TrackTable]:
        """Change the tracks in one step. For this package's own use."""
        with self._history.step(description, kind, self.id), self.writing() as table:
            yield table

    @contextmanager
    def writing(self) -> Iterator[TrackTable]:
        """Change the tracks, in whichever step is open or in none. For this package's own use."""
        with self._store.transaction():
            yield self._table
            self.note_progress()

    def undo(self) -> Step | None:
        """Take back the last edit of this recording, and return its step."""
        return self._history.undo(Scope(StepKind.EDIT, self.id))

    def redo(self) -> Step | None:
        return self._history.redo(Scope(StepKind.EDIT, self.id))

    def note_progress(self) -> None:
        """Store the share of the frames that people have decided, over the tiers coded here."""
        shares = [own.labelled_frames / own.length for own in map(self.people, self.coded_tiers())]
        # Without labels, all is decided or nothing, as the gaps are blank or not.
        progress = sum(shares) / len(shares) if shares else float(bool(self._blank_tiers))
        self._store.write(
            "INSERT INTO summaries (recording, progress) VALUES (?1, ?2) "
            "ON CONFLICT (recording) DO UPDATE SET progress = ?2",
            *(self.id, progress),
        )

    def _has_tracks(self) -> bool:
        """Importing asks this of thousands of new recordings, whose media it need not read."""
        return bool(self._cell("EXISTS (SELECT 1 FROM tracks WHERE recording = recordings.id)"))

    def _laid(self, media: Media) -> dict[str, Track]:
        # A prediction outlives the features that it was made from, if adding those is undone.
        laid = (own for own in self._table.read().values() if media.holds(own.segmentation.length))
        return {track.name: track for track in sorted(laid, key=lambda track: track.rank)}

    def _layers_of(self, tracks: Mapping[str, Track], name: str, tier: int) -> Corrections:
        own, timebase, gaps_blank = tracks.get(name), self.media.timebase, False
        source = tracks.get(own.filling.source or "") if own else None
        truth = source if source and source.role is Role.TRUTH else None
        suggester = source if source and source.role is Role.PREDICTION else None
        if own is None or own.role is Role.CORRECTIONS:
            truth = truth or _first(tracks, Role.TRUTH, tier)
            suggester = suggester or _first(tracks, Role.PREDICTION, tier)
            gaps_blank = tier in self._blank_tiers
        if own and own.filling.hides_suggestions:
            suggester = None

        parts, known = (own, truth, suggester, timebase, gaps_blank), self._layers.get((name, tier))
        if known is None or any(old is not new for old, new in zip(known[0], parts, strict=True)):
            empty = Segmentation.from_segments(timebase.frames)
            points = truth.points if truth else ()
            layers = Corrections(
                own or Track(name, empty, points, Role.CORRECTIONS, empty, tier=tier),
                truth.seen if truth else empty,
                suggester.seen if suggester else empty,
                suggester.name if suggester else "",
                gaps_blank,
                timebase.frames_in(_NEAR_SECONDS),
            )
            known = self._layers[name, tier] = (parts, layers)
        return known[1]

    def _own_name(self, tracks: Mapping[str, Track], tier: int) -> str:
        if own := _first(tracks, Role.CORRECTIONS, tier):
            return own.name
        name = CORRECTIONS if tier == MAIN_TIER else self._tiers[tier].name
        while name in tracks or (name == CORRECTIONS and tier != MAIN_TIER):
            name += ", corrected"
        return name

    def _editable(self, tracks: Mapping[str, Track], name: str) -> tuple[str, int]:
        """Return the name and tier of the editable track that a name means."""
        if name in tracks and tracks[name].role.editable:
            return name, tracks[name].tier
        for tier in self._tiers:
            own = self._own_name(tracks, tier.id)
            if name == own or (name and name == tier.name):
                return own, tier.id
        raise InputError(f"{self.name} has no editable track {name!r}.")

    def _cell(self, column: str) -> Any:
        value = self._store.value(f"SELECT {column} FROM recordings WHERE id = ?", self.id)
        if value is None:
            raise InputError(f"{self.name} has been removed from the project.")
        return value

    def _set_cells(self, description: str, **cells: object) -> None:
        with self.editing(description, StepKind.OTHER):
            for column, value in cells.items():
                sql = f"UPDATE recordings SET {column} = ? WHERE id = ?"
                self._store.write(sql, value, self.id)


def _first(tracks: Mapping[str, Track], role: Role, tier: int) -> Track | None:
    return next((own for own in tracks.values() if own.role is role and own.tier == tier), None)

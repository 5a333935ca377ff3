"""Changing which tracks a recording has, and what each is for."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

from casr_studio.core.errors import InputError, did_you_mean
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tracks import CORRECTIONS, Filling, Origin, Role, Track
from casr_studio.project.places import same_place
from casr_studio.project.recording import Recording
from casr_studio.project.steps import StepKind


def add_imported(
    recording: Recording, track: Track, folder: Path, subject: str = "", how: str | None = None
) -> str:
    """Store a track from the file `track.origin.file`, and return the name that it gets.

    It replaces a track of its name from the same file, and is otherwise numbered. `folder` is
    the project's, and `subject` and `how` are as for `Timebase.align`.
    """
    tracks, place = recording.native_tracks(), track.origin.file
    name = _free_name(recording, track.name, lambda old: same_place(old.origin.file, place, folder))
    ranks, old = [0, *(own.rank for own in tracks.values())], tracks.get(name)
    rank = min(ranks) - 1 if track.origin.arrays else max(ranks) + 1
    track = replace(track, name=name, rank=rank)
    if old and old.role.editable == track.role.editable:
        track = replace(track, role=old.role, rank=old.rank, tier=old.tier)
    kind = StepKind.EDIT if old else StepKind.OTHER
    with recording.editing(f"Import {name}{' again' if old else ''}", kind) as table:
        _lay_out(recording, track, subject, how)
        if not tracks:
            table.write(track)
            return name
        earlier = recording.preferred(Role.TRUTH, track.tier)
        table.write(track)
        # Corrections hold a copy of the truth's point events, which follows a new truth.
        own, truth = (recording.preferred(r, track.tier) for r in (Role.CORRECTIONS, Role.TRUTH))
        if own and truth and truth.name == name:
            before, after = set(earlier.points if earlier else ()), set(truth.points)
            points = tuple(sorted(set(own.points) - (before - after) | (after - before)))
            if points != own.points:
                table.write(replace(own, points=points))
    return name


def add_predicted(
    recording: Recording, track: Track, *, leads: bool = True, hidden_labels: bool = False
) -> Origin | None:
    """Store what a job predicted, outside the history, and return the origin that it replaced.

    It replaces only a job's prediction. One that `leads` becomes the automatic suggestion.
    """

    def is_a_jobs(old: Track) -> bool:
        return old.role is Role.PREDICTION and not old.origin.file

    with recording.writing() as table:
        tracks = table.read()
        name = _free_name(recording, track.name, is_a_jobs)
        ranks, old = [0, *(own.rank for own in tracks.values())], tracks.get(name)
        _lay_out(recording, track)
        table.remove(name)
        rank = old.rank if old and not leads else min(ranks) - 1
        table.write(replace(track, name=name, rank=rank), hidden_labels=hidden_labels)
    return old.origin if old else None


def copy_track(recording: Recording, source: str) -> str:
    """Add an editable second opinion that starts from a truth or a prediction, and name it."""
    name = _free_name(recording, f"{source}, copied", lambda _: False)
    with recording.editing(f"Add track {name}") as table:
        other, empty = _track(recording, source), Segmentation.from_segments(len(recording))
        track = Track(name, empty, other.points, Role.OPINION, empty, tier=other.tier)
        table.write(replace(track, filling=Filling(source)))
    return name


def rename_track(recording: Recording, name: str, new_name: str) -> None:
    with recording.editing(f"Rename {name} to {new_name}") as table:
        _track(recording, name)
        if not new_name.strip() or new_name in (*recording.editable_tracks(), *table.read()):
            raise InputError(f"{recording.name} needs a new, non-empty name for this track.")
        table.rename(name, new_name)
        for track in table.read().values():
            if track.filling.source == name:
                table.write(replace(track, filling=replace(track.filling, source=new_name)))


def remove_track(recording: Recording, name: str) -> None:
    with recording.editing(f"Remove track {name}") as table:
        table.remove(_track(recording, name).name)


def use_as_truth(recording: Recording, name: str) -> None:
    """Make a truth, a prediction or a second opinion the truth that counts in its tier."""
    with recording.editing(f"Use {name} as the truth") as table:
        track = _as_fixed(recording, name, Role.TRUTH)
        table.write(track)
        own = recording.preferred(Role.CORRECTIONS, track.tier)
        if own and own.filling.source:
            table.write(replace(own, filling=replace(own.filling, source=None, hides_truth=False)))


def use_as_suggestion(recording: Recording, name: str) -> None:
    """Take a tier's suggestions from this track, whatever is predicted later."""
    with recording.editing(f"Use {name} as the suggestion") as table:
        track = _track(recording, name)
        if track.role is not Role.PREDICTION:
            table.write(_as_fixed(recording, name, Role.PREDICTION))
        own = recording.corrections(recording.own_track(track.tier)).track
        filling = replace(own.filling, source=name, hides_suggestions=False)
        table.write(replace(own, filling=filling))


def start_from(recording: Recording, source: str, track: str = CORRECTIONS) -> None:
    """Show a truth or a prediction in a track's unreviewed frames, in place of its truth."""
    with recording.editing(f"Start from {source}") as table:
        own, other = recording.corrections(track).track, _track(recording, source)
        if other.role.editable:
            raise InputError("Corrections start from a truth or a prediction.")
        filling = Filling(source, hides_truth=other.role is Role.PREDICTION)
        points = tuple(sorted({*own.points, *other.points}))
        table.write(replace(own, points=points, filling=filling))


def toggle_suggestions(recording: Recording, track: str = CORRECTIONS) -> None:
    """Hide or show a model's suggestions in a recording, to label it unaided."""
    own = recording.corrections(track).track
    hides = not own.filling.hides_suggestions
    with recording.editing(f"{'Hide' if hides else 'Show'} the suggestions") as table:
        table.write(replace(own, filling=replace(own.filling, hides_suggestions=hides)))


def _lay_out(recording: Recording, track: Track, subject: str = "", how: str | None = None) -> None:
    """See to it that the recording knows how a track's rows lie on its frames."""
    media, length, subject = recording.media, track.segmentation.length, subject or track.name
    if not media.holds(length):
        recording.set_media(media.fitted([length], subject, how), subject, how)


def _free_name(recording: Recording, wanted: str, may_replace: Callable[[Track], bool]) -> str:
    tracks = recording.native_tracks()
    return next(
        name
        for name in chain([wanted], (f"{wanted} {number}" for number in count(2)))
        if name != CORRECTIONS and (name not in tracks or may_replace(tracks[name]))
    )


def _as_fixed(recording: Recording, name: str, role: Role) -> Track:
    """Return a track as the first of a role that is not edited."""
    track, tracks = _track(recording, name), recording.native_tracks()
    if track.role is Role.CORRECTIONS:
        raise InputError(f"{name} always stays editable.")
    if track.role is Role.OPINION:
        track = replace(track.holding(recording.corrections(name).people), filling=Filling())
    else:
        track = tracks[name]
    return replace(track, role=role, rank=min(0, *(own.rank for own in tracks.values())) - 1)


def _track(recording: Recording, name: str) -> Track:
    tracks = recording.tracks()
    if name not in tracks:
        raise InputError(f"{recording.name} has no track {name!r}.{did_you_mean(name, tracks)}")
    return tracks[name]

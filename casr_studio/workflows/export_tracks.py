"""Which labels of a recording an export writes, and under which names."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from casr_studio.core.corrections import Corrections
from casr_studio.core.edits import mask, mask_of, without
from casr_studio.core.errors import InputError, did_you_mean
from casr_studio.core.labels import BLANK
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.timebase import Grid, Timebase
from casr_studio.core.tracks import CORRECTIONS, Role, Track
from casr_studio.project.project import Project
from casr_studio.project.recording import Recording
from casr_studio.workflows.review import suggested

ALL_TRACKS = "*"


def check_track_names(project: Project, wanted: Sequence[str]) -> None:
    known = {ALL_TRACKS, CORRECTIONS, *project.track_names(), *(t.name for t in project.tiers)}
    for name in set(wanted) - known:
        raise InputError(f"{project.name} has no track {name!r}.{did_you_mean(name, known)}")


def exported_tracks(
    project: Project, recording: Recording, wanted: Sequence[str], suggestions: bool
) -> list[Track]:
    """Return the tracks of these names or, for none, people's labels for each tier.

    Their segmentations hold the blank stretches, and `suggested` masks what only a model chose.
    """
    stored, editable = recording.tracks(), recording.editable_tracks()
    tiers = {tier.name: recording.own_track(tier.id) for tier in project.tiers}
    subjects = {_subject(project, recording, tier.id): tiers[tier.name] for tier in project.tiers}
    # A subject's name means its labels as corrected, although its imported track has it too.
    names = [
        subjects.get(name) or (name if name in stored else tiers.get(name, name)) for name in wanted
    ]
    names = names or list(tiers.values())
    if ALL_TRACKS in wanted:
        # A truth that counts is already in its tier's labels.
        beneath = [recording.corrections(name).truth for name in tiers.values()]
        others = [n for n, track in stored.items() if all(track.seen is not b for b in beneath)]
        names = [*tiers.values(), *others]
    tracks: dict[str, Track] = {}
    for name in names:
        if name in editable:
            track = _edited(project, recording, name, suggestions)
        elif name in stored:
            track = _as_stored(stored[name])
        else:
            continue
        title = name if track.name in (own.name for own in tracks.values()) else track.name
        tracks.setdefault(name, replace(track, name=title))
    return [track for track in tracks.values() if len(track.segmentation) or track.points]


def unreviewed_frames(project: Project, layers: Corrections) -> int:
    """Count the frames to which only a model gives a label."""
    guessed = without(_named(project, layers.unreviewed).without_blank(), layers.people)
    return guessed.labelled_frames


def _edited(project: Project, recording: Recording, name: str, suggestions: bool) -> Track:
    layers = suggested(project, recording, name) if suggestions else recording.corrections(name)
    own = layers.track
    if own.role is Role.CORRECTIONS:
        name = _subject(project, recording, own.tier) or name
    if not suggestions:
        return Track(name, layers.people, own.points, own.role, tier=own.tier)
    labels, guessed = _named(project, layers.shown), mask_of(_named(project, layers.unreviewed))
    return Track(name, labels, own.points, own.role, tier=own.tier, suggested=guessed)


def _subject(project: Project, recording: Recording, tier: int) -> str:
    truth = recording.preferred(Role.TRUTH, tier)
    return truth.name if truth and truth.origin.named else project.tiers[tier].name


def _as_stored(track: Track) -> Track:
    length = track.seen.length
    guessed = mask(length, 0, length) if track.role is Role.PREDICTION else None
    return Track(
        track.name, track.seen, track.points, track.role, tier=track.tier, suggested=guessed
    )


def _named(project: Project, labels: Segmentation) -> Segmentation:
    """Leave out proposed groups, which are no labels until they are named."""
    return labels.take(np.isin(labels.labels, np.array([BLANK, *project.labels.names], object)))


def on_own_grid(recording: Recording, track: Track) -> tuple[Track, Timebase]:
    """Return a track on the grid that its labels were imported on, where that is what to write.

    That is so when it is unedited, and when the import merely stopped short of the video's end.
    """
    media, native = recording.media, recording.native_tracks()
    truth = recording.preferred(Role.TRUTH, track.tier)
    source = native.get(truth.name if truth and track.role is Role.CORRECTIONS else track.name)
    if source and source.role is Role.TRUTH and source.segmentation.length != len(recording):
        steps, labels = source.segmentation.length, track.segmentation
        covered = media.on_frames(mask(steps, 0, steps))
        beyond = without(labels, covered).without_blank()
        if not len(beyond) and media.on_frames(source.seen) == labels.restricted(covered):
            return Track(track.name, source.seen, source.points), Timebase(steps)
        if not len(beyond) and media.grid(steps) == Grid(steps) and steps < len(recording):
            points = tuple(point for point in track.points if point.frame < steps)
            return Track(track.name, labels.resized(steps), points), Timebase(steps)
    return track, media.timebase

"""Bringing a colleague's project in as further tracks."""

from dataclasses import replace

from casr_studio.core.edits import mask_of
from casr_studio.core.errors import CasrError, InputError
from casr_studio.core.progress import SILENT, Monitor, Progress
from casr_studio.core.tiers import MAIN_TIER
from casr_studio.core.tracks import Origin, Role, Track
from casr_studio.project import track_list
from casr_studio.project.places import place_of
from casr_studio.project.project import Project
from casr_studio.project.recording import Recording


def _people_tracks(project: Project, other: Project, recording: Recording) -> list[Track]:
    """Return what a colleague labelled in each tier, and their further tracks, in our tiers.

    One that is empty counts only where it replaces what an earlier merge brought.
    """
    tracks, stored, merged = [], recording.tracks(), project[recording.name].tracks()
    for tier in other.tiers:
        layers = recording.corrections(recording.own_track(tier.id))
        name = other.name if tier.id == MAIN_TIER else f"{other.name}: {tier.name}"
        found = [Track(name, layers.people, layers.track.points)]
        for own in (track for track in stored.values() if track.tier == tier.id):
            if own.role is Role.OPINION:
                labels = recording.corrections(own.name).people
                found.append(Track(f"{other.name}: {own.name}", labels, own.points))
            elif own.role is Role.TRUTH and own.seen is not layers.truth:
                found.append(Track(f"{other.name}: {own.name}", own.seen, own.points))
        if found := [t for t in found if len(t.segmentation) or t.points or t.name in merged]:
            is_main = tier.id == MAIN_TIER
            ours = project.tiers.find(tier.name) or (
                MAIN_TIER if is_main else project.tiers.add(tier.name)
            )
            tracks += [replace(track, tier=ours) for track in found]
    return tracks


def _add_tracks(project: Project, recording: Recording, tracks: list[Track], place: str) -> None:
    """Make their labels a tier's truth only where we have none.

    As a truth beside ours they would fill our gaps, which would flatter the agreement.
    """
    earlier = recording.tracks()
    labelled = {track.tier for track in tracks if len(recording.people(track.tier))}
    for track in tracks:
        known, seen = earlier.get(track.name), track.segmentation
        track = replace(track, origin=Origin(place))
        if known.role is Role.OPINION if known else track.tier in labelled:
            segments, reviewed = seen.without_blank(), mask_of(seen)
            track = replace(track, segmentation=segments, role=Role.OPINION, reviewed=reviewed)
        else:
            track = track.holding(seen)
        subject = f"{track.name}'s {recording.name}"
        track_list.add_imported(recording, track, project.folder, subject)


def _take_marks(ours: Recording, theirs: Recording, is_untouched: bool) -> None:
    """Where the labels are theirs alone, so is the say on what they are for."""
    if (variables := theirs.variables | ours.variables) != ours.variables:
        ours.variables = variables
    if is_untouched and theirs.test:
        ours.test = True
    if is_untouched and theirs.done:
        ours.done = True


def merge_project(project: Project, other: Project, monitor: Monitor = SILENT) -> list[str]:
    """Add `other`'s labels as tracks named after it, and return a line per recording left out.

    Recordings that only `other` has are added. Merging again updates the same tracks.
    """
    if other.folder == project.folder:
        raise InputError("A project cannot be merged into itself.")
    place = place_of(other.folder, project.folder)
    problems, names, step = [], other.names, None
    for done, name in enumerate(names):
        monitor.report(Progress("Merging", done, len(names)))
        theirs = other[name]
        try:
            with project.step(f"Merge {other.name}", extends=step) as step:
                if name not in project:
                    project.new_recording(name, theirs.media)
                ours = project[name]
                is_untouched = not (ours.coded_tiers() or ours.done)
                _add_tracks(project, ours, _people_tracks(project, other, theirs), place)
                _take_marks(ours, theirs, is_untouched)
        except CasrError as error:
            problems.append(str(error))
    return problems

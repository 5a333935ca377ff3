"""Bringing a colleague's project in as further tracks."""

from dataclasses import replace

from casr_studio.core.edits import mask_of
from casr_studio.core.errors import CasrError, InputError
from casr_studio.core.progress import SILENT, Monitor, Progress
from casr_studio.core.tracks import Role, Track
from casr_studio.project.history import Origin
from casr_studio.project.places import place_of
from casr_studio.project.project import Project
from casr_studio.project.recording import CORRECTIONS, Recording


def _human_tracks(recording: Recording, author: str) -> list[Track]:
    """Return what people labelled: the corrected truth, and every further track of theirs."""
    tracks = [Track(author, recording.segmentation(), recording.corrections().track.points)]
    truth = recording.preferred(Role.TRUTH)
    for name, track in recording.tracks().items():
        if track.role is Role.CORRECTIONS and name != CORRECTIONS:
            tracks.append(
                Track(f"{author}: {name}", recording.corrections(name).human, track.points)
            )
        elif track.role is Role.TRUTH and track is not truth:
            tracks.append(replace(track, name=f"{author}: {name}"))
    return [track for track in tracks if len(track.segmentation) or track.points]


def _add_tracks(recording: Recording, tracks: list[Track], origin: Origin) -> None:
    """Make their labels the truth only where we have none.

    As a truth beside ours they would fill our gaps, which would flatter the agreement.
    """
    earlier = recording.tracks()
    ours = len(recording.segmentation()) > 0
    for track in tracks:
        known = earlier.get(track.name)
        if known.role is Role.CORRECTIONS if known else ours:
            track = replace(track, role=Role.CORRECTIONS, reviewed=mask_of(track.segmentation))
        recording.add_track(track, origin, f"{track.name}'s {recording.name}")


def merge_project(project: Project, other: Project, monitor: Monitor = SILENT) -> list[str]:
    """Add `other`'s labels as tracks named after it, and return a line per recording left out.

    Recordings that only `other` has are added. Merging again updates the same tracks.
    """
    if other.folder == project.folder:
        raise InputError("A project cannot be merged into itself.")
    origin = Origin(file=place_of(other.folder, project.folder))
    problems, names = [], other.names
    for done, name in enumerate(names):
        monitor.report(Progress("Merging", done, len(names)))
        theirs = other[name]
        try:
            with project.store.transaction():
                if name not in project:
                    project.new_recording(name, theirs.media).test = theirs.test
                _add_tracks(project[name], _human_tracks(theirs, other.name), origin)
        except CasrError as error:
            problems.append(str(error))
    return problems

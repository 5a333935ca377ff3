"""The files that an export comes to in each format, and the calls that write them."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from casr_studio.core.errors import InputError
from casr_studio.core.progress import Monitor
from casr_studio.core.tiers import MAIN_TIER
from casr_studio.core.tracks import Role, Track
from casr_studio.core.words import counted, listed
from casr_studio.formats.datasets.mstcn import DatasetItem, dataset_files, write_dataset
from casr_studio.formats.labels import WRITERS, write_labels
from casr_studio.formats.names import file_names
from casr_studio.project.project import Project
from casr_studio.project.recording import Recording
from casr_studio.workflows.export_tracks import on_own_grid
from casr_studio.workflows.overwriting import Provenance
from casr_studio.workflows.project_features import fill_features

DATASET, VIDEO, CLIPS = "dataset", "video", "clips"
_PER_FRAME = ("frames", "result", "ids")
_SUFFIXES = {VIDEO: "_labelled.mp4", CLIPS: "_clips"}

Write = Callable[[Monitor], list[str]]
"""Returns a note on each thing that the format cannot hold."""


class Subject(NamedTuple):
    """What a file stands for, by which a later export knows that it is outdated."""

    suffix: str
    recording: str = ""
    is_further_track: bool = False


class Output(NamedTuple):
    """A file or folder to make, and all the files that it comes to."""

    target: Path
    files: list[Path]
    write: Write
    subject: Subject
    provenance: Provenance | None = None
    """For a format that cannot say it."""


def recording_outputs(
    project: Project,
    folder: Path,
    format: str,  # noqa: A002
    labels: dict[str, list[Track]],
    wanted: Sequence[str],
    notes: list[str],
) -> list[Output]:
    """Where a format holds one track, each further one goes into a folder of its name."""
    stems, outputs = file_names(project.names), []
    suffix = _SUFFIXES.get(format) or WRITERS[format].suffix
    folders = file_names({track.name: None for tracks in labels.values() for track in tracks})
    for name, tracks in labels.items():
        recording = project[name]
        if problem := _problem(recording, format):
            notes.append(f"{name} is left out: {problem}.")
            continue
        groups = {folder: tracks}
        if format not in WRITERS or not WRITERS[format].names_tracks:
            groups = {}
            for track in tracks:
                is_main = track.role is Role.CORRECTIONS and track.tier == MAIN_TIER
                is_alone = len(wanted) == 1 and len(tracks) == 1
                groups[folder if is_main or is_alone else folder / folders[track.name]] = [track]
        for home, group in groups.items():
            target = home / f"{stems[name]}{suffix}"
            files, write = _writer(project, recording, group, format, target)
            subject = Subject(suffix, name, home != folder)
            provenance = _provenance(project, group, format)
            outputs.append(Output(target, files, write, subject, provenance))
    return [output for output in outputs if output.files]


def _provenance(project: Project, tracks: list[Track], format: str) -> Provenance | None:  # noqa: A002
    if format not in WRITERS or WRITERS[format].marks_sources:
        return None
    is_nameless = not WRITERS[format].names_tracks and tracks[0].tier != MAIN_TIER
    tier = project.tiers[tracks[0].tier].name if is_nameless else ""
    return Provenance(any(track.suggested for track in tracks), tier)


def _problem(recording: Recording, format: str) -> str:  # noqa: A002
    media = recording.media
    if format in (VIDEO, CLIPS):
        return media.video_problem
    lacks_times = WRITERS[format].needs_times and media.timebase.times is None
    return "this format needs its video's times" if lacks_times else ""


def _writer(
    project: Project,
    recording: Recording,
    tracks: list[Track],
    format: str,  # noqa: A002
    target: Path,
) -> tuple[list[Path], Write]:
    media, timebase, name = recording.media, recording.media.timebase, recording.name
    if format in (VIDEO, CLIPS):
        from casr_studio.media import rendering

        video, segments = media.video, tracks[0].segmentation.without_blank()
        assert video is not None

        def render(monitor: Monitor) -> list[str]:
            if format == CLIPS:
                rendering.write_clips(video, segments, target, monitor)
            else:
                colours = project.labels.colours
                rendering.write_labelled_video(video, segments, colours, target, monitor)
            return []

        files = rendering.clip_paths(video, segments, target) if format == CLIPS else [target]
        return files, render

    if format in _PER_FRAME:
        track, timebase = on_own_grid(recording, tracks[0])
        tracks = [track]

    def write(_: Monitor) -> list[str]:
        order = project.labels.names
        losses = write_labels(
            target, tracks, timebase, format=format, name=name, video=media.video, labels=order
        )
        return [f"{name}: {loss}" for loss in losses]

    return WRITERS[format].files(target), write


def dataset_outputs(
    project: Project,
    folder: Path,
    labels: dict[str, list[Track]],
    notes: list[str],
    monitor: Monitor,
) -> list[Output]:
    """A dataset holds one tier: the first that is exported."""
    tracks = [track for exported in labels.values() for track in exported]
    people = [track for track in tracks if track.role is not Role.PREDICTION]
    if tracks and not people:
        raise InputError("A prediction cannot be a dataset's truth. Export it in another format.")
    if not people:
        return []
    tier = min(track.tier for track in people)
    notes += fill_features(project, monitor, wanted=list(labels))
    items, others, lost, points = [], set(), 0, 0
    for name, tracks in labels.items():
        track = next((t for t in tracks if t.tier == tier and t.role is not Role.PREDICTION), None)
        others |= {other.name for other in tracks if other is not track}
        media = project[name].media
        if media.features and not media.features.path.exists():
            notes.append(f"{name} is left out: {media.features.path} is no longer there.")
        elif track is not None:
            truth = track.segmentation
            if media.features:
                truth = media.on_steps(truth, media.features.steps)
                lost += max(0, len(track.segmentation.without_blank()) - len(truth.without_blank()))
            points += len(track.points)
            items.append(DatasetItem(name, media.features, truth, project[name].test))
    if others:
        notes.append(f"A dataset holds one track. Export {listed(sorted(others))} apart.")
    if lost:
        notes.append(f"{counted(lost, 'action')} found no feature row free, and left out.")
    if points:
        notes.append(f"{counted(points, 'point event')} left out, which a dataset lacks.")
    write = partial(write_dataset, folder, items, project.labels.names)
    return [Output(folder, dataset_files(folder, items), write, Subject(DATASET))]

"""Handing a project's labels over: as label files, a dataset, a labelled video or clips."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from casr_studio.core.errors import InputError, StoreError, did_you_mean
from casr_studio.core.progress import SILENT, Monitor, Part, Progress
from casr_studio.core.tiers import MAIN_TIER
from casr_studio.core.tracks import Role, Track
from casr_studio.core.words import counted, listed
from casr_studio.formats.datasets.mstcn import DatasetItem, dataset_files, write_dataset
from casr_studio.formats.labels import WRITERS, write_labels
from casr_studio.formats.mapping import own_mapping
from casr_studio.formats.names import file_names
from casr_studio.project.project import Project
from casr_studio.project.recording import Recording
from casr_studio.workflows.export_tracks import (
    check_track_names,
    exported_tracks,
    on_own_grid,
    unreviewed_frames,
)
from casr_studio.workflows.overwriting import OutputFolder, OverwriteError, refuse_inputs
from casr_studio.workflows.project_features import fill_features

DATASET, VIDEO, CLIPS = "dataset", "video", "clips"
FORMATS = {key: writer.title for key, writer in WRITERS.items()} | {
    DATASET: "MS-TCN dataset, with features and split",
    VIDEO: "Video with its labels drawn in",
    CLIPS: "A clip for each segment",
}
_PER_FRAME = ("frames", "result", "ids")
_SUFFIXES = {VIDEO: "_labelled.mp4", CLIPS: "_clips"}


@dataclass
class Exported:
    """`suggested_frames` counts the frames to which only a model gives a label."""

    files: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    frames: int = 0
    suggested_frames: int = 0
    suggestions_kept: bool = False

    def summary(self) -> str:
        files = self.files
        text = f"Wrote {files[0]}." if len(files) == 1 else f"Wrote {len(files):,} files."
        if not self.suggested_frames:
            return text
        share = f"{self.suggested_frames:,} frames ({self.suggested_frames / self.frames:.0%})"
        fate = "are included" if self.suggestions_kept else "were left out"
        return f"{text} Unreviewed suggestions on {share} {fate}."


class _Output(NamedTuple):
    """A file or folder to make, all the files that it comes to, and the call that writes them."""

    target: Path
    files: list[Path]
    write: Callable[[Monitor], list[str]]


def export(
    project: Project,
    folder: str | PathLike[str],
    format: str = "frames",  # noqa: A002
    recordings: Sequence[str] | None = None,
    *,
    track: str | Sequence[str] = (),
    suggestions: bool = False,
    done_only: bool = False,
    overwrite: bool = False,
    monitor: Monitor = SILENT,
) -> Exported:
    """Write people's labels for each tier, or the tracks named, in one of `FORMATS`.

    With `suggestions`, unreviewed frames are written as the window shows them, except into a
    dataset. Only the project's own earlier exports are replaced unless `overwrite` is set, and
    never a video or features that it uses.
    """
    if format not in FORMATS:
        known = did_you_mean(format, FORMATS) or f" Choose from {', '.join(FORMATS)}."
        raise InputError(f"Unknown format {format!r}.{known}")
    folder, wanted = Path(folder).resolve(), [track] if isinstance(track, str) else list(track)
    if folder.is_file():
        raise InputError(f"{folder} is a file. Choose a folder to export into.")
    check_track_names(project, wanted)
    asked = project.names if recordings is None else [project[name].name for name in recordings]
    names = [name for name in asked if not done_only or project[name].done]
    result = Exported(suggestions_kept=suggestions and format != DATASET)
    if suggestions and format == DATASET:
        result.notes.append("A dataset's truth holds people's labels alone.")
    labels = _gather(project, names, wanted, result, Part(monitor, 0, 0.1))
    if format == DATASET:
        outputs = _dataset(project, folder, labels, result, monitor)
    else:
        outputs = _per_recording(project, folder, format, labels, wanted, result)
    if not outputs:
        reasons = result.notes[:3] or ["No recording is marked done."]
        raise InputError(" ".join(["Nothing was exported.", *reasons]))

    place = OutputFolder(folder, str(project.folder))
    files = [file for output in outputs for file in output.files]
    _check(project, place, files, overwrite)
    written: list[Path] = []
    try:
        for done, output in enumerate(outputs):
            monitor.report(Progress(f"Writing {output.target.name}", done, len(outputs)))
            result.notes += output.write(
                Part(monitor, done / len(outputs), (done + 1) / len(outputs))
            )
            result.files.append(output.target)
            written += output.files
    finally:
        place.remember(written)
    scope = None if recordings is None else [file_names(project.names)[name] for name in asked]
    _remove_stale(place, _earlier(place, format, scope, only_top=bool(wanted)), files, result)
    with suppress(StoreError):  # Exporting must work from a project that cannot be written.
        project.set_setting("export_folder", str(folder))
    return result


def _gather(
    project: Project,
    names: Sequence[str],
    wanted: Sequence[str],
    result: Exported,
    monitor: Monitor,
) -> dict[str, list[Track]]:
    labels = {}
    for done, name in enumerate(names):
        monitor.report(Progress(f"Exporting {name}", done, len(names)))
        recording = project[name]
        with project.snapshot():
            tracks = exported_tracks(project, recording, wanted, result.suggestions_kept)
            tiers = {track.tier for track in tracks if track.role is Role.CORRECTIONS}
            for tier in tiers or ([] if wanted else [MAIN_TIER]):
                layers = recording.corrections(recording.own_track(tier))
                result.frames += len(recording)
                result.suggested_frames += unreviewed_frames(project, layers)
        if tracks:
            labels[name] = tracks
    if empty := [name for name in names if name not in labels]:
        whose = "such labels" if wanted or result.suggestions_kept else "labels from people"
        result.notes.append(f"Left out, with no {whose}: {listed(empty)}.")
    return labels


def _per_recording(
    project: Project,
    folder: Path,
    format: str,  # noqa: A002
    labels: dict[str, list[Track]],
    wanted: Sequence[str],
    result: Exported,
) -> list[_Output]:
    """Where a format holds one track, each further one goes into a folder of its name."""
    stems, outputs = file_names(project.names), []
    suffix = _SUFFIXES.get(format) or WRITERS[format].suffix
    folders = file_names({track.name: None for tracks in labels.values() for track in tracks})
    for name, tracks in labels.items():
        recording = project[name]
        if problem := _problem(recording, format):
            result.notes.append(f"{name} is left out: {problem}.")
            continue
        groups = {folder: tracks}
        if format not in WRITERS or not WRITERS[format].names_tracks:
            groups = {}
            for track in tracks:
                is_main = track.role is Role.CORRECTIONS and track.tier == MAIN_TIER
                is_alone = len(wanted) == 1 and len(tracks) == 1
                groups[folder if is_main or is_alone else folder / folders[track.name]] = [track]
        for home, own in groups.items():
            outputs.append(
                _output(project, recording, own, format, home / f"{stems[name]}{suffix}")
            )
    return [output for output in outputs if output.files]


def _problem(recording: Recording, format: str) -> str:  # noqa: A002
    media = recording.media
    if format in (VIDEO, CLIPS):
        return media.video_problem
    lacks_times = WRITERS[format].needs_times and media.timebase.times is None
    return "this format needs its video's times" if lacks_times else ""


def _output(
    project: Project,
    recording: Recording,
    tracks: list[Track],
    format: str,  # noqa: A002
    target: Path,
) -> _Output:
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
        return _Output(target, files, render)

    if format in _PER_FRAME:
        track, timebase = on_own_grid(recording, tracks[0])
        tracks = [track]

    def write(_: Monitor) -> list[str]:
        order = project.labels.names
        losses = write_labels(
            target, tracks, timebase, format=format, name=name, video=media.video, labels=order
        )
        return [f"{name}: {loss}" for loss in losses]

    return _Output(target, [target, own_mapping(target)] if format == "ids" else [target], write)


def _dataset(
    project: Project,
    folder: Path,
    labels: dict[str, list[Track]],
    result: Exported,
    monitor: Monitor,
) -> list[_Output]:
    """A dataset holds one tier: the first that is exported."""
    tracks = [track for own in labels.values() for track in own]
    people = [track for track in tracks if track.role is not Role.PREDICTION]
    if tracks and not people:
        raise InputError("A prediction cannot be a dataset's truth. Export it in another format.")
    if not people:
        return []
    tier = min(track.tier for track in people)
    result.notes += fill_features(project, monitor, wanted=list(labels))
    items, others, lost, points = [], set(), 0, 0
    for name, own in labels.items():
        track = next((t for t in own if t.tier == tier and t.role is not Role.PREDICTION), None)
        others |= {other.name for other in own if other is not track}
        if track is not None:
            media, truth = project[name].media, track.segmentation
            if media.features:
                truth = media.on_steps(truth, media.features.steps)
                lost += max(0, len(track.segmentation.without_blank()) - len(truth.without_blank()))
            points += len(track.points)
            items.append(DatasetItem(name, media.features, truth, project[name].test))
    if others:
        result.notes.append(f"A dataset holds one track. Export {listed(sorted(others))} apart.")
    if lost:
        result.notes.append(f"{counted(lost, 'action')} found no feature row free, and left out.")
    if points:
        result.notes.append(f"{counted(points, 'point event')} left out, which a dataset lacks.")
    write = partial(write_dataset, folder, items, project.labels.names)
    return [_Output(folder, dataset_files(folder, items), write)]


def _check(project: Project, place: OutputFolder, files: list[Path], overwrite: bool) -> None:
    present = {path for path in files if path.exists()}
    streams = (stream.path for recording in project for stream in recording.media.streams)
    refuse_inputs(present, streams)
    if present and not overwrite:
        for path in present.intersection(path.resolve() for path in project.imported_files()):
            raise OverwriteError(f"This would replace the imported {path}.")
    place.check(present, (), overwrite)


def _earlier(
    place: OutputFolder,
    format: str,  # noqa: A002
    stems: Sequence[str] | None,
    only_top: bool,
) -> list[Path]:
    """List what earlier exports in this format wrote for some recordings, or for all."""
    in_dataset = ("groundTruth", "features", "splits", "mapping.txt")
    found = []
    for path in place.earlier():
        parts = path.relative_to(place.folder).parts
        if format == DATASET or parts[0] in in_dataset:
            found += [path] if format == DATASET and parts[0] in in_dataset else []
            continue
        suffix = _SUFFIXES.get(format) or WRITERS[format].suffix
        name, depth = (
            (parts[-2], len(parts) - 1)
            if format == CLIPS and parts[1:]
            else (parts[-1], len(parts))
        )
        is_alike = name.endswith(suffix) and bool(suffix or not path.suffix)
        is_wanted = stems is None or name.removesuffix(suffix) in stems
        if is_alike and is_wanted and (depth == 1 or not only_top) and ".mapping." not in name:
            found += [path, own_mapping(path)] if format == "ids" else [path]
    return found


def _remove_stale(
    place: OutputFolder, earlier: list[Path], files: list[Path], result: Exported
) -> None:
    """An earlier export's files must not pass for this one's. Those changed since are kept."""
    stale = sorted({path for path in earlier if path.exists()}.difference(files))
    removed = place.remove(stale)
    if removed:
        result.notes.append(
            f"Removed {counted(len(removed), 'outdated file')} of an earlier export."
        )
    if kept := [path.name for path in stale if path not in removed]:
        result.notes.append(f"Outdated, but changed since their export, and kept: {listed(kept)}.")

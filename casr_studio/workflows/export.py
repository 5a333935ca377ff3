"""Handing a project's labels over: as label files, a dataset, a labelled video or clips."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

import numpy as np

from casr_studio.core.errors import InputError, StoreError, did_you_mean
from casr_studio.core.progress import SILENT, Monitor, Part, Progress
from casr_studio.core.timebase import Grid, Timebase
from casr_studio.core.tracks import Role, Track
from casr_studio.formats.datasets.mstcn import DatasetItem, write_dataset
from casr_studio.formats.labels import WRITERS, write_labels
from casr_studio.formats.mapping import own_mapping
from casr_studio.formats.names import file_names
from casr_studio.project.project import Project
from casr_studio.project.recording import CORRECTIONS, Recording
from casr_studio.workflows.review import suggested

DATASET, VIDEO, CLIPS = "dataset", "video", "clips"
FORMATS = {key: writer.title for key, writer in WRITERS.items()} | {
    DATASET: "MS-TCN dataset, with features and split",
    VIDEO: "Video with its labels drawn in",
    CLIPS: "A clip for each segment",
}
ALL_TRACKS = "*"
_DATASET_PARTS = ("groundTruth", "features", "splits", "mapping.txt")
_PER_FRAME = ("frames", "result", "ids")


class OverwriteError(InputError):
    """An export would replace files that the project did not write."""


@dataclass
class Exported:
    """`suggested_frames` counts the frames whose label no person has reviewed."""

    files: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    frames: int = 0
    suggested_frames: int = 0
    suggestions_kept: bool = True

    def summary(self) -> str:
        files = self.files
        text = f"Wrote {files[0]}." if len(files) == 1 else f"Wrote {len(files):,} files."
        if not self.suggested_frames:
            return text
        share = f"{self.suggested_frames:,} frames ({self.suggested_frames / self.frames:.0%})"
        fate = "are included" if self.suggestions_kept else "were left unlabelled"
        return f"{text} Unreviewed suggestions on {share} {fate}."


def export(
    project: Project,
    folder: str | PathLike[str],
    format: str = "frames",  # noqa: A002
    recordings: Sequence[str] | None = None,
    *,
    track: str = CORRECTIONS,
    suggestions: bool = True,
    overwrite: bool = False,
    monitor: Monitor = SILENT,
) -> Exported:
    """Write a track, or `ALL_TRACKS`, of each recording into `folder`, in one of `FORMATS`.

    Without `suggestions`, unreviewed frames are left unlabelled. Only the project's own earlier
    exports are replaced unless `overwrite` is set, and never a video or features that it uses.
    """
    if format not in FORMATS:
        known = did_you_mean(format, FORMATS) or f" Choose from {', '.join(FORMATS)}."
        raise InputError(f"Unknown format {format!r}.{known}")
    folder = Path(folder).resolve()
    if folder.is_file():
        raise InputError(f"{folder} is a file. Choose a folder to export into.")
    names = project.names if recordings is None else [project[name].name for name in recordings]
    stems = file_names(project.names)
    if format == DATASET:
        targets = {part: folder / part for part in _DATASET_PARTS}
    else:
        suffix = {VIDEO: "_labelled.mp4", CLIPS: "_clips"}.get(format) or WRITERS[format].suffix
        targets = {name: folder / f"{stems[name]}{suffix}" for name in names}
    companions = {own_mapping(path) for path in targets.values() if format == "ids"}
    _guard(project, {*targets.values(), *companions}, overwrite)

    result, items = Exported(suggestions_kept=suggestions), []
    try:
        for done, name in enumerate(names):
            monitor.report(Progress(f"Exporting {name}", done, len(names)))
            recording = project[name]
            tracks = _tracks(project, recording, track, result)
            if not tracks:
                result.notes.append(f"{name} has no such labels, and is left out.")
            elif format == DATASET:
                items.append(_dataset_item(recording, tracks[0]))
            else:
                part = Part(monitor, done / len(names), (done + 1) / len(names), name)
                _write(project, recording, tracks, format, targets[name], result, part)
        if items:
            result.notes += write_dataset(folder, items, project.labels.names, monitor)
            result.files.append(folder)
    finally:
        _remember(project, folder, [*(targets.values() if items else result.files), *companions])
    if not result.files:
        raise InputError(" ".join(["Nothing was exported.", *result.notes[:3]]))
    return result


def _stamp(path: Path) -> int:
    files = path.iterdir() if path.is_dir() else [path]
    return max((file.stat().st_mtime_ns for file in files), default=0)


def _remember(project: Project, folder: Path, paths: Sequence[Path]) -> None:
    """Note what was written, if the project can be written: exporting must work regardless."""
    stamps = {str(path): _stamp(path) for path in paths if path.exists()}
    with suppress(StoreError):
        project.set_setting("exports", project.setting("exports", {}) | stamps)
        project.set_setting("export_folder", str(folder))


def _guard(project: Project, targets: set[Path], overwrite: bool) -> None:
    present = {path for path in targets if path.exists()}
    if not present:
        return
    for recording in project:
        media = recording.media
        for used in filter(None, [media.video, media.features.path if media.features else None]):
            if used.resolve() in present:
                raise InputError(f"{used} is used by {recording.name}. Choose another folder.")
    imported = {path.resolve() for path in project.imported_files()}
    imported |= {path.parent for path in imported}
    ours = project.setting("exports", {})
    foreign = sorted(p for p in present if p in imported or ours.get(str(p)) != _stamp(p))
    if foreign and not overwrite:
        others = f" and {len(foreign) - 1:,} more" if len(foreign) > 1 else ""
        kind = "imported" if imported.intersection(foreign) else "existing"
        raise OverwriteError(f"Exporting would replace the {kind} {foreign[0]}{others}.")


def _tracks(project: Project, recording: Recording, which: str, result: Exported) -> list[Track]:
    stored = recording.tracks()
    names = dict.fromkeys([CORRECTIONS, *stored]) if which == ALL_TRACKS else [which]
    others = [n for n, t in stored.items() if t.role is not Role.PREDICTION and n != CORRECTIONS]
    truth = recording.preferred(Role.TRUTH)
    if which == CORRECTIONS and (others := [n for n in others if not truth or n != truth.name]):
        result.notes.append(f"{recording.name}: further tracks were left out: {', '.join(others)}.")
    tracks = []
    for name in names:
        if name == CORRECTIONS or (name in stored and stored[name].role is Role.CORRECTIONS):
            corrections = suggested(project, recording, name)
            guess = corrections.suggestion  # Proposed groups are no labels until they are named.
            named = np.isin(guess.labels, np.array(project.labels.names, object))
            corrections = replace(corrections, suggestion=guess.take(named))
            result.frames += len(recording)
            result.suggested_frames += corrections.suggested_frames
            labels = corrections.shown if result.suggestions_kept else corrections.human
            tracks.append(Track(name, labels, corrections.track.points))
        elif name in stored:
            tracks.append(stored[name])
    return [track for track in tracks if len(track.segmentation) or track.points]


def _dataset_item(recording: Recording, track: Track) -> DatasetItem:
    media, labels = recording.media, track.segmentation
    if media.features:
        labels = media.on_steps(labels, media.features.steps)
    return DatasetItem(recording.name, media.features, labels, recording.test)


def _on_own_grid(recording: Recording, track: Track) -> tuple[Track, Timebase]:
    """Return a track on the grid that its labels were imported on, where that is what to write.

    That is so when it is unedited, and when the import merely stopped short of the video's end.
    """
    media, native = recording.media, recording.history.tracks()
    truth = recording.preferred(Role.TRUTH)
    source = native.get(truth.name if truth and track.name == CORRECTIONS else track.name)
    if source and source.role is not Role.PREDICTION:
        steps = source.segmentation.length
        if media.on_frames(source.segmentation) == track.segmentation:
            points = source.points if source.role is Role.TRUTH else ()
            return Track(track.name, source.segmentation, points), Timebase(steps)
        short = track.segmentation.resized(steps)
        if media.grid(steps) == Grid(steps) and media.on_frames(short) == track.segmentation:
            points = tuple(point for point in track.points if point.frame < steps)
            return Track(track.name, short, points), Timebase(steps)
    return track, media.timebase


def _write(
    project: Project,
    recording: Recording,
    tracks: Sequence[Track],
    format: str,  # noqa: A002
    target: Path,
    result: Exported,
    monitor: Monitor,
) -> None:
    media, timebase = recording.media, recording.media.timebase
    if format in (VIDEO, CLIPS):
        from casr_studio.media.rendering import write_clips, write_labelled_video

        if media.video is None:
            result.notes.append(f"{recording.name} has no video, and is left out.")
            return
        labels = tracks[0].segmentation
        if format == CLIPS:
            older = set(target.glob("*_*-*_*.mp4"))
            for stale in older.difference(write_clips(media.video, labels, target, monitor)):
                stale.unlink()
        else:
            write_labelled_video(media.video, labels, project.labels.colours, target, monitor)
    elif WRITERS[format].needs_times and timebase.times is None:
        result.notes.append(f"{recording.name} is left out: this format needs its video's times.")
        return
    else:
        if format in _PER_FRAME and len(tracks) == 1:
            track, timebase = _on_own_grid(recording, tracks[0])
            tracks = [track]
        losses = write_labels(
            target,
            tracks,
            timebase,
            format=format,
            name=recording.name,
            video=media.video,
            labels=project.labels.names,
        )
        result.notes += [f"{recording.name}: {loss}" for loss in losses]
    result.files.append(target)

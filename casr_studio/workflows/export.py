"""Handing a project's labels over: as label files, a dataset, a labelled video or clips."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from casr_studio.core.errors import InputError, OverwriteError, StoreError, did_you_mean
from casr_studio.core.progress import SILENT, Monitor, Part, Progress
from casr_studio.core.tiers import MAIN_TIER
from casr_studio.core.tracks import Role, Track
from casr_studio.core.words import counted, listed
from casr_studio.formats.labels import WRITERS
from casr_studio.project.project import Project
from casr_studio.workflows.export_outputs import (
    CLIPS,
    DATASET,
    VIDEO,
    Output,
    Subject,
    dataset_outputs,
    recording_outputs,
)
from casr_studio.workflows.export_tracks import (
    check_track_names,
    exported_tracks,
    unreviewed_frames,
)
from casr_studio.workflows.overwriting import OutputFolder, refuse_inputs

FORMATS = {key: writer.title for key, writer in WRITERS.items()} | {
    DATASET: "MS-TCN dataset, with features and split",
    VIDEO: "Video with its labels drawn in",
    CLIPS: "A clip for each segment",
}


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
        outputs = dataset_outputs(project, folder, labels, result.notes, monitor)
    else:
        outputs = recording_outputs(project, folder, format, labels, wanted, result.notes)
    if not outputs:
        reasons = result.notes[:3] or ["No recording is marked done."]
        raise InputError(" ".join(["Nothing was exported.", *reasons]))

    place = OutputFolder(folder, str(project.folder))
    files = [file for output in outputs for file in output.files]
    _check(project, place, files, overwrite)
    written: dict[Path, Subject] = {}
    try:
        for done, output in enumerate(outputs):
            monitor.report(Progress(f"Writing {output.target.name}", done, len(outputs)))
            result.notes += output.write(
                Part(monitor, done / len(outputs), (done + 1) / len(outputs))
            )
            result.files.append(output.target)
            written |= dict.fromkeys(output.files, output.subject)
    finally:
        done_with = (own for own in outputs if own.target in written)
        provenances = {own.target: own.provenance for own in done_with if own.provenance}
        place.remember(written, tags=written, provenances=provenances)
    covered = {"", *asked}

    def is_covered(subject: Subject) -> bool:
        is_asked_for = recordings is None or subject.recording in covered
        return is_asked_for and not (wanted and subject.is_further_track)

    result.notes += _remove_stale(place, outputs, is_covered)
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


def _check(project: Project, place: OutputFolder, files: list[Path], overwrite: bool) -> None:
    present = {path for path in files if path.exists()}
    streams = (stream.path for recording in project for stream in recording.media.streams)
    refuse_inputs(present, streams)
    if present and not overwrite:
        for path in present.intersection(path.resolve() for path in project.imported_files()):
            raise OverwriteError(f"This would replace the imported {path}.")
    place.check(present, (), overwrite)


def _remove_stale(
    place: OutputFolder, outputs: list[Output], is_covered: Callable[[Subject], bool]
) -> list[str]:
    """An earlier export's files must not pass for this one's. Those changed since are kept."""
    files, suffix = {file for output in outputs for file in output.files}, outputs[0].subject.suffix
    earlier = {path: Subject(*tag) for path, tag in place.earlier().items() if path.exists()}
    stale = sorted(
        path
        for path, subject in earlier.items()
        if subject.suffix == suffix and is_covered(subject) and path not in files
    )
    removed, notes = place.remove(stale), []
    if removed:
        notes.append(f"Removed {counted(len(removed), 'outdated file')} of an earlier export.")
    if kept := [path.name for path in stale if path not in removed]:
        notes.append(f"Outdated, but changed since their export, and kept: {listed(kept)}.")
    return notes

"""Applying runs: to a project's recordings, or to loose files."""

from collections.abc import Sequence
from pathlib import Path

from casr_studio.analysis.decoding import decode
from casr_studio.core.errors import CasrError, InputError, StoreError
from casr_studio.core.progress import SILENT, Monitor, Part, Progress
from casr_studio.core.tracks import Role, Track
from casr_studio.formats.features import open_features
from casr_studio.formats.kinds import Kind, kind_of, recording_name
from casr_studio.formats.labels import WRITERS, format_for, write_labels
from casr_studio.formats.names import file_names
from casr_studio.learning.examples import check_features
from casr_studio.learning.prediction import Model
from casr_studio.media.video import open_video
from casr_studio.project.history import Origin
from casr_studio.project.media import Media
from casr_studio.project.predictions import ProjectRun
from casr_studio.project.project import Project
from casr_studio.workflows.featuring import fill_features, media_of
from casr_studio.workflows.reviewing import reviewer_for


def predict_project(
    folder: Path, run_names: Sequence[str], names: Sequence[str] | None, monitor: Monitor = SILENT
) -> list[str]:
    """Fill each run's track in the named recordings, or in all; return a line per one left out."""
    with Project.open(folder) as project:
        runs = [project.predictions.run(name) for name in run_names]
        models = [(run, Model.load(project.predictions.run_folder(run.name))) for run in runs]
        origin = models[0][1].run.feature_origin
        notes = fill_features(project, monitor, usual=origin) if origin else []
        if names is None:
            # A recording with only labels is nothing to complain of each time.
            names = [own.name for own in project.summaries() if own.has_features or own.has_video]
        for done, name in enumerate(names):
            monitor.report(Progress(f"Predicting {name}", done, len(names)))
            part = Part(monitor, done / len(names), (done + 1) / len(names), name)
            try:
                _predict_recording(project, name, models, part)
            except StoreError:
                raise
            except CasrError as error:
                notes.append(str(error))
    return notes


def _predict_recording(
    project: Project, name: str, models: Sequence[tuple[ProjectRun, Model]], monitor: Monitor
) -> None:
    recording = project[name]
    features = recording.media.features
    if features is None:
        raise InputError(f"{name} has no features, so it was not predicted. Add them.")
    for run, model in models:
        prediction, priors = model.predict(features, monitor), model.run.priors
        # A checkpoint does not say what it trained on, so it may be any labelled training data.
        presumed = not recording.test and recording.preferred(Role.TRUTH) is not None
        seen = name in model.run.trained_on if model.run.trained_on else presumed
        origin = Origin(run=run.name, seen=seen)
        decoded = decode(prediction, priors)
        adjacency = model.adjacency(features, 0) if model.run.recipe.casr else None
        project.predictions.add(recording, run, prediction, decoded, origin, priors, adjacency)
    corrections = recording.corrections()
    reviewer = reviewer_for(project, recording, corrections)
    settled = corrections.settled.labelled_frames == len(recording)
    project.set_doubt(
        name, reviewer.review(corrections).mean_doubt if reviewer and not settled else None
    )


def predict_files(
    run: Path,
    inputs: Sequence[Path],
    folder: Path,
    *,
    raw: bool = False,
    format: str = "frames",  # noqa: A002
    device: str | None = None,
    monitor: Monitor = SILENT,
) -> list[Path]:
    """Write a label per feature row, or per frame of a video, for each file or folder of them."""
    writer = WRITERS[format_for(folder, format)]
    files = _inputs(inputs)
    stems = file_names(files)
    targets = {name: folder / f"{stems[name]}{writer.suffix}" for name in files}
    taken = {path.resolve() for path in files.values()} & {t.resolve() for t in targets.values()}
    if taken or folder.resolve().name.lower() == "groundtruth":
        raise InputError(
            f"Writing to {folder} would replace input or truth. Choose another folder."
        )
    model = Model.load(run, device)
    media = {name: _open(path, model) for name, path in files.items()}
    for done, (name, path) in enumerate(files.items()):
        part = Part(monitor, done / len(files), (done + 1) / len(files), name)
        own = media[name] or media_of(path, None, part, model.run.feature_origin)
        assert own.features is not None
        prediction = model.predict(own.features, part)
        labels = prediction.raw if raw else decode(prediction, model.run.priors)
        track = Track("Prediction", own.on_frames(labels), role=Role.PREDICTION)
        write_labels(
            targets[name],
            [track],
            own.timebase,
            format=format,
            name=name,
            video=own.video,
            labels=model.run.labels,
        )
    return list(targets.values())


def _inputs(inputs: Sequence[Path]) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for given in inputs:
        if not given.exists():
            raise InputError(f"{given} does not exist. Check its path.")
        paths = [given]
        if given.is_dir() and kind_of(given) is not Kind.VIDEO:
            paths = [
                p for p in sorted(given.iterdir()) if kind_of(p) in (Kind.VIDEO, Kind.FEATURES)
            ]
        if not paths:
            raise InputError(f"{given} holds no videos or features. Name the folder that does.")
        for path in paths:
            if (other := files.setdefault(recording_name(path), path)) != path:
                raise InputError(f"{other} and {path} would be written to one file. Give only one.")
    return files


def _open(path: Path, model: Model) -> Media | None:
    """Check an input before anything is written. A video's features come later."""
    run = model.run
    if kind_of(path) is not Kind.VIDEO:
        features = open_features(path, width_hint=run.feature_width)
        check_features(features, run.feature_width, run.feature_origin, f"the model {run.folder}")
        return Media.of_features(features)
    if not run.feature_origin:
        raise InputError(
            f"{path.name} is a video, but {run.folder} was trained on features from another "
            "program. Extract those features, and give them instead."
        )
    open_video(path).close()
    return None

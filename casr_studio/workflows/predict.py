"""Applying runs to a project's recordings."""

from collections.abc import Sequence
from pathlib import Path

from casr_studio.core.errors import CasrError, InputError, StoreError
from casr_studio.core.progress import SILENT, Monitor, Part, Progress
from casr_studio.core.tracks import Role
from casr_studio.learning.model import Model
from casr_studio.project.history import Origin
from casr_studio.project.predictions import ProjectRun
from casr_studio.project.project import Project
from casr_studio.workflows.project_features import fill_features
from casr_studio.workflows.project_scores import describe_run
from casr_studio.workflows.review import reviewer_for


def predict_project(
    folder: Path,
    run_names: Sequence[str] | None,
    names: Sequence[str] | None,
    raw: bool = False,
    monitor: Monitor = SILENT,
) -> list[str]:
    """Fill each run's track in the named recordings, or in all; return a line per one left out.

    Without `run_names`, the runs are the latest at this moment.
    """
    with Project.open(folder) as project:
        runs = list(map(project.predictions.run, run_names or ())) or project.predictions.latest()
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
                _predict_recording(project, name, models, raw, part)
            except StoreError:
                raise
            except CasrError as error:
                notes.append(str(error))
    if len(notes) > 1:
        notes.insert(1, f"{len(notes) - 1:,} more were left out.")
    return notes


def _predict_recording(
    project: Project,
    name: str,
    models: Sequence[tuple[ProjectRun, Model]],
    raw: bool,
    monitor: Monitor,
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
        origin = Origin(run=run.name, seen=seen, model=describe_run(model.run, raw))
        decoded = prediction.raw if raw else prediction.segmentation
        adjacency = model.adjacency(features, 0) if model.run.recipe.casr else None
        project.predictions.add(recording, run, prediction, decoded, origin, priors, adjacency)
    corrections = recording.corrections()
    reviewer = reviewer_for(project, recording, corrections)
    settled = corrections.settled.labelled_frames == len(recording)
    project.set_doubt(
        name, reviewer.review(corrections).mean_doubt if reviewer and not settled else None
    )

"""Applying runs to a project's recordings. Torch loads only when a job runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from casr_studio.core.errors import CasrError, InputError, StoreError
from casr_studio.core.labels import BLANK
from casr_studio.core.progress import SILENT, Monitor, Part, Progress
from casr_studio.core.tracks import BACKBONE, CASR, Origin
from casr_studio.learning.runs import describe_run
from casr_studio.project.labels import BLANK_ID
from casr_studio.project.predictions import ProjectRun
from casr_studio.project.project import Project
from casr_studio.project.recording import Recording
from casr_studio.workflows.project_features import fill_features
from casr_studio.workflows.review import open_doubt, reviewer_for

if TYPE_CHECKING:
    from casr_studio.learning.model import Model


@dataclass(frozen=True)
class Predictor:
    """A model, and the tracks of a project that it fills."""

    run: ProjectRun
    model: Model
    raw: bool = False
    """Whether to leave the decoder out."""

    @classmethod
    def load(cls, project: Project, run: ProjectRun, raw: bool = False) -> Predictor:
        from casr_studio.learning.model import Model

        return cls(run, Model.load(project.predictions.run_folder(run.name)), raw)

    def fill(self, project: Project, recording: Recording, monitor: Monitor) -> None:
        features, run = recording.media.features, self.model.run
        if features is None:
            raise InputError(f"{recording.name} has no features, so it was not predicted.")
        pair = self.model.predict_both(features, monitor)
        both = dict(zip((BACKBONE, CASR), pair, strict=True))
        # Without what it adapted to, the words are the same for both of a pair's tracks.
        trained = tuple(seen for seen in run.recordings if not seen.while_adapting)
        words = describe_run(run.model_copy(update={"recordings": trained}))
        origin = Origin(
            run=self.run.name,
            model=f"{words}, raw" if self.raw else words,
            exposure=self.model.exposure(recording.name, features),
        )
        ids = self.run.label_ids | {BLANK: BLANK_ID}
        tracks = []
        for name in self.run.tracks:
            prediction = replace(both[name], uses_decoder=False) if self.raw else both[name]
            has_matrix = name == CASR and run.has_casr
            matrix = self.model.adjacency(features, 0, pair) if has_matrix else None
            track = project.predictions.track_for(name, prediction, ids, origin, matrix)
            tracks.append(replace(track, tier=self.run.tier))
        with project.transaction():
            for track in tracks:
                project.predictions.add(recording, track)
            project.predictions.keep_first(recording, tracks[-1], len(run.trained_on))


def predict_project(
    folder: Path,
    run_names: Sequence[str] | None,
    names: Sequence[str] | None,
    raw: bool = False,
    monitor: Monitor = SILENT,
) -> list[str]:
    """Fill each run's tracks in the named recordings, or in all; return a line per one left out.

    Without `run_names`, the runs are the latest at this moment.
    """
    with Project.open(folder) as project:
        runs = list(map(project.predictions.run, run_names or ())) or project.predictions.latest()
        predictors = [Predictor.load(project, run, raw) for run in runs]
        return fill_tracks(project, predictors, names, monitor)


def predict_new(folder: Path, monitor: Monitor = SILENT) -> list[str]:
    """Give new videos features and, where there is a model, new recordings suggestions."""
    with Project.open(folder) as project:
        names = project.predictions.unpredicted()
        if not names or not project.predictions.runs():
            return fill_features(project, monitor)
    return predict_project(folder, None, names, monitor=monitor)


def fill_tracks(
    project: Project, predictors: Sequence[Predictor], names: Sequence[str] | None, monitor: Monitor
) -> list[str]:
    """Predict, the recordings that are left to review first."""
    origin = predictors[0].model.run.feature_origin if predictors else ""
    problems = fill_features(project, monitor, usual=origin) if origin else []
    if names is None:
        # A recording with only labels is nothing to complain of each time.
        summaries = sorted(project.summaries(), key=lambda own: own.progress == 1)
        names = [own.name for own in summaries if own.has_features or own.has_video]
    for done, name in enumerate(names):
        monitor.report(Progress(f"Predicting {name}", done, len(names)))
        part = Part(monitor, done / len(names), (done + 1) / len(names), name)
        try:
            for predictor in predictors:
                predictor.fill(project, project[name], part)
            _note_doubt(project, project[name])
        except CasrError as error:
            if name not in project:
                continue  # The user has removed it meanwhile.
            if isinstance(error, StoreError):
                raise
            problems.append(str(error))
    if len(problems) > 1:
        problems.insert(1, f"{len(problems) - 1:,} more were left out.")
    return problems


def _note_doubt(project: Project, recording: Recording) -> None:
    layers, doubt = recording.corrections(), None
    reviewer = reviewer_for(project, recording, layers)
    if reviewer and layers.settled.labelled_frames < len(recording):
        doubt = float(open_doubt(layers, reviewer.review(layers).doubt).mean())
    project.set_doubt(recording, doubt)

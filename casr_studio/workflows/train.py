"""Training a project's linked pair of runs, without and with CASR, and filling their tracks.

Each job opens the project by its folder, and returns lines for the user to read.
"""

import hashlib
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from casr_studio.core.errors import InputError
from casr_studio.core.files import replacing
from casr_studio.core.progress import SILENT, Monitor, Part
from casr_studio.formats.mapping import find_mapping
from casr_studio.learning.devices import describe_device
from casr_studio.learning.examples import TrainingSet
from casr_studio.learning.importing import import_checkpoint
from casr_studio.learning.recipes import Recipe, make_recipe, refining_recipe
from casr_studio.learning.runs import FILES, RECORD, WEIGHTS, read_run
from casr_studio.learning.training import train
from casr_studio.project.predictions import ProjectRun
from casr_studio.project.project import Project
from casr_studio.workflows.datasets import project_dataset
from casr_studio.workflows.predict import predict_project
from casr_studio.workflows.project_features import fill_features

BACKBONE, CASR = "Backbone", "CASR"
_RETRAINED = "retrained"
_SHARE_OF_PREDICTING = 0.08


class _Arm(NamedTuple):
    track: str
    recipe: Recipe
    parent: ProjectRun | None = None


def train_pair(folder: Path, settings: Mapping[str, Any], monitor: Monitor = SILENT) -> list[str]:
    """Train both arms with the same seed, data order and steps. `settings` go to `make_recipe`."""
    arms = [
        _Arm(track, make_recipe(**{**settings, "casr": track == CASR}))
        for track in (BACKBONE, CASR)
    ]
    with Project.open(folder) as project:
        return _teach(project, arms, "trained", monitor)


def refine_pair(folder: Path, run_name: str, monitor: Monitor = SILENT) -> list[str]:
    """Fine-tune a run with CASR, and give the Backbone arm the same extra steps without it."""
    with Project.open(folder) as project:
        parent = project.predictions.run(run_name)
        arms = [_continued(project, track, parent) for track in (BACKBONE, CASR)]
        return _teach(project, arms, "refined", monitor)


def retrain_pair(folder: Path, monitor: Monitor = SILENT) -> list[str]:
    """Continue each arm's last run on today's labels, or train afresh if there is none."""
    with Project.open(folder) as project:
        last = {run.track: run for run in project.predictions.latest()}
        if BACKBONE in last and CASR in last:
            arms = [_continued(project, track, last[track]) for track in (BACKBONE, CASR)]
            notes = _teach(project, arms, _RETRAINED, monitor)
            _drop_superseded(project)
            return notes
        settings = project.setting("recipe", {})
    return train_pair(folder, settings, monitor)


def add_run(folder: Path, source: Path, monitor: Monitor = SILENT) -> list[str]:
    """Bring a run's folder or an authors' checkpoint into a project, and predict with it."""
    source = source.parent if source.name in (RECORD, WEIGHTS) else source
    with Project.open(folder) as project:
        stamp = (source / WEIGHTS if source.is_dir() else source).stat()
        name = f"imported-{_digest((source.name, stamp.st_size, stamp.st_mtime_ns))}"
        out = project.predictions.run_folder(name)
        if source.is_dir():
            read_run(source)
            for file in (file for file in FILES if (source / file).exists()):
                with replacing(out / file) as draft:
                    shutil.copyfile(source / file, draft)
        else:
            labels = find_mapping(source) or project.setting("mapping")
            if not labels:
                raise InputError(
                    f"{source.name} needs its classes' names. Add its mapping.txt too."
                )
            import_checkpoint(source, labels, out)
        run = read_run(out)
        widths = {own.media.features.width for own in project if own.media.features}
        if widths and run.feature_width not in widths:
            shutil.rmtree(out)
            raise InputError(
                f"{source.name} reads {run.feature_width:,} features a step, but this project's "
                f"have {min(widths):,}. Add the features that it was trained on first."
            )
        track = CASR if run.recipe.casr else BACKBONE
        project.predictions.add_run(ProjectRun(name, track, project.labels.ids(run.labels)))
        project.set_setting("model_width", run.feature_width)
    return predict_project(folder, [name], None, monitor=monitor)


def report_device(monitor: Monitor = SILENT) -> tuple[str, str]:
    """Return the device's name and any warning, as plain text that unpickles without torch."""
    report = describe_device()
    return report.name, report.warning


def _continued(project: Project, track: str, parent: ProjectRun) -> _Arm:
    recipe = read_run(project.predictions.run_folder(parent.name)).recipe
    return _Arm(track, refining_recipe(recipe, casr=track == CASR), parent)


def _teach(project: Project, arms: Sequence[_Arm], verb: str, monitor: Monitor) -> list[str]:
    notes = fill_features(project, monitor)
    # In no transaction, so that the window's edits need not wait for a large project.
    label_ids = {label.name: label.id for label in project.labels}
    training_set = project_dataset(project).training_set()
    label_ids = {n: label_ids.get(n) or project.labels[n].id for n in training_set.labels}
    lessons = [
        (e.name, list(e.labels), e.features.steps, e.features.path.stat().st_mtime_ns)
        for e in training_set.examples
        if e.features.path.exists()
    ]
    runs, share = [], (1 - _SHARE_OF_PREDICTING) / len(arms)
    for done, (track, recipe, parent) in enumerate(arms):
        # Named by its inputs, so that the same request resumes where it stopped.
        name = f"{verb}-{track.lower()}-{_digest((recipe, parent, label_ids, lessons))}"
        own_set, own_ids = _in_names_of(parent, training_set, label_ids)
        run = train(
            own_set,
            recipe,
            project.predictions.run_folder(name),
            Part(monitor, done * share, (done + 1) * share, track),
            start_from=project.predictions.run_folder(parent.name) if parent else None,
        )
        runs.append(ProjectRun(name, track, own_ids))
    with project.store.transaction():
        for finished in runs:
            project.predictions.add_run(finished)
        project.set_setting("model_width", run.feature_width)
    names = [finished.name for finished in runs]
    return notes + predict_project(
        project.folder, names, None, monitor=Part(monitor, len(arms) * share, 1)
    )


def _in_names_of(
    parent: ProjectRun | None, training_set: TrainingSet, label_ids: dict[str, int]
) -> tuple[TrainingSet, dict[str, int]]:
    """Call each label what the parent run calls it, since it may have been renamed since."""
    ids = dict(parent.label_ids) if parent else {}
    known = {label_id: name for name, label_id in ids.items()}
    names = {}
    for name, label_id in label_ids.items():
        names[name] = known.get(label_id) or (f"{name} #{label_id}" if name in ids else name)
        ids[names[name]] = label_id
    examples = tuple(replace(e, labels=e.labels.renamed(names)) for e in training_set.examples)
    return TrainingSet(examples, tuple(names.values())), ids


def _drop_superseded(project: Project) -> None:
    """Keep only the last two retrained pairs, since retraining can follow every few edits."""
    retrained = [
        run
        for run in project.predictions.runs()
        if re.fullmatch(rf"{_RETRAINED}-\w+-\w{{10}}", run.name)
    ]
    for run in retrained[:-4]:
        project.predictions.forget_run(run.name)
        shutil.rmtree(project.predictions.run_folder(run.name), ignore_errors=True)


def _digest(inputs: object) -> str:
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:10]

"""Training a tier's model in a project, and filling its Backbone and CASR tracks.

Each job opens the project by its folder. It holds no transaction while it computes, so that the
window's edits never wait for it. Torch loads only when a job runs.
"""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from casr_studio.core.errors import CasrError, InputError
from casr_studio.core.files import replacing
from casr_studio.core.progress import SILENT, Monitor, Part
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tiers import MAIN_TIER
from casr_studio.core.tracks import BACKBONE, CASR
from casr_studio.formats.mapping import find_mapping
from casr_studio.learning.examples import TrainingSet, fingerprint
from casr_studio.learning.recipes import Recipe, make_recipe, refining_recipe
from casr_studio.learning.runs import FILES, WEIGHTS, Run, is_whole, read_run, write_run
from casr_studio.project.predictions import ProjectRun
from casr_studio.project.project import Project
from casr_studio.workflows.predict import Predictor, fill_tracks
from casr_studio.workflows.project_examples import check_gaps, example_of, project_examples

if TYPE_CHECKING:
    from casr_studio.learning.model import Model

_SHARE_OF_PREDICTING = 0.1
_BOTH = (BACKBONE, CASR)


class Trained(NamedTuple):
    """A sentence on what was trained on, and one for each recording that was left out."""

    summary: str
    problems: list[str]


@dataclass(frozen=True)
class _Arm:
    """One run to train. The paper's recipe needs two, since its CASR is part of the training."""

    tracks: tuple[str, ...]
    recipe: Recipe
    parent: ProjectRun | None = None


def train_project(
    folder: Path,
    settings: Mapping[str, Any],
    tier: int = MAIN_TIER,
    shown: str | None = None,
    monitor: Monitor = SILENT,
) -> Trained:
    """Train from fresh weights. `settings` go to `make_recipe`.

    The recording `shown` gets its Backbone track while the refiner still trains.
    """
    with Project.open(folder) as project:
        check_gaps(project, tier)
        return _train(project, _arms(make_recipe(**settings)), tier, shown, monitor)


def retrain_project(folder: Path, tier: int = MAIN_TIER, monitor: Monitor = SILENT) -> Trained:
    """Continue the tier's last model on today's labels, or train afresh if it has none."""
    with Project.open(folder) as project:
        check_gaps(project, tier)
        return _retrain(project, tier, monitor)


def keep_up(folder: Path, tier: int = MAIN_TIER, monitor: Monitor = SILENT) -> Trained | None:
    """Retrain unasked. That never replaces a model that was brought in, and asks nothing."""
    with Project.open(folder) as project:
        if any(run.imported for run in project.predictions.latest() if run.tier == tier):
            return None
        try:
            project_examples(project, tier, monitor).training_set.usable()
        except InputError:
            return None  # Train says why, when it is pressed.
        return _retrain(project, tier, monitor)


def refine_run(folder: Path, run_name: str, monitor: Monitor = SILENT) -> Trained:
    """Give a run's backbone, as it is, a refiner and priors from the project's labels."""
    from casr_studio.learning.training import add_refiner

    with Project.open(folder) as project:
        parent = project.predictions.run(run_name)
        check_gaps(project, parent.tier)
        examples = project_examples(project, parent.tier, monitor)
        training_set, source = examples.checked(), _folder(project, parent)
        name = _run_name("refined", training_set, parent)
        out, part = project.predictions.run_folder(name), Part(monitor, 0, 0.5)
        run = add_refiner(training_set, source, out, part)
        added = _record(run, _BOTH, parent.tier, parent)._replace(imported=parent.imported)
        problems = _finish(project, [added], Part(monitor, 0.5, 1))
        return Trained(examples.summary(), [*examples.left_out, *problems])


def adapt_project(folder: Path, tier: int = MAIN_TIER, monitor: Monitor = SILENT) -> list[str]:
    """Adapt the tier's model to the recordings that are not fully labelled, and fill CASR anew.

    A test recording counts as unlabelled, so its labels are never read.
    """
    from casr_studio.learning.adapting import adapt
    from casr_studio.learning.model import Model

    with Project.open(folder) as project:
        latest = [run for run in project.predictions.latest() if run.tier == tier]
        if [run.tracks for run in latest] != [_BOTH]:
            return []
        (parent,), recordings = latest, []
        model = Model.load(_folder(project, parent))
        known = set(model.run.labels)
        for recording in project:
            people = recording.people(tier)
            if recording.test or not known.issuperset(people.names):
                people = Segmentation.from_segments(people.length)
            try:
                if people.labelled_frames < people.length:
                    example = example_of(recording, people)
                    model.run.input_from(example.features)
                    recordings.append(example)
            except CasrError:
                continue  # Predicting has said what is wrong with it.
        if model.run.refiner is None or not recordings:
            return []
        name = _run_name("adapted", TrainingSet(tuple(recordings), ()), parent)
        out = project.predictions.run_folder(name)
        run = adapt(model, recordings, out, Part(monitor, 0, 0.8))
        adapted = _record(run, (CASR,), tier, parent)
        return _finish(project, [adapted], Part(monitor, 0.8, 1))


def add_run(
    folder: Path, source: Path, tier: int = MAIN_TIER, monitor: Monitor = SILENT
) -> list[str]:
    """Bring a run's folder or an authors' checkpoint into a project, and predict with it."""
    from casr_studio.learning.importing import import_checkpoint

    source = source.parent if source.name in FILES else source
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
        if widths and run.feature_width not in widths and run.pose_view is None:
            shutil.rmtree(out)
            raise InputError(
                f"{source.name} reads {run.feature_width:,} features a step, but this project's "
                f"have {min(widths):,}. Add the features that it was trained on first."
            )
        tracks = _BOTH if run.refiner else (CASR,) if run.has_casr else (BACKBONE,)
        with project.step(f"Add the labels of {source.name}"):
            ids = project.labels.ids(run.labels)
        return _finish(project, [ProjectRun(name, tracks, ids, tier, imported=True)], monitor)


def _arms(recipe: Recipe) -> list[_Arm]:
    plain, casr = (recipe.model_copy(update={"casr": casr}) for casr in (False, True))
    if recipe.name == "paper":
        return [_Arm((BACKBONE,), plain), _Arm((CASR,), casr)]
    return [_Arm(_BOTH, casr)]


def _retrain(project: Project, tier: int, monitor: Monitor) -> Trained:
    last = {
        track: project.predictions.run(run.name)
        for run in project.predictions.latest()
        for track in run.tracks
        if run.tier == tier
    }
    parent = last.get(BACKBONE) or last.get(CASR)
    recipe = None if parent is None else _recipe_of(project, parent)
    if recipe is None:
        arms = _arms(make_recipe(**project.setting("recipe", {})))
        return _train(project, arms, tier, None, monitor)
    arms = [
        replace(arm, parent=last.get(arm.tracks[0], parent))
        for arm in _arms(refining_recipe(recipe))
    ]
    return _train(project, arms, tier, None, monitor)


def _recipe_of(project: Project, run: ProjectRun) -> Recipe | None:
    """Return None for a run that is damaged, from which nothing can continue."""
    try:
        found = read_run(project.predictions.run_folder(run.name))
    except InputError:
        return None
    return found.recipe if is_whole(found) else None


def _train(
    project: Project, arms: list[_Arm], tier: int, shown: str | None, monitor: Monitor
) -> Trained:
    examples = project_examples(project, tier, monitor)
    training_set = examples.checked()
    runs, share = [], (1 - _SHARE_OF_PREDICTING) / len(arms)

    def show_backbone(model: Model) -> None:
        if shown is not None and shown in project:
            early = Predictor(_record(model.run, (BACKBONE,), tier), model)
            fill_tracks(project, [early], [shown], SILENT)

    for done, arm in enumerate(arms):
        title = arm.tracks[0] if len(arms) > 1 else ""
        part = Part(monitor, done * share, (done + 1) * share, title)
        run = _train_arm(project, arm, training_set, part, show_backbone)
        runs.append(_record(run, arm.tracks, tier, arm.parent))
    problems = _finish(project, runs, Part(monitor, len(arms) * share, 1))
    return Trained(examples.summary(), [*examples.left_out, *problems])


def _train_arm(
    project: Project,
    arm: _Arm,
    training_set: TrainingSet,
    monitor: Monitor,
    on_backbone: Callable[[Model], None],
) -> Run:
    from casr_studio.learning import training

    name = _run_name("retrained" if arm.parent else "trained", training_set, arm)
    out = project.predictions.run_folder(name)
    if arm.parent is None:
        return training.train(training_set, arm.recipe, out, monitor, on_backbone=on_backbone)
    earlier = _folder(project, arm.parent)
    if arm.parent.tracks == _BOTH and arm.tracks == _BOTH and not arm.parent.imported:
        return training.retrain(training_set, earlier, out, monitor)
    return training.train(training_set, arm.recipe, out, monitor, start_from=earlier)


def _folder(project: Project, run: ProjectRun) -> Path:
    """Return a run's folder, having seen to it that the run knows this project's label ids."""
    folder = project.predictions.run_folder(run.name)
    found = read_run(folder)
    ids = {name: key for name, key in run.label_ids.items() if key}
    if found.label_ids != ids:
        write_run(found.model_copy(update={"label_ids": ids}))
    return folder


def _record(
    run: Run, tracks: tuple[str, ...], tier: int, parent: ProjectRun | None = None
) -> ProjectRun:
    ids = (parent.label_ids if parent else {}) | run.label_ids
    return ProjectRun(run.folder.name, tracks, {n: ids[n] for n in run.labels if n in ids}, tier)


def _finish(project: Project, runs: list[ProjectRun], monitor: Monitor) -> list[str]:
    predictors = [Predictor.load(project, run) for run in runs]
    with project.transaction():
        for run in runs:
            project.predictions.add_run(run)
        project.set_setting("model_width", predictors[0].model.run.feature_width)
    problems = fill_tracks(project, predictors, None, monitor)
    project.predictions.tidy()
    return problems


def _run_name(verb: str, training_set: TrainingSet, settings: object) -> str:
    """Name a run by its inputs, so that the same request resumes where it stopped."""
    inputs = repr((settings, training_set.labels, training_set.label_ids, training_set.tier))
    return f"{verb}-{fingerprint(inputs, training_set.examples)[:10]}"


def _digest(inputs: object) -> str:
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:10]

"""Train backbones with and without CASR over splits and seeds: the paper's Tables 1 to 3."""

from __future__ import annotations

import hashlib
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path

from casr_studio.core.errors import InputError, did_you_mean
from casr_studio.core.progress import SILENT, Monitor, Part
from casr_studio.formats.detect import Kind, kind_of
from casr_studio.formats.names import file_names, unique
from casr_studio.learning.examples import Example, FeatureKind, fingerprint
from casr_studio.learning.recipes import LOSS_FIELDS, PRESETS, Recipe, make_recipe
from casr_studio.project.project import Project
from casr_studio.workflows.cluster import run_all
from casr_studio.workflows.compare.tables import ARM_TITLES, Report, Result, write_report
from casr_studio.workflows.compare.trials import Arm, Outcome, Trial, run_trial
from casr_studio.workflows.datasets import Dataset, dataset_splits, load_dataset

SWEPT_LOSS_WEIGHT = 0.1

_FOLD = re.compile(r"(.*?)[_ -]?(?:fold|split)[_ -]?(\d+)", re.IGNORECASE)
_NOT_SWEPT = ("name", "backbone", "preset", "casr", "seed")
_MOST_TRIALS = 10_000
_READING_SHARE = 0.02


@dataclass(frozen=True)
class Comparison:
    """What to compare. `sweep` gives values for recipe fields; every combination is tried.

    The `seeds` count up from `first_seed`, by default the recipe's. No `splits` means all.
    `decode` defaults to True, except under the paper's recipe, which has no decoder.
    """

    datasets: Sequence[Path]
    out: Path
    backbones: Sequence[str] = ("mstcn2",)
    recipe: str = "default"
    preset: str | None = None
    seeds: int = 3
    first_seed: int | None = None
    splits: Sequence[int] = ()
    sweep: Mapping[str, Sequence[object]] = field(default_factory=dict)
    decode: bool | None = None
    background: frozenset[str] | None = None
    device: str | None = None
    scheduler: str | None = None


def compare(comparison: Comparison, monitor: Monitor = SILENT) -> Report:
    """Train what `out` does not hold yet, write the tables there, and return them."""
    out = Path(comparison.out).resolve()
    if out.is_file():
        raise InputError(f"{out} is a file. Choose a folder for the comparison.")
    sweep = comparison.sweep
    if comparison.recipe.lower() != "paper" and sweep.keys() & set(LOSS_FIELDS):
        # The default recipe leaves Eq. 6 out, and its settings would then change nothing.
        comparison = replace(comparison, sweep={"casr_weight": [SWEPT_LOSS_WEIGHT], **sweep})
    results = _plan(comparison, out, Part(monitor, 0, _READING_SHARE))
    trials = {trial.folder: trial for result in results for trial in result.arms.values()}
    outcomes = _run(list(trials.values()), comparison, Part(monitor, _READING_SHARE, 1))
    is_paper = results[0].arms[Arm.CASR].recipe.name == "paper"
    decode = not is_paper if comparison.decode is None else comparison.decode
    fixed = {name: values[0] for name, values in comparison.sweep.items() if len(values) == 1}
    return write_report(out, results, outcomes, "decoded" if decode else "raw", _worded(fixed))


def _run(trials: Sequence[Trial], comparison: Comparison, monitor: Monitor) -> dict[Path, Outcome]:
    """Run the trials that have no outcome yet, each after the one that it goes on from."""
    stored = {trial.folder: trial.stored() for trial in trials}
    outcomes = {folder: outcome for folder, outcome in stored.items() if outcome}
    pending = [trial for trial in trials if trial.folder not in outcomes]
    done = 0
    for depth in sorted({trial.depth for trial in pending}):
        wave = [trial for trial in pending if trial.depth == depth]
        fresh = run_all(
            run_trial,
            [(trial, comparison.device) for trial in wave],
            comparison.scheduler,
            Part(monitor, done / len(pending), (done + len(wave)) / len(pending)),
            [trial.title for trial in wave],
        )
        outcomes.update(zip((trial.folder for trial in wave), fresh, strict=True))
        done += len(wave)
    return outcomes


def _plan(comparison: Comparison, out: Path, monitor: Monitor) -> list[Result]:
    folds = _folds(comparison.datasets, comparison.splits)
    # Every recipe is checked before the first dataset is read.
    recipes = {name: list(_recipes(comparison, name, len(folds))) for name, _ in folds}
    stems, results = file_names(recipes), []
    for done, ((name, number), (path, split)) in enumerate(folds.items()):
        reading = Part(monitor, done / len(folds), (done + 1) / len(folds))
        dataset = _checked(load_dataset(path, split, reading), comparison.background, path)
        unlabelled = [Example.unlabelled(each.name, each.features) for each in dataset.test]
        fold = _Fold(
            f"{name} split {number}",
            dataset,
            training=fingerprint(repr(dataset.labels), dataset.train),
            adapting=fingerprint("", unlabelled),
            testing=fingerprint(repr(sorted(dataset.background)), dataset.test),
        )
        for variant, plain, casr in recipes[name]:
            folder = out / "runs" / stems[name] / plain.backbone / f"split_{number}"
            results.append(Result(name, number, variant, fold.arms(folder, plain, casr)))
    return results


@dataclass(frozen=True)
class _Fold:
    """A split, with digests of its training data, its test features and its test truth."""

    title: str
    dataset: Dataset
    training: str
    adapting: str
    testing: str

    def arms(self, folder: Path, plain: Recipe, casr: Recipe) -> dict[Arm, Trial]:
        def trial(arm: Arm, recipe: Recipe, parent: Trial | None = None) -> Trial:
            inputs = f"{recipe!r}{self.training}{self.adapting if arm is Arm.ADAPTED else ''}"
            digest = hashlib.sha256(inputs.encode()).hexdigest()[:10]
            title = f"{self.title}, {recipe.backbone}{ARM_TITLES[arm]}, seed {recipe.seed}"
            own = folder / f"seed_{recipe.seed}-{arm}-{digest}"
            return Trial(title, arm, self.dataset, recipe, own, self.testing, parent)

        backbone = trial(Arm.BACKBONE, plain)
        if casr.name == "paper":
            return {Arm.BACKBONE: backbone, Arm.CASR: trial(Arm.CASR, casr)}
        # Without Eq. 6, CASR's backbone is the other arm's, and need not be trained again.
        refined = trial(Arm.CASR, casr, None if casr.casr_weight else backbone)
        return {
            Arm.BACKBONE: backbone,
            Arm.LONGER: trial(Arm.LONGER, plain, backbone),
            Arm.CASR: refined,
            Arm.ADAPTED: trial(Arm.ADAPTED, casr, refined),
        }


def _folds(paths: Sequence[Path], wanted: Sequence[int]) -> dict[tuple[str, int], tuple[Path, int]]:
    """Map each (dataset, split) to the folder and split that hold it.

    Sibling folders named fold1, fold2 and so on are one dataset. Each gives only the split of its
    own number, since its features may have been learned from the others' test recordings.
    """
    groups: dict[Path, dict[int, tuple[Path, int]]] = defaultdict(dict)
    for path in dict.fromkeys(fold for given in paths for fold in _fold_folders(Path(given))):
        splits, match = dataset_splits(path), _FOLD.fullmatch(path.name)
        group, found = path, {split: (path, split) for split in splits}
        if match and (int(match[2]) in splits or len(splits) == 1):
            group, number = path.parent / match[1], int(match[2])
            found = {number: (path, number if number in splits else splits[0])}
        if twice := found.keys() & groups[group].keys():
            other, _ = groups[group][min(twice)]
            raise InputError(f"{other} and {path} are both split {min(twice)}. Give only one.")
        groups[group] |= found
    names = unique(map(str, groups), lambda text: Path(text).name.removesuffix(".casr"))
    for group, found in groups.items():
        if missing := set(wanted) - found.keys():
            known = ", ".join(map(str, sorted(found)))
            raise InputError(f"{group} has no split {min(missing)}. Choose from: {known}.")
    if not groups:
        raise InputError("There is no dataset to compare on. Give a folder or a project.")
    return {
        (names[str(group)], number): found[number]
        for group, found in groups.items()
        for number in sorted(set(wanted) or found)
    }


def _fold_folders(path: Path) -> list[Path]:
    path = path.resolve()
    if kind_of(path) is not Kind.FOLDER or Project.exists(path):
        return [path]
    return sorted(p for p in path.iterdir() if p.is_dir() and _FOLD.fullmatch(p.name)) or [path]


def _recipes(
    comparison: Comparison, dataset: str, folds: int
) -> Iterator[tuple[str, Recipe, Recipe]]:
    """Yield the swept settings in words, then the recipes without and with CASR."""
    sweep, preset = comparison.sweep, comparison.preset
    if preset is None and comparison.recipe.lower() == "paper" and dataset.casefold() in PRESETS:
        preset = dataset.casefold()
    if own := [name for name in sweep if name in _NOT_SWEPT]:
        raise InputError(f"{own[0]} cannot be swept: the comparison itself sets it.")
    backbones = dict.fromkeys(comparison.backbones)
    arms = 2 if comparison.recipe.lower() == "paper" else len(Arm)
    size = arms * folds * len(backbones) * comparison.seeds * math.prod(map(len, sweep.values()))
    if not 0 < size <= _MOST_TRIALS:
        raise InputError(
            f"This comparison needs {size:,} trainings; 2 to {_MOST_TRIALS:,} are allowed. "
            "Check its backbones, seeds and swept values."
        )
    seen = set()
    for backbone, combination in product(backbones, product(*sweep.values())):
        settings = dict(zip(sweep, combination, strict=True))
        shared = {name: value for name, value in settings.items() if name not in LOSS_FIELDS}
        choice = (comparison.recipe, backbone, preset)
        first = make_recipe(*choice, seed=comparison.first_seed, **settings)
        if first in seen:
            continue
        seen.add(first)
        variant = _worded({name: getattr(first, name) for name in sweep if len(sweep[name]) > 1})
        for seed in range(first.seed, first.seed + comparison.seeds):
            plain = make_recipe(*choice, seed=seed, casr=False, **shared)
            yield variant, plain, make_recipe(*choice, seed=seed, **settings)


def _worded(settings: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={str(value).lower()}" for name, value in settings.items())


def _checked(dataset: Dataset, background: frozenset[str] | None, path: Path) -> Dataset:
    """Refuse now what would otherwise fail after a training."""
    examples = dataset.training_set().usable()
    kind = FeatureKind.of(examples)
    if not any(len(example.labels) for example in dataset.test):
        raise InputError(
            f"{path} has no labelled test recording to score on. Mark one as test in the project, "
            "or list it in splits/test.split1.bundle."
        )
    for example in dataset.test:
        kind.check(example.features, str(examples[0].features.path))
    if background is None:
        return dataset
    known = {*dataset.labels, *(name for example in dataset.test for name in example.labels.names)}
    if background and not background & known:
        name = min(background)
        hint = did_you_mean(name, known) or " Check the background's name."
        raise InputError(f"{path} has no label {name!r}.{hint}")
    return replace(dataset, background=background)

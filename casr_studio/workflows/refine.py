"""Putting CASR on another model: on its probabilities, or on its run."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from casr_studio.analysis.decoding import learn_priors
from casr_studio.analysis.prediction import Prediction
from casr_studio.core.errors import InputError, did_you_mean
from casr_studio.core.labels import BACKGROUND, BLANK
from casr_studio.core.progress import SILENT, Monitor, Part, Progress
from casr_studio.core.timebase import obvious_stride
from casr_studio.core.words import listed
from casr_studio.features.model_inputs import model_input, open_input
from casr_studio.formats.datasets.mstcn import read_dataset
from casr_studio.formats.detect import Kind, kind_of
from casr_studio.formats.mapping import find_mapping
from casr_studio.formats.pairing import recording_name
from casr_studio.formats.streams.features import FeatureSource
from casr_studio.formats.streams.probabilities import class_headings, read_probabilities
from casr_studio.learning.devices import choose_device
from casr_studio.learning.examples import FeatureKind, TrainingSet
from casr_studio.learning.plans import refiner_plan
from casr_studio.learning.recipes import refining_recipe
from casr_studio.learning.refiner import train_refiner
from casr_studio.learning.runs import Run, read_run
from casr_studio.learning.training import add_refiner, train
from casr_studio.project.media import Media
from casr_studio.project.project import Project
from casr_studio.workflows.importing.label_files import class_names
from casr_studio.workflows.prediction_files import Output, PredictionFiles, Written
from casr_studio.workflows.project_features import media_of


class OutsideRefiner:
    """A refiner and priors, learned from a training set, for a model that was trained elsewhere.

    `labels` are that model's classes, in its order.
    """

    def __init__(
        self,
        training_set: TrainingSet,
        labels: Sequence[str],
        seed: int = 0,
        device: str | None = None,
        monitor: Monitor = SILENT,
    ) -> None:
        blank = {} if BLANK in labels else {BLANK: BACKGROUND}
        examples = [
            replace(example, labels=example.labels.renamed(blank))
            for example in training_set.read_by(None).usable()
        ]
        for name in (name for example in examples for name in example.labels.names):
            if name not in labels:
                raise InputError(
                    f"The training labels use {name!r}, which is not among the probabilities' "
                    f"classes.{did_you_mean(name, labels) or ' Check their mapping.txt.'}"
                )
        self.labels, self.kind = tuple(labels), FeatureKind.of(examples)
        self.priors = learn_priors([example.labels for example in examples], labels)
        plan = refiner_plan(examples, labels)
        self.refiner, _ = train_refiner(
            plan, examples, labels, seed, choose_device(device), monitor
        )

    def refine(self, name: str, prediction: Prediction, features: FeatureSource) -> Prediction:
        """Return a prediction for every feature row, of which `prediction` may skip some."""
        features = model_input(features)
        self.kind.check(features, "the training set")
        theirs = on_feature_rows(name, prediction, features)
        reading = self.refiner.read(self.refiner.open(features))
        return self.refiner.refine(replace(theirs, priors=self.priors), reading)


def on_feature_rows(name: str, prediction: Prediction, features: FeatureSource) -> Prediction:
    given = len(prediction.probabilities)
    stride = obvious_stride(given, features.steps)
    if stride is None:
        raise InputError(
            f"The probabilities of {name} have {given:,} rows, which do not fit the "
            f"{features.steps:,} of {features.path.name}. Check that they belong together."
        )
    rows = np.minimum((np.arange(features.steps) / stride).astype(np.int64), given - 1)
    return replace(prediction, probabilities=prediction.probabilities[rows])


def refine_files(
    predictions: Path,
    dataset: Path,
    examples: TrainingSet,
    output: Output,
    seed: int = 0,
    device: str | None = None,
    monitor: Monitor = SILENT,
) -> Written:
    """Refine a folder of probabilities, named as the dataset's recordings, into label files."""
    files = _probability_files(predictions)
    seen = [example.name for example in examples.examples if example.name in files]
    if len(seen) == len(files):
        # The dataset does not set them apart, and their own labels must not refine them.
        others = tuple(example for example in examples.examples if example.name not in files)
        if not others:
            raise InputError(
                f"Every labelled recording of {dataset} is in {predictions}, so none is left to "
                "learn from. List the training recordings in splits/train.split1.bundle."
            )
        examples, seen = replace(examples, examples=others), []
    width = examples.examples[0].features.width
    media = dict(_media(dataset, files, width, Part(monitor, 0, 0.2)))
    sources = {name: model_input(own.features) for name, own in media.items() if own.features}
    labels, notes = _classes(next(iter(files.values())), dataset, examples)
    inputs = [*files.values(), *(source.path for source in sources.values())]
    writer = PredictionFiles(output, files, inputs)

    def theirs(name: str) -> Prediction:
        return read_probabilities(files[name], labels, sources[name].steps)

    for name in files:  # A file that does not fit is refused before the training.
        on_feature_rows(name, theirs(name), sources[name])
    refiner = OutsideRefiner(examples, labels, seed, device, Part(monitor, 0.2, 0.8))
    for done, name in enumerate(files):
        Part(monitor, 0.8, 1).report(Progress(f"Refining {name}", done, len(files)))
        writer.write(name, refiner.refine(name, theirs(name), sources[name]), media[name])
    if seen:
        notes.append(f"The refiner trained on {listed(seen)}, so a score there would flatter it.")
    return Written(list(writer.labels.values()), notes)


def _classes(file: Path, dataset: Path, examples: TrainingSet) -> tuple[Sequence[str], list[str]]:
    """Name a file's classes, with a note if they had to be taken from the dataset."""
    if own := find_mapping(file):
        return own, []
    if sorted(class_headings(file)) == sorted(examples.labels):
        return examples.labels, []
    order: Sequence[str] = examples.labels
    if Project.exists(dataset):  # Its labels' order is only that in which they were made.
        with Project.open(dataset) as project:
            order = class_names(file, project.setting("mapping"))
    return order, [f"Without a mapping.txt beside them, the classes were taken as {listed(order)}."]


def refine_run(
    source: Path,
    examples: TrainingSet,
    out: Path,
    tuning: Mapping[str, Any],
    seed: int | None = None,
    device: str | None = None,
    overwrite: bool = False,
    monitor: Monitor = SILENT,
) -> Run:
    """Give a checkpoint a refiner. With `tuning`, or a run that was trained here, fine-tune it."""
    parent = read_run(source)
    recipe = refining_recipe(parent.recipe, **{"casr": True, "seed": seed, **tuning})
    if parent.log or tuning:
        return train(examples, recipe, out, monitor, device, source, overwrite)
    return add_refiner(examples, source, out, monitor, device, overwrite, seed)


def _probability_files(folder: Path) -> dict[str, Path]:
    if not folder.exists():
        raise InputError(f"{folder} does not exist. Check its path.")
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir()) if folder.is_dir() else [folder]:
        if kind_of(path) in (Kind.PROBABILITIES, Kind.FEATURES):  # Logits look like features.
            other = files.setdefault(recording_name(path), path)
            if other != path:
                raise InputError(f"{other} and {path.name} are for one recording. Keep only one.")
    if not files:
        raise InputError(
            f"{folder} is neither a run nor holds probabilities. Save each recording's as "
            "<name>.npy, labels × rows."
        )
    return files


def split_testing(dataset: Path, predictions: Path) -> int | None:
    """Return the split that tests on the recordings of a folder of probabilities, if one does."""
    names = _probability_files(predictions)
    splits = {} if Project.exists(dataset) else read_dataset(dataset).splits
    return next((number for number, split in splits.items() if {*names} <= {*split.test}), None)


def _media(
    dataset: Path, names: Iterable[str], width: int, monitor: Monitor
) -> Iterator[tuple[str, Media]]:
    """Open the features of a dataset's recordings, and none of their labels."""
    if Project.exists(dataset):
        with Project.open(dataset) as project:
            found = {own.name: own.media for own in project if own.media.features}
        for name in names:
            if name not in found:
                raise _missing(dataset, name, found)
            yield name, found[name]
        return
    entries = {n: e for n, e in read_dataset(dataset).entries.items() if e.features or e.video}
    for name in names:
        if name not in entries:
            raise _missing(dataset, name, entries)
        if path := entries[name].features:
            yield name, Media.of_features(open_input(path, width_hint=width))
        else:
            yield name, media_of(entries[name].video, None, monitor)


def _missing(dataset: Path, name: str, known: Iterable[str]) -> InputError:
    hint = did_you_mean(name, known) or " Add them, or take its probabilities away."
    return InputError(f"{dataset} has no features for {name!r}, which refining needs.{hint}")

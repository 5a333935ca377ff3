"""The names of `casr_studio` that train, apply and score models, on arrays or on files."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from casr_studio.analysis.prediction import Prediction
from casr_studio.analysis.scores import Scores, count
from casr_studio.core.errors import InputError
from casr_studio.core.labels import BACKGROUND_NAMES
from casr_studio.core.progress import SILENT, Monitor
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.timebase import Timebase
from casr_studio.core.tracks import Exposure
from casr_studio.features.model_inputs import HeldFeatures, open_input
from casr_studio.formats.detect import Kind, kind_of
from casr_studio.formats.labels import read_labels
from casr_studio.formats.pairing import recording_name
from casr_studio.formats.streams.features import FeatureSource
from casr_studio.formats.streams.probabilities import prediction_from, read_probabilities
from casr_studio.learning import model, training
from casr_studio.learning.examples import Example, TrainingSet
from casr_studio.learning.recipes import make_recipe
from casr_studio.project.project import Project
from casr_studio.project.recording import Recording
from casr_studio.workflows.datasets import example_of, load_dataset
from casr_studio.workflows.predict_files import adapted, open_media
from casr_studio.workflows.project_examples import Gaps
from casr_studio.workflows.refine import OutsideRefiner

AnyPath = str | PathLike[str]
Features = ArrayLike | AnyPath | FeatureSource
"""Rows × width, or a file of features, poses or video."""
Labels = Sequence[Any] | ArrayLike | AnyPath | Segmentation | Recording
"""A name or class number for each row, a label file or a recording. None and -1 are unlabelled."""
Data = Iterable[tuple[Features, Labels]] | AnyPath | Project


class Model(model.Model):
    """A trained model, which also takes arrays and paths."""

    def predict(
        self, features: Features, monitor: Monitor = SILENT, casr: bool = True
    ) -> Prediction:
        """Return CASR's prediction for every row or, without `casr`, the backbone's alone."""
        return super().predict(self._source(features), monitor, casr)

    def predict_both(
        self, features: Features, monitor: Monitor = SILENT
    ) -> tuple[Prediction, Prediction]:
        return super().predict_both(self._source(features), monitor)

    def exposure(self, name: str, features: Features) -> Exposure:
        return super().exposure(name, self._source(features))

    def adapt(self, recordings: Iterable[Features], monitor: Monitor = SILENT) -> Model:
        """Return a model that has also learned from these recordings. This one stays as it is."""
        named = {f"unlabelled {i}": self._source(own) for i, own in enumerate(recordings, 1)}
        return Model(**vars(adapted(self, named, monitor)))

    def _source(self, features: Features) -> FeatureSource:
        if not isinstance(features, str | PathLike):
            return _features(features, "The array")
        source = open_media(Path(features), self.run).features
        assert source is not None
        return source


def train(
    data: Data,
    out: AnyPath,
    *,
    split: int | None = None,
    tier: str | None = None,
    gaps: Literal["blank", "unlabelled"] | None = None,
    recipe: str = "default",
    device: str | None = None,
    overwrite: bool = False,
    monitor: Monitor = SILENT,
    **settings: Any,
) -> Model:
    """Train a backbone and its refiner into the folder `out`. `settings` are a recipe's fields."""
    chosen = make_recipe(recipe, **settings)
    if gaps not in (None, *Gaps):
        raise InputError(f"gaps cannot be {gaps!r}: use blank or unlabelled.")
    examples = _training_set(data, split, monitor, tier, Gaps(gaps) if gaps else None)
    training.train(examples, chosen, Path(out), monitor, device, overwrite=overwrite)
    return load_model(out, device)


def load_model(run: AnyPath, device: str | None = None) -> Model:
    return Model.load(Path(run), device)


def refine(
    predictions: Iterable[tuple[Features, ArrayLike | AnyPath]],
    data: Data,
    *,
    labels: Sequence[str] | None = None,
    split: int | None = None,
    seed: int = 0,
    device: str | None = None,
    monitor: Monitor = SILENT,
) -> list[Prediction]:
    """Refine another model's output, given as pairs of features and rows × labels probabilities.

    The refiner and the priors are learned from `data`, whose labels are the columns' by default.
    """
    examples = _training_set(data, split, monitor)
    labels = tuple(labels or examples.labels)
    width = examples.usable()[0].features.width
    given: dict[str, tuple[Prediction, FeatureSource]] = {}
    for number, (features, scores) in enumerate(predictions, 1):
        name = f"prediction {number}"
        source = _features(features, name, width)
        if isinstance(scores, str | PathLike):
            given[name] = read_probabilities(Path(scores), labels, source.steps), source
        else:
            given[name] = prediction_from(_rows(scores, name), labels, name), source
    refiner = OutsideRefiner(examples, labels, seed, device, monitor)
    return [refiner.refine(name, *pair) for name, pair in given.items()]


def evaluate(
    prediction: Prediction | Labels, truth: Labels, background: Collection[str] = BACKGROUND_NAMES
) -> Scores:
    """Score one recording, in percent. Frames whose truth is unlabelled do not count."""
    if isinstance(prediction, Prediction):
        prediction = prediction.segmentation
    if isinstance(prediction, str | PathLike) and not isinstance(truth, str | PathLike):
        true = _segmentation(truth)
        said = _segmentation(prediction, true.length)
    else:
        said = _segmentation(prediction)
        true = _segmentation(truth, said.length)
    if said.length != true.length:
        raise InputError(
            f"The prediction has {said.length:,} rows, but the truth has {true.length:,}. "
            "Check that they belong together."
        )
    return count(said, true, [background] if isinstance(background, str) else background).scores()


def _training_set(
    data: Data,
    split: int | None,
    monitor: Monitor,
    tier: str | None = None,
    gaps: Gaps | None = None,
) -> TrainingSet:
    if isinstance(data, Project | str | PathLike):
        folder = data.folder if isinstance(data, Project) else Path(data)
        found = load_dataset(folder, split, monitor, tier=tier, gaps=gaps, with_test=False)
        for line in found.left_out:
            warnings.warn(line, stacklevel=3)
        return found.training_set()
    if split is not None or tier or isinstance(data, Mapping):
        raise InputError("Give a list of (features, labels) pairs, or a folder and its split.")
    examples = [_example(number, *pair) for number, pair in enumerate(data, 1)]
    if gaps is Gaps.BLANK:
        examples = [replace(own, labels=own.labels.gaps_blanked()) for own in examples]
    names = {name for example in examples for name in example.labels.names}
    # Class numbers keep their order: 2 comes before 10.
    ordered = sorted(names, key=lambda name: (int(name) if name.isdecimal() else np.inf, name))
    return TrainingSet(tuple(examples), tuple(ordered))


def _example(number: int, features: Features, labels: Labels) -> Example:
    truth = Path(labels) if isinstance(labels, str | PathLike) else _segmentation(labels)
    if not isinstance(features, str | PathLike):
        name = f"recording {number}"
        return example_of(name, _features(features, name), None, truth)
    path = Path(features)
    if kind_of(path) is Kind.VIDEO:
        return example_of(recording_name(path), None, path, truth)
    return example_of(recording_name(path), path, None, truth)


def _features(features: Features, name: str, width: int | None = None) -> FeatureSource:
    if isinstance(features, FeatureSource):
        return features
    if isinstance(features, str | PathLike):
        return open_input(Path(features), width_hint=width)
    return HeldFeatures.of(name, _rows(features, name))


def _rows(values: Any, name: str) -> np.ndarray:
    try:
        rows = np.asarray(values, np.float32)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} is not an array of numbers: {error}") from error
    if rows.ndim != 2 or not rows.size:
        raise InputError(f"{name} has the shape {rows.shape}. It needs rows × width.")
    if not np.isfinite(rows).all():
        raise InputError(f"{name} has a NaN or infinite value. Fill in such values.")
    return rows


def _segmentation(labels: Labels, rows: int | None = None) -> Segmentation:
    """`rows` is the length of a file that gives none itself."""
    if isinstance(labels, Segmentation):
        return labels
    if isinstance(labels, Recording):
        return labels.people()
    if isinstance(labels, str | PathLike):
        sheet = read_labels(Path(labels)).sheets[0]
        return sheet.place(Timebase(rows) if rows and not sheet.length else None).tracks[0].seen
    values = np.asarray(labels, object)
    if values.ndim != 1:
        raise InputError(f"The labels have the shape {values.shape}. Give one for each row.")
    return Segmentation.from_labels([_name(value) for value in values.tolist()])


def _name(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    number = float(value)  # type: ignore[arg-type]
    return f"{number:.0f}" if number >= 0 else None

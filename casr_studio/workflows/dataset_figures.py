"""The data for figures, from a dataset and the runs applied to it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from casr_studio.analysis.prediction import Prediction
from casr_studio.analysis.similarity import Loader, spread_edges
from casr_studio.analysis.statistics import transition_counts
from casr_studio.core.errors import InputError, did_you_mean
from casr_studio.core.labels import BACKGROUND_COLOUR, label_colour
from casr_studio.core.progress import SILENT, Monitor, Progress
from casr_studio.core.segmentation import Ints
from casr_studio.core.timebase import Timebase
from casr_studio.figures.data import FigureData, Labelled
from casr_studio.formats.streams.features import FeatureSource
from casr_studio.workflows.datasets import load_dataset
from casr_studio.workflows.feature_loaders import INPUT

if TYPE_CHECKING:
    from casr_studio.learning.model import Model

_TRUTH = "Truth"


def dataset_figure_data(
    path: Path,
    runs: Sequence[Path] = (),
    name: str | None = None,
    split: int | None = None,
    raw: bool = False,
    start_step: int = 0,
    monitor: Monitor = SILENT,
) -> FigureData:
    """Apply runs to a recording, by default the first test one. A frame is a feature step."""
    dataset = load_dataset(path, split, monitor)
    examples = {example.name: example for example in (*dataset.test, *dataset.train)}
    if not examples:
        raise InputError(f"{path} has no recording with both features and labels.")
    name = name or next(iter(examples))
    if name not in examples:
        raise InputError(
            f"{path} has no labelled recording {name!r}.{did_you_mean(name, examples)}"
        )
    models, training = _models(runs), {example.name for example in dataset.train}
    source = examples[name].features
    predictions = _predictions(models, source)

    @cache
    def labelled(key: str) -> Labelled:
        example = examples[key]
        trained = {
            titles: model
            for titles, model in models.items()
            if model.exposure(key, example.features).counts_as_trained(key in training)
        }
        seen = {title for titles in trained for title in titles}
        # Totals leave out what a run trained on, so that need not be predicted.
        others = {titles: model for titles, model in models.items() if titles not in trained}
        found = predictions if key == name else _predictions(others, example.features)
        tracks = {title: own.raw if raw else own.segmentation for title, own in found.items()}
        steps, rate = example.features.steps, example.features.steps_per_second
        timebase = Timebase.uniform(steps, rate) if rate else Timebase(steps)
        truth = {_TRUTH: example.labels} if len(example.labels) else {}
        title = next(iter(truth), "")
        return Labelled(key, timebase, truth | tracks, title, tuple(tracks), seen)

    def recordings(monitor: Monitor) -> list[Labelled]:
        found = []
        for done, key in enumerate(sorted(examples)):
            monitor.report(Progress("Predicting", done, len(examples)))
            found.append(labelled(key))
        return found

    steps = np.arange(source.steps + 1)
    features: dict[str, Loader] = {INPUT: lambda: (source.load(), steps)}
    for title, prediction in predictions.items():
        # A refiner leaves its backbone's features as they are.
        if prediction.hidden is not None and title in (titles[0] for titles in models):
            features[title] = partial(_spread, prediction.hidden, steps)
    heads = [model for model in models.values() if model.run.has_casr]
    actions = [label for label in dataset.labels if label not in dataset.background]
    colours = dict.fromkeys(dataset.labels, BACKGROUND_COLOUR)
    colours |= {label: label_colour(index) for index, label in enumerate(actions)}
    usual = transition_counts(
        (example.labels.merged() for example in dataset.train), dataset.background
    )
    return FigureData(
        labelled(name),
        colours,
        dataset.name,
        recordings,
        dataset.background,
        features,
        lambda: heads[0].adjacency(source, start_step) if heads else None,
        lambda _: usual,
    )


def _models(runs: Sequence[Path]) -> dict[tuple[str, ...], Model]:
    """Load runs by their tracks' titles. One with a refiner also shows its backbone, if alone."""
    if not runs:
        return {}
    from casr_studio.learning.model import Model

    loaded = {folder.resolve(): Model.load(folder) for folder in runs}
    models = list(loaded.values())
    if len(models) == 1 and models[0].refiner:
        return {("Backbone", "CASR"): models[0]}
    titles = ["CASR" if model.run.has_casr else "Backbone" for model in models]
    if len(set(titles)) < len(titles):
        titles = [f"{i} {folder.name}" for i, folder in enumerate(loaded, 1)]
    return {(title,): model for title, model in zip(titles, models, strict=True)}


def _predictions(
    models: Mapping[tuple[str, ...], Model], features: FeatureSource
) -> dict[str, Prediction]:
    found: dict[str, Prediction] = {}
    for titles, model in models.items():
        found.update(zip(titles, model.predict_both(features)[-len(titles) :], strict=True))
    return found


def _spread(rows: NDArray[Any], step_edges: Ints) -> tuple[NDArray[Any], Ints]:
    return rows, spread_edges(len(rows), step_edges)

"""The data for figures, from a project or from a dataset and its runs, and figures as files."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from casr_studio.analysis.decoding import decode
from casr_studio.analysis.figures.catalogue import FORMATS, FigureKind
from casr_studio.analysis.figures.data import FigureData, Labelled, Subject
from casr_studio.analysis.similarity import Loader, spread_edges
from casr_studio.analysis.statistics import transition_counts
from casr_studio.core.errors import InputError, did_you_mean
from casr_studio.core.files import replacing
from casr_studio.core.labels import BACKGROUND_COLOUR, label_colour
from casr_studio.core.progress import SILENT, Monitor, Progress
from casr_studio.core.segmentation import Ints
from casr_studio.core.timebase import Timebase
from casr_studio.core.tracks import Role
from casr_studio.formats.table import write_table
from casr_studio.project.predictions import Adjacency, Arrays
from casr_studio.project.project import Project
from casr_studio.project.recording import CORRECTIONS, Recording
from casr_studio.workflows.feature_loaders import INPUT, feature_loaders

T = TypeVar("T")

_TRUTH = "Truth"


def export_figure(kind: FigureKind, subject: Subject, path: Path) -> None:
    """Write the figure as .png, .svg or .pdf, or its table as .csv."""
    suffix = path.suffix.lower()[1:]
    if suffix == "csv" and kind.table:
        write_table(path, kind.table(kind.heeded(subject)))
    elif suffix in FORMATS:
        content = kind.render(subject, suffix)
        with replacing(path) as draft:
            draft.write_bytes(content)
    else:
        known = ", ".join(f".{name}" for name in (*FORMATS, *["csv"] * bool(kind.table)))
        raise InputError(f"{path.name} needs one of these suffixes: {known}.")


def project_figure_data(project: Project, name: str) -> FigureData:
    """Take a snapshot of one recording. Its functions work on any thread."""
    recording, folder, background = project[name], project.folder, project.labels.background
    labelled, features = _labelled(recording), feature_loaders(project, recording)

    @_once
    def recordings(monitor: Monitor) -> list[Labelled]:
        return _each(folder, _labelled, monitor)

    @_once
    def usual(monitor: Monitor) -> Counter[tuple[str, str]]:
        found = _each(folder, lambda r: None if r.test else r.segmentation().merged(), monitor)
        return transition_counts(filter(None, found), background)

    colours = {label.name: label.colour for label in project.labels} | project.labels.colours
    stored = [loader.source for loader in features.values() if isinstance(loader.source, Arrays)]
    adjacency = partial(_first_adjacency, stored)
    return FigureData(
        labelled, colours, project.name, recordings, background, features, adjacency, usual
    )


def _labelled(recording: Recording) -> Labelled:
    """Corrections count only as far as people have settled them."""
    stored, origins = recording.tracks(), recording.history.origins()
    truths = [name for name, track in stored.items() if track.role is Role.TRUTH]
    predicted = sorted(name for name, track in stored.items() if track.role is Role.PREDICTION)
    tracks = {name: stored[name].segmentation for name in (*truths, *predicted)}
    for name, track in stored.items():
        if track.role is Role.CORRECTIONS and track.reviewed:
            own = name == CORRECTIONS
            tracks[name] = recording.segmentation() if own else recording.corrections(name).human
    tracks = {name: track for name, track in tracks.items() if len(track)}
    truth = next((name for name in (*truths, CORRECTIONS) if name in tracks), "")
    return Labelled(
        recording.name,
        recording.media.timebase,
        tracks,
        truth,
        CORRECTIONS if CORRECTIONS in tracks else truth,
        tuple(name for name in predicted if name in tracks),
        {name for name in predicted if origins[name].seen},
    )


def _each(folder: Path, read: Callable[[Recording], T], monitor: Monitor) -> list[T]:
    with Project(folder) as project:
        found, total = list[T](), len(project)
        for recording in project:
            monitor.report(Progress("Reading the project", len(found), total))
            found.append(read(recording))
    return found


def _once(function: Callable[[Monitor], T]) -> Callable[[Monitor], T]:
    """Keep the first result, whichever monitor later calls bring."""
    results: list[T] = []

    def remembered(monitor: Monitor) -> T:
        if not results:
            results.append(function(monitor))
        return results[0]

    return remembered


def _spread(rows: NDArray[Any], step_edges: Ints) -> tuple[NDArray[Any], Ints]:
    return rows, spread_edges(len(rows), step_edges)


def _first_adjacency(candidates: Sequence[Arrays]) -> Adjacency | None:
    return next(filter(None, (arrays.adjacency() for arrays in candidates)), None)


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
    from casr_studio.workflows.datasets import load_dataset

    dataset = load_dataset(path, split, monitor)
    examples = {example.name: example for example in (*dataset.test, *dataset.train)}
    if not examples:
        raise InputError(f"{path} has no recording with both features and labels.")
    name = name or next(iter(examples))
    if name not in examples:
        raise InputError(
            f"{path} has no labelled recording {name!r}.{did_you_mean(name, examples)}"
        )
    models = {}
    if runs:
        from casr_studio.learning.prediction import Model

        loaded = {folder.resolve(): Model.load(folder) for folder in runs}
        titles = ["CASR" if model.run.recipe.casr else "Backbone" for model in loaded.values()]
        if len(set(titles)) < len(titles):
            titles = [f"{i} {folder.name}" for i, folder in enumerate(loaded, 1)]
        models = dict(zip(titles, loaded.values(), strict=True))
    source = examples[name].features
    predictions = {title: model.predict(source) for title, model in models.items()}

    @cache
    def labelled(key: str) -> Labelled:
        example, tracks = examples[key], {}
        seen = {title for title, model in models.items() if key in model.run.trained_on}
        for title, model in models.items():
            # Totals leave out what a run trained on, so that need not be predicted.
            if key == name or title not in seen:
                found = predictions[title] if key == name else model.predict(example.features)
                tracks[title] = found.raw if raw else decode(found, model.run.priors)
        steps, rate = example.features.steps, example.features.steps_per_second
        timebase = Timebase.uniform(steps, rate) if rate else Timebase(steps)
        truth = {_TRUTH: example.labels} if len(example.labels) else {}
        title = next(iter(truth), "")
        return Labelled(key, timebase, truth | tracks, title, title, tuple(tracks), seen)

    def recordings(monitor: Monitor) -> list[Labelled]:
        found = []
        for done, key in enumerate(sorted(examples)):
            monitor.report(Progress("Predicting", done, len(examples)))
            found.append(labelled(key))
        return found

    steps = np.arange(source.steps + 1)
    features: dict[str, Loader] = {INPUT: lambda: (source.load(), steps)}
    for title, prediction in predictions.items():
        if prediction.hidden is not None:
            features[title] = partial(_spread, prediction.hidden, steps)
    heads = [model for model in models.values() if model.run.recipe.casr]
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

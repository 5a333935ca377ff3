"""Labelled examples, from a project or from a folder in the MS-TCN layout."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from casr_studio.core.errors import AmbiguousError, InputError
from casr_studio.core.labels import BACKGROUND_NAMES
from casr_studio.core.progress import SILENT, Monitor, Part, Progress
from casr_studio.core.segmentation import Segmentation
from casr_studio.features.model_inputs import open_input
from casr_studio.formats.datasets.mstcn import Entry, read_dataset
from casr_studio.formats.labels import read_labels
from casr_studio.formats.options import ReadOptions
from casr_studio.formats.streams.features import FeatureSource, common_width
from casr_studio.formats.streams.poses import holds_poses
from casr_studio.learning.examples import Example, TrainingSet
from casr_studio.project.media import Media
from casr_studio.project.project import Project
from casr_studio.project.store import is_project
from casr_studio.workflows.project_features import fill_features, media_of
from casr_studio.workflows.project_scores import truth_of


@dataclass(frozen=True)
class Dataset:
    """Examples with labels on their features' grid. `background` stays out of Edit and F1."""

    name: str
    labels: tuple[str, ...]
    background: frozenset[str]
    train: tuple[Example, ...]
    test: tuple[Example, ...]

    def training_set(self) -> TrainingSet:
        if not self.train:
            raise InputError(
                f"{self.name} has nothing to train on. Label some frames of a recording that has "
                "a video or features and is not marked as test."
            )
        return TrainingSet(self.train, self.labels)


def dataset_splits(path: Path) -> tuple[int, ...]:
    """List the splits. A project has one, as its recordings are marked."""
    return (1,) if is_project(path) else tuple(read_dataset(path).splits) or (1,)


def load_dataset(path: Path, split: int | None = None, monitor: Monitor = SILENT) -> Dataset:
    """Load one split, by default the first, extracting features from videos that lack them."""
    splits = dataset_splits(path)
    if split is not None and split not in splits:
        known = ", ".join(map(str, splits))
        raise InputError(f"{path} has no split {split}. Choose from: {known}.")
    if is_project(path):
        with Project.open(path) as project:
            fill_features(project, monitor)
            return project_dataset(project)

    folder = read_dataset(path)
    labelled = tuple(name for name, entry in folder.entries.items() if entry.truth)
    train, test = folder.splits.get(splits[0] if split is None else split, (labelled, ()))
    files = (entry.features for entry in folder.entries.values() if entry.features)
    width = common_width(path for path in files if not holds_poses(path))
    names, examples = [*train, *test], []
    for done, name in enumerate(names):
        monitor.report(Progress(f"Reading {name}", done, len(names)))
        part = Part(monitor, done / len(names), (done + 1) / len(names))
        if done < len(train) or folder.entries[name].truth:
            examples.append(_example(name, folder.entries[name], folder.labels, width, part))
    train_examples, test_examples = tuple(examples[: len(train)]), tuple(examples[len(train) :])
    return Dataset(
        path.resolve().name, folder.labels, BACKGROUND_NAMES, train_examples, test_examples
    )


def _example(
    name: str, entry: Entry, labels: tuple[str, ...], width: int | None, monitor: Monitor
) -> Example:
    if entry.truth is None:
        raise InputError(
            f"{name} has no file in groundTruth/. Add it, or leave it out of the split."
        )
    if entry.features is None and entry.video is None:
        raise InputError(f"{name} has no file in features/ or videos/. Add one.")
    sheet = read_labels(entry.truth, ReadOptions(mapping=labels)).sheets[0]
    features = None
    if entry.features:
        features = open_input(entry.features, steps_hint=sheet.length, width_hint=width)
    media = media_of(entry.video, features, monitor)
    truth = sheet.place(media.timebase).tracks[0].segmentation
    return Example(name, *_on_features(media, truth, entry.truth.name))


def _on_features(
    media: Media, truth: Segmentation, subject: str
) -> tuple[FeatureSource, Segmentation]:
    features = media.features
    assert features is not None
    if truth.length == features.steps:
        return features, truth
    if media.video is None and features.steps_per_second:
        # Extracted features cover their whole video, and the labels count its frames.
        media = media.fitted([truth.length], subject, "stretch")
    try:
        media = media.fitted([truth.length], subject)
    except AmbiguousError:
        rows = f"frames of {media.video.name}" if media.video else f"rows of {features.path.name}"
        raise InputError(
            f"{subject} has {truth.length:,} labels, which do not fit the "
            f"{media.timebase.frames:,} {rows}. Check that they belong together, or align them "
            "in the window."
        ) from None
    return features, media.on_steps(media.on_frames(truth), features.steps)


def project_dataset(project: Project) -> Dataset:
    """Train on the truth as people corrected it, and test on what the window scores against."""
    train: list[Example] = []
    test: list[Example] = []
    for summary in sorted(project.summaries()):  # As a bundle lists them, for the same result.
        if not summary.has_features:
            continue
        recording = project[summary.name]
        media = recording.media
        assert media.features is not None
        labels = truth_of(recording) if summary.test else recording.segmentation()
        labels = media.on_steps(labels, media.features.steps)
        if len(labels):
            (test if summary.test else train).append(Example(summary.name, media.features, labels))
    labels_used = _used(project.labels.names, train)
    return Dataset(project.name, labels_used, project.labels.background, tuple(train), tuple(test))


def _used(names: Sequence[str], examples: Sequence[Example]) -> tuple[str, ...]:
    used = {name for example in examples for name in example.labels.names}
    return tuple(name for name in names if name in used)

"""Labelled examples, from a project or from a folder in the MS-TCN layout."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from casr_studio.core.errors import AmbiguousError, InputError
from casr_studio.core.labels import BACKGROUND, BACKGROUND_NAMES, BLANK
from casr_studio.core.progress import SILENT, Monitor, Part, Progress
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tiers import MAIN_TIER
from casr_studio.features.model_inputs import open_input
from casr_studio.formats.datasets.mstcn import Entry, read_dataset
from casr_studio.formats.labels import read_labels
from casr_studio.formats.options import ReadOptions
from casr_studio.formats.streams.features import FeatureSource, common_width
from casr_studio.formats.streams.poses import holds_poses
from casr_studio.learning.examples import Example, TrainingSet
from casr_studio.project.media import Media
from casr_studio.project.project import Project
from casr_studio.workflows.project_examples import Gaps, answer_gaps, check_gaps, project_examples
from casr_studio.workflows.project_features import media_of


@dataclass(frozen=True)
class Dataset:
    """Examples with labels on their features' grid. `background` stays out of Edit and F1."""

    name: str
    labels: tuple[str, ...]
    background: frozenset[str]
    train: tuple[Example, ...]
    test: tuple[Example, ...]
    label_ids: Mapping[str, int] | None = None
    tier: str = ""
    left_out: tuple[str, ...] = ()
    """A sentence for each labelled recording that cannot be used."""

    def training_set(self) -> TrainingSet:
        if not self.train:
            advice = "Label some frames of a recording that is not marked as test."
            raise InputError(
                f"{self.name} has nothing to train on. {' '.join(self.left_out[:3]) or advice}"
            )
        return TrainingSet(self.train, self.labels, self.label_ids, self.tier)


def dataset_splits(path: Path) -> tuple[int, ...]:
    """List the splits. A project has one, as its recordings are marked."""
    return (1,) if Project.exists(path) else tuple(read_dataset(path).splits) or (1,)


def load_dataset(
    path: Path,
    split: int | None = None,
    monitor: Monitor = SILENT,
    *,
    tier: str | None = None,
    gaps: Gaps | None = None,
    with_test: bool = True,
) -> Dataset:
    """Load one split, by default the first, extracting features from videos that lack them.

    Without `with_test`, nothing of a folder's test recordings is read.
    """
    splits = dataset_splits(path)
    if split is not None and split not in splits:
        known = ", ".join(map(str, splits))
        raise InputError(f"{path} has no split {split}. Choose from: {known}.")
    if Project.exists(path):
        with Project.open(path) as project:
            return project_dataset(project, tier, gaps, monitor)
    if tier is not None:
        raise InputError(f"{path} is a dataset folder, which has no tiers. Leave out the tier.")

    folder = read_dataset(path)
    labelled = tuple(name for name, entry in folder.entries.items() if entry.truth)
    train, test = folder.splits.get(splits[0] if split is None else split, (labelled, ()))
    names, examples = [*train, *(test if with_test else ())], []
    files = (folder.entries[name].features for name in names)
    width = common_width(file for file in files if file and not holds_poses(file))
    for done, name in enumerate(names):
        monitor.report(Progress(f"Reading {name}", done, len(names)))
        part = Part(monitor, done / len(names), (done + 1) / len(names))
        if done < len(train) or folder.entries[name].truth:
            examples.append(_example(name, folder.entries[name], folder.labels, width, part))
    if gaps is Gaps.BLANK:
        word = {BLANK: BACKGROUND} if BACKGROUND in folder.labels else {}
        examples = [
            replace(own, labels=own.labels.gaps_blanked().renamed(word)) for own in examples
        ]
    train_examples, test_examples = tuple(examples[: len(train)]), tuple(examples[len(train) :])
    labels = folder.labels
    if any(BLANK in example.labels.names for example in train_examples):
        labels = (*labels, BLANK)
    return Dataset(path.resolve().name, labels, BACKGROUND_NAMES, train_examples, test_examples)


def _example(
    name: str, entry: Entry, labels: tuple[str, ...], width: int | None, monitor: Monitor
) -> Example:
    if entry.truth is None:
        raise InputError(
            f"{name} has no file in groundTruth/. Add it, or leave it out of the split."
        )
    if entry.features is None and entry.video is None:
        raise InputError(f"{name} has no file in features/ or videos/. Add one.")
    return example_of(name, entry.features, entry.video, entry.truth, labels, width, monitor)


def example_of(
    name: str,
    features: Path | FeatureSource | None,
    video: Path | None,
    truth: Path | Segmentation,
    labels: tuple[str, ...] = (),
    width: int | None = None,
    monitor: Monitor = SILENT,
) -> Example:
    """Lay a truth on the rows of its features, or of those extracted from its video.

    `labels` names a file's class ids, and `width` helps to tell which way round an array is.
    """
    options = ReadOptions(mapping=labels or None)
    given = read_labels(truth, options).sheets[0] if isinstance(truth, Path) else truth
    if isinstance(features, Path):
        features = open_input(features, steps_hint=given.length, width_hint=width)
    media = media_of(video, features, monitor)
    if not isinstance(given, Segmentation):
        given = given.place(media.timebase).tracks[0].seen
    if BACKGROUND in labels:
        given = given.renamed({BLANK: BACKGROUND})
    subject = truth.name if isinstance(truth, Path) else f"The truth of {name}"
    return Example(name, *_on_features(media, given, subject))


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


def project_dataset(
    project: Project, tier: str | None = None, gaps: Gaps | None = None, monitor: Monitor = SILENT
) -> Dataset:
    """Take people's labels for a tier, by default the main one. `gaps` answers `check_gaps`."""
    key = MAIN_TIER if tier is None else project.tiers.named(tier)
    if gaps is not None:
        answer_gaps(project, gaps, key)
    check_gaps(project, key)
    found = project_examples(project, key, monitor)
    own = found.training_set
    return Dataset(
        *(project.name, own.labels, project.labels.background, own.examples, found.test),
        label_ids=own.label_ids,
        tier=own.tier,
        left_out=found.left_out,
    )

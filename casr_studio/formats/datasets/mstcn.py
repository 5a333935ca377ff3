"""Dataset folders in the MS-TCN layout."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from casr_studio.core.errors import InputError, did_you_mean
from casr_studio.core.labels import BACKGROUND, BLANK
from casr_studio.core.progress import SILENT, Monitor, Progress
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.words import counted
from casr_studio.formats.detect import is_image_sequence, subfolder
from casr_studio.formats.events import UNLABELLED_WORD
from casr_studio.formats.labels import read_labels
from casr_studio.formats.labels.per_frame import as_word, joined
from casr_studio.formats.mapping import (
    MOST_NAME_CHARACTERS,
    read_bundle,
    read_mapping,
    write_mapping,
)
from casr_studio.formats.names import (
    FEATURE_SUFFIXES,
    LABEL_SUFFIXES,
    VIDEO_SUFFIXES,
    bare_name,
    file_names,
    unique,
)
from casr_studio.formats.parsing.text import write_text
from casr_studio.formats.streams.features import FeatureSource, sidecar_of, write_features

_BUNDLE = re.compile(r"(train|test)\.split(\d+)\.bundle(\.txt)?", re.IGNORECASE)


class Entry(NamedTuple):
    features: Path | None
    video: Path | None
    truth: Path | None


class Split(NamedTuple):
    train: tuple[str, ...]
    test: tuple[str, ...]


@dataclass(frozen=True)
class DatasetFolder:
    labels: tuple[str, ...]
    entries: dict[str, Entry]
    splits: dict[int, Split]


@dataclass(frozen=True)
class DatasetItem:
    """A recording to export, with `labels` on the grid of its features."""

    name: str
    features: FeatureSource | None
    labels: Segmentation
    test: bool = False


def read_dataset(folder: Path) -> DatasetFolder:
    """List a dataset's files. Without a mapping, the labels are those of its ground truth."""
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Check its path.")
    features = _files(subfolder(folder, "features"), FEATURE_SUFFIXES)
    videos = _files(subfolder(folder, "videos"), VIDEO_SUFFIXES)
    truths = _files(subfolder(folder, "groundTruth"), LABEL_SUFFIXES | {""})
    entries = {
        name: Entry(features.get(name), videos.get(name), truths.get(name))
        for name in sorted({*features, *videos, *truths})
    }
    if not entries:
        raise InputError(
            f"{folder} is not a dataset: it needs groundTruth/, and features/ or videos/."
        )
    mappings = [p for p in folder.iterdir() if p.name.lower() in ("mapping.txt", "mapping.csv")]
    labels = read_mapping(max(mappings)) if mappings else _labels_used(truths.values())
    return DatasetFolder(labels, entries, _splits(subfolder(folder, "splits"), entries))


def _files(folder: Path | None, suffixes: Collection[str]) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir()) if folder else ():
        if path.name.startswith((".", "~$")) or path.name.endswith(".mapping.txt"):
            continue
        if path.is_dir():
            wanted = suffixes is VIDEO_SUFFIXES and is_image_sequence(path)
        else:
            wanted = path.suffix.lower() in suffixes
        if wanted and (other := files.setdefault(bare_name(path.name), path)) != path:
            raise InputError(
                f"{other} and {path.name} are both for one recording. Move one of them away."
            )
    return files


def _labels_used(truths: Collection[Path]) -> tuple[str, ...]:
    sheets = (sheet for path in truths for sheet in read_labels(path).sheets)
    used = {label for sheet in sheets for label in sheet.events.labels}
    return tuple(sorted(used - {UNLABELLED_WORD}))


def _splits(folder: Path | None, entries: Collection[str]) -> dict[int, Split]:
    listed: dict[int, dict[str, tuple[str, ...]]] = {}
    for path in sorted(folder.iterdir()) if folder else ():
        if match := _BUNDLE.fullmatch(path.name):
            names = listed.setdefault(int(match[2]), {})[match[1].lower()] = read_bundle(path)
            if missing := [name for name in names if name not in entries]:
                raise InputError(
                    f"{path.name} lists {missing[0]!r}, which the dataset has no files for."
                    + (did_you_mean(missing[0], entries) or " Add them, or remove that line.")
                )
    splits = {}
    for number, parts in sorted(listed.items()):
        test = parts.get("test", ())
        train = parts.get("train", tuple(name for name in entries if name not in test))
        if both := sorted(set(train) & set(test)):
            raise InputError(
                f"Split {number} in {folder} lists {both[0]!r} for both training and testing, "
                "which would flatter its scores. Remove it from one of the two bundles."
            )
        splits[number] = Split(train, test)
    return splits


def dataset_files(folder: Path, items: Sequence[DatasetItem]) -> list[Path]:
    """List the files that `write_dataset` may write."""
    items, _ = _loadable(items)
    ids = file_names([item.name for item in items], plain=True)
    features = [folder / "features" / f"{ids[item.name]}.npy" for item in items if item.features]
    return [
        *features,
        *map(sidecar_of, features),
        *(folder / "groundTruth" / f"{stem}.txt" for stem in ids.values()),
        *(folder / "splits" / f"{part}.split1.bundle" for part in ("train", "test")),
        folder / "mapping.txt",
    ]


def write_dataset(
    folder: Path, items: Sequence[DatasetItem], labels: Sequence[str], monitor: Monitor = SILENT
) -> list[str]:
    """Write a dataset that the authors' loaders read whole, and return what had to change."""
    folder = Path(folder)
    items, notes = _loadable(items)
    items = [replace(item, labels=_spelt_out(item.labels)) for item in items]
    ids = file_names([item.name for item in items], plain=True)
    words = unique([*labels, *(name for item in items for name in item.labels.names)], _as_cell)
    notes += [f"The recording {a!r} is written as {b!r}." for a, b in ids.items() if a != b]
    notes += [f"The label {a!r} is written as {b!r}." for a, b in words.items() if a != b]
    targets = {item.name: folder / "features" / f"{ids[item.name]}.npy" for item in items}
    inputs = {item.features.path.resolve() for item in items if item.features}
    if inputs & {target.resolve() for target in targets.values()}:
        raise InputError(f"{folder} holds the features being exported. Choose another folder.")

    for done, item in enumerate(items):
        monitor.report(Progress("Writing the dataset", done, len(items)))
        if source := item.features:
            array = np.asarray(source.load(), np.float32)
            rate = source.steps_per_second
            write_features(targets[item.name], array, origin=source.origin, steps_per_second=rate)
        truth = joined(item.labels.renamed(words), "\n")
        write_text(folder / "groundTruth" / f"{ids[item.name]}.txt", truth)

    gaps = sum(item.labels.length - item.labels.labelled_frames for item in items)
    write_mapping(folder / "mapping.txt", [*words.values(), *[UNLABELLED_WORD] * bool(gaps)])
    for part in ("train", "test"):
        lines = [f"{ids[item.name]}.txt\n" for item in items if item.test == (part == "test")]
        write_text(folder / "splits" / f"{part}.split1.bundle", "".join(lines))
        if not lines:
            notes.append(f"No recording is marked {part}, so {part}.split1.bundle is empty.")
    for count, noun, what in (
        (gaps, "unlabelled frame", f"written as the last class, {UNLABELLED_WORD}"),
        (sum(len(item.labels.cuts) for item in items), "cut", "between equal labels left out"),
        (sum(int((item.labels.notes != "").sum()) for item in items), "note", "left out"),
        (sum(not item.features for item in items), "recording", "written without features"),
    ):
        if count:
            notes.append(f"{counted(count, noun)} {what}.")
    return notes


def _spelt_out(labels: Segmentation) -> Segmentation:
    named = labels.renamed({BLANK: BACKGROUND})
    return named.merged(labels.take(labels.labels == BLANK).boundaries)


def _as_cell(label: str) -> str:
    """Spell a label without separators, since the authors' loaders know no quotation marks."""
    return as_word(re.sub(r"[,;|]", " ", label[:MOST_NAME_CHARACTERS]))


def _loadable(items: Sequence[DatasetItem]) -> tuple[list[DatasetItem], list[str]]:
    """Keep the recordings that have labels, and refuse what would crash a loader."""
    kept = [item for item in items if len(item.labels)]
    if not kept:
        raise InputError("No recording has labels to export. Label one first.")
    if len({item.name for item in kept}) < len(kept):
        raise InputError("Two recordings to export have the same name. Rename one.")
    widths = {item.features.width: item.name for item in kept if item.features}
    if len(widths) > 1:
        found = ", ".join(f"{name} {width}" for width, name in widths.items())
        raise InputError(f"The features differ in width ({found}). Extract them all the same way.")
    for item in kept:
        if item.features and item.features.steps != item.labels.length:
            raise InputError(
                f"{item.name} has {item.features.steps:,} feature rows but {item.labels.length:,} "
                "labels. Move the labels to the features' grid first."
            )
    return kept, [
        f"{item.name} has no labels, and is left out." for item in items if not len(item.labels)
    ]

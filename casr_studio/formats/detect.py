"""The one place that says what a file or folder is."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import islice
from pathlib import Path

import numpy as np

from casr_studio.core.errors import AmbiguousError, InputError
from casr_studio.core.streams import IMAGE_SUFFIXES
from casr_studio.core.words import listed
from casr_studio.formats.labels import GUESSED, TOLD, boris, per_frame, read_as
from casr_studio.formats.labels.class_ids import holds_class_ids
from casr_studio.formats.labels.tables import onsets
from casr_studio.formats.mapping import read_mapping
from casr_studio.formats.names import LABEL_SUFFIXES, TABLE_SUFFIXES, VIDEO_SUFFIXES
from casr_studio.formats.options import ReadOptions
from casr_studio.formats.parsing.answers import Answers, answers_in, span_columns
from casr_studio.formats.parsing.damage import refusing_damage
from casr_studio.formats.parsing.layout import Layout, read_columns
from casr_studio.formats.parsing.numbers import measurement
from casr_studio.formats.parsing.source import HEAD_CHARACTERS, Source
from casr_studio.formats.parsing.times import number
from casr_studio.formats.streams import arrays, feature_table
from casr_studio.formats.streams.probabilities import sums_to_one
from casr_studio.formats.streams.readers import reader_of

_CHECKPOINT_SUFFIXES = frozenset({".model", ".ckpt", ".prm", ".wt", ".safetensors"})
_NAMED_PROBABILITIES = re.compile(r"[_.-](prob(abilitie)?s?|logits)$", re.IGNORECASE)
_POSE_METRIC = re.compile(r"_(temporal_norm|(pixel|pca_(single|multi)view)_error)\.csv$")
"""What Lightning Pose saves beside each file of poses."""
_NO_ANSWERS = ReadOptions()


class Kind(StrEnum):
    VIDEO = "video"
    FEATURES = "features"
    LABELS = "labels"
    BOTH = "both"
    """A table of features that also labels its rows."""
    PROBABILITIES = "probabilities"
    MAPPING = "mapping"
    BUNDLE = "bundle"
    DATASET = "dataset"
    CHECKPOINT = "checkpoint"
    FOLDER = "folder"
    IGNORED = "ignore"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Finding:
    """A file's likeliest kind. `readings` previews every kind that it could be read as.

    Where the content cannot decide between those, `doubt` says why.
    """

    kind: Kind
    readings: Mapping[Kind, str] = field(default_factory=dict)
    doubt: str = ""
    reason: str = ""
    """Why a file holds nothing to use."""
    unlikely: Collection[Kind] = ()
    """The readings that may be chosen, but are not worth suggesting."""

    def chosen(self, kind: str | None) -> "Finding":
        """Take an answer, if it is one of this file's readings."""
        return Finding(Kind(kind), self.readings) if kind and kind in self.readings else self

    def certain(self) -> Kind:
        if self.doubt:
            choices = {str(kind): text for kind, text in self.readings.items()}
            raise AmbiguousError(self.doubt, "kind", choices)
        return self.kind


def examine(path: Path, options: ReadOptions = _NO_ANSWERS) -> Finding:
    """Tell what a file is, mostly from its start. `options.kind` chooses among its readings.

    A damaged file has its suffix's kind, so that its reader can say what is wrong.
    """
    if (kind := _kind_by_name(path)) is not None:
        return Finding(kind)
    source = Source(path, replace(options, mapping=None, kind=None), most=HEAD_CHARACTERS)
    try:
        with refusing_damage(path, "a file"):
            finding = _by_content(source)
    except InputError:
        is_labels = path.suffix.lower() in LABEL_SUFFIXES - {".npy"}
        usual = Kind.FEATURES if arrays.claims(source) else Kind.UNKNOWN
        finding = Finding(Kind.LABELS if is_labels else usual)
    return finding.chosen(options.kind)


def kind_of(path: Path) -> Kind:
    """Return a file's likeliest kind, for picking a model's inputs out of a folder."""
    kind = examine(path).kind
    return Kind.FEATURES if kind is Kind.BOTH else kind


def is_video(path: Path) -> bool:
    return _kind_by_name(path) is Kind.VIDEO


def is_companion(path: Path) -> bool:
    """Tell a file that a program keeps beside another, and that means nothing by itself."""
    name = path.name.lower()
    metric = _POSE_METRIC.search(path.name)
    if metric and path.with_name(f"{path.name[: metric.start()]}.csv").is_file():
        return True
    return name.startswith(("._", "~$")) or name.endswith((".npy.json", ".mapping.txt"))


def _kind_by_name(path: Path) -> Kind | None:
    name, suffix = path.name.lower(), path.suffix.lower()
    if path.is_dir():
        if subfolder(path, "groundTruth"):
            return Kind.DATASET
        if is_image_sequence(path):
            return Kind.VIDEO
        return Kind.CHECKPOINT if (path / "run.json").is_file() else Kind.FOLDER
    if is_companion(path):
        return Kind.UNKNOWN
    if suffix in VIDEO_SUFFIXES:
        return Kind.VIDEO
    if name.endswith((".bundle", ".bundle.txt")):
        return Kind.BUNDLE
    if suffix in _CHECKPOINT_SUFFIXES:
        return Kind.CHECKPOINT
    if suffix in TABLE_SUFFIXES and re.fullmatch(r"mapping([_.\- ].*)?", path.stem.lower()):
        return Kind.MAPPING
    return Kind.UNKNOWN if suffix in IMAGE_SUFFIXES or not path.is_file() else None


def _by_content(source: Source) -> Finding:
    reader = reader_of(source)
    if reader is arrays:
        return _array(source)
    if reader is feature_table:
        return _text(source)
    if reader is not None:
        return Finding(Kind.FEATURES)
    if source.path.suffix.lower() in LABEL_SUFFIXES:
        return Finding(Kind.LABELS)
    with suppress(AmbiguousError):
        if read_as(source, TOLD) is None:
            return Finding(Kind.UNKNOWN)
    return Finding(Kind.LABELS)


def _array(source: Source) -> Finding:
    path = source.path
    readings = {Kind.FEATURES: "Features", Kind.PROBABILITIES: "A model's scores for each class"}
    named = Kind.PROBABILITIES if _NAMED_PROBABILITIES.search(path.stem) else Kind.FEATURES
    if path.suffix.lower() in (".pt", ".pth"):
        # Only torch can open these, but a model's layers are named at their start.
        is_model = b".weight" in source.first_bytes(2**20)
        return Finding(Kind.CHECKPOINT) if is_model else Finding(named, readings)
    if path.suffix.lower() != ".npy":
        return Finding(named, readings)
    (array,) = arrays.read_arrays(path).values()
    if isinstance(array, np.ndarray):
        if holds_class_ids(array):
            return Finding(Kind.LABELS, {Kind.LABELS: "Class ids", Kind.FEATURES: "One feature"})
        array = array.squeeze()
    if len(array.shape) != 2 or not all(array.shape):
        return Finding(Kind.FEATURES)
    are_chances = sums_to_one(array[:16]) or sums_to_one(array.transpose()[:16])
    return Finding(Kind.PROBABILITIES if are_chances else named, readings)


def _text(source: Source) -> Finding:
    if per_frame.is_declared(source):
        return Finding(Kind.LABELS)
    if per_frame.is_plain(source):
        return _lines(source)
    if source.find_header(boris.lists_observations):
        reason = (
            f"{source.name} is BORIS's list of observations, which holds no events. Use the "
            "project, or export its aggregated events."
        )
        return Finding(Kind.IGNORED, reason=reason)
    if _is_told(source):
        return Finding(Kind.LABELS, {Kind.LABELS: "Labels"})
    lines = per_frame.first_lines(source)
    if 2 * sum(line.endswith(".txt") for line in lines.elements()) > lines.total():
        return Finding(Kind.BUNDLE)
    if (answers := answers_in(source)) and (finding := _numbers(source, answers)):
        return finding
    if len(lines) == lines.total() and source.is_whole and not source.find_header(onsets.is_header):
        with suppress(InputError):
            names = read_mapping(source.path)
            if len(names) >= max(2, len(lines) - 1) and not any(n[0].isdigit() for n in names):
                return Finding(Kind.MAPPING, {Kind.MAPPING: "Class ids", Kind.LABELS: "Frames"})
    return _lines(source)


def _is_told(source: Source) -> bool:
    """Tell a file that a tool's reader, or a header, claims. Refusing it is claiming it too."""
    with suppress(InputError):
        return read_as(source, TOLD) is not None
    return True


def _lines(source: Source) -> Finding:
    lines = per_frame.first_lines(source)
    if 2 * len(lines) <= lines.total() or not source.is_whole:
        return Finding(Kind.LABELS)
    lenient = replace(source.options, blank_lines="skip", first_line="label")
    found = read_as(Source(source.path, lenient), GUESSED)
    sheet = found.sheets[0] if found else None
    if sheet is None or not per_frame.could_be_notes(sheet):
        return Finding(Kind.LABELS)
    labels = sheet.events.labels.tolist()
    return Finding(
        Kind.IGNORED if 2 * sum(" " in label for label in labels) > len(labels) else Kind.LABELS,
        {Kind.LABELS: f"A label per frame: {listed(labels)}", Kind.IGNORED: "Leave it out"},
        f"{source.name} has no label that lasts beyond one line, so it may be someone's notes.",
    )


def _numbers(source: Source, answers: Answers) -> Finding | None:
    """Tell what a table of numbers is, or None if it is not mostly measurements or marks."""
    layout = answers.layout
    names = listed([layout.names[column].strip() for column in answers.classes + answers.marks])
    readings = {Kind.FEATURES: "Every column of numbers is a feature"}
    if answers.classes or answers.marks:
        readings[Kind.LABELS] = f"Only the labels in {names}"
    if answers.has_counts:
        doubt = f"{source.name} has small counts, {names}, which may be events or features."
        return Finding(Kind.FEATURES, readings, doubt)
    if span_columns(layout):
        return Finding(Kind.LABELS, {**readings, Kind.LABELS: "A start, an end and a label"})
    if not answers.measured:
        if layout.headed:
            return Finding(Kind.LABELS, readings)
        doubt = f"{source.name} has columns of 0 and 1, without headings to say what they are."
        return Finding(Kind.FEATURES, readings, doubt) if len(answers.marks) > 1 else None
    if not _are_measurements(source, answers):
        return None
    if Kind.LABELS not in readings:
        readings[Kind.PROBABILITIES] = "A model's scores for each class"
        if _are_chances(answers):
            return Finding(Kind.PROBABILITIES, readings)
        unlikely = () if _could_be_scores(source, answers) else (Kind.PROBABILITIES,)
        return Finding(Kind.FEATURES, readings, unlikely=unlikely)
    readings = {Kind.BOTH: f"Labels in {names}, and features in the rest", **readings}
    if answers.classes:
        return Finding(Kind.BOTH, readings)
    values = read_columns(source)[1]
    varies = any(np.isin((0, 1), values[column]).all() for column in answers.marks)
    if not answers.beside_poses and not (varies and layout.headed):
        return Finding(Kind.FEATURES, readings)
    doubt = f"{source.name} has columns of 0 and 1, {names}, which may be labels or features."
    return Finding(Kind.BOTH, readings, doubt)


def _are_measurements(source: Source, answers: Answers) -> bool:
    layout = answers.layout
    if _lies_among_records(source, layout):
        return False
    if not layout.headed:
        fractions = re.search(r"\d[.e][-\d]", source.head[:8192]) is not None
        return not layout.texts and len(layout.header) > (2 if fractions else 3)
    if not layout.texts or (answers.classes and layout.clocks):
        return True
    # Beside text, two rising columns are a start and an end under headings that we do not know.
    columns = sorted(layout.features + layout.clocks)[:2]
    pairs = [[number(row[column]) or 0 for column in columns] for row in layout.sample]
    starts = [pair[0] for pair in pairs]
    are_spans = all(pair[0] <= pair[-1] for pair in pairs) or starts == sorted(set(starts))
    return len(layout.features) > 2 or (
        len(layout.features) > 1 and bool(layout.clocks or not are_spans)
    )


def _lies_among_records(source: Source, layout: Layout) -> bool:
    """Tell a table of text, in which a late row that is half numbers was taken for the first."""
    rows = next(rows for split, rows in source.openings if split == layout.split)
    records = [
        row
        for row in rows[: layout.first]
        if len(row) == len(layout.header)
        and sum(bool(cell.strip()) for cell in row) > max(2, len(row) / 3)
        and any(measurement(cell) is not None for cell in row if cell.strip())
    ]
    return len(records) > max(2, len(rows) - layout.first)


def _could_be_scores(source: Source, answers: Answers) -> bool:
    """Tell a table that may hold logits, or each class's own probability, from poses and logs."""
    layout = answers.layout
    if feature_table.holds_poses(source):
        return False
    if _NAMED_PROBABILITIES.search(source.path.stem) or not (layout.headed or layout.clocks):
        return True
    if all(re.search("prob|logit|score", layout.names[c].lower()) for c in answers.measured):
        return True
    return all(0 <= (number(row[c]) or 0) <= 1 for row in layout.sample for c in answers.measured)


def _are_chances(answers: Answers) -> bool:
    rows = [[number(row[c]) or 0 for c in answers.measured] for row in answers.layout.sample]
    return answers.layout.headed and len(rows) > 2 and sums_to_one(np.array(rows))


def subfolder(folder: Path, name: str) -> Path | None:
    """Find a folder inside another, in any letter case."""
    found = (p for p in sorted(folder.iterdir()) if p.name.lower() == name.lower() and p.is_dir())
    return next(found, None)


def is_image_sequence(folder: Path) -> bool:
    files = [path for path in islice(folder.iterdir(), 200) if not path.name.startswith(".")]
    images = sum(
        p.suffix.lower() in IMAGE_SUFFIXES and bool(re.search(r"\d", p.stem)) for p in files
    )
    others = any(path.suffix.lower() in VIDEO_SUFFIXES for path in files)
    return images > max(1, len(files) / 2) and not others

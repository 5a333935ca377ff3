"""What a dropped file or folder is, and which recording it belongs to."""

import re
from contextlib import suppress
from enum import StrEnum
from itertools import islice
from pathlib import Path

import numpy as np

from casr_studio.core.errors import InputError
from casr_studio.formats.labels import audacity, boris, deepethogram
from casr_studio.formats.labels.class_ids import holds_class_ids
from casr_studio.formats.labels.per_frame import RESULT_HEADER, is_declared
from casr_studio.formats.labels.tables import onsets
from casr_studio.formats.labels.tables.segments import span_of
from casr_studio.formats.mapping import read_mapping
from casr_studio.formats.names import LABEL_SUFFIXES, TABLE_SUFFIXES, VIDEO_SUFFIXES, bare_name
from casr_studio.formats.parsing.damage import refusing_damage
from casr_studio.formats.parsing.layout import Layout, layout_of
from casr_studio.formats.parsing.source import HEAD_CHARACTERS, Source
from casr_studio.formats.parsing.text import split_lines
from casr_studio.formats.parsing.times import number
from casr_studio.formats.streams.arrays import read_arrays
from casr_studio.formats.streams.probabilities import sums_to_one

_IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"})
_ROLE_WORDS = re.compile(
    r"([_.\- ](labels?|annotations?|segments|phase|gt|truth|(refined_)?pred(iction)?s?|"
    r"prob(abilitie)?s?|logits|feat(ure)?s?|corrections|corrected))+$|DLC_\w+shuffle\d.*$",
    re.IGNORECASE,
)


class Kind(StrEnum):
    VIDEO = "video"
    FEATURES = "features"
    LABELS = "labels"
    PROBABILITIES = "probabilities"
    MAPPING = "mapping"
    BUNDLE = "bundle"
    DATASET = "dataset"
    CHECKPOINT = "checkpoint"
    FOLDER = "folder"
    UNKNOWN = "unknown"


def recording_name(path: Path) -> str:
    """Return the name by which files pair up: salad.mp4 and salad_labels.csv give 'salad'."""
    path = Path(path)
    name = bare_name(path.name)
    if path.suffix.lower() in VIDEO_SUFFIXES:
        return name
    return bare_name(_ROLE_WORDS.sub("", name)) or name


def kind_of(path: Path) -> Kind:
    """Tell a file's kind cheaply. A damaged file keeps its suffix's, so its reader can say why."""
    path = Path(path)
    name, suffix = path.name.lower(), path.suffix.lower()
    if path.is_dir():
        return _folder_kind(path)
    if name.startswith(("._", "~$")) or name.endswith((".npy.json", ".mapping.txt")):
        return Kind.UNKNOWN
    if suffix in VIDEO_SUFFIXES:
        return Kind.VIDEO
    if name.endswith((".bundle", ".bundle.txt")):
        return Kind.BUNDLE
    if suffix in (".model", ".ckpt", ".prm", ".wt", ".safetensors"):
        return Kind.CHECKPOINT
    if suffix in (".npz", ".mat", ".h5", ".hdf5"):
        return Kind.FEATURES
    if suffix in TABLE_SUFFIXES and re.fullmatch(r"mapping([_.\- ].*)?", path.stem.lower()):
        return Kind.MAPPING
    try:
        with refusing_damage(path, "a file"):
            return _kind_by_content(path, suffix)
    except InputError:
        usual = {".npy": Kind.FEATURES, ".pt": Kind.CHECKPOINT, ".pth": Kind.CHECKPOINT}
        return usual.get(suffix, Kind.LABELS if suffix in LABEL_SUFFIXES else Kind.UNKNOWN)


def _kind_by_content(path: Path, suffix: str) -> Kind:
    if suffix == ".npy":
        return _array_kind(path)
    if suffix in (".pt", ".pth"):
        with path.open("rb") as file:
            return Kind.CHECKPOINT if b".weight" in file.read(2**20) else Kind.FEATURES
    source = Source(path, most=HEAD_CHARACTERS)
    if suffix in TABLE_SUFFIXES:
        return _table_kind(source)
    return (
        Kind.LABELS
        if suffix in LABEL_SUFFIXES or RESULT_HEADER.encode() in source.data[:80]
        else Kind.UNKNOWN
    )


def _table_kind(source: Source) -> Kind:
    def heads_labels(keys: list[str]) -> bool:
        return span_of(keys) is not None or boris.is_header(keys)

    if (
        is_declared(source)
        or source.find_header(heads_labels)
        or deepethogram.is_table(source)
        or audacity.is_track(source)
    ):
        return Kind.LABELS
    lines = [line.strip(' \t",;') for line in split_lines(source.head[:8192])]
    lines = [line for line in lines if line]
    if 2 * sum(line.endswith(".txt") for line in lines) > len(lines):
        return Kind.BUNDLE
    if (layout := layout_of(source)) and _holds_features(layout, source):
        return Kind.FEATURES
    if (
        len(set(lines)) == len(lines)
        and len(source.data) < HEAD_CHARACTERS
        and not source.find_header(onsets.is_header)
    ):
        with suppress(InputError):
            names = read_mapping(source.path)
            if len(names) >= max(2, len(lines) - 1) and not any(
                name[0].isdigit() for name in names
            ):
                return Kind.MAPPING
    return Kind.LABELS


def _holds_features(layout: Layout, source: Source) -> bool:
    if not layout.headed:
        fractions = re.search(r"\d[.e][-\d]", source.head[:8192]) is not None
        return not layout.texts and len(layout.header) > (2 if fractions else 3)
    if not layout.texts:
        return True
    # Beside text, two rising columns are a start and an end under headings that we do not know.
    columns = sorted(layout.features + layout.clocks)[:2]
    pairs = [[number(row[column]) or 0 for column in columns] for row in layout.sample]
    are_spans = all(pair[0] <= pair[-1] for pair in pairs) and not layout.clocks
    return len(layout.features) > 1 and not are_spans


def subfolder(folder: Path, name: str) -> Path | None:
    """Find a folder inside another, in any letter case."""
    found = (p for p in sorted(folder.iterdir()) if p.name.lower() == name.lower() and p.is_dir())
    return next(found, None)


def is_image_sequence(folder: Path) -> bool:
    files = [path for path in islice(folder.iterdir(), 200) if not path.name.startswith(".")]
    images = sum(
        p.suffix.lower() in _IMAGE_SUFFIXES and bool(re.search(r"\d", p.stem)) for p in files
    )
    others = any(path.suffix.lower() in VIDEO_SUFFIXES for path in files)
    return images > max(1, len(files) / 2) and not others


def _folder_kind(folder: Path) -> Kind:
    if subfolder(folder, "groundTruth"):
        return Kind.DATASET
    return Kind.VIDEO if is_image_sequence(folder) else Kind.FOLDER


def _array_kind(path: Path) -> Kind:
    (array,) = read_arrays(path).values()
    if isinstance(array, np.ndarray) and holds_class_ids(array):
        return Kind.LABELS
    table = array.squeeze() if isinstance(array, np.ndarray) else array
    if len(table.shape) == 2 and all(table.shape):
        named = re.search(r"[_.-](prob(abilitie)?s?|logits)$", path.stem.lower())
        if named or sums_to_one(table[:16]) or sums_to_one(table.transpose()[:16]):
            return Kind.PROBABILITIES
    return Kind.FEATURES

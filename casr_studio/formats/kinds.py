"""What a dropped file or folder is, and which recording it belongs to."""

import re
from enum import StrEnum
from itertools import islice
from pathlib import Path

from casr_studio.core.errors import InputError
from casr_studio.formats.arrays import read_arrays
from casr_studio.formats.names import LABEL_SUFFIXES, VIDEO_SUFFIXES, bare_name
from casr_studio.formats.per_frame import RESULT_HEADER, holds_class_ids
from casr_studio.formats.probabilities import sums_to_one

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
    if ".bundle" in path.suffixes[-2:]:
        return Kind.BUNDLE
    if suffix in (".model", ".ckpt", ".prm", ".wt", ".safetensors", ".pth"):
        return Kind.CHECKPOINT
    if suffix == ".npy":
        return _array_kind(path)
    if suffix in (".npz", ".mat", ".pt"):
        return Kind.FEATURES
    if suffix in (".txt", ".csv") and re.fullmatch(r"mapping([_.\- ].*)?", path.stem.lower()):
        return Kind.MAPPING
    if suffix in LABEL_SUFFIXES:
        return Kind.LABELS
    try:
        with path.open("rb") as file:
            return Kind.LABELS if RESULT_HEADER.encode() in file.read(80) else Kind.UNKNOWN
    except OSError:
        return Kind.UNKNOWN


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
    try:
        (array,) = read_arrays(path, mapped=True).values()
    except InputError:
        return Kind.FEATURES
    if holds_class_ids(array):
        return Kind.LABELS
    table = array.squeeze()
    if table.ndim == 2 and table.size:
        named = re.search(r"[_.-](prob(abilitie)?s?|logits)$", path.stem.lower())
        if named or sums_to_one(table[:16]) or sums_to_one(table.T[:16]):
            return Kind.PROBABILITIES
    return Kind.FEATURES

"""One label per frame: lines of text, the authors' result files, and .npy class ids."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.errors import AmbiguousError, InputError, did_you_mean
from casr_studio.core.files import replacing
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tracks import Role
from casr_studio.formats.arrays import read_arrays
from casr_studio.formats.columns import LABEL
from casr_studio.formats.export import Export
from casr_studio.formats.mapping import UNLABELLED_WORD, find_mapping, own_mapping, write_mapping
from casr_studio.formats.sheet import MOST_FRAMES, Event, Sheet, events_of
from casr_studio.formats.source import Source
from casr_studio.formats.table import key_of
from casr_studio.formats.text import one_line, split_lines, write_text

RESULT_HEADER = "### Frame level recognition: ###"
_CLASS_ID = re.compile(r"-?\d{1,9}(\.0*)?|-?\d\.\d+e\+0\d")
_SENTENCE_OR_ROW = re.compile(r"[\t;|<{]|,.*,|\d,|,\s*\d|\d\s+\d|(\S+\s+){5}")
_PREDICTED = re.compile(r"[_.-]pred(iction)?s?$", re.IGNORECASE)


def read_result(source: Source) -> list[Sheet] | None:
    header, *lines = split_lines(source.text.lstrip()) if "###" in source.head[:80] else [""]
    if key_of(header) != key_of(RESULT_HEADER):
        return None
    return [_named_sheet(source, " ".join(lines).split(), None, Role.PREDICTION)]


def read_repeating_lines(source: Source) -> list[Sheet] | None:
    """Read a label per frame, however much its first label looks like another format."""
    first, *others = split_lines(source.head[:2000])
    return _read_lines(source) if first.strip() and others[:1] == [first] else None


def read_lines(source: Source) -> list[Sheet] | None:
    return _read_lines(source) if source.json is None else None


def _read_lines(source: Source) -> list[Sheet] | None:
    text = source.text.rstrip()
    if text.count("\n") > MOST_FRAMES:
        raise InputError(f"{source.name} has more than {MOST_FRAMES:,} lines. Split it.")
    lines = split_lines(text)
    spellings = dict.fromkeys(lines)
    if not text or not _could_be_labels(list(spellings), len(lines)):
        return None
    if any(line != _plain(line) for line in spellings):
        plain = {line: _plain(line) for line in spellings}
        lines = [plain[line] for line in lines]

    first = next(index for index, line in enumerate([*lines, "."]) if line)
    heading = lines[first] if first < len(lines) - 1 else ""
    is_heading = key_of(heading) in LABEL or heading.startswith("# ")
    if lines[first + 1 : first + 2] == [""] and "" not in lines[first + 2 :] and " " in heading:
        is_heading = True
    skipped = 0
    if is_heading and lines.count(heading) == 1 and heading not in (source.options.mapping or ()):
        skipped = first + 1 + (not lines[first + 1])
    numbers: Sequence[int] = range(skipped + 1, len(lines) + 1)
    lines = lines[skipped:]

    if "" in lines and _skips_blank_lines(source, lines, numbers):
        numbers = [number for number, line in zip(numbers, lines, strict=True) if line]
        lines = list(filter(None, lines))
    notes = (f"{source.name}: {heading!r} was taken for a heading.",) if skipped else ()
    return [_named_sheet(source, lines, numbers, _role(source), notes)]


def _plain(line: str) -> str:
    text = line.strip().rstrip(",;").rstrip()
    quoted = len(text) > 1 and text[0] == text[-1] == '"'
    return text[1:-1].replace('""', '"').strip() if quoted else text


def _could_be_labels(spellings: list[str], lines: int) -> bool:
    """Tell labels, which repeat, from prose or a table of unknown columns, which do not."""
    if max(map(len, spellings)) > 500:
        return False
    if 2 * len(spellings) <= lines:
        return True
    odd = sum(bool(_SENTENCE_OR_ROW.search(s.strip())) for s in spellings if s != UNLABELLED_WORD)
    return len(spellings) <= 20 and 2 * odd < len(spellings)


def _skips_blank_lines(source: Source, lines: list[str], numbers: Sequence[int]) -> bool:
    if source.options.blank_lines is not None:
        return source.options.blank_lines == "skip"
    blanks = lines.count("")
    raise AmbiguousError(
        f"{source.name}, line {numbers[lines.index('')]} is empty, which may be a slip or a frame "
        "without a label.",
        "blank_lines",
        {
            "skip": f"{len(lines) - blanks:,} frames",
            "unlabelled": f"{len(lines):,} frames, {blanks:,} of them unlabelled",
        },
    )


def _role(source: Source) -> Role:
    return Role.PREDICTION if _PREDICTED.search(source.path.stem) else Role.TRUTH


def _named_sheet(
    source: Source,
    words: list[str],
    lines: Sequence[int] | None,
    role: Role,
    notes: tuple[str, ...] = (),
) -> Sheet:
    ids = {word: index for index, word in enumerate(dict.fromkeys(words))}
    names = list(ids)
    classes = np.fromiter(map(ids.__getitem__, words), np.int64, len(words))
    for blank in ("", UNLABELLED_WORD):
        classes[classes == ids.pop(blank, -1)] = -1
    mapping = source.options.mapping
    unknown = [] if mapping is None else [word for word in ids if word not in mapping]
    if unknown and all(map(_CLASS_ID.fullmatch, ids)):
        numbers = np.array([float(name) if name in ids else -1 for name in names] + [-1])
        segmentation = named_classes(source, numbers[classes], mapping)
    elif unknown:
        at = words.index(unknown[0])
        raise InputError(
            f"{source.name}, {f'line {lines[at]}' if lines else f'frame {at}'}: the label "
            f"{unknown[0]!r} is not in the mapping."
            + (did_you_mean(unknown[0], mapping or ()) or " Add it there, or correct it here.")
        )
    else:
        segmentation = Segmentation.from_classes(classes, names)
    return per_frame_sheet(source, segmentation, role=role, notes=notes)


def per_frame_sheet(source: Source, segmentation: Segmentation, **details: Any) -> Sheet:
    if not segmentation.length:
        raise InputError(f"{source.name} has no frames. Export it again.")
    events = events_of(segmentation)
    return source.sheet(events, in_seconds=False, length=segmentation.length, **details)


def named_classes(source: Source, ids: NDArray[Any], names: Sequence[str] | None) -> Segmentation:
    """Name a class id per frame, by its own number if need be. Negative ids are unlabelled."""
    if names is None:
        used, classes = np.unique(ids, return_inverse=True)
        return Segmentation.from_classes(np.where(ids < 0, -1, classes), [f"{i:.0f}" for i in used])
    if ids.max(initial=-1) >= len(names):
        frame = int(np.argmax(ids >= len(names)))
        raise InputError(
            f"{source.name}, frame {frame}: class {ids[frame]:.0f} is not among the {len(names)} "
            "of the mapping, which count from 0. Use the mapping that belongs to this file."
        )
    return Segmentation.from_classes(np.maximum(ids.astype(float), -1), names)


def multi_hot_events(hot: NDArray[Any], names: Sequence[str]) -> list[Event]:
    """Read frames × classes, where 1 marks a class as present."""
    events = []
    for column, name in zip(hot.T, names, strict=True):
        events += events_of(Segmentation.from_classes(np.where(column == 1, 0, -1), [name]))
    return events


def holds_class_ids(array: NDArray[Any]) -> bool:
    if not array.ndim or array.size != max(array.shape):
        return False
    with np.errstate(invalid="ignore"):
        return array.dtype.kind != "f" or bool((array % 1 == 0).all())


def read_ids(source: Source) -> list[Sheet] | None:
    if source.path.suffix.lower() != ".npy":
        return None
    (array,) = read_arrays(source.path).values()
    if not holds_class_ids(array):
        raise InputError(
            f"{source.name} holds {array.dtype} values of shape {array.shape}, not one whole class "
            "id per frame. If these are features or class probabilities, open them as such."
        )
    own = own_mapping(source.path).is_file()
    names = (
        find_mapping(source.path) if own or not source.options.mapping else source.options.mapping
    )
    notes = (
        () if names else (f"{source.name} has no mapping.txt, so its labels are its class ids.",)
    )
    segmentation = named_classes(source, array.ravel(), names)
    return [per_frame_sheet(source, segmentation, role=_role(source), notes=notes)]


def as_word(label: str) -> str:
    """Spell a label without white space, as the authors' files need it."""
    return "_".join(as_line(label).split())


def as_line(label: str) -> str:
    line = label if label.isprintable() else one_line(re.sub(r"[\x00-\x1f\ufeff]", " ", label))
    while line != _plain(line):
        line = _plain(line)
    return {"": "_", UNLABELLED_WORD: "unlabelled"}.get(line, line)


def joined(segmentation: Segmentation, end: str) -> str:
    """Spell out each frame's label, followed by `end`."""
    edges = segmentation.boundaries
    words = [*segmentation.labels.tolist(), UNLABELLED_WORD]
    runs = zip(segmentation.indices_at(edges[:-1]).tolist(), np.diff(edges).tolist(), strict=True)
    return "".join((words[index] + end) * frames for index, frames in runs)


def write_lines(export: Export) -> None:
    export.respell(as_line, labels_only=True)
    write_text(export.path, joined(export.flattened(), "\n"))


def write_result(export: Export) -> None:
    export.respell(as_word, labels_only=True)
    write_text(export.path, f"{RESULT_HEADER}\n{joined(export.flattened(), ' ')[:-1]}")


def write_ids(export: Export) -> None:
    export.respell(lambda label: re.sub(r"^([:|=-])\s+", r"\1", as_line(label)), labels_only=True)
    with replacing(export.path) as draft, draft.open("wb") as file:
        np.save(file, export.flattened().to_classes(export.labels))
    write_mapping(own_mapping(export.path), export.labels or [UNLABELLED_WORD])

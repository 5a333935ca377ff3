"""One label per frame: lines of text, the authors' result files, and .npy class ids."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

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
_MOST_TITLE_LINES = 10
_MOST_RUNS = 2_000_000
_RUN = re.compile(r"(.*\n)\1*+")
_CLASS_ID = re.compile(r"-?\d{1,9}(\.0*)?|-?\d\.\d+e\+0\d")
_SENTENCE_OR_ROW = re.compile(r"[\t;|<{]|,.*,|\d,|,\s*\d|\d\s+\d|(\S+\s+){5}")
_PREDICTED = re.compile(r"[_.-]pred(iction)?s?$", re.IGNORECASE)


class _Run(NamedTuple):
    """Equal lines in a row, from `line` on."""

    text: str
    frames: int
    line: int


def _runs(text: str, file: str) -> list[_Run]:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    runs, line, plain = [], 1, cache(_plain)
    for match in _RUN.finditer(f"{text}\n"):
        frames = (match.end() - match.start()) // len(match[1])
        runs.append(_Run(plain(match[1]), frames, line))
        line += frames
        if line > MOST_FRAMES or len(runs) > _MOST_RUNS:
            raise InputError(
                f"{file} has more than {MOST_FRAMES:,} lines or {_MOST_RUNS:,} segments. Split it."
            )
    return runs


def read_result(source: Source) -> list[Sheet] | None:
    header, *lines = split_lines(source.text.lstrip()) if "###" in source.head[:80] else [""]
    if key_of(header) != key_of(RESULT_HEADER):
        return None
    words = " ".join(lines).split()
    runs = _runs("\n".join(words), source.name) if words else []
    return [_named_sheet(source, runs, "word", role=Role.PREDICTION)]


def read_repeating_lines(source: Source) -> list[Sheet] | None:
    """Read a label per frame, however much its first label looks like another format."""
    first, *others = split_lines(source.head[:2000])
    return _read_lines(source) if first.strip() and others[:1] == [first] else None


def read_lines(source: Source) -> list[Sheet] | None:
    return _read_lines(source) if source.json is None else None


def _read_lines(source: Source) -> list[Sheet] | None:
    runs = _runs(source.text.rstrip(), source.name)
    frames: Counter[str] = Counter()
    for run in runs:
        frames[run.text] += run.frames
    if not any(frames) or not _could_be_labels(list(frames), frames.total()):
        return None
    if runs[0].text.startswith("```") and runs[-1].text == "```" and frames["```"] < 3:
        runs.pop()
    skipped = _title_runs(source, runs, frames)
    titles = " / ".join(run.text for run in runs[:skipped] if run.text)[:80]
    notes = (f"{source.name}: {titles!r} was taken for a title.",) if skipped else ()
    runs = runs[skipped:]
    if not all(run.text for run in runs) and _skips_blank_lines(source, runs):
        runs = [run for run in runs if run.text]
    return [_named_sheet(source, runs, "line", role=_role(source), notes=notes)]


def _title_runs(source: Source, runs: list[_Run], frames: Counter[str]) -> int:
    """Count the runs above the first label. A title, unlike a label, comes only once."""
    count = 0
    for index, (text, _, _) in enumerate(runs[:-1][:_MOST_TITLE_LINES]):
        if not text:
            count += bool(count)
        elif frames[text] > 1 or text in (source.options.mapping or ()):
            break
        elif (
            key_of(text) in LABEL
            or text.startswith(("# ", "sep=", "```"))
            or _is_title(source, text, runs[index + 1 :], frames)
        ):
            count = index + 1
        else:
            break
    return count


def _is_title(source: Source, text: str, rest: list[_Run], frames: Counter[str]) -> bool:
    """Tell a line of several words above labels of one word each."""
    if " " not in text or any(" " in label and count > 1 for label, count in frames.items()):
        return False
    if not rest[0].text or source.options.first_line is not None:
        return source.options.first_line != "label"
    following = sum(run.frames for run in rest)
    if following <= _MOST_TITLE_LINES:
        return False
    raise AmbiguousError(
        f"{source.name} starts with {text[:60]!r}, which is unlike its other lines.",
        "first_line",
        {"title": f"{following:,} frames follow it", "label": "It is the first frame's label"},
    )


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


def _skips_blank_lines(source: Source, runs: list[_Run]) -> bool:
    if source.options.blank_lines is not None:
        return source.options.blank_lines == "skip"
    empty = [run for run in runs if not run.text]
    lines, blanks = (sum(run.frames for run in some) for some in (runs, empty))
    raise AmbiguousError(
        f"{source.name}, line {empty[0].line} is empty, which may be a slip or a frame without "
        "a label.",
        "blank_lines",
        {
            "skip": f"{lines - blanks:,} frames",
            "unlabelled": f"{lines:,} frames, {blanks:,} of them unlabelled",
        },
    )


def _role(source: Source) -> Role:
    return Role.PREDICTION if _PREDICTED.search(source.path.stem) else Role.TRUTH


def _named_sheet(source: Source, runs: list[_Run], place: str, **details: Any) -> Sheet:
    names = list(dict.fromkeys(run.text for run in runs if run.text not in ("", UNLABELLED_WORD)))
    ids: dict[str, float] = {name: index for index, name in enumerate(names)}
    mapping = source.options.mapping
    unknown = set() if mapping is None else set(names) - set(mapping)
    if mapping is not None and unknown:
        if not all(map(_CLASS_ID.fullmatch, names)):
            label, _, line = next(run for run in runs if run.text in unknown)
            raise InputError(
                f"{source.name}, {place} {line}: the label {label!r} is not in the mapping."
                + (did_you_mean(label, mapping) or " Add it there, or correct it here.")
            )
        ids, names = {name: float(name) for name in names}, list(mapping)
    classes = np.array([ids.get(run.text, -1) for run in runs], np.int64)
    classes = classes.repeat(np.array([run.frames for run in runs], np.int64))
    return _sheet(source, named_classes(source, classes, names), **details)


def _sheet(source: Source, segmentation: Segmentation, **details: Any) -> Sheet:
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
    return Segmentation.from_classes(np.maximum(ids, -1) if ids.dtype.kind == "f" else ids, names)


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
    return [_sheet(source, segmentation, role=_role(source), notes=notes)]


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

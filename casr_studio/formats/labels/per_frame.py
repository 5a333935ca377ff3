"""One label per frame: lines of text, and the authors' result files."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.errors import AmbiguousError, InputError, did_you_mean
from casr_studio.core.files import replacing
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tracks import Role
from casr_studio.formats.events import UNLABELLED_WORD, Events
from casr_studio.formats.labels.export import Export
from casr_studio.formats.names import composed
from casr_studio.formats.parsing.columns import LABEL
from casr_studio.formats.parsing.source import Source
from casr_studio.formats.parsing.table import MISSING, Row, is_blank, key_of
from casr_studio.formats.parsing.text import one_line, split_lines, unquoted, write_text
from casr_studio.formats.parsing.times import is_time
from casr_studio.formats.sheet import MOST_FRAMES, Sheet

RESULT_HEADER = "### Frame level recognition: ###"
LINES_HEADER = "# One label per frame"
"""Declares that every further line is a label, whatever it looks like."""

_WHOLE_LINE = "whole"
_MOST_TITLE_LINES = 10
_MOST_RUNS = 2_000_000
_RUN = re.compile(r"(.*\n)\1*+")
_CLASS_ID = re.compile(r"-?\d{1,9}(\.0*)?|-?\d\.\d+e\+0\d")
_SENTENCE_OR_ROW = re.compile(r"[\t;|<{]|,.*,|\d,|,\s*\d|\d\s+\d|(\S+\s+){5}")
_SEPARATORS = re.compile(r"[\s,;|]+")
_PREDICTED = re.compile(r"[_.-]pred(iction)?s?$", re.IGNORECASE)


class _Run(NamedTuple):
    """Equal lines in a row, from `line` on. `text` is what they say, and `typed` how."""

    text: str
    frames: int
    line: int
    typed: str


def _runs(text: str, file: str) -> list[_Run]:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    runs, line, plain = [], 1, cache(_plain)
    for match in _RUN.finditer(f"{text}\n"):
        frames = (match.end() - match.start()) // len(match[1])
        runs.append(_Run(plain(match[1]), frames, line, match[1]))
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


def is_declared(source: Source) -> bool:
    return split_lines(source.head[:80])[0].strip() == LINES_HEADER


def first_lines(source: Source) -> Counter[str]:
    """Count the different lines at the start of a file, in order."""
    return _counted_lines(source.head[:2048])


@lru_cache(maxsize=1)
def _counted_lines(text: str) -> Counter[str]:
    lines: Counter[str] = Counter()
    for line, count in Counter(split_lines(text)).items():
        lines[line.strip(' \t",;')] += count
    del lines[""]
    return lines


def is_plain(source: Source) -> bool:
    """Tell lines that can be no list of files, mapping or table of numbers."""
    lines = first_lines(source)
    rows = [row for row in map(_SEPARATORS.split, lines) if len(row) > 1]
    if not lines or any(line.endswith(".txt") for line in lines):
        return False
    if any(all(is_time(cell) or is_blank(cell) for cell in row) for row in rows):
        return False
    return not rows or 2 * len(lines) <= lines.total() or _starts_with_a_repeat(source)


def _starts_with_a_repeat(source: Source) -> bool:
    first, *others = split_lines(source.head[:2000])
    return bool(first.strip()) and others[:1] == [first]


def could_be_notes(sheet: Sheet) -> bool:
    """Tell labels, which last, from someone's notes, whose every line says something new."""
    if len(sheet.events) != sheet.length:
        return False
    words = [label for label in set(sheet.events.labels) if len(label) > 2 and not is_time(label)]
    return 2 * len(words) > len(sheet.events)


def read_declared_lines(source: Source) -> list[Sheet] | None:
    if not is_declared(source):
        return None
    header, *runs = _runs(source.text.rstrip(), source.name)
    if header.frames > 1:
        runs.insert(0, header._replace(frames=header.frames - 1, line=2))
    return [_lines_sheet(source, runs)]


def read_repeating_lines(source: Source) -> list[Sheet] | None:
    """Read a label per frame, however much its first label looks like another format."""
    repeats = _starts_with_a_repeat(source) and not is_declared(source)
    return _read_lines(source) if repeats and is_plain(source) else None


def read_lines(source: Source) -> list[Sheet] | None:
    return _read_lines(source) if source.json is None else None


def _read_lines(source: Source) -> list[Sheet] | None:
    runs = _runs(source.text.rstrip(), source.name)
    frames = _frames_by_text(runs)
    if not any(frames) or not _could_be_labels(list(frames), frames.total()):
        return None
    if frames.total() == 1 and key_of(runs[0].text) in LABEL:
        return []  # A heading, with no frames under it.
    _refuse_broken_cell(source, runs)
    if rows := _as_columns(source, runs):
        runs = _chosen_column(source, runs, rows)
        frames = _frames_by_text(runs)
    if runs[0].text.startswith("```") and runs[-1].text == "```" and frames["```"] < 3:
        runs.pop()
    heading, *values = (text for text in frames if text)
    is_name = frames[heading] == 1 and not is_time(heading) and key_of(heading) not in LABEL
    if is_name and set(values) == {"0", "1"} and not source.options.mapping:
        return [_marked_sheet(source, runs, heading)]
    skipped = _title_runs(source, runs, frames)
    titles = " / ".join(run.text for run in runs[:skipped] if run.text)[:80]
    notes: tuple[str, ...] = (
        (f"{source.name}: {titles!r} was taken for a title.",) if skipped else ()
    )
    missing = MISSING.intersection(frames).difference(source.options.mapping or ())
    if missing:
        runs = [run._replace(text=UNLABELLED_WORD) if run.text in missing else run for run in runs]
        notes += (f"{source.name}: frames marked {min(missing)} are unlabelled.",)
    return [_lines_sheet(source, runs[skipped:], notes)]


def _marked_sheet(source: Source, runs: list[_Run], label: str) -> Sheet:
    """Read one column of 0 and 1 under the name of its class."""
    marks = [run for run in runs if run.text != label]
    names = [run._replace(text={"0": "0", "1": label}.get(run.text, "")) for run in marks]
    sheet = _lines_sheet(source, names)
    return replace(sheet, events=sheet.events.take(sheet.events.labels == label), gaps_blank=True)


def _lines_sheet(source: Source, runs: list[_Run], notes: tuple[str, ...] = ()) -> Sheet:
    if not all(run.text for run in runs) and _skips_blank_lines(source, runs):
        runs = [run for run in runs if run.text]
    return _named_sheet(source, runs, "line", role=role_by_name(source), notes=notes)


def _frames_by_text(runs: list[_Run]) -> Counter[str]:
    frames: Counter[str] = Counter()
    for run in runs:
        frames[run.text] += run.frames
    return frames


def _refuse_broken_cell(source: Source, runs: list[_Run]) -> None:
    """A spreadsheet's cell with a line break would add frames, and so shift all later ones."""
    if '"' not in source.text:
        return
    unpaired = [run for run in runs if run.text.count('"') % 2]
    for first, last in pairwise(unpaired):
        if first.text.startswith('"') and last.text.endswith('"') and first.frames == 1:
            raise InputError(
                f"{source.name}, line {first.line}: the label runs over several lines. "
                "Remove its line break, or a stray quotation mark."
            )


def _as_columns(source: Source, runs: list[_Run]) -> dict[str, Row] | None:
    """Split each typed line into cells, if a separator in it may not belong to the label.

    It does belong where other lines have none, and no label also comes without what follows it.
    """
    lines = {run.typed: run.text for run in runs}
    signs = set("".join(set(lines.values()).difference(source.options.mapping or ())))
    for separator in filter(signs.__contains__, "\t;,|"):
        rows = {typed: _cells(typed, separator) for typed in lines}
        wide = [run for run in runs if len(rows[run.typed]) > 1]
        if not wide:
            continue
        # A single line above the first row of several cells may be a title.
        lone = {
            run.text
            for run in runs
            if len(rows[run.typed]) == 1 and (run.frames > 1 or run.line > wide[0].line)
        } - {UNLABELLED_WORD}
        if not lone or any(rows[run.typed][0] in lone for run in wide):
            return rows
    return None


def _cells(line: str, separator: str) -> Row:
    cells = next(csv.reader([line.strip().rstrip(",;")], delimiter=separator), [])
    return [cell.strip() for cell in cells]


def _chosen_column(source: Source, runs: list[_Run], rows: dict[str, Row]) -> list[_Run]:
    widest = max(runs, key=lambda run: (len(rows[run.typed]), run.frames))
    choices = {str(number): cell for number, cell in enumerate(rows[widest.typed], 1)}
    choices[_WHOLE_LINE] = widest.text
    answer = source.options.label_column
    if answer == _WHOLE_LINE:
        return runs
    if answer not in choices:
        raise AmbiguousError(
            f"{source.name}, line {widest.line} may be one label, or several columns.",
            "label_column",
            choices,
        )
    column = int(answer) - 1
    # A line of one cell, such as a title, stays as it is.
    texts = {typed: "".join(row[column : column + 1]) for typed, row in rows.items() if row[1:]}
    return [run._replace(text=texts.get(run.typed, run.text)) for run in runs]


def _title_runs(source: Source, runs: list[_Run], frames: Counter[str]) -> int:
    """Count the runs above the first label. A title, unlike a label, comes only once."""
    count = 0
    for index, (text, *_) in enumerate(runs[:-1][:_MOST_TITLE_LINES]):
        if not text:
            count += bool(count)
        elif frames[text] > 1 or text in (source.options.mapping or ()):
            break
        elif (
            key_of(text) in LABEL
            or text.startswith(("# ", "sep=", "```"))
            or (len(runs) > 2 and [word for word in frames if not is_time(word)] == [text])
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
    return unquoted(line.strip().rstrip(",;").rstrip())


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


def role_by_name(source: Source) -> Role:
    return Role.PREDICTION if _PREDICTED.search(source.path.stem) else Role.TRUTH


def _named_sheet(source: Source, runs: list[_Run], place: str, **details: Any) -> Sheet:
    names = list(dict.fromkeys(run.text for run in runs if run.text not in ("", UNLABELLED_WORD)))
    ids: dict[str, float] = {name: index for index, name in enumerate(names)}
    mapping = source.options.mapping
    unknown = set() if mapping is None else set(names) - set(mapping)
    if mapping is not None and unknown:
        if not all(map(_CLASS_ID.fullmatch, names)):
            label, _, line, _ = next(run for run in runs if run.text in unknown)
            raise InputError(
                f"{source.name}, {place} {line}: the label {label!r} is not in the mapping."
                + (did_you_mean(label, mapping) or " Add it there, or correct it here.")
            )
        ids, names = {name: float(name) for name in names}, list(mapping)
    classes = np.array([ids.get(run.text, -1) for run in runs], np.int64)
    classes = classes.repeat(np.array([run.frames for run in runs], np.int64))
    return frame_sheet(source, named_classes(source, classes, names), **details)


def frame_sheet(source: Source, segmentation: Segmentation, **details: Any) -> Sheet:
    if not segmentation.length:
        raise InputError(f"{source.name} has no frames. Export it again.")
    events, length = Events.of_segments(segmentation), segmentation.length
    return source.sheet(events, in_seconds=False, length=length, gaps_blank=False, **details)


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


def as_word(label: str) -> str:
    """Spell a label without white space, as the authors' files need it."""
    return "_".join(as_line(label).split())


def as_line(label: str) -> str:
    line = label if label.isprintable() else one_line(re.sub(r"[\x00-\x1f\ufeff]", " ", label))
    line = composed(line)
    while line != _plain(line):
        line = _plain(line)
    return {"": "_", UNLABELLED_WORD: "unlabelled"}.get(line, line)


def joined(segmentation: Segmentation, end: str) -> str:
    """Spell out each frame's label, followed by `end`."""
    edges = segmentation.boundaries
    words = [*segmentation.labels.tolist(), UNLABELLED_WORD]
    runs = zip(segmentation.indices_at(edges[:-1]).tolist(), np.diff(edges).tolist(), strict=True)
    return "".join((words[index] + end) * frames for index, frames in runs)


def write_lines(export: Export, reads_as: Callable[[Path, Segmentation], bool]) -> None:
    """Write bare lines, as other tools expect, unless they would be read as something else."""
    export.respell(as_line, labels_only=True)
    flat = export.flattened()
    text = joined(flat, "\n")
    with replacing(export.path) as draft:
        draft.write_bytes(text.encode())
        if not reads_as(draft, flat):
            draft.write_bytes(f"{LINES_HEADER}\n{text}".encode())
            export.losses.append(
                f"{export.path.name} starts with the title {LINES_HEADER!r}, without which its "
                "labels would be taken for something else."
            )


def write_result(export: Export) -> None:
    export.respell(as_word, labels_only=True)
    write_text(export.path, f"{RESULT_HEADER}\n{joined(export.flattened(), ' ')[:-1]}")

"""Find each prediction's truth among label files."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from casr_studio.core.errors import InputError, did_you_mean
from casr_studio.core.progress import Monitor, Progress
from casr_studio.formats.detect import Kind, kind_of, recording_name, subfolder
from casr_studio.formats.labels import read_labels
from casr_studio.formats.names import bare_name
from casr_studio.formats.options import ReadOptions
from casr_studio.formats.sheet import Sheet


class _Truths:
    """Truths by name. A folder's files are read only when a prediction asks for them."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._path, self._options = path, options
        self.items: dict[str, list[Path | Sheet]] = defaultdict(list)
        if path.is_dir():
            for file in _label_files(path):
                self.items[bare_name(file.name)].append(file)
        else:
            for name, sheet in _named_sheets(path, options):
                self.items[name].append(sheet)
        self._loosely = defaultdict(list)
        for name in self.items:
            self._loosely[_loose(name)].append(name)

    def find(self, name: str, asker: Path) -> tuple[str, Sheet]:
        matches = [name] if name in self.items else self._loosely.get(_loose(name), [])
        if not matches:
            raise InputError(
                f"{asker.name} has no truth: {self._path} holds nothing named {name!r}."
                + (did_you_mean(name, self.items) or " Add it, or move the prediction away.")
            )
        sheets: list[Sheet] = []
        for item in (item for match in matches for item in self.items[match]):
            sheets += read_labels(item, self._options).sheets if isinstance(item, Path) else [item]
        if len(sheets) > 1:
            files = ", ".join(dict.fromkeys(sheet.file for sheet in sheets))
            raise InputError(f"There are several truths for {name!r}, in {files}. Keep only one.")
        return matches[0], sheets[0]


def with_truths(
    predictions: Path, truths: Path, options: ReadOptions, notes: list[str], monitor: Monitor
) -> Iterator[tuple[str, Sheet, Sheet]]:
    """Yield each recording's name, prediction and truth. Two lone files may have any names."""
    for path in (predictions, truths):
        if not path.exists():
            raise InputError(f"{path} does not exist. Check its path.")
    known = _Truths(truths, options)
    files = _label_files(predictions, known) if predictions.is_dir() else [predictions]
    lone = predictions.is_file() and truths.is_file() and len(known.items) == 1
    scored: dict[str, str] = {}
    for done, path in enumerate(files):
        monitor.report(Progress("Scoring", done, len(files)))
        sheets = _named_sheets(path, options)
        for own_name, sheet in sheets:
            wanted = next(iter(known.items)) if lone and len(sheets) == 1 else own_name
            name, truth = known.find(wanted, path)
            if name in scored:
                raise InputError(
                    f"{scored[name]} and {path.name} both predict {name!r}. "
                    "Score them from separate folders."
                )
            scored[name] = path.name
            yield name, sheet, truth
    if predictions.is_dir() and len(scored) < len(known.items):
        notes.append(
            f"Scored {len(scored):,} of {len(known.items):,} truths; the rest have no prediction."
        )


def _label_files(folder: Path, truths: _Truths | None = None) -> list[Path]:
    """A file of no known kind counts if it has a truth's name, so that a damaged one is noticed."""
    entries = sorted((subfolder(folder, "groundTruth") or folder).iterdir())
    kinds = {entry: kind_of(entry) for entry in entries if not entry.name.startswith((".", "~$"))}
    files = [
        entry
        for entry, kind in kinds.items()
        if kind is Kind.LABELS or (kind is Kind.UNKNOWN and truths and entry.name in truths.items)
    ]
    if not files:
        inner = [entry for entry in kinds if entry.is_dir()]
        remedy = f"Give one of its folders, such as {inner[0]}." if inner else "Check its path."
        raise InputError(f"{folder} holds no label files. {remedy}")
    return files


def _named_sheets(path: Path, options: ReadOptions) -> list[tuple[str, Sheet]]:
    sheets, own = read_labels(path, options).sheets, bare_name(path.name)
    return [((sheet.video or own) if len(sheets) > 1 else own, sheet) for sheet in sheets]


def _loose(name: str) -> str:
    return recording_name(Path(name)).casefold()

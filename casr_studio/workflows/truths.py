"""Find each prediction's truth among label files."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from casr_studio.core.errors import InputError, did_you_mean
from casr_studio.core.progress import Monitor, Progress
from casr_studio.core.tracks import Role
from casr_studio.formats.detect import Finding, Kind, examine, subfolder
from casr_studio.formats.mapping import find_mapping
from casr_studio.formats.names import bare_name, pairing_key
from casr_studio.formats.options import ReadOptions
from casr_studio.formats.pairing import recording_name
from casr_studio.formats.sheet import Sheet
from casr_studio.workflows.importing.label_files import (
    LABELLING,
    findings_in,
    labels_in,
    named_by_videos,
    with_parts_joined,
    without_spare_probabilities,
)


class _Truths:
    """Truths by name. A folder's files are read only when a prediction asks for them."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._path, self._options = path, options
        self._unread = _label_files(path, options)
        self.items: dict[str, list[Path | Sheet]] = defaultdict(list)
        for file in self._unread:
            self.items[bare_name(file.name)].append(file)
        self._index()
        if not path.is_dir():
            self._read_all()

    def find(self, name: str, asker: Path) -> tuple[str, Sheet]:
        if not self._matches(name):
            self._read_all()  # A file may cover recordings other than the one that it is named for.
        if not (matches := self._matches(name)):
            raise InputError(
                f"{asker.name} has no truth: {self._path} holds nothing named {name!r}."
                + (did_you_mean(name, self.items) or " Add it, or move the prediction away.")
            )
        sheets: list[Sheet] = []
        for item in (item for match in matches for item in self.items[match]):
            sheets += [item] if isinstance(item, Sheet) else self._sheets(item)
        sheets = with_parts_joined(sheets)
        sheets = [sheet for sheet in sheets if sheet.role is Role.TRUTH] or sheets
        if len(sheets) > 1:
            files = ", ".join(dict.fromkeys(sheet.file for sheet in sheets))
            raise InputError(f"There are several truths for {name!r}, in {files}. Keep only one.")
        return matches[0], sheets[0]

    def _matches(self, name: str) -> list[str]:
        return [name] if name in self.items else self._loosely.get(_loose(name), [])

    def _sheets(self, file: Path) -> tuple[Sheet, ...]:
        return labels_in(file, self._unread[file], self._options).sheets

    def _read_all(self) -> None:
        if self._unread:
            self.items.clear()
            for file, finding in self._unread.items():
                for name, sheet in _named_sheets(file, finding, self._options):
                    self.items[name].append(sheet)
            self._unread = {}
            self._index()

    def _index(self) -> None:
        self._loosely = defaultdict(list)
        for name in self.items:
            self._loosely[_loose(name)].append(name)


def with_truths(
    predictions: Path, truths: Path, options: ReadOptions, notes: list[str], monitor: Monitor
) -> Iterator[tuple[str, Sheet, Sheet]]:
    """Yield each recording's name, prediction and truth. Two lone files may have any names."""
    for path in (predictions, truths):
        if not path.exists():
            raise InputError(f"{path} does not exist. Check its path.")
    known = _Truths(
        truths, replace(options, kind=None) if options.kind == "probabilities" else options
    )
    files = _label_files(predictions, options, known)
    lone = predictions.is_file() and truths.is_file() and len(known.items) == 1
    scored: dict[str, str] = {}
    for done, (path, finding) in enumerate(files.items()):
        monitor.report(Progress("Scoring", done, len(files)))
        if finding.kind is Kind.PROBABILITIES and not options.mapping:
            own = replace(options, mapping=find_mapping(path) or find_mapping(truths))
            sheets = _named_sheets(path, finding, own)
        else:
            sheets = _named_sheets(path, finding, options)
        sheets = [(n, sheet) for n, sheet in sheets if sheet.role is Role.PREDICTION] or sheets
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


def _label_files(
    path: Path, options: ReadOptions, truths: _Truths | None = None
) -> dict[Path, Finding]:
    """A file of no known kind counts if it has a truth's name, so that a damaged one is noticed."""
    if not path.is_dir():
        return {path: examine(path, options)}
    findings = findings_in(subfolder(path, "groundTruth") or path, options)
    files = {
        file: finding
        for file, finding in findings.items()
        if finding.kind in LABELLING
        or (finding.kind is Kind.UNKNOWN and truths and file.name in truths.items)
    }
    if not files:
        if unsure := next(
            (f for f, own in findings.items() if own.readings.keys() & LABELLING), None
        ):
            return {unsure: findings[unsure]}  # Reading it asks what it is.
        inner = [entry for entry in findings if entry.is_dir()]
        remedy = f"Give one of its folders, such as {inner[0]}." if inner else "Check its path."
        raise InputError(f"{path} holds no label files. {remedy}")
    return without_spare_probabilities(files)


def _named_sheets(path: Path, finding: Finding, options: ReadOptions) -> list[tuple[str, Sheet]]:
    sheets = labels_in(path, finding, options).sheets
    if len({sheet.video_path for sheet in sheets}) == 1 and not sheets[0].is_part:
        return [(bare_name(path.name), sheet) for sheet in sheets]
    return [(name, sheet) for sheet, name in named_by_videos(path, sheets)]


def _loose(name: str) -> str:
    return pairing_key(recording_name(Path(name)))

"""The first step of importing: list the dropped files, and say what each is."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from casr_studio.core.errors import CasrError, InputError
from casr_studio.core.progress import SILENT, Monitor, Progress
from casr_studio.formats.datasets.mstcn import read_dataset
from casr_studio.formats.detect import Finding, Kind, examine, is_companion
from casr_studio.formats.mapping import bundle_name
from casr_studio.formats.options import ReadOptions
from casr_studio.formats.pairing import recording_name
from casr_studio.project.project import Project
from casr_studio.workflows.importing.answers import read_options
from casr_studio.workflows.importing.label_files import meant_by

_DEEPEST_FOLDER = 8
_MOST_FILES = 100_000
_SPLIT = re.compile(r"(split|fold)[ _-]?\d+", re.IGNORECASE)


class InDataset(NamedTuple):
    """What a dataset's `folder` says of one of its files."""

    folder: Path
    labels: tuple[str, ...]
    truth: Path | None = None
    test: bool | None = None


@dataclass(frozen=True, eq=False)
class Request:
    """One file to import. `answers` maps an `AmbiguousError.option` to the user's choice."""

    path: Path
    found: Finding
    name: str
    answers: Mapping[str, str] = field(default_factory=dict)
    dataset: InDataset | None = None
    dropped_itself: bool = True

    @classmethod
    def of(cls, path: Path) -> Request:
        return cls(path, examine(path), recording_name(path))

    @cached_property
    def options(self) -> ReadOptions:
        return read_options(self.answers)

    @cached_property
    def finding(self) -> Finding:
        """What the file is, given the answers."""
        if self.options.kind == Kind.IGNORED:
            return Finding(Kind.IGNORED, self.found.readings)
        return self.found.chosen(self.options.kind)

    @property
    def kind(self) -> Kind:
        return self.finding.kind

    def answered(self, option: str, text: str | None) -> Request:
        """None takes an answer back."""
        others = {name: own for name, own in self.answers.items() if name != option}
        return replace(self, answers=others if text is None else others | {option: text})


@dataclass(frozen=True)
class Drop:
    """The files to import, and what had to be said of those that were left out."""

    requests: Sequence[Request]
    notes: Sequence[str] = ()
    problems: Sequence[CasrError] = ()

    def answered(self, requests: Iterable[Request], option: str, text: str | None) -> Drop:
        read_options({} if text is None else {option: text})
        paths = {request.path for request in requests}
        changed = [
            own.answered(option, text) if own.path in paths else own for own in self.requests
        ]
        return replace(self, requests=changed)


def look(
    items: Iterable[Path | Request],
    answers: Mapping[str, str] | None = None,
    monitor: Monitor = SILENT,
) -> Drop:
    """Expand folders, and examine each file. `answers` are for all of them."""
    answers = dict(answers or {})
    read_options(answers)
    kind, offset = answers.pop("kind", None), answers.pop("offset", None)
    walker, requests = _Walker(answers, monitor), []
    problems: list[CasrError] = []
    items = list(items)
    # Selecting all of a folder's files takes their companions along.
    meant_items = [own for own in items if isinstance(own, Request) or not is_companion(own)]
    for item in meant_items or items:
        try:
            requests += [item] if isinstance(item, Request) else walker.dropped(item)
        except CasrError as error:
            problems.append(error)
        except OSError as error:
            problems.append(InputError(f"{item} could not be read: {error.strerror or error}."))
    notes = walker.notes
    requests = list({request.path: request for request in requests}.values())
    drop = Drop(_of_one_split(_of_distinct_datasets(requests, notes), notes), notes, problems)
    if kind:
        meant = meant_by(kind, {request.path: request.found for request in drop.requests})
        drop = drop.answered((own for own in drop.requests if own.path in meant), "kind", kind)
    if offset:
        # Moving labels and streams alike would change nothing between them.
        labels = [own for own in drop.requests if own.kind is Kind.LABELS]
        drop = drop.answered(labels or drop.requests, "offset", offset)
    return drop


def looks_predicted(path: Path, per_frame: bool = True) -> bool:
    """Tell a model's output by its name or folder, since its content looks like any labels.

    People's tables of intervals are often called results, so that word counts only `per_frame`.
    """
    folder = next((p.name for p in path.parents if not _SPLIT.fullmatch(p.name)), "")
    words = re.split(r"[^a-z]+", f"{folder} {path.stem}".lower())
    signs = r"pred(s|icted|ictions?)?" + "|results?" * per_frame
    return any(re.fullmatch(signs, word) for word in words)


def _of_distinct_datasets(requests: list[Request], notes: list[str]) -> list[Request]:
    """Folds hold the same recordings under other splits, so only the first is taken."""
    homes: dict[str, Path] = {}
    repeats = dict.fromkeys(
        own.dataset.folder
        for own in requests
        if own.dataset and own.name
        if homes.setdefault(own.name, own.dataset.folder) != own.dataset.folder
    )
    notes += [
        f"{folder} was left out: it repeats another dataset's recordings." for folder in repeats
    ]
    return [own for own in requests if not own.dataset or own.dataset.folder not in repeats]


def _of_one_split(requests: list[Request], notes: list[str]) -> list[Request]:
    splits = {own.path: bundle_name(own.path).split for own in requests if own.kind is Kind.BUNDLE}
    numbers = {number for number in splits.values() if number is not None}
    if len(numbers) < 2:
        return requests
    notes.append(f"Of the bundles, only those of split {min(numbers)} were used.")
    return [own for own in requests if splits.get(own.path) in (None, min(numbers))]


class _Walker:
    def __init__(self, answers: Mapping[str, str], monitor: Monitor) -> None:
        self._answers, self._monitor = answers, monitor
        self._options = read_options(answers)
        self.notes: list[str] = []

    def dropped(self, path: Path) -> list[Request]:
        if not path.exists():
            raise InputError(f"{path} does not exist. Check its path.")
        requests = []
        for request in self._walk(path.absolute(), _DEEPEST_FOLDER):
            requests.append(request)
            if len(requests) > _MOST_FILES:
                raise InputError(f"{path} holds over {_MOST_FILES:,} files. Add a smaller folder.")
        if not requests:
            raise InputError(
                f"{path.name} holds no video, feature, label or checkpoint file that CASR Studio "
                "knows. Check the files' suffixes."
            )
        return requests

    def _walk(self, path: Path, depth: int) -> Iterator[Request]:
        self._monitor.report(Progress(f"Looking at {path.name}", 0, 1))
        found, is_top = examine(path, self._options), depth == _DEEPEST_FOLDER
        request = Request(path, found, recording_name(path), self._answers, dropped_itself=is_top)
        kind = request.found.kind
        if kind is Kind.DATASET:
            yield from self._dataset(path)
        elif kind is not Kind.FOLDER:
            yield from [request] if kind is not Kind.UNKNOWN or request.dropped_itself else []
        elif not depth:
            self.notes.append(f"{path} was left out: it lies over {_DEEPEST_FOLDER} folders deep.")
        elif not Project.exists(path):
            for child in sorted(path.iterdir(), key=lambda child: child.name):
                if not child.name.startswith(".") and child.stem.upper() not in (
                    "README",
                    "LICENSE",
                ):
                    yield from self._walk(child, depth - 1)

    def _dataset(self, folder: Path) -> Iterator[Request]:
        """A dataset's folders say what their files are."""
        dataset = read_dataset(folder)
        split = dataset.splits[min(dataset.splits)] if dataset.splits else None
        if len(dataset.splits) > 1:
            self.notes.append(
                f"{folder.name}: split {min(dataset.splits)} of {len(dataset.splits)} is used. "
                "Drop another test bundle to change it."
            )
        train = set(split.train if split else ())
        yield Request(folder, Finding(Kind.MAPPING), "", dataset=InDataset(folder, dataset.labels))
        for name, entry in dataset.entries.items():
            test = name not in train if split else None
            about = InDataset(folder, dataset.labels, entry.truth, test)
            files = {
                Kind.VIDEO: entry.video,
                Kind.FEATURES: entry.features,
                Kind.LABELS: entry.truth,
            }
            for kind, path in files.items():
                if path:
                    yield Request(path, Finding(kind), name, self._answers, about)

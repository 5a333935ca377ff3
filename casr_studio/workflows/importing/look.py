"""Turning dropped files and folders into an ordered list of things to import."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from casr_studio.core.errors import CasrError, InputError
from casr_studio.formats.datasets.mstcn import read_dataset
from casr_studio.formats.detect import Kind, kind_of, recording_name
from casr_studio.project.store import is_project

_DEEPEST_FOLDER = 8
_MOST_FILES = 100_000

# Each kind needs what the earlier ones bring: names for ids, then frames, then recordings.
_ORDER = (
    *(Kind.MAPPING, Kind.VIDEO, Kind.FEATURES, Kind.LABELS),
    *(Kind.PROBABILITIES, Kind.BUNDLE, Kind.CHECKPOINT),
)


@dataclass(frozen=True)
class Request:
    """One file to import, with what is known of it.

    `answers` maps an `AmbiguousError.option` to the user's choice. `only` limits a file that
    covers many recordings to these. Its `dataset` supplies `mapping`, `labels` and `test`.
    """

    path: Path
    kind: Kind
    name: str
    answers: Mapping[str, str] = field(default_factory=dict)
    only: frozenset[str] | None = None
    mapping: tuple[str, ...] | None = None
    labels: Path | None = None
    test: bool | None = None
    dataset: Path | None = None
    dropped_itself: bool = True

    @classmethod
    def of(cls, path: Path) -> "Request":
        return cls(path, kind_of(path), recording_name(path))

    def answered(self, option: str, text: str) -> "Request":
        return replace(self, answers={**self.answers, option: text})


def gather(
    items: Iterable[Path | Request], problems: list[CasrError], notes: list[str]
) -> list[Request]:
    """Expand folders, and order the files. What cannot be used goes to `problems` or `notes`."""
    requests = []
    for item in items:
        try:
            requests += [item] if isinstance(item, Request) else _dropped(item, notes)
        except CasrError as error:
            problems.append(error)
        except OSError as error:
            problems.append(InputError(f"{item} could not be read: {error.strerror or error}."))
    requests = _of_one_split(_of_distinct_datasets(requests, notes), notes)
    # The truth comes before predictions.
    return sorted(requests, key=lambda own: (_ORDER.index(own.kind), looks_predicted(own.path)))


def _of_distinct_datasets(requests: list[Request], notes: list[str]) -> list[Request]:
    """Folds hold the same recordings under other splits, so only the first is taken."""
    homes: dict[str, Path] = {}
    repeats = dict.fromkeys(
        own.dataset
        for own in requests
        if own.dataset and own.name and homes.setdefault(own.name, own.dataset) != own.dataset
    )
    notes += [
        f"{folder} was left out: it repeats another dataset's recordings." for folder in repeats
    ]
    return [own for own in requests if own.dataset not in repeats]


def _of_one_split(requests: list[Request], notes: list[str]) -> list[Request]:
    numbers = {
        own.path: int(found[1])
        for own in requests
        if own.kind is Kind.BUNDLE
        and (found := re.search(r"split(\d{1,6})", own.path.name.lower()))
    }
    first = min(numbers.values(), default=0)
    if len(set(numbers.values())) > 1:
        notes.append(f"Of the bundles, only those of split {first} were used.")
    return [own for own in requests if numbers.get(own.path, first) == first]


def looks_predicted(path: Path) -> bool:
    """Tell a model's output by its name or folder, since its content looks like any labels."""
    words = re.split(r"[^a-z]+", f"{path.parent.name} {path.stem}".lower())
    return any(re.fullmatch(r"pred(s|icted|ictions?)?|results?", word) for word in words)


def _dropped(path: Path, notes: list[str]) -> list[Request]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check its path.")
    requests = []
    for request in _walk(path.absolute(), notes, _DEEPEST_FOLDER):
        requests.append(request)
        if len(requests) > _MOST_FILES:
            raise InputError(f"{path} holds over {_MOST_FILES:,} files. Add a smaller folder.")
    if not requests:
        raise InputError(
            f"{path.name} {'holds' if path.is_dir() else 'is'} no video, feature, label or "
            "checkpoint file that CASR Studio knows. Check its suffix."
        )
    return requests


def _walk(path: Path, notes: list[str], depth: int) -> Iterator[Request]:
    request = Request.of(path)
    if request.kind is Kind.DATASET:
        yield from _dataset(path, notes)
    elif (path / "run.json").is_file():
        yield replace(request, kind=Kind.CHECKPOINT)
    elif request.kind is not Kind.FOLDER:
        yield from [request] if request.kind is not Kind.UNKNOWN else []
    elif not depth:
        notes.append(f"{path} was left out: it lies over {_DEEPEST_FOLDER} folders deep.")
    elif not is_project(path):
        for child in sorted(path.iterdir()):
            if not child.name.startswith(".") and child.stem.upper() not in ("README", "LICENSE"):
                for found in _walk(child, notes, depth - 1):
                    yield found if found.dataset else replace(found, dropped_itself=False)


def _dataset(folder: Path, notes: list[str]) -> Iterator[Request]:
    dataset = read_dataset(folder)
    split = dataset.splits[min(dataset.splits)] if dataset.splits else None
    if len(dataset.splits) > 1:
        notes.append(
            f"{folder.name}: split {min(dataset.splits)} of {len(dataset.splits)} is used. "
            "Drop another test bundle to change it."
        )
    train = set(split.train if split else ())
    yield Request(folder, Kind.MAPPING, "", mapping=dataset.labels, dataset=folder)
    for name, entry in dataset.entries.items():
        test = name not in train if split else None
        files = {Kind.VIDEO: entry.video, Kind.FEATURES: entry.features, Kind.LABELS: entry.truth}
        for kind, path in files.items():
            if path:
                yield Request(path, kind, name, {}, None, dataset.labels, entry.truth, test, folder)

"""The second step of importing: pair files with recordings and clocks, and change nothing."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import cache, partial
from itertools import groupby
from pathlib import Path

from casr_studio.core.errors import AmbiguousError, CasrError, InputError, StoreError
from casr_studio.core.progress import SILENT, Monitor, Part, Progress
from casr_studio.core.words import counted
from casr_studio.formats.detect import Kind
from casr_studio.formats.labels import read_labels
from casr_studio.formats.mapping import bundle_name, read_bundle, read_mapping
from casr_studio.formats.streams.features import open_features
from casr_studio.project.project import Project
from casr_studio.workflows.importing.changes import HoldOut, NoteFile, SetMapping
from casr_studio.workflows.importing.draft import Draft
from casr_studio.workflows.importing.entries import Entry, Plan
from casr_studio.workflows.importing.look import Drop, Request, looks_predicted
from casr_studio.workflows.importing.plan_labels import LabelPlanner
from casr_studio.workflows.importing.plan_streams import StreamPlanner

_STREAMS = (Kind.VIDEO, Kind.FEATURES, Kind.BOTH)
# Each kind needs what the earlier ones bring: names for ids, then frames, then recordings.
_ORDER = (
    *(Kind.MAPPING, *_STREAMS, Kind.LABELS, Kind.UNKNOWN),
    *(Kind.PROBABILITIES, Kind.BUNDLE, Kind.CHECKPOINT, Kind.IGNORED),
)


class Readings:
    """Remembers what was read, so that correcting a plan does not read every file again."""

    def __init__(self) -> None:
        self.labels, self.features = cache(read_labels), cache(open_features)


def plan(
    project: Project | None,
    drop: Drop,
    current: str | None = None,
    monitor: Monitor = SILENT,
    readings: Readings | None = None,
) -> Plan:
    """Plan for a project, or for a new one. One label file may be offered to `current`."""
    requests = sorted(drop.requests, key=_turn)
    current = current if len(requests) == 1 and project and current in project else None
    planner = _Planner(project, drop, current, readings or Readings())
    entries: list[Entry] = []
    for _, alike in groupby(requests, _turn):
        for request in planner.subjects_first(list(alike), monitor):
            done = len(entries)
            monitor.report(Progress(f"Reading {request.path.name}", done, len(requests)))
            part = Part(monitor, done / len(requests), (done + 1) / len(requests))
            entries.append(_tried(request, partial(planner.add, monitor=part)))

    arrived = {name for own in entries if own.request.kind in _STREAMS for name in own.recordings}
    arrived |= planner.draft.names - planner.draft.older
    fresh = {request.path for request in requests}
    waiting = project.imported_files(waiting=True) if project and arrived else ()
    for path in (path for path in waiting if path.exists() and path not in fresh):
        entry = _tried(Request.of(path), partial(planner.add_waiting, arrived=arrived))
        entries += [entry] if entry.recordings or entry.question or entry.problems else []
    return Plan(drop, entries)


def _turn(request: Request) -> tuple[int, bool, bool]:
    """The truth comes before predictions, and a tracker's filtered poses before its raw ones."""
    is_raw = "filtered" not in request.path.name
    return _ORDER.index(request.kind), looks_predicted(request.path), is_raw


def _tried(request: Request, add: Callable[[Entry], None]) -> Entry:
    """Each file is imported whole or not at all."""
    entry = Entry(request, request.kind.capitalize() if request.kind is not Kind.BOTH else "")
    nothing = Entry(request, entry.taken_for or "Features and labels")
    try:
        if re.search("[\ud800-\udfff]", request.path.name):
            raise InputError(f"{request.path.name!a} has a name that is not text. Rename it.")
        add(entry)
        return entry
    except StoreError:
        raise
    except AmbiguousError as error:
        nothing.question = error
    except CasrError as error:
        nothing.problems.append(error)
    except OSError as error:
        reason = f"{request.path} could not be read: {error.strerror or error}."
        nothing.problems.append(InputError(reason))
    return nothing


class _Planner:
    def __init__(
        self, project: Project | None, drop: Drop, current: str | None, readings: Readings
    ) -> None:
        self.draft, self._project, self._drop = Draft(project), project, drop
        among_media = any(request.kind in _STREAMS for request in drop.requests)
        self._streams = StreamPlanner(self.draft, readings.features)
        self._labels = LabelPlanner(self.draft, readings.labels, current, among_media)
        self._labels.neighbours = self._neighbours
        self._label_files: dict[str, list[Request]] = defaultdict(list)
        for request in drop.requests:
            if request.kind is Kind.LABELS:
                self._label_files[request.name].append(request)
        self._held_out: set[str] = set()

    def subjects_first(self, requests: list[Request], monitor: Monitor) -> list[Request]:
        """Let files with several tracks name the tiers, before any with one has to find its own."""

        def turn(request: Request) -> tuple[bool, int]:
            if request.kind is not Kind.LABELS:
                return True, 0
            monitor.report(Progress(f"Reading {request.path.name}", 0, 0))
            return not self._labels.names_several_tracks(request), len(request.path.parts)

        return sorted(requests, key=turn)

    def add(self, entry: Entry, monitor: Monitor) -> None:
        request, kind = entry.request, entry.request.kind
        # Words that never repeat are labels after all if a recording has their name.
        is_settled = kind is Kind.LABELS and self.draft.all_named(request.name)
        kind = kind if is_settled else request.finding.certain()
        with self.draft.trying():
            if kind is Kind.MAPPING:
                self._mapping(entry)
            elif kind is Kind.VIDEO:
                self._streams.video(entry, monitor)
            elif kind in (Kind.FEATURES, Kind.BOTH):
                self._streams.features(entry, partial(self._label_frames, request))
            elif kind is Kind.PROBABILITIES:
                self._labels.probabilities(entry)
            elif kind is Kind.BUNDLE:
                self._bundle(entry)
            elif request.finding.reason:
                entry.notes.append(request.finding.reason)
            if kind in (Kind.LABELS, Kind.UNKNOWN):
                entry.taken_for = ""
                self._labels.labels(entry)
            elif kind is Kind.BOTH and entry.recordings:
                self._labels_beside_features(entry)
        if kind in (Kind.VIDEO, Kind.FEATURES, Kind.LABELS):
            for name in entry.recordings:
                entry.notes += [f"{name}. {line}." for line in self.draft[name].media.alignments()]
        if request.dataset and request.dataset.test is not None and entry.recordings:
            entry.changes.append(HoldOut(dict.fromkeys(entry.recordings, request.dataset.test)))

    def add_waiting(self, entry: Entry, arrived: Collection[str]) -> None:
        with self.draft.trying():
            if entry.request.kind is Kind.BUNDLE:
                self._bundle(entry, arrived)
            else:
                entry.taken_for = ""
                self._labels.labels(entry, arrived)

    def _labels_beside_features(self, entry: Entry) -> None:
        entry.inferred = True
        if others := self._label_files.get(entry.request.name):
            entry.notes.append(
                f"{entry.request.path.name}: its own labels were left out, for those in "
                f"{others[0].path.name}."
            )
        else:
            entry.preview = ""
            self._labels.labels(entry)

    def _label_frames(self, request: Request) -> int | None:
        alike = self._label_files.get(request.name, [])
        try:
            return self._labels.read(alike[0]).sheets[0].length if len(alike) == 1 else None
        except InputError:
            return None  # It is reported in its own turn.

    def _neighbours(self, path: Path) -> list[Path]:
        dropped = [request.path for request in self._drop.requests if request.kind is Kind.LABELS]
        earlier = self._project.imported_files() if self._project else []
        return [
            p for p in (*dropped, *earlier) if (p.parent, p.suffix) == (path.parent, path.suffix)
        ]

    def _mapping(self, entry: Entry) -> None:
        request = entry.request
        names = request.dataset.labels if request.dataset else read_mapping(request.path)
        self.draft.mapping = names
        entry.changes += [SetMapping(names), NoteFile(request.path)]
        entry.taken_for, entry.preview = "Class ids", counted(len(names), "label")

    def _bundle(self, entry: Entry, only: Collection[str] | None = None) -> None:
        """A bundle that holds recordings out decides the whole split; others only their own."""
        path, draft = entry.request.path, self.draft
        holds_out = bundle_name(path).holds_out
        if holds_out is None:
            raise InputError(
                f"{path.name} lists recordings, but not what they are for. Put 'train' or 'test' "
                "in its name."
            )
        wanted = read_bundle(path)
        listed = {name for own in wanted for name in draft.all_named(own)[:1]}
        self._held_out |= listed if holds_out else set()
        marked = draft.names if holds_out and listed else listed
        if only is not None:
            marked = listed.intersection(only) - draft.older
            entry.recordings += marked
        entry.changes.append(HoldOut({name: name in self._held_out for name in marked}))
        entry.changes.append(NoteFile(path, waiting=len(listed) < len(wanted)))
        part = "test" if holds_out else "train"
        entry.taken_for = f"Split: {part}"
        entry.preview = f"{len(listed)} of {len(wanted)} recordings are here, and marked {part}"
        entry.notes += [f"{path.name}: {entry.preview}."] if only is None else []

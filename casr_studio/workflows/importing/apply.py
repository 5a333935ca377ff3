"""Adding files to a project, in any order. Each file applies whole or not at all."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import NamedTuple

from casr_studio.core.errors import AmbiguousError, CasrError, InputError, StoreError
from casr_studio.core.progress import SILENT, Monitor, Part, Progress
from casr_studio.core.tiers import MAIN_TIER
from casr_studio.core.timebase import Timebase
from casr_studio.core.tracks import Origin, Role
from casr_studio.core.words import counted
from casr_studio.formats.detect import Kind
from casr_studio.formats.labels import read_labels
from casr_studio.formats.mapping import find_mapping, read_bundle, read_mapping
from casr_studio.formats.options import ReadOptions
from casr_studio.formats.sheet import Sheet
from casr_studio.formats.streams.features import common_width, open_features
from casr_studio.formats.streams.probabilities import read_probabilities
from casr_studio.project import track_list
from casr_studio.project.media import Media
from casr_studio.project.places import place_of, same_place
from casr_studio.project.project import Project
from casr_studio.workflows.importing.attaching import (
    attach_features,
    attach_video,
    orient_by_labels,
)
from casr_studio.workflows.importing.look import Request, gather, looks_predicted
from casr_studio.workflows.importing.pairing import Pairing, twin_name

WAIT = ""
"""The answer that keeps a label file waiting until its video is added."""


class Question(NamedTuple):
    """A file that was not imported. Add `request.answered(error.option, choice)` to go on."""

    request: Request
    error: AmbiguousError


@dataclass
class Outcome:
    """`recordings` gained something. `checkpoints` need torch, and are left to the caller."""

    recordings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[CasrError] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    checkpoints: list[Path] = field(default_factory=list)


def add_files(
    project: Project,
    items: Iterable[Path | Request],
    current: str | None = None,
    monitor: Monitor = SILENT,
    answers: Mapping[str, str] | None = None,
) -> Outcome:
    """Import files and folders. Labels that name no recording are offered to `current`."""
    outcome = Outcome()
    requests = gather(items, outcome.problems, outcome.notes)
    if answers:
        requests = [replace(request, answers=answers) for request in requests]
    which = requests[0].path.name if len(requests) == 1 else counted(len(requests), "file")
    importer = _Importer(project, outcome, current if len(requests) == 1 else None, f"Add {which}")
    importer.run(requests, monitor)
    if arrived := frozenset(importer.gained_frames):
        fresh = {request.path for request in requests}
        waiting = [p for p in project.imported_files(waiting=True) if p.exists() and p not in fresh]
        importer.run([replace(Request.of(path), only=arrived) for path in waiting], monitor)
    outcome.recordings = list(dict.fromkeys(outcome.recordings))
    return outcome


def add_file(project: Project, path: Path, answers: Mapping[str, str]) -> str:
    """Import one file or folder, raise its first problem, and return its first recording."""
    outcome = add_files(project, [path], answers=answers)
    for error in [*outcome.problems, *(question.error for question in outcome.questions)]:
        raise error
    if not outcome.recordings:
        raise InputError(f"{path.name} belongs to no recording. Add its video or features.")
    return outcome.recordings[0]


class _Importer:
    def __init__(
        self, project: Project, outcome: Outcome, current: str | None, description: str
    ) -> None:
        self._description = description
        self._step: int | None = None
        self.project, self.outcome, self.current = project, outcome, current
        self.gained_frames: set[str] = set()
        self._pairing, self._older = Pairing(project), set(project.names)
        self._given_features: dict[str, Path] = {}
        self._held_out: set[str] = set()
        self._brought_media = False
        self._widths: dict[tuple[Path, str], int | None] = {}

    def run(self, requests: Sequence[Request], monitor: Monitor) -> None:
        self._brought_media = any(own.kind in (Kind.VIDEO, Kind.FEATURES) for own in requests)
        for done, request in enumerate(requests):
            monitor.report(Progress(f"Reading {request.path.name}", done, len(requests)))
            part = Part(monitor, done / len(requests), (done + 1) / len(requests))
            kept = len(self.outcome.recordings), len(self.outcome.notes)
            try:
                with self.project.step(self._description, extends=self._step) as step:
                    self._add(request, part)
                self._step = step
                continue
            except StoreError:
                raise
            except AmbiguousError as error:
                self.outcome.questions.append(Question(request, error))
            except CasrError as error:
                self.outcome.problems.append(error)
            except OSError as error:
                reason = f"{request.path} could not be read: {error.strerror or error}."
                self.outcome.problems.append(InputError(reason))
            del self.outcome.recordings[kept[0] :], self.outcome.notes[kept[1] :]

    def _add(self, request: Request, monitor: Monitor) -> None:
        if re.search("[\ud800-\udfff]", request.path.name):
            raise InputError(f"{request.path.name!a} has a name that is not text. Rename it.")
        match request.kind:
            case Kind.MAPPING:
                mapping = request.mapping or read_mapping(request.path)
                with self.project.transaction():
                    self.project.labels.ids(mapping)
                    self.project.set_setting("mapping", mapping)
                    self.project.note_import(request.path)
            case Kind.VIDEO:
                name, how = (
                    self._pairing.named(request.name) or request.name,
                    request.answers.get("align"),
                )
                self._arrived(attach_video(self.project, name, request.path, how, monitor).name)
                self._finish(request, self.outcome.recordings[-1])
            case Kind.FEATURES:
                self._features(request)
            case Kind.LABELS:
                self._labels(request)
            case Kind.PROBABILITIES:
                self._probabilities(request)
            case Kind.BUNDLE:
                self._bundle(request)
            case _:
                self.outcome.checkpoints.append(request.path)

    def _arrived(self, name: str) -> None:
        self._pairing.note(name)
        self.gained_frames.add(name)
        self.outcome.recordings.append(name)

    def _finish(self, request: Request, name: str) -> None:
        recording = self.project[name]
        if request.test is not None and request.test != recording.test:
            recording.test = request.test
        for line in recording.media.alignments():
            if f"{name}. {line}." not in self.outcome.notes:
                self.outcome.notes.append(f"{name}. {line}.")

    def _features(self, request: Request) -> None:
        path, known = request.path, self._pairing.of_file(request.path, request.name)
        name = known or request.name
        while (other := self._given_features.get(name, path)) != path:
            if self.project[name].media.video or other.parent == path.parent:
                raise InputError(f"{other} and {path} are both features of {name}. Add only one.")
            name = twin_name(name, path, other)
        media = self.project[name].media if name in self.project else None
        steps = media.timebase.frames if media and (media.video or not media.features) else None
        if steps is None and request.labels:
            sheets = read_labels(request.labels, self._options(request)).sheets
            steps = sheets[0].length
        siblings = (path.parent, path.suffix)
        if siblings not in self._widths:
            files = (p for p in path.parent.iterdir() if p.suffix == path.suffix)
            self._widths[siblings] = common_width(files)
        width = self.project.setting("model_width") or self._widths[siblings]
        key = request.answers.get("key", "")
        features = open_features(path, steps_hint=steps, width_hint=width, key=key)
        with self.project.transaction():
            attach_features(self.project, name, features, request.answers.get("align"))
            self.project.note_import(path)
            self._finish(request, name)
        self._arrived(name)
        self._given_features[name] = path
        self.outcome.notes += features.notes
        if media and media.features and media.features.path != path.resolve():
            self.outcome.notes.append(f"{name} now has {path} in place of {media.features.path}.")

    def _mapping(self, request: Request) -> tuple[str, ...] | None:
        """The names of class ids. A project's own later labels are no error in a file."""
        if request.mapping:
            return request.mapping
        if request.path.parent.name.lower() == "groundtruth" and (
            own := find_mapping(request.path)
        ):
            return own
        mapping = self.project.setting("mapping")
        return tuple(dict.fromkeys([*mapping, *self.project.labels.names])) if mapping else None

    def _options(self, request: Request) -> ReadOptions:
        options = ReadOptions(mapping=self._mapping(request))
        for option in fields(options):
            if request.answers.get(option.name):
                options = options.answered(option.name, request.answers[option.name])
        return options

    def _labels(self, request: Request) -> None:
        if WAIT in request.answers.values():
            self.project.note_import(request.path, waiting=True)
            self.outcome.notes.append(f"{request.path.name} will be read once its video is added.")
            return
        sheets = read_labels(request.path, self._options(request)).sheets
        pairs = [(sheet, self._pair(request, sheet, alone=len(sheets) == 1)) for sheet in sheets]
        strays = [sheet.video or request.name for sheet, name in pairs if name is None]
        with self.project.transaction():
            for sheet, name in pairs:
                if name is not None and (request.only is None or name in request.only):
                    self._place(request, sheet, name)
            self.project.note_import(request.path, waiting=bool(strays))
        if strays and request.only is None:
            listed = ", ".join(strays[:3]) + (" and more" if len(strays) > 3 else "")
            text = (
                f"{request.path.name} labels {listed}, which the project does not have. Add the "
                "video or features, and the labels will follow."
            )
            if len(strays) == len(sheets):
                self.outcome.problems.append(InputError(text))
            else:
                self.outcome.notes.append(text)

    def _pair(self, request: Request, sheet: Sheet, alone: bool) -> str | None:
        """Find a sheet's recording. One label per frame is enough to make a new one."""
        if not alone:
            return self._pairing.named(sheet.video) or (sheet.video if sheet.length else None)
        if chosen := request.answers.get("recording"):
            return chosen
        if known := self._pairing.of_file(request.path, request.name) or self._pairing.named(
            sheet.video
        ):
            return known
        own = sheet.video or request.name
        current = self.current if request.only is None else None
        if current and sheet.length in (None, len(self.project[current])):
            other = {own: f"A new recording, {own}"} if sheet.length else {}
            raise AmbiguousError(
                f"{request.path.name} has the name of no recording. Where do its labels belong?",
                "recording",
                {current: f"The open recording, {current}"} | (other or {WAIT: f"Wait for {own}"}),
            )
        # Among videos, a text file that matches none is likelier someone's notes than labels.
        is_stray = not request.dropped_itself and self._brought_media
        return own if sheet.length and request.only is None and not is_stray else None

    def _place(self, request: Request, sheet: Sheet, name: str) -> None:
        project, path = self.project, request.path
        if name not in project and sheet.length:
            project.new_recording(name, Media(Timebase(sheet.length)))
            self._arrived(name)
        elif sheet.length:
            orient_by_labels(project, name, sheet.length)
        recording = project[name]
        if recording.media.video is None:
            # The file knows its video's rate, but these frames are feature rows.
            sheet = replace(sheet, fps=None)
        placed = sheet.place(recording.media.timebase)
        place = place_of(path, project.folder)
        subjects = [track.name for track in placed.tracks if track.role is Role.TRUTH]
        tiers = dict(zip(subjects, project.tiers.of_file(subjects), strict=True))
        for track in placed.tracks:
            role = Role.PREDICTION if sheet.length and looks_predicted(path) else track.role
            track = replace(
                track,
                name=track.name or self._title(name, path, role),
                role=role,
                tier=tiers.get(track.name.removesuffix(" suggestions"), MAIN_TIER),
                origin=Origin(place, named=bool(track.name)),
                suggested=None,
            )
            how = request.answers.get("align")
            track_list.add_imported(recording, track, project.folder, path.name, how)
        self.outcome.recordings.append(name)
        self.outcome.notes += placed.notes
        self._finish(request, name)

    def _title(self, name: str, path: Path, role: Role) -> str:
        truth, folder = self.project[name].tracks().get("Truth"), self.project.folder
        if role is Role.TRUTH and (
            not truth or same_place(truth.origin.file, place_of(path, folder), folder)
        ):
            return "Truth"
        return path.parent.name or "Prediction"

    def _probabilities(self, request: Request) -> None:
        path, known = request.path, self._pairing.of_file(request.path, request.name)
        labels = find_mapping(path) or self.project.setting("mapping")
        if not labels:
            raise InputError(f"{path.name} needs its classes' names. Add their mapping.txt too.")
        steps = len(self.project[known]) if known else None
        prediction = read_probabilities(path, labels, steps)
        decoded = prediction.segmentation
        with self.project.transaction():
            name = known or request.name
            if not known:
                self.project.new_recording(name, Media(Timebase(decoded.length)))
            project, origin = self.project, Origin(place_of(path, self.project.folder))
            ids = project.labels.ids(labels)
            track = project.predictions.track_for("Outside model", prediction, ids, origin)
            how = request.answers.get("align")
            track_list.add_imported(project[name], track, project.folder, path.name, how)
            self.project.note_import(path)
        self._arrived(name)

    def _bundle(self, request: Request) -> None:
        """A bundle that holds recordings out decides the whole split; others only their own."""
        wanted = read_bundle(request.path)
        listed = set(filter(None, map(self._pairing.named, wanted)))
        stem = request.path.name.lower()
        holds_out = "train" not in stem and bool(re.search(r"test|val", stem))
        self._held_out |= listed if holds_out else set()
        marked = set(self.project.names) if holds_out and listed else listed
        if request.only is not None:
            marked = (listed & request.only) - self._older
        with self.project.transaction():
            for name in marked:
                self.project[name].test = name in self._held_out
            self.project.note_import(request.path, waiting=len(listed) < len(wanted))
        if request.only is None:
            self.outcome.notes.append(
                f"{request.path.name}: {len(listed)} of {len(wanted)} recordings are here, "
                f"and marked {'test' if holds_out else 'train'}."
            )

"""Planning where labels and probabilities go."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

from casr_studio.core.errors import AmbiguousError, CasrError, InputError
from casr_studio.core.tiers import takes_main_tier
from casr_studio.core.timebase import Timebase
from casr_studio.core.tracks import Role, Track
from casr_studio.core.words import counted, listed
from casr_studio.formats.detect import Kind
from casr_studio.formats.labels import LabelFile
from casr_studio.formats.mapping import find_mapping
from casr_studio.formats.names import unique
from casr_studio.formats.sheet import Sheet
from casr_studio.formats.streams.probabilities import read_probabilities
from casr_studio.project.media import Media
from casr_studio.workflows.importing.answers import WAIT
from casr_studio.workflows.importing.attaching import reoriented, with_features
from casr_studio.workflows.importing.changes import (
    AddPrediction,
    AddTracks,
    NewRecording,
    NoteFile,
    SetFeatures,
)
from casr_studio.workflows.importing.draft import Draft
from casr_studio.workflows.importing.entries import Entry
from casr_studio.workflows.importing.label_files import (
    Reader,
    class_names,
    read_among,
    with_parts_joined,
)
from casr_studio.workflows.importing.look import Request, looks_predicted
from casr_studio.workflows.overwriting import Provenance, Provenances


class LabelPlanner:
    """Labels that name no recording are offered to `current`.

    `among_media` says that videos or features came in the same drop.
    """

    def __init__(
        self, draft: Draft, reader: Reader, current: str | None, among_media: bool
    ) -> None:
        self._draft, self._read = draft, reader
        self._current, self._among_media = current, among_media
        self._written = Provenances()
        self.neighbours: Callable[[Path], Sequence[Path]] = lambda _: ()
        """Lists the other label files in a file's folder that the project has, or will have."""

    def read(self, request: Request, path: Path | None = None) -> LabelFile:
        options = replace(request.options, mapping=self._mapping(request))
        try:
            return read_among(self._draft, path or request.path, options, self._read)
        except InputError as error:
            if request.kind is not Kind.UNKNOWN or isinstance(error, AmbiguousError):
                raise
            raise InputError(
                f"{request.path.name} is no video, feature, label or checkpoint file that CASR "
                "Studio knows. Check its suffix."
            ) from error

    def names_several_tracks(self, request: Request) -> bool:
        try:
            sheets = self.read(request).sheets if request.kind is Kind.LABELS else ()
        except (CasrError, OSError):
            return False  # It is reported in its own turn.
        return any(len(set(sheet.events.tracks.tolist())) > 1 for sheet in sheets)

    def _mapping(self, request: Request) -> tuple[str, ...] | None:
        """The names of class ids. A project's own later labels are no error in a file."""
        if request.dataset:
            return request.dataset.labels
        path, draft = request.path, self._draft
        if path.parent.name.lower() == "groundtruth" and (own := find_mapping(path)):
            return own
        return tuple(dict.fromkeys([*draft.mapping, *draft.labels])) if draft.mapping else None

    def labels(self, entry: Entry, only: Collection[str] | None = None) -> None:
        """`only` limits a file that was waiting to the recordings that have now arrived."""
        request = entry.request
        if WAIT in request.answers.values():
            entry.changes.append(NoteFile(request.path, waiting=True))
            entry.notes.append(f"{request.path.name} will be read once its video is added.")
            return
        file = self.read(request)
        entry.taken_for = " and ".join(filter(None, [entry.taken_for, f"Labels: {file.format}"]))
        sheets, strays = defaultdict(list), []
        for sheet, name in self._pairs(entry, file, only):
            if name is None:
                strays.append(sheet.video or request.name)
            elif only is None or name in only:
                sheets[name].append(sheet)
        for name, own in sheets.items():
            try:
                self._place(entry, name, own)
            except AmbiguousError:
                raise
            except InputError as error:
                entry.problems.append(error)
        if entry.recordings:
            entry.notes += map(str, entry.problems)
            entry.problems.clear()
        if entry.recordings or strays:
            entry.changes.append(NoteFile(request.path, waiting=bool(strays)))
        if strays and only is None:
            strays = list(dict.fromkeys(strays))
            names = ", ".join(strays[:3]) + (" and more" if len(strays) > 3 else "")
            text = (
                f"{request.path.name} labels {names}, which the project does not have. Add the "
                "video or features, and the labels will follow."
            )
            if sheets or file.sheets[0].is_part:
                entry.notes.append(text)
            else:
                entry.problems.append(InputError(text))

    def _pairs(
        self, entry: Entry, file: LabelFile, only: Collection[str] | None
    ) -> Sequence[tuple[Sheet, str | None]]:
        """Find each sheet's recording. One label per frame is enough to make a new one."""
        request, draft, first = entry.request, self._draft, file.sheets[0]
        is_for_one = len({sheet.video_path for sheet in file.sheets}) == 1
        chosen = request.answers.get("recording") or (request.dataset and request.name)
        if request.kind is Kind.BOTH and entry.recordings:
            chosen = entry.recordings[0]
        if chosen and is_for_one:
            chosen = chosen if chosen in draft else draft.of_file(request.path, chosen) or chosen
            if chosen not in draft and not first.length:
                return [(replace(sheet, video_path=chosen), None) for sheet in file.sheets]
            return [(sheet, chosen) for sheet in file.sheets]
        pairs = draft.of_sheets(request.path, [*file.sheets, *file.other_cameras], request.name)
        if any(name for _, name in pairs) and is_for_one:
            return pairs
        own, current = first.video or request.name, self._current
        offered = current if is_for_one and only is None else None
        if offered and first.length in (None, draft[offered].media.timebase.frames):
            other = {own: f"A new recording, {own}"} if first.length else {WAIT: f"Wait for {own}"}
            raise AmbiguousError(
                f"{request.path.name} has the name of no recording. Where do its labels belong?",
                "recording",
                {offered: f"The open recording, {offered}"} | other,
            )
        # Among videos, a text file that matches none is likelier someone's notes than labels.
        is_stray = only is not None or (
            is_for_one and self._among_media and not request.dropped_itself
        )
        return [
            (
                sheet,
                name or (sheet.video or request.name if sheet.length and not is_stray else None),
            )
            for sheet, name in pairs
        ]

    def _place(self, entry: Entry, name: str, sheets: list[Sheet]) -> None:
        request, draft = entry.request, self._draft
        origin, how = request.path, request.answers.get("align")
        if sheets[0].is_part:
            origin, sheets = origin.parent, with_parts_joined(self._parts(request, name))
        sheets = [
            sheet.by_time() if name in draft and draft[name].media.video else sheet
            for sheet in sheets
        ]
        if length := sheets[0].length:
            self._make_room(entry, name, length)
        media = draft[name].media
        tracks: list[Track] = []
        written = self._written.of(request.path)
        for sheet in sheets:
            # The file knows its video's rate, but these frames may be feature rows.
            placed = (sheet if media.video else replace(sheet, fps=None)).place(media.timebase)
            role = _role(request, sheet, written)
            tracks += [replace(t, role=role) if role else t for t in placed.tracks]
            entry.notes += placed.notes
            entry.inferred |= bool(placed.notes)
        for track in tracks:
            draft.add_length(name, track.segmentation.length, origin.name, how)
        tracks = _distinctly_named(tracks)
        tier = request.answers.get("tier") or (written.tier if written else None)
        entry.changes.append(AddTracks(name, tracks, origin, how, tier))
        truths = [track.name for track in tracks if track.role is Role.TRUTH]
        tiers = self._tiers(truths, tier)
        entry.tiers += tiers
        if not truths:
            entry.taken_for = entry.taken_for.replace("Labels:", "Prediction:")
        elif earlier := draft.add_truths(name, tiers, origin):
            entry.notes.append(
                f"{name} already has its truth from {earlier.name}, so {origin.name} is a further "
                "track, which does not count. Right-click that track to use it as the truth."
            )
        draft.labels |= dict.fromkeys(label for t in tracks for label in t.segmentation.names)
        if not entry.preview:
            _describe(entry, tracks, draft[name].media)
        entry.recordings.append(name)

    def _parts(self, request: Request, name: str) -> list[Sheet]:
        """Gather a recording's sheets from a folder that has a file for each class."""
        parts = []
        for path in sorted({request.path, *self.neighbours(request.path)}):
            try:
                sheets = [sheet for sheet in self.read(request, path).sheets if sheet.is_part]
            except InputError:
                continue  # It is reported in its own turn.
            parts += [sheet for sheet in sheets if name in self._draft.all_named(sheet.video or "")]
        return parts or list(self.read(request).sheets)

    def _make_room(self, entry: Entry, name: str, length: int) -> None:
        """Let per-frame labels make a recording, or say which way round its features lie."""
        draft = self._draft
        if name not in draft:
            draft.set_media(name, Media(Timebase(length)), name)
            entry.changes.append(NewRecording(name, length))
        sketch = draft[name]
        is_free = not sketch.lengths and sketch.media.video is None
        if is_free and (turned := reoriented(sketch.media.features, length)):
            draft.set_media(name, with_features(sketch.media, turned, edited=False), name)
            entry.changes.append(SetFeatures(name, turned))

    def _tiers(self, names: list[str], chosen: str | None) -> list[str]:
        tiers = self._draft.tiers
        if chosen:
            names = [chosen, *names[1:]]
        elif (main := takes_main_tier(names, tiers)) is not None:
            tiers[0] = tiers[0] or (names[main] if len(names) > 1 else "")
            names[main] = tiers[0]
        tiers += [name for name in names if name not in tiers and name]
        return [name or tiers[0] for name in names]

    def probabilities(self, entry: Entry) -> None:
        request, draft = entry.request, self._draft
        path, how = request.path, request.answers.get("align")
        name = request.answers.get("recording") or draft.of_file(path, request.name) or request.name
        labels = class_names(path, find_mapping(path) or draft.mapping)
        frames = draft[name].media.timebase.frames if name in draft else None
        prediction = read_probabilities(path, labels, frames)
        decoded = prediction.segmentation
        self._make_room(entry, name, decoded.length)
        draft.add_length(name, decoded.length, path.name, how)
        entry.changes += [AddPrediction(name, prediction, path, how), NoteFile(path)]
        entry.recordings.append(name)
        entry.taken_for = "Probabilities"
        _describe(entry, [Track("", decoded)], draft[name].media)


def _role(request: Request, sheet: Sheet, written: Provenance | None) -> Role | None:
    """Return the role of all of a sheet's tracks, unless the file itself has the last word."""
    if answer := request.answers.get("role"):
        return Role(answer)
    if sheet.events.by_model.any():
        return None
    if written:
        return Role.PREDICTION if written.by_model else Role.TRUTH
    return Role.PREDICTION if looks_predicted(request.path, bool(sheet.length)) else None


def _distinctly_named(tracks: list[Track]) -> list[Track]:
    """Number the tracks that one file gives a recording twice, lest one replace the other."""
    keys = [f"{index} {track.role} {track.name}" for index, track in enumerate(tracks)]
    names = unique(keys, lambda key: key.partition(" ")[2]).values()
    return [replace(t, name=name.partition(" ")[2]) for t, name in zip(tracks, names, strict=True)]


def _describe(entry: Entry, tracks: Sequence[Track], media: Media) -> None:
    first = next((track for track in tracks if len(track.segmentation)), tracks[0]).segmentation
    count = sum(len(track.segmentation) + len(track.points) for track in tracks)
    names = dict.fromkeys(name for track in tracks for name in track.segmentation.names)
    entry.preview = f"{counted(count, 'event')}: {listed(list(names))}"
    if first.length != media.timebase.frames:
        entry.placement, entry.inferred = media.timebase.describe(media.grid(first.length)), True
    elif len(first):
        entry.placement = f"Frames {first.starts[0]:,} to {first.stops[-1]:,} of {first.length:,}"

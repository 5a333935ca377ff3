"""Label files and their videos, as importing, converting and scoring all find them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from casr_studio.core.errors import AmbiguousError, InputError
from casr_studio.core.timebase import Timebase
from casr_studio.core.tracks import Role
from casr_studio.formats.detect import Finding, Kind, examine, is_video
from casr_studio.formats.events import Events
from casr_studio.formats.labels import LabelFile, read_labels
from casr_studio.formats.labels.tables.ranges import FirstColumnError
from casr_studio.formats.labels.tables.segments import LABEL_FIRST, VIDEO_FIRST
from casr_studio.formats.mapping import find_mapping
from casr_studio.formats.names import bare_name
from casr_studio.formats.options import ReadOptions
from casr_studio.formats.pairing import Recordings, recording_name, twin_name
from casr_studio.formats.sheet import Sheet
from casr_studio.formats.streams.probabilities import class_headings, read_probabilities

LABELLING = (Kind.LABELS, Kind.BOTH, Kind.PROBABILITIES)
"""The kinds of file that give labels."""

Reader = Callable[[Path, ReadOptions], LabelFile]


def read_among(
    recordings: Recordings, path: Path, options: ReadOptions, read: Reader = read_labels
) -> LabelFile:
    """Read labels. The recordings' names tell whether a first column holds labels or videos."""

    def any_known(names: Iterable[str]) -> bool:
        return any(recordings.all_named(bare_name(name)) for name in set(names))

    try:
        file = read(path, options)
    except FirstColumnError as question:
        lists_videos = any_known(question.names)
        if lists_videos == any_known([recording_name(path)]):
            raise
        return read(path, replace(options, columns=VIDEO_FIRST if lists_videos else LABEL_FIRST))
    first = file.sheets[0]
    if (
        first.labels_may_be_videos
        and not any_known([recording_name(path)])
        and any_known(first.events.labels.tolist())
    ):
        return read(path, replace(options, columns=VIDEO_FIRST))
    return file


def labels_in(
    path: Path,
    finding: Finding,
    options: ReadOptions,
    *,
    decode: bool = False,
    recordings: Recordings | None = None,
) -> LabelFile:
    """Read a file of labels, or the classes that a file of probabilities chooses."""
    if finding.kind is Kind.PROBABILITIES:
        prediction = read_probabilities(path, class_names(path, options.mapping))
        chosen = prediction.segmentation if decode else prediction.raw
        sheet = Sheet(path.name, options, Events.of_segments(chosen), False, length=chosen.length)
        return LabelFile("probabilities", (replace(sheet, role=Role.PREDICTION, gaps_blank=False),))
    # The reader says best why a file of no known kind cannot be used.
    if finding.kind in (*LABELLING, Kind.UNKNOWN):
        return read_among(recordings or Recordings(), path, options)
    others = {
        str(kind): text
        for kind, text in finding.readings.items()
        if kind in LABELLING and kind not in finding.unlikely
    }
    cause = finding.doubt or f"{path.name} was taken for {finding.kind}, which has no labels."
    if others:
        raise AmbiguousError(cause, "kind", others)
    raise InputError(finding.reason or f"{cause} Give a label file instead.")


def class_names(path: Path, mapping: Sequence[str] | None) -> Sequence[str]:
    """Name the classes of a file of probabilities."""
    headings = class_headings(path)
    if headings and not all(heading[-1:].isdigit() for heading in headings):
        return mapping if mapping and sorted(mapping) == sorted(headings) else headings
    if names := mapping or find_mapping(path) or headings:
        return names
    raise InputError(
        f"{path.name} holds class probabilities, but not the classes' names. Put the model's "
        "mapping.txt beside it."
    )


def findings_in(folder: Path, options: ReadOptions) -> dict[Path, Finding]:
    """Examine a folder's files."""
    files = [path for path in sorted(folder.iterdir()) if not path.name.startswith((".", "~$"))]
    findings = {path: examine(path, replace(options, kind=None)) for path in files}
    meant = meant_by(options.kind, findings) if options.kind else ()
    return findings | {path: findings[path].chosen(options.kind) for path in meant}


def meant_by(kind: str, findings: Mapping[Path, Finding]) -> set[Path]:
    """Return the files that one answer for all is about: those in doubt, if any are."""
    possible = {path: own for path, own in findings.items() if kind in own.readings}
    return {path for path, own in possible.items() if own.doubt} or set(possible)


def without_spare_probabilities(files: dict[Path, Finding]) -> dict[Path, Finding]:
    """Leave out probabilities that lie beside their own labels, as `casr predict` writes them."""
    labelled = {recording_name(f) for f, own in files.items() if own.kind is not Kind.PROBABILITIES}
    return {
        file: finding
        for file, finding in files.items()
        if finding.kind is not Kind.PROBABILITIES or recording_name(file) not in labelled
    }


def with_parts_joined(sheets: Iterable[Sheet]) -> list[Sheet]:
    """Make one sheet of a recording's sheets that each give one class."""
    whole: list[Sheet] = []
    parts: list[Sheet] = []
    for sheet in sheets:
        (parts if sheet.is_part else whole).append(sheet)
    if len(parts) < 2:
        return [*whole, *parts]
    events = Events.joined([part.events for part in parts])
    notes = tuple(note for part in parts for note in part.notes)
    file = f"{parts[0].file} and {len(parts) - 1:,} more"
    # A fraction in any part shows that the times of all are no frames.
    surest = max(parts, key=lambda part: bool((part.events.edges % 1).any()))
    return [*whole, replace(surest, file=file, events=events, notes=notes)]


def named_by_videos(path: Path, sheets: Sequence[Sheet]) -> list[tuple[Sheet, str]]:
    """Name each sheet's recording by its video, with a folder where two videos share a name."""
    paths: dict[str, dict[str, None]] = defaultdict(dict)
    for sheet in sheets:
        paths[sheet.video or ""][sheet.video_path.replace("\\", "/")] = None

    def name(sheet: Sheet) -> str:
        own, first = sheet.video_path.replace("\\", "/"), next(iter(paths[sheet.video or ""]))
        if sheet.video is None or own == first:
            return sheet.video or recording_name(path)
        return twin_name(sheet.video, Path(own), Path(first))

    return [(sheet, name(sheet)) for sheet in sheets]


class Videos:
    """The videos that a command was given, as files or in folders."""

    def __init__(self, given: Sequence[Path]) -> None:
        self.files: dict[str, Path] = {}
        self.recordings = Recordings()
        for file in dict.fromkeys(file.resolve() for path in given for file in _video_files(path)):
            name = recording_name(file)
            while name in self.files:
                twin = twin_name(name, file, self.files[name])
                name = f"{twin}_2" if twin == name else twin
            self.files[name] = file
            self.recordings.add(name, file)

    def timebase(self, name: str) -> Timebase:
        from casr_studio.media.video.reader import open_video

        with open_video(self.files[name]) as video:
            return video.timebase


def _video_files(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check its path.")
    if not path.is_dir() or is_video(path):
        return [path]
    found = [file for file in sorted(path.iterdir()) if is_video(file)]
    if not found:
        raise InputError(f"{path} holds no video files. Name the folder that does.")
    return found

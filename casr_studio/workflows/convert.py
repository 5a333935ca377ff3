"""Convert label files, with the frames and times of their videos."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from casr_studio.core.errors import AmbiguousError, InputError, did_you_mean
from casr_studio.core.progress import SILENT, Monitor, Progress
from casr_studio.core.timebase import Timebase
from casr_studio.core.tracks import Track
from casr_studio.core.words import listed
from casr_studio.formats.detect import Finding, Kind, examine
from casr_studio.formats.labels import WRITERS, LabelFile, format_for, write_labels
from casr_studio.formats.lanes import suggestions_name
from casr_studio.formats.mapping import read_mapping
from casr_studio.formats.names import file_names, similar_labels, unique
from casr_studio.formats.options import ReadOptions
from casr_studio.formats.sheet import MOST_FRAMES, Sheet
from casr_studio.workflows.importing.label_files import (
    LABELLING,
    Videos,
    findings_in,
    labels_in,
    named_by_videos,
    with_parts_joined,
    without_spare_probabilities,
)
from casr_studio.workflows.overwriting import OutputFolder


@dataclass(frozen=True)
class Conversion:
    """What `convert` is told. `videos` may hold folders, and `align` is as for `Timebase.align`."""

    format: str | None = None
    videos: Sequence[Path] = ()
    frames: int | None = None
    tracks: Sequence[str] = ()
    mapping: Path | None = None
    align: str | None = None
    merge_similar: bool = False
    decode: bool = False
    options: ReadOptions = field(default_factory=ReadOptions)
    overwrite: bool = False


class Converted(NamedTuple):
    """The files written, and a sentence for each thing that was changed or lost."""

    files: list[Path]
    notes: list[str]


class _Recording(NamedTuple):
    name: str
    video: Path | None
    timebase: Timebase
    tracks: list[Track]


def convert(source: Path, out: Path, how: Conversion, monitor: Monitor = SILENT) -> Converted:
    """Convert a label file, or a folder of them. Several recordings go to a folder, a file each.

    Nothing is written until everything has been read.
    """
    to_folder = out.is_dir() or (not out.suffix and how.format not in (None, "result"))
    key = "table" if to_folder and how.format is None else format_for(out, how.format)
    if how.mapping:
        how = replace(how, options=replace(how.options, mapping=read_mapping(how.mapping)))
    inputs = _inputs(source, how)
    videos, notes = Videos(how.videos), list[str]()
    files = {}
    for done, (path, finding) in enumerate(inputs.items()):
        monitor.report(Progress("Reading", done, 2 * len(inputs)))
        files[path] = labels_in(
            path, finding, how.options, decode=how.decode, recordings=videos.recordings
        )

    recordings, problems = [], []
    for name, sheets in _paired(files, videos, source, notes).items():
        try:
            recordings.append(_placed(name, with_parts_joined(sheets), videos, how, notes))
        except AmbiguousError:
            raise
        except InputError as error:
            problems.append(error)
            notes.append(f"{name} was left out. {error}")
    if not recordings:
        raise problems[0]
    if not how.tracks:
        marks_sources = WRITERS[key].marks_sources
        recordings = [_with_one_source(each, marks_sources, notes) for each in recordings]
    recordings = _with_tracks(recordings, how.tracks, source)
    recordings, labels = _with_labels(recordings, how, notes)

    targets = [out]
    if to_folder or len(recordings) + len(problems) > 1 or source.is_dir():
        folder, suffix = (out, "") if to_folder else (out.with_suffix(""), out.suffix)
        stems = file_names(recording.name for recording in recordings).values()
        targets = [folder / f"{stem}{suffix or WRITERS[key].suffix}" for stem in stems]
    place, files_of = OutputFolder(targets[0].parent, "convert"), WRITERS[key].files
    read = filter(None, [*inputs, *videos.files.values(), how.mapping])
    place.check([file for target in targets for file in files_of(target)], read, how.overwrite)
    written = []
    try:
        for done, (target, recording) in enumerate(zip(targets, recordings, strict=True)):
            name, video, timebase, tracks = recording
            notes += write_labels(
                target, tracks, timebase, format=key, name=name, video=video, labels=labels
            )
            written += files_of(target)
            monitor.report(Progress("Writing", len(targets) + done + 1, 2 * len(targets)))
    finally:
        place.remember(written)
    return Converted(targets, list(dict.fromkeys(notes)))


def _inputs(source: Path, how: Conversion) -> dict[Path, Finding]:
    if not source.exists():
        raise InputError(f"{source} does not exist. Check its path.")
    if source.is_dir():
        found = findings_in(source, how.options)
        inputs = {path: finding for path, finding in found.items() if finding.kind in LABELLING}
        if how.decode:
            inputs = {path: own for path, own in inputs.items() if own.kind is Kind.PROBABILITIES}
        elif not inputs:
            raise InputError(f"{source} holds no label files. Name the folder that does.")
        inputs = without_spare_probabilities(inputs)
    else:
        inputs = {source: examine(source, how.options)}
    if how.decode and all(finding.kind is not Kind.PROBABILITIES for finding in inputs.values()):
        raise InputError(f"{source.name} holds no class probabilities. Leave out --decode.")
    return inputs


def _paired(
    files: dict[Path, LabelFile], videos: Videos, source: Path, notes: list[str]
) -> dict[str, list[Sheet]]:
    """Gather each recording's sheets. Where videos are given, those without one are left out."""
    sheets: dict[str, list[Sheet]] = defaultdict(list)
    strays: dict[str, list[Sheet]] = defaultdict(list)
    for path, file in files.items():
        pairs = videos.recordings.of_sheets(path, [*file.sheets, *file.other_cameras])
        for sheet, name in pairs:
            if name is not None:
                sheets[name].append(sheet)
        for sheet, name in named_by_videos(path, [sheet for sheet, name in pairs if name is None]):
            strays[name].append(sheet)
    if not videos.files:
        return strays
    if not sheets and len(strays) == len(videos.files) == 1:
        ((name, only),) = strays.items()
        if only[0].video:
            notes.append(f"{source.name} was made for a video named {name!r}.")
        return dict.fromkeys(videos.files, only)
    if not sheets:
        raise InputError(
            f"{source.name} has labels for {listed(list(strays))}, which matches none of the "
            f"videos given: {listed(list(videos.files))}. Rename a video, or give another."
        )
    if strays:
        notes.append(f"Left out, with no video given: {listed(list(strays))}.")
    return sheets


def _timebase(name: str, videos: Videos, how: Conversion) -> Timebase | None:
    if how.frames is not None and not 0 < how.frames <= MOST_FRAMES:
        raise InputError(
            f"A recording cannot have {how.frames:,} frames: give 1 to {MOST_FRAMES:,}."
        )
    if (video := videos.files.get(name)) is None:
        return None if how.frames is None else Timebase(how.frames)
    timebase = videos.timebase(name)
    if how.frames not in (None, timebase.frames):
        raise InputError(f"{video.name} has {timebase.frames:,} frames. Leave out --frames.")
    fps = how.options.fps
    if fps and timebase.times is not None and abs(fps - timebase.fps) > 0.01:
        raise InputError(
            f"{video.name} runs at {timebase.fps:.5g} frames a second. Leave out --fps, or use "
            "--label-fps for the rate at which the labels count frames."
        )
    return timebase


def _placed(
    name: str, sheets: list[Sheet], videos: Videos, how: Conversion, notes: list[str]
) -> _Recording:
    timebase = _timebase(name, videos, how)
    rate = how.options.fps or (sheets[0].rate if timebase is None else sheets[0].fps)
    if timebase is not None and timebase.times is None and how.options.fps:
        timebase = Timebase.uniform(timebase.frames, how.options.fps)
    tracks = [track for sheet in sheets for track in _tracks(sheet.by_time(), timebase, how, notes)]
    knows_end = any(s.length or s.duration_seconds or s.least_frames > 1 for s in sheets)
    if timebase is None and not knows_end:
        notes.append("With no --video or --frames, a recording ends where its last label does.")
    frames = max(track.segmentation.length for track in tracks)
    if timebase is not None and timebase.times is not None:
        timebase = replace(timebase, frames=frames, times=timebase.times[: frames + 1])
    else:
        timebase = Timebase.uniform(frames, rate) if rate else Timebase(frames)
        if rate and not how.options.fps:
            notes.append(f"{sheets[0].file}: with no video, its own rate of {rate:g} was used.")
    # Equal names are numbered.
    names = unique(map(str, range(len(tracks))), lambda index: tracks[int(index)].name).values()
    tracks = [
        replace(track.moved(lambda own: own.resized(frames)), name=title)
        for track, title in zip(tracks, names, strict=True)
    ]
    return _Recording(name, videos.files.get(name), timebase, tracks)


def _tracks(
    sheet: Sheet, timebase: Timebase | None, how: Conversion, notes: list[str]
) -> Sequence[Track]:
    """Place a sheet, and move per-frame labels of another length to the recording's frames."""
    tracks, changes = sheet.place(timebase)
    notes += changes
    if timebase is None or sheet.length in (None, timebase.frames):
        return tracks
    grid = timebase.align(tracks[0].segmentation.length, sheet.file, how.align)
    notes.append(f"{sheet.file}: {timebase.describe(grid)}.")
    # A few frames short of its video, a label per frame stays as long as its features.
    if grid.frames_per_step == 1 and grid.steps < timebase.frames and not how.frames:
        return tracks
    return [track.moved(lambda own: timebase.to_frames(own, grid)) for track in tracks]


def _with_one_source(recording: _Recording, marks_sources: bool, notes: list[str]) -> _Recording:
    """Of a table with a model's rows, keep them only where the output can say whose they are."""
    mixed = [track for track in recording.tracks if track.suggested is not None]
    people = [track for track in recording.tracks if track.suggested is None]
    if not mixed or not people:
        return recording
    if not marks_sources:
        names = listed([track.name for track in mixed])
        notes.append(f"A model's suggestions were left out. --track writes them: {names}.")
        return recording._replace(tracks=people)
    whole = {track.name: track for track in mixed}
    tracks = [
        replace(whole.pop(suggestions_name(track.name), track), name=track.name) for track in people
    ]
    return recording._replace(tracks=[*tracks, *whole.values()])


def _with_tracks(
    recordings: list[_Recording], wanted: Sequence[str], source: Path
) -> list[_Recording]:
    """Keep the tracks asked for, in that order, and the recordings that have any."""
    if not wanted:
        return recordings
    known = list(dict.fromkeys(track.name for each in recordings for track in each.tracks))
    for name in wanted:
        if name not in known:
            advice = did_you_mean(name, known) or f" It has {listed(known)}."
            raise InputError(f"{source.name} has no track {name!r}.{advice}")
    chosen = (
        each._replace(
            tracks=[t for name in dict.fromkeys(wanted) for t in each.tracks if t.name == name]
        )
        for each in recordings
    )
    return [each for each in chosen if each.tracks]


def _with_labels(
    recordings: list[_Recording], how: Conversion, notes: list[str]
) -> tuple[list[_Recording], list[str]]:
    """List all recordings' labels, so that class ids agree, and merge or report near twins."""
    labels = list(how.options.mapping or ())
    for track in (track for each in recordings for track in each.tracks):
        labels += [*track.segmentation.names, *(point.label for point in track.points)]
    groups = similar_labels(labels)
    outcome = "were merged" if how.merge_similar else "are kept apart; --merge-similar joins them"
    notes += [f"The labels {listed(group)} {outcome}." for group in groups]
    merged = {label: group[0] for group in groups for label in group if how.merge_similar}

    def renamed(track: Track) -> Track:
        points = tuple(p._replace(label=merged.get(p.label, p.label)) for p in track.points)
        return replace(track, segmentation=track.segmentation.renamed(merged), points=points)

    recordings = [each._replace(tracks=list(map(renamed, each.tracks))) for each in recordings]
    return recordings, list(dict.fromkeys(merged.get(label, label) for label in labels))

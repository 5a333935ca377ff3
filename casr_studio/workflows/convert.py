"""Convert label files, with the frames and times of their videos."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from casr_studio.core.errors import InputError, did_you_mean
from casr_studio.core.progress import SILENT, Monitor, Progress
from casr_studio.core.timebase import Timebase
from casr_studio.core.tracks import Role, Track
from casr_studio.core.words import listed
from casr_studio.formats.detect import Kind, kind_of, recording_name
from casr_studio.formats.events import Events
from casr_studio.formats.labels import WRITERS, format_for, read_labels, write_labels
from casr_studio.formats.lanes import suggestions_name
from casr_studio.formats.mapping import find_mapping, own_mapping, read_mapping
from casr_studio.formats.names import file_names, match_name, similar_labels, unique
from casr_studio.formats.options import ReadOptions
from casr_studio.formats.sheet import MOST_FRAMES, Sheet
from casr_studio.formats.streams.probabilities import read_probabilities
from casr_studio.workflows.overwriting import refuse_inputs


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
    inputs = _files(source, Kind.LABELS, Kind.PROBABILITIES)
    if how.decode and Kind.PROBABILITIES not in map(kind_of, inputs):
        raise InputError(f"{source.name} holds no class probabilities. Leave out --decode.")
    sheets: dict[str, list[Sheet]] = defaultdict(list)
    for done, path in enumerate(inputs):
        monitor.report(Progress("Reading", done, 2 * len(inputs)))
        for sheet in _sheets(path, how):
            sheets[sheet.video or recording_name(path)].append(sheet)

    notes: list[str] = []
    videos = _paired(list(sheets), how.videos, source, notes)
    recordings = [_placed(name, sheets[name], video, how, notes) for name, video in videos.items()]
    if not how.tracks:
        recordings = [
            _with_one_source(each, WRITERS[key].marks_sources, notes) for each in recordings
        ]
    recordings = _with_tracks(recordings, how.tracks, source)
    recordings, labels = _with_labels(recordings, how, notes)

    targets = [out]
    if to_folder or len(recordings) > 1 or source.is_dir():
        folder, suffix = (out, "") if to_folder else (out.with_suffix(""), out.suffix)
        stems = file_names(recording.name for recording in recordings).values()
        targets = [folder / f"{stem}{suffix or WRITERS[key].suffix}" for stem in stems]
    written = targets + [own_mapping(target) for target in targets if key == "ids"]
    refuse_inputs(written, filter(None, [*inputs, *videos.values(), how.mapping]))
    for done, (target, recording) in enumerate(zip(targets, recordings, strict=True)):
        name, video, timebase, tracks = recording
        notes += write_labels(
            target, tracks, timebase, format=key, name=name, video=video, labels=labels
        )
        monitor.report(Progress("Writing", len(targets) + done + 1, 2 * len(targets)))
    return Converted(targets, list(dict.fromkeys(notes)))


def _files(path: Path, *kinds: Kind) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check its path.")
    if not path.is_dir() or kind_of(path) in kinds:
        return [path]
    found = [file for file in sorted(path.iterdir()) if kind_of(file) in kinds]
    if not found:
        raise InputError(f"{path} holds no {kinds[0]} files. Name the folder that does.")
    return found


def _sheets(path: Path, how: Conversion) -> Sequence[Sheet]:
    if kind_of(path) is not Kind.PROBABILITIES:
        return read_labels(path, how.options).sheets
    labels = how.options.mapping or find_mapping(path)
    if labels is None:
        raise InputError(f"{path.name} holds class probabilities. Name the classes with --mapping.")
    prediction = read_probabilities(path, labels)
    chosen = prediction.segmentation if how.decode else prediction.raw
    events = Events.of_segments(chosen)
    return [Sheet(path.name, how.options, events, False, None, chosen.length, role=Role.PREDICTION)]


def _paired(
    names: list[str], given: Sequence[Path], source: Path, notes: list[str]
) -> dict[str, Path | None]:
    """Give each recording its video. Where videos are given, those without one are left out."""
    if not given:
        return dict.fromkeys(names)
    videos = {recording_name(file): file for path in given for file in _files(path, Kind.VIDEO)}
    if len(names) == len(videos) == 1:
        if names[0] != recording_name(source) and not match_name(names[0], videos):
            notes.append(f"{source.name} was made for a video named {names[0]!r}.")
        return dict(zip(names, videos.values(), strict=True))
    matches = {name: match for name in names if (match := match_name(name, videos))}
    if not matches:
        raise InputError(
            f"{source.name} has labels for {listed(names)}, which matches none of the videos "
            f"given: {listed(list(videos))}. Rename a video, or give another."
        )
    if others := [name for name in names if name not in matches]:
        notes.append(f"Left out, with no video given: {listed(others)}.")
    return {name: videos[match] for name, match in matches.items()}


def _timebase(video: Path | None, how: Conversion) -> Timebase | None:
    if how.frames is not None and not 0 < how.frames <= MOST_FRAMES:
        raise InputError(
            f"A recording cannot have {how.frames:,} frames: give 1 to {MOST_FRAMES:,}."
        )
    if video is None:
        return None if how.frames is None else Timebase(how.frames)
    from casr_studio.media.video.reader import open_video

    with open_video(video) as opened:
        timebase = opened.timebase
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
    name: str, sheets: list[Sheet], video: Path | None, how: Conversion, notes: list[str]
) -> _Recording:
    timebase = _timebase(video, how)
    rate = how.options.fps or (sheets[0].rate if timebase is None else sheets[0].fps)
    if timebase is not None and timebase.times is None and how.options.fps:
        timebase = Timebase.uniform(timebase.frames, how.options.fps)
    tracks = [track for sheet in sheets for track in _tracks(sheet.by_time(), timebase, how, notes)]
    knows_end = any(s.length or s.duration_seconds or s.least_frames > 1 for s in sheets)
    if timebase is None and not knows_end:
        notes.append("With no --video or --frames, a recording ends where its last label does.")
    frames = max(track.segmentation.length for track in tracks)
    if timebase is not None and timebase.times is not None:
        timebase = Timebase(frames, timebase.times[: frames + 1])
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
    return _Recording(recording_name(video) if video else name, video, timebase, tracks)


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

"""Score label files against the truth of the same name."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from casr_studio.analysis.scores import Counts, count
from casr_studio.core.errors import AmbiguousError, InputError, did_you_mean
from casr_studio.core.labels import BACKGROUND, BACKGROUND_NAMES, BLANK
from casr_studio.core.progress import SILENT, Monitor
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.timebase import Timebase
from casr_studio.core.tracks import Role, Track
from casr_studio.core.words import listed
from casr_studio.formats.lanes import suggestions_name
from casr_studio.formats.mapping import find_mapping
from casr_studio.formats.names import similar_labels
from casr_studio.formats.options import ReadOptions
from casr_studio.formats.pairing import recording_name
from casr_studio.formats.sheet import Sheet
from casr_studio.workflows.importing.label_files import Videos
from casr_studio.workflows.truths import with_truths


@dataclass(frozen=True)
class Reading:
    """How to read the files. `video` gives times their frames; the rest answer questions."""

    options: ReadOptions = field(default_factory=ReadOptions)
    align: str | None = None
    prediction_track: str | None = None
    truth_track: str | None = None
    video: Sequence[Path] = ()


@dataclass(frozen=True)
class Evaluation:
    """Each recording's counts, and a sentence for all that was changed or left out."""

    counts: dict[str, Counts]
    notes: list[str]


def evaluate(
    predictions: Path,
    truths: Path,
    background: Collection[str] = BACKGROUND_NAMES,
    reading: Reading | None = None,
    monitor: Monitor = SILENT,
) -> Evaluation:
    """Take two files, two folders or one of each. A file may cover many recordings."""
    reading, notes = reading or Reading(), list[str]()
    videos = Videos(reading.video)
    pairs = {
        name: _placed(prediction, truth, _timebase(name, truth, videos), reading, notes)
        for name, prediction, truth in with_truths(
            predictions, truths, reading.options, notes, monitor
        )
    }
    said, true = ({name for pair in pairs.values() for name in pair[i].names} for i in (0, 1))
    if not true:
        raise InputError(f"{truths} labels no frames, so there is nothing to score against.")
    said, true = said - {BLANK}, true - {BLANK}
    if said and true and _are_ids(said) != _are_ids(true) and not said & true:
        ids, names = (said, true) if _are_ids(said) else (true, said)
        mapping = find_mapping(truths if _are_ids(said) else predictions) or ()
        if reading.options.mapping or not names <= set(mapping):
            raise InputError(
                f"{predictions if ids is said else truths} holds class ids, but the other side has "
                "names. Give the file that names the ids with --mapping."
            )
        reading = replace(reading, options=replace(reading.options, mapping=mapping))
        return evaluate(predictions, truths, background, reading, monitor)
    spellings = _spellings(said, true, notes)
    for name in sorted(set(background) - said - true):
        if background != BACKGROUND_NAMES or did_you_mean(name, true):
            notes.append(f"No label is called {name!r}, the background.{did_you_mean(name, true)}")
    if gaps := sum(truth.length - truth.labelled_frames for _, truth in pairs.values()):
        notes.append(f"Frames left out because their truth is unlabelled: {gaps:,}.")
    counts = {
        name: count(prediction.renamed(spellings), truth, background)
        for name, (prediction, truth) in pairs.items()
    }
    return Evaluation(counts, notes)


def _timebase(name: str, truth: Sheet, videos: Videos) -> Timebase | None:
    if not videos.files:
        return None
    ((_, found),) = videos.recordings.of_sheets(
        Path(truth.file), [truth], recording_name(Path(name))
    )
    if found is None and len(videos.files) > 1:
        raise InputError(f"None of the videos given is {name}'s. Add it, or rename one.")
    return videos.timebase(found or next(iter(videos.files)))


def _placed(
    prediction: Sheet, truth: Sheet, video: Timebase | None, reading: Reading, notes: list[str]
) -> tuple[Segmentation, Segmentation]:
    """Put both on the truth's frames. A table has no length, so it may end before the other."""
    true_track = _track(truth, Role.TRUTH, reading.truth_track, video, notes)
    timebase = video
    if truth.length and (video is None or video.frames != truth.length):
        timebase = Timebase(truth.length)
    said_track = _track(prediction, Role.PREDICTION, reading.prediction_track, timebase, notes)
    said, true = said_track.seen, true_track.seen
    frames = truth.length or max(said.length, true.length)
    if truth.length is None and prediction.length == frames - 1:
        notes.append(f"{truth.file} ends one frame after its prediction: that frame is left out.")
        frames -= 1
    if prediction.length not in (None, frames):
        lengths = f"{prediction.file} has {said.length:,} frames and its truth {frames:,}"
        if reading.align is not None:
            timebase = Timebase(frames)
            said = timebase.to_frames(said, timebase.align(said.length, "", reading.align))
            notes.append(f"{lengths}: aligned by {reading.align!r}.")
        elif said.length == frames + 1:
            notes.append(f"{lengths}: scored on the truth's length.")
        else:
            raise AmbiguousError(
                f"{lengths}. Check that they belong together, or choose how to align them.",
                "align",
                {
                    "stretch": "Spread the prediction evenly over the truth",
                    "start": "Match them from the start; missing frames are wrong",
                },
            )
    if prediction.length is None:
        said = _lengthened(said_track, frames)
    if truth.length is None:
        true = _lengthened(true_track, frames)
    return said.resized(frames), true.resized(frames)


def _lengthened(track: Track, frames: int) -> Segmentation:
    """Continue a table past its last row as it ends: blank, or unseen."""
    last = track.segmentation.length - 1
    if track.unseen and track.unseen.index_at(last) is not None:
        return track.seen
    unseen = track.unseen.resized(frames) if track.unseen else None
    return replace(track, segmentation=track.segmentation.resized(frames), unseen=unseen).seen


def _track(
    sheet: Sheet, role: Role, wanted: str | None, timebase: Timebase | None, notes: list[str]
) -> Track:
    placed = sheet.place(timebase)
    notes += placed.notes
    tracks = {track.name: track for track in placed.tracks}
    if role is Role.TRUTH:
        tracks = {name: track for name, track in tracks.items() if track.suggested is None}
        if not tracks:
            raise InputError(f"{sheet.file} holds only a model's suggestions, which are no truth.")
    else:
        tracks = {name: tracks.get(suggestions_name(name), own) for name, own in tracks.items()}
        tracks = {
            name: own for name, own in tracks.items() if name not in map(suggestions_name, tracks)
        }
    filled = [name for name, track in tracks.items() if len(track.segmentation)] or list(tracks)[:1]
    if wanted in tracks:
        return tracks[wanted]
    if len(filled) == 1 and (wanted is None or not filled[0]):
        return tracks[filled[0]]
    problem = "has several tracks" if wanted is None else f"has no track {wanted!r}"
    choices = {name or '""': f"{len(tracks[name].segmentation):,} segments" for name in filled}
    raise AmbiguousError(f"{sheet.file} {problem}.", f"{role}_track", choices)


def _spellings(said: set[str], true: set[str], notes: list[str]) -> dict[str, str]:
    """Match predicted labels that the truth spells with another case, or with other spaces."""
    spellings: dict[str, str] = {}
    for group in similar_labels(sorted(said | true)):
        if len(right := true.intersection(group)) == 1:
            (spelling,) = right
            spellings |= {name: spelling for name in group if name != spelling}
    notes += [f"The predicted {old!r} counts as {new!r}." for old, new in spellings.items()]
    if strange := sorted(said - true - {BACKGROUND, *spellings}):
        notes.append(f"Predicted, but nowhere in the truth: {listed(strange)}.")
    return spellings


def _are_ids(labels: set[str]) -> bool:
    return all(label.replace(".", "", 1).isdigit() for label in labels)

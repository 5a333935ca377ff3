"""Read any label file, whose format its content tells, and write any format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from casr_studio.core.errors import AmbiguousError, InputError, did_you_mean
from casr_studio.core.labels import BACKGROUND, BLANK
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.timebase import Timebase
from casr_studio.core.tracks import Track
from casr_studio.formats.events import Events
from casr_studio.formats.labels import (
    activitynet,
    audacity,
    bento,
    boris,
    class_ids,
    deepethogram,
    elan,
    elan_text,
    epic_kitchens,
    feral,
    label_studio,
    per_frame,
    subtitles,
    via,
)
from casr_studio.formats.labels.export import Export
from casr_studio.formats.labels.tables import logs, onsets, per_row, ranges, segment_table, segments
from casr_studio.formats.mapping import own_mapping
from casr_studio.formats.options import ReadOptions
from casr_studio.formats.parsing.damage import refusing_damage
from casr_studio.formats.parsing.source import HEAD_CHARACTERS, Source
from casr_studio.formats.sheet import Sheet

_LINES = "One label per frame"

_NO_ANSWERS = ReadOptions()


class Writer(NamedTuple):
    key: str
    title: str
    suffix: str
    write: Callable[[Export], None]
    needs_times: bool = False
    marks_sources: bool = False
    names_tracks: bool = False
    """Whether one file keeps several tracks apart."""
    beside: Callable[[Path], Path] | None = None
    """Names a second file that it writes."""

    def files(self, path: Path) -> list[Path]:
        return [path, self.beside(path)] if self.beside else [path]


class Format(NamedTuple):
    """`read` returns None for a file that is not in this format."""

    title: str
    read: Callable[[Source], list[Sheet] | None]
    writers: Sequence[Writer] = ()


def _format(
    title: str,
    read: Callable[[Source], list[Sheet] | None],
    key: str,
    suffix: str,
    write: Callable[[Export], None],
    *,
    timed: bool = False,
    tracks: bool = False,
    beside: Callable[[Path], Path] | None = None,
) -> Format:
    writer = Writer(key, title, suffix, write, timed, names_tracks=tracks, beside=beside)
    return Format(title, read, [writer])


def _write_lines(export: Export) -> None:
    per_frame.write_lines(export, _reads_as)


_TABLE_WRITERS = [
    Writer(key, f"Segment table ({title})", suffix, write, marks_sources=True, names_tracks=True)
    for key, title, suffix, write in (
        ("table", "CSV", ".csv", segment_table.write_csv),
        ("tsv", "TSV", ".tsv", segment_table.write_tsv),
        ("xlsx", "Excel", ".xlsx", segment_table.write_xlsx),
        ("json", "JSON", ".json", segment_table.write_records),
    )
]

TOLD = [
    Format("table of the columns given", segments.read_as_told),
    _format(_LINES, per_frame.read_declared_lines, "frames", ".txt", _write_lines),
    Format("JSON segment table", segment_table.read_json),
    Format("segment table", segment_table.read, _TABLE_WRITERS),
    _format("MS-TCN result file", per_frame.read_result, "result", "", per_frame.write_result),
    _format(
        "Class ids (NumPy)", class_ids.read, "ids", ".npy", class_ids.write, beside=own_mapping
    ),
    _format("ELAN", elan.read, "elan", ".eaf", elan.write, timed=True, tracks=True),
    Format("BORIS project", boris.read_project),
    _format(
        "BORIS events", boris.read_export, "boris", ".csv", boris.write, timed=True, tracks=True
    ),
    _format("VIA 3 project", via.read_project, "via", ".json", via.write, timed=True, tracks=True),
    Format("VIA export", via.read_csv),
    _format("FERAL", feral.read, "feral", ".json", feral.write),
    _format(
        "Label Studio",
        label_studio.read,
        "label-studio",
        ".json",
        label_studio.write,
        timed=True,
        tracks=True,
    ),
    _format(
        "ActivityNet JSON", activitynet.read, "activitynet", ".json", activitynet.write, timed=True
    ),
    _format("DeepEthogram", deepethogram.read, "deepethogram", ".csv", deepethogram.write),
    _format("Audacity labels", audacity.read, "audacity", ".txt", audacity.write, timed=True),
    _format("SRT subtitles", subtitles.read_srt, "srt", ".srt", subtitles.write_srt, timed=True),
    _format(
        "WebVTT subtitles",
        subtitles.read_vtt,
        "vtt",
        ".vtt",
        subtitles.write_vtt,
        timed=True,
        tracks=True,
    ),
    Format("BENTO", bento.read),
    Format("Observer XT", logs.read_observer),
    Format("EPIC-KITCHENS", epic_kitchens.read),
    Format("ELAN text with a column per tier", elan_text.read_tier_columns),
    Format("table of starts and ends", segments.read),
    Format("log of starts and stops", logs.read),
]
"""The formats that a file's signature or headings tell. The most particular come first."""

GUESSED = [
    Format("table with labels in each row", per_row.read),
    Format("table of frames or times", onsets.read),
    Format("table with a column per category", onsets.read_categories),
    Format("ranges", ranges.read),
    Format("ELAN text", elan_text.read),
    Format("list of frames or times", onsets.read_headless),
    Format(_LINES, per_frame.read_lines),
]
"""The formats that only the shape of a file's rows tells."""

WRITERS = {writer.key: writer for own in TOLD for writer in own.writers}
"""The formats that can be written. A suffix alone means the first that has it."""


@dataclass(frozen=True)
class LabelFile:
    """A file's labels, with a sheet for each video that it covers."""

    format: str
    sheets: tuple[Sheet, ...]
    other_cameras: tuple[Sheet, ...] = ()


def read_labels(path: Path, options: ReadOptions = _NO_ANSWERS) -> LabelFile:
    """Read a label file. This and `Sheet.place` may raise `AmbiguousError`."""
    source = Source(Path(path), options)
    # Lines that repeat are labels, however much the first looks like another format's.
    if found := read_as(source, [Format(_LINES, per_frame.read_repeating_lines), *TOLD, *GUESSED]):
        return found
    if not source.worksheets and not source.text.strip():
        raise InputError(f"{source.name} is empty. Save or export it again.")
    raise InputError(
        f"{source.name} is in no label format that CASR Studio knows. A table needs columns headed "
        "start, end and label; other text needs one label per line, a line for each frame."
    )


def read_as(source: Source, formats: Sequence[Format]) -> LabelFile | None:
    """Read a file in the first of these formats that claims it."""
    for title, read, _ in formats:
        with refusing_damage(source.path, "a label file"):
            sheets = read(source)
        if sheets is None:
            continue
        notes = source.encoding_notes
        sheets = [replace(sheet, notes=(*notes, *sheet.notes)) for sheet in sheets]
        first = tuple(sheet for sheet in sheets if not sheet.camera)
        if not first:
            raise InputError(f"{source.name} ({title}) holds no labels. Check what was exported.")
        return LabelFile(title, first, tuple(sheet for sheet in sheets if sheet.camera))
    return None


def _reads_as(path: Path, segmentation: Segmentation) -> bool:
    """Tell whether a file, once dropped, gives these labels with no question asked."""
    try:
        found = read_labels(path)
    except InputError:
        return False
    written, read = Events.of_segments(segmentation.merged()), found.sheets[0].events
    return (
        found.format == _LINES
        and found.sheets[0].length == segmentation.length
        and np.array_equal(read.edges, written.edges)
        and np.array_equal(read.labels, written.labels)
        and per_frame.is_plain(Source(path, most=HEAD_CHARACTERS))
        and not per_frame.could_be_notes(found.sheets[0])
    )


def format_for(path: Path, format: str | None = None) -> str:  # noqa: A002
    """Return the key in `WRITERS` that was asked for or, failing that, that the suffix means."""
    known = f"Choose one of {', '.join(WRITERS)}."
    if format is None:
        for key, writer in WRITERS.items():
            if path.suffix and writer.suffix == path.suffix.lower():
                return key
        raise InputError(f"The suffix of {path.name} does not tell its format. {known}")
    if format not in WRITERS:
        raise InputError(
            f"Unknown format {format!r}.{did_you_mean(format, WRITERS) or f' {known}'}"
        )
    return format


def write_labels(
    path: Path,
    tracks: Sequence[Track],
    timebase: Timebase,
    *,
    format: str | None = None,  # noqa: A002
    name: str = "",
    video: Path | None = None,
    labels: Sequence[str] = (),
) -> list[str]:
    """Write tracks of `timebase.frames` frames, and return what the format could not hold.

    `name` is the recording's, and `labels` gives the order of class ids. Blank frames are
    `background` where each frame has a label, and nothing elsewhere.
    """
    path = Path(path)
    writer = WRITERS[format_for(path, format)]
    if not tracks:
        raise InputError(f"There are no tracks to write to {path.name}.")
    if len({track.name for track in tracks}) < len(tracks):
        raise InputError(f"Two tracks for {path.name} have the same name. Rename one.")
    if writer.needs_times and timebase.times is None:
        raise AmbiguousError(
            f"{writer.title} needs times, and the frame rate is unknown. Add the video, or "
            "write a format that counts frames, such as table.",
            "fps",
        )
    # Blank segments become gaps, which every writer can then leave out or fill.
    tracks = [track.holding(track.seen) for track in tracks]
    names = [BACKGROUND if label == BLANK else label for label in labels]
    for track in tracks:
        if track.segmentation.length != timebase.frames:
            raise InputError(
                f"The track {track.name!r} has {track.segmentation.length:,} frames, but "
                f"{path.name} is to have {timebase.frames:,}. Move it to those frames first."
            )
        names += [*track.segmentation.names, *(point.label for point in track.points)]
    name = name or (video or path).stem
    export = Export(path, tracks, timebase, name, video, list(dict.fromkeys(names)))
    writer.write(export)
    return export.losses

"""Read any label file, whose format its content tells, and write any format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from casr_studio.core.errors import AmbiguousError, InputError, did_you_mean
from casr_studio.core.labels import BACKGROUND, BLANK
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.timebase import Timebase
from casr_studio.core.tracks import Track
from casr_studio.formats.labels import (
    activitynet,
    audacity,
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
from casr_studio.formats.labels.tables import onsets, ranges, segment_table, segments
from casr_studio.formats.options import ReadOptions
from casr_studio.formats.parsing.damage import refusing_damage
from casr_studio.formats.parsing.source import Source
from casr_studio.formats.sheet import Sheet

_LINES = "one label per frame"

# A reader returns None for a file that is not its own. The most particular come first.
_READERS: dict[Callable[[Source], list[Sheet] | None], str] = {
    class_ids.read: "class ids",
    per_frame.read_declared_lines: _LINES,
    per_frame.read_repeating_lines: _LINES,
    per_frame.read_result: "MS-TCN result",
    elan.read: "ELAN",
    boris.read_project: "BORIS project",
    via.read_project: "VIA project",
    feral.read: "FERAL",
    segment_table.read_json: "JSON segment table",
    label_studio.read: "Label Studio",
    activitynet.read: "ActivityNet JSON",
    segment_table.read: "segment table",
    boris.read_export: "BORIS export",
    via.read_csv: "VIA export",
    epic_kitchens.read: "EPIC-KITCHENS",
    subtitles.read: "subtitles",
    audacity.read: "Audacity labels",
    deepethogram.read: "DeepEthogram",
    elan_text.read_tier_columns: "ELAN text with a column per tier",
    segments.read: "table of starts and ends",
    onsets.read: "table of frames or times",
    ranges.read: "ranges",
    elan_text.read: "ELAN text",
    onsets.read_headless: "list of frames or times",
    per_frame.read_lines: _LINES,
}


def _reads_as(path: Path, segmentation: Segmentation) -> bool:
    """Tell whether a file, once dropped, gives these labels with no question asked."""
    from casr_studio.formats.detect import Kind, kind_of

    try:
        found = read_labels(path)
    except InputError:
        return False
    return (
        found.format == _LINES
        and found.sheets[0].length == segmentation.length
        and [e[:3] for e in found.sheets[0].events] == [s[:3] for s in segmentation.merged()]
        and kind_of(path) in (Kind.LABELS, Kind.UNKNOWN)
    )


class Writer(NamedTuple):
    title: str
    suffix: str
    write: Callable[[Export], None]
    needs_times: bool = False
    marks_sources: bool = False
    names_tracks: bool = False
    """Whether one file keeps several tracks apart."""


WRITERS = {
    "frames": Writer(
        "One label per frame", ".txt", partial(per_frame.write_lines, reads_as=_reads_as)
    ),
    "table": Writer(
        "Segment table (CSV)",
        ".csv",
        segment_table.write_csv,
        marks_sources=True,
        names_tracks=True,
    ),
    "tsv": Writer(
        "Segment table (TSV)",
        ".tsv",
        segment_table.write_tsv,
        marks_sources=True,
        names_tracks=True,
    ),
    "xlsx": Writer(
        "Segment table (Excel)",
        ".xlsx",
        segment_table.write_xlsx,
        marks_sources=True,
        names_tracks=True,
    ),
    "json": Writer(
        "Segment table (JSON)",
        ".json",
        segment_table.write_records,
        marks_sources=True,
        names_tracks=True,
    ),
    "result": Writer("MS-TCN result file", "", per_frame.write_result),
    "ids": Writer("Class ids (NumPy)", ".npy", class_ids.write),
    "elan": Writer("ELAN", ".eaf", elan.write, True, names_tracks=True),
    "boris": Writer("BORIS aggregated events", ".csv", boris.write, True, names_tracks=True),
    "label-studio": Writer(
        "Label Studio timeline", ".json", label_studio.write, True, names_tracks=True
    ),
    "via": Writer("VIA 3 project", ".json", via.write, True, names_tracks=True),
    "deepethogram": Writer("DeepEthogram", ".csv", deepethogram.write),
    "feral": Writer("FERAL", ".json", feral.write),
    "activitynet": Writer("ActivityNet JSON", ".json", activitynet.write, True),
    "audacity": Writer("Audacity labels", ".txt", audacity.write, True),
    "srt": Writer("SRT subtitles", ".srt", subtitles.write_srt, True),
    "vtt": Writer("WebVTT subtitles", ".vtt", subtitles.write_vtt, True),
}
"""The formats that can be written. A suffix alone means the first that has it."""

_NO_ANSWERS = ReadOptions()


@dataclass(frozen=True)
class LabelFile:
    """A file's labels, with a sheet for each video that it covers."""

    format: str
    sheets: tuple[Sheet, ...]


def read_labels(path: Path, options: ReadOptions = _NO_ANSWERS) -> LabelFile:
    """Read a label file. This and `Sheet.place` may raise `AmbiguousError`."""
    source = Source(Path(path), options)
    for read, title in _READERS.items():
        with refusing_damage(source.path, "a label file"):
            sheets = read(source)
        if sheets is None:
            continue
        if not sheets:
            raise InputError(f"{source.name} ({title}) holds no labels. Check what was exported.")
        notes = source.encoding_notes
        return LabelFile(title, tuple(replace(s, notes=(*notes, *s.notes)) for s in sheets))
    if not source.worksheets and not source.text.strip():
        raise InputError(f"{source.name} is empty. Save or export it again.")
    raise InputError(
        f"{source.name} is in no label format that CASR Studio knows. A table needs columns headed "
        "start, end and label; other text needs one label per line, a line for each frame."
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
            f"{writer.title} needs times, and the frame rate is unknown. Add the video, or give "
            "the rate.",
            "fps",
        )
    # Blank segments become gaps, which every writer can then leave out or fill.
    tracks = [track.moved(lambda same: same) for track in tracks]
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

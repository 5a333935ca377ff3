"""Our segment table, as CSV, TSV, an Excel workbook or JSON."""

from dataclasses import replace
from typing import Any

import numpy as np

from casr_studio.core.errors import InputError
from casr_studio.core.segmentation import Ints
from casr_studio.core.tiers import MAIN_TIER
from casr_studio.formats.events import Events
from casr_studio.formats.labels.export import Export
from casr_studio.formats.labels.tables import row_texts, segments, sources, spans
from casr_studio.formats.labels.tables.units import TwiceTimedSheet, steady_rate
from casr_studio.formats.parsing import columns
from casr_studio.formats.parsing.markup import writable
from casr_studio.formats.parsing.source import Source, by_video
from casr_studio.formats.parsing.table import Table, guarded, key_of, write_table
from casr_studio.formats.parsing.text import write_json
from casr_studio.formats.parsing.workbook import MOST_CELL_CHARACTERS, MOST_ROWS, write_workbook
from casr_studio.formats.sheet import Sheet

_HEADER = ("start_frame", "stop_frame", "start_seconds", "stop_seconds", "label")
_KEYS = [key_of(heading) for heading in _HEADER[:4]]
_JSON_FORMAT = "casr-segments"
_JSON_VERSION = 1


def read(source: Source) -> list[Sheet] | None:
    table = source.table(lambda keys: set(_KEYS) <= set(keys))
    return None if table is None else _read_ours(source, table)


def read_json(source: Source) -> list[Sheet] | None:
    """Read our JSON, or any list of records with a start and an end."""
    content, about = source.json, {}
    if isinstance(content, dict):
        about = content
        if about.get("format") == _JSON_FORMAT and int(about["version"]) > _JSON_VERSION:
            raise InputError(f"{source.name} is from a newer CASR Studio. Update to read it.")
        lists = (about.get(key) for key in ("segments", "annotations", "events", "labels"))
        content = next((found for found in lists if isinstance(found, list)), None)
    if content == []:
        empty = Table.of(source.name, list(_HEADER), iter(()))
        return _read_ours(source, empty, int(about["frames"])) if about.get("blank") else []
    if not isinstance(content, list) or not all(isinstance(record, dict) for record in content):
        return None
    header = list(dict.fromkeys(key for record in content for key in record))
    if len(header) > 200 or spans.span_of([key_of(heading) for heading in header]) is None:
        return None
    if isinstance(video := about.get("video"), str) and "video" not in header:
        header.append("video")
    defaults = [video if key == "video" else None for key in header]
    rows = ([_cell(value) for value in map(record.get, header, defaults)] for record in content)
    table = Table.of(source.name, header, enumerate(rows, 1), row_word="segment")
    if not set(_KEYS) <= set(table.keys):
        return segments.read_table(source, table)
    return _read_ours(source, table, int(about.get("frames") or 0))


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return guarded(value)
    # Six decimals keep 1.25 from looking like a thousand and more.
    return "" if value is None else f"{value:f}" if isinstance(value, float) else str(value)


def _read_ours(source: Source, table: Table, frames: int = 0) -> list[Sheet]:
    start, stop, start_seconds, stop_seconds = map(table.keys.index, _KEYS)
    if (frameless := table.blanks(start)).any() and not table.blanks(start_seconds)[
        frameless
    ].all():
        return segments.read_table(source, table)  # Rows were added in seconds alone.
    table = replace(table, keeps_missing=True)
    unseen, unseen_videos = _unseen(table)
    table, left_out = segments.usable_rows(source, table, start, stop)
    events, rows, seconds = Events.of([]), dict[str, Ints](), np.zeros((2, 0))
    if table.lines:
        edges, _ = spans.read_edges(source, table, spans.Span(start, stop, "frames"))
        seconds = np.array([table.numbers(c, blanks=True) for c in (start_seconds, stop_seconds)])
        events, rows, unread = row_texts.read_events(source, table, edges)
        left_out += unread
    elif not unseen:
        if sources.UNSEEN in table.keys or left_out:
            return []
        rows[""] = np.zeros(0, np.int64)
        left_out.append(f"{source.name} has no rows, so every frame is blank.")
    sheets: list[Sheet] = []
    none = np.zeros(0, np.int64)
    for video in dict.fromkeys([*rows, *unseen_videos]):
        own, marks = rows.get(video, none), unseen_videos.get(video, none)
        sheet = TwiceTimedSheet(
            source.name,
            source.options,
            Events.joined([events.take(own), unseen.take(marks)]),
            in_seconds=False,
            video_path=video,
            fps=steady_rate(events.edges[:, own], seconds[:, own]),
            least_frames=frames or 1,
            notes=tuple(left_out),
            seconds=seconds[:, own],
        )
        sheets.append(sheet)
    return sheets


def _unseen(table: Table) -> tuple[Events, dict[str, Ints]]:
    if sources.UNSEEN not in table.keys:
        return Events.of([]), {}
    events, rows = sources.unseen_events(table, table.joined(columns.TRACK, " / "))
    videos = table.texts(table.find(*columns.VIDEO))
    return events, by_video([videos[row] for row in rows])


def _rows(export: Export, *, named: bool = False) -> list[tuple[Any, ...]]:
    parts = [sources.rows_of(track) for track in export.tracks]
    events, unseen = Events.joined([own for own, _ in parts]), [c for _, own in parts for c in own]
    export.report_empty_tracks(events.tracks)
    frames = events.edges.astype(np.int64)
    if export.timebase.times is None:
        seconds = [[None] * len(events)] * 2
    else:
        seconds = export.timebase.seconds(frames).round(6).tolist()
    table = dict(zip(_HEADER, [*frames.tolist(), *seconds, events.labels.tolist()], strict=True))
    if len(export.tracks) > 1 or named or export.tracks[0].tier != MAIN_TIER:
        table["track"] = events.tracks.tolist()
    if any(events.notes):
        table["note"] = events.notes.tolist()
    if any(track.suggested is not None for track in export.tracks):
        table[sources.SOURCE] = np.where(events.by_model, sources.MODEL, sources.PERSON).tolist()
    if any(unseen) or (not events and _is_unseen(export)):
        table[sources.UNSEEN] = unseen
    return [tuple(table), *zip(*table.values(), strict=True)]


def _is_unseen(export: Export) -> bool:
    return any(track.unseen or track.suggested for track in export.tracks)


def write_csv(export: Export) -> None:
    write_table(export.path, _rows(export))


def write_tsv(export: Export) -> None:
    write_table(export.path, _rows(export), "\t")


def write_xlsx(export: Export) -> None:
    export.respell(lambda text: writable(text)[: MOST_CELL_CHARACTERS - 1])
    rows = _rows(export)
    if len(rows) > MOST_ROWS:
        raise InputError(f"A workbook holds {MOST_ROWS:,} rows, too few for these. Write CSV.")
    write_workbook(export.path, rows)


def write_records(export: Export) -> None:
    header, *rows = _rows(export, named=True)
    about = {"format": _JSON_FORMAT, "version": _JSON_VERSION, "video": export.video_file}
    records = [dict(zip(header, row, strict=True)) for row in rows]
    about["frames"] = export.timebase.frames
    if sources.UNSEEN not in header and not rows:
        about["blank"] = True
    write_json(export.path, about | {"segments": records})

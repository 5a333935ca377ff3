"""What the rows of a table say: their labels, tracks and notes."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.errors import AmbiguousError, InputError, did_you_mean
from casr_studio.core.segmentation import Ints
from casr_studio.formats.events import Events
from casr_studio.formats.labels.tables import sources
from casr_studio.formats.parsing import columns
from casr_studio.formats.parsing.source import Source, by_video
from casr_studio.formats.parsing.table import Table, is_blank, key_of
from casr_studio.formats.parsing.times import is_time
from casr_studio.formats.parsing.videos import video_column


def label_column(source: Source, table: Table, classes: Sequence[int] = ()) -> int:
    """Find the column that was asked for, is headed as labels are, or alone holds other text.

    `classes` are columns already known to hold labels.
    """
    if (wanted := source.options.label_column) is not None:
        if (column := table.find(key_of(wanted))) is None:
            raise InputError(
                f"{table.file} has no column {wanted!r}.{did_you_mean(wanted, table.header)}"
            )
        return column
    headed = [table.keys.index(key) for key in columns.LABEL if key in table.keys]
    headed += [c for c, key in enumerate(table.keys) if columns.OTHER_LABEL.fullmatch(key)]
    if headed and (table.keys[headed[0]] in columns.LABEL or len(headed) == 1):
        return _named(table, headed)
    if len(classes) == 1:
        return classes[0]
    video = video_column(table)
    examples = {
        column: list(dict.fromkeys(filter(None, table.texts(column))))[:3]
        for column, key in enumerate(table.keys)
        if key not in (*columns.TRACK, *columns.VIDEO)
        and column != video
        and not columns.is_time_heading(key)
    }
    texts = [c for c, found in examples.items() if not all(map(is_time, found))]
    texts = [c for c in texts if table.keys[c] not in columns.NOTE] or texts
    texts = texts or [c for c in examples if table.keys[c] in columns.SURE_LABEL]
    if len(texts) == 1:
        return texts[0]
    choices = {
        table.header[c].strip(): ", ".join(found)[:80] for c, found in examples.items() if found
    }
    if not choices:
        raise InputError(f"{table.file} has times but no labels. Add a column headed 'label'.")
    raise AmbiguousError(
        f"{table.file} does not say which column holds the labels.", "label_column", choices
    )


def _named(table: Table, headed: list[int]) -> int:
    """Take the first of these columns or, if it holds ids, another that gives each id its name."""
    ids = table.texts(headed[0])
    if len(headed) > 1 and all(map(is_time, set(ids) - {""})):
        for column in headed[1:]:
            names = table.texts(column)
            pairs = set(zip(ids, names, strict=True))
            if len(pairs) == len(set(ids)) == len(set(names)) and not any(map(is_time, set(names))):
                return column
    return headed[0]


def label_texts(source: Source, table: Table, column: int) -> list[str]:
    """Return a column's labels, with class ids named by any mapping."""
    labels, mapping = table.texts(column), source.options.mapping or ()
    ids = {f"{index}{tail}": name for index, name in enumerate(mapping) for tail in ("", ".0")}
    if ids and set(labels) <= set(ids) and not set(labels) & set(mapping):
        return [ids[name] for name in labels]
    return labels


def read_events(
    source: Source, table: Table, edges: NDArray[np.float64]
) -> tuple[Events, dict[str, Ints], list[str]]:
    """Join each row's edges to its text. Also return each video's rows, and what went unread."""
    label = label_column(source, table)
    labels = label_texts(source, table, label)
    if table.keys.count(table.keys[label]) > 1 and table.keys[label]:
        raise InputError(
            f"{table.file} has two columns headed {table.header[label]!r}. Rename one."
        )
    raw = [] if table.keeps_missing else table.cells(label)
    if broken := [cell for cell in set(raw) if re.search(r"[\r\n]", cell.rstrip())]:
        raise table.error(
            raw.index(broken[0]),
            "the label runs over several lines. Look for a stray quotation mark.",
        )
    used = {
        label,
        *(c for c, key in enumerate(table.keys) if key in (*columns.TRACK, *columns.NOTE)),
    }
    tracks = table.joined(columns.TRACK, " / ", but=label)
    notes = table.joined(columns.NOTE, "; ", but=label)
    videos = table.texts(video := video_column(table))
    if any(videos) and not all(videos):
        raise table.error(videos.index(""), "the row names no video, as the others do. Fill it in.")
    events = Events.of_columns(edges, labels, tracks, notes)
    if (column := sources.source_column(table)) is not None:
        used.add(column)
        events = replace(events, by_model=np.array(sources.model_rows(table, column)))
    unread = [
        repr(table.header[column].strip() or f"number {column + 1}")
        for column, key in enumerate(table.keys)
        if column not in (*used, video)
        and not columns.is_time_heading(key)
        and key != sources.UNSEEN
        and not all(map(is_blank, table.cells(column)))
    ]
    reports = [f"{table.file}: columns not read: {', '.join(unread)}."] if unread else []
    return events, by_video(videos), reports

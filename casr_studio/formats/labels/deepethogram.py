"""DeepEthogram's label tables: a row per frame, and a column of 0, 1 or -1 per class."""

import numpy as np

from casr_studio.core.labels import BACKGROUND
from casr_studio.formats.labels.class_ids import multi_hot_events
from casr_studio.formats.labels.export import Export
from casr_studio.formats.labels.per_frame import role_by_name
from casr_studio.formats.labels.tables.per_row import on_frames
from casr_studio.formats.parsing.source import Source
from casr_studio.formats.parsing.table import unguarded, write_table
from casr_studio.formats.parsing.times import number
from casr_studio.formats.sheet import Sheet


def is_header(keys: list[str]) -> bool:
    return keys[0] in ("", "unnamed0", "frame", "index") and keys[1] == BACKGROUND


def is_table(source: Source) -> bool:
    if (found := source.find_header(is_header)) is None:
        return False
    (_, rows), index = found
    return any(number(cell) in (-1, 0, 1) for row in rows[index + 1 :][:3] for cell in row[1:2])


def read(source: Source) -> list[Sheet] | None:
    table = source.table(is_header) if is_table(source) else None
    if table is None or not table.lines:
        return None
    columns = [c for c in range(1, len(table.header)) if table.header[c].strip()]
    # Few rows differ, so each is read once.
    firsts: dict[tuple[str, ...], int] = {}
    alike = [
        firsts.setdefault(row, index)
        for index, row in enumerate(zip(*table.columns[1:], strict=True))
    ]
    distinct = table.take(list(firsts.values()))
    marks = np.array([distinct.numbers(column) for column in columns]).T
    if (wrong := ~np.isin(marks, (-1, 0, 1)).all(axis=1)).any():
        raise distinct.error(int(wrong.argmax()), "a class is not marked 0, 1 or -1. Correct it.")
    hot = marks.astype(np.int8)[np.searchsorted(list(firsts.values()), alike)]
    frames = table.numbers(0, grouping=",.")
    order = np.argsort(frames, kind="stable")
    if (wrong := frames[order] - frames.min() != np.arange(len(frames))).any():
        raise table.error(int(order[wrong.argmax()]), "a frame is missing or repeated here.")
    hot = hot[order]
    names = [BACKGROUND, *(unguarded(table.header[column]) for column in columns[1:])]
    events, role = multi_hot_events(hot, names), role_by_name(source)
    sheet = source.sheet(events, in_seconds=False, length=len(hot), role=role)
    return [on_frames(sheet, table.header[0], frames[order])]


def write(export: Export) -> None:
    names = list(dict.fromkeys([BACKGROUND, *export.labels]))
    hot = np.zeros((export.timebase.frames, len(names)), np.int8)
    for track in export.tracks:
        classes = track.segmentation.to_classes(names)
        hot[np.flatnonzero(classes >= 0), classes[classes >= 0]] = 1
    hidden = (hot[:, 0] == 1) & hot[:, 1:].any(axis=1)
    hot[hidden, 0] = 0
    hot[~hot.any(axis=1) & (export.blank().to_classes([BACKGROUND]) == 0), 0] = 1
    hot[~hot.any(axis=1)] = -1
    export.report(int(hidden.sum()), "frame", "had background and a class; the class was kept")
    export.report_per_frame([track.segmentation for track in export.tracks])
    rows = ([frame, *row] for frame, row in enumerate(hot.tolist()))
    write_table(export.path, [["", *names], *rows])

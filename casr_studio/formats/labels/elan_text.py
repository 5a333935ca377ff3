"""ELAN's tab-delimited export: tier, perhaps participant, begin, end, perhaps duration, value."""

import re
from dataclasses import replace
from itertools import takewhile
from statistics import mode

from casr_studio.formats.labels.tables import segments, spans
from casr_studio.formats.labels.tables.ranges import first_data_row, title_notes
from casr_studio.formats.parsing.columns import VIDEO, is_time_heading
from casr_studio.formats.parsing.source import Source
from casr_studio.formats.parsing.table import Row, Table
from casr_studio.formats.parsing.times import grouping_mark, is_time, number
from casr_studio.formats.sheet import Sheet

_BEGIN = re.compile(r"begintime(msec|ssmsec|hhmmssms)")


def read_tier_columns(source: Source) -> list[Sheet] | None:
    """Read the export that has a column of values for each tier."""
    table = source.table(lambda keys: any(map(_BEGIN.fullmatch, keys)))
    if table is None or not (span := spans.span_of(table.keys)) or table.find("tier") is not None:
        return None
    tiers = [
        c
        for c, key in enumerate(table.keys)
        if key and not is_time_heading(key) and key not in VIDEO
    ]
    files = table.texts(table.find(*VIDEO))
    rows = (
        (line, [row[span.start], row[span.end], table.header[tier], row[tier], file])
        for tier in tiers
        for line, row, file in zip(table.lines, table.rows, files, strict=True)
        if row[tier].strip()
    )
    header = [table.header[span.start], table.header[span.end], "tier", "label", "file"]
    return segments.read_table(source, Table.of(source.name, header, rows))


def read(source: Source) -> list[Sheet] | None:
    found = {}
    for split, rows in source.openings:
        layouts = [None if split == " " else _layout(row) for row in rows]
        first = first_data_row(rows, layouts)
        if first is not None:
            usual = mode(filter(None, layouts))
            sample = [row for row, layout in zip(rows, layouts, strict=True) if layout == usual]
            found[split] = (split, rows[:first], sample, usual)
    if (chosen := source.only(found)) is None:
        return None
    split, titles, rows, (begin, times) = chosen
    # Each time may be written in several forms, side by side.
    parts = 3 if times % 3 == 0 and _has_duration(rows[0][begin : begin + times]) else 2
    if times % parts:
        return None
    end = begin + times // parts
    whole = _are_whole([cell for row in rows for cell in (row[begin], row[end])])
    # Other tools' tables look alike, but only ELAN's have a participant or a duration.
    unit = "" if (begin, times) == (1, 2) else "(ms)" if whole else "(s)"
    if source.options.unit:
        unit = ""
    header = ["tier", "participant"][:begin] + ["duration"] * times + ["label"]
    header[begin], header[end] = f"begin {unit}", f"end {unit}"
    header += [f"column {n + 1}" for n in range(len(header), max(map(len, rows)))]
    table = source.table_from(split, len(titles), header)
    value = begin + times
    named = list(table.columns)
    named[value] = [own.strip() or tier for own, tier in zip(named[value], named[0], strict=True)]
    notes = title_notes(source, titles)
    return segments.read_table(source, replace(table, columns=named), notes=notes)


def _layout(row: Row) -> tuple[int, int] | None:
    """Return the first column of times, and how many there are before the value."""
    if len(row) < 4 or is_time(row[0]) or not row[0].strip():
        return None
    begin = 1 if is_time(row[1]) else 2
    times = len(list(takewhile(is_time, row[begin:-1][:12])))
    return (begin, times) if times >= 2 else None


def _are_whole(cells: Row) -> bool:
    """Tell milliseconds from seconds, to which ELAN always gives three decimals."""
    if all(re.search(r"[.,]\d{3}\s*$|:", cell) for cell in cells):
        return False
    mark, _ = grouping_mark(cells)
    return all((number(cell, mark) or 0) % 1 == 0 for cell in cells)


def _has_duration(cells: Row) -> bool:
    readings = (
        [number(c, mark, 1e9) or 0 for c in cells[:: len(cells) // 3]] for mark in ("", ",.")
    )
    return any(abs(end - begin - duration) <= 1.01 for begin, end, duration in readings)

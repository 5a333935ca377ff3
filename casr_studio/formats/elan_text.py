"""ELAN's tab-delimited export: tier, perhaps participant, begin, end, perhaps duration, value."""

import re
from dataclasses import replace
from itertools import takewhile

from casr_studio.formats import segments
from casr_studio.formats.ranges import first_data_row, mostly_differ, title_notes
from casr_studio.formats.sheet import Sheet
from casr_studio.formats.source import Source
from casr_studio.formats.table import Row
from casr_studio.formats.times import is_time, number


def read(source: Source) -> list[Sheet] | None:
    found = {}
    for split, rows in source.openings:
        layouts = [None if split == " " else _layout(row) for row in rows]
        first = first_data_row([layout is not None for layout in layouts])
        if first is not None and mostly_differ(rows):
            found[split] = (split, rows[:first], rows[first:], min(filter(None, layouts)))
    if (chosen := source.only(found)) is None:
        return None
    split, titles, rows, (begin, times) = chosen
    # Each time may be written in several forms, side by side.
    parts = 3 if times % 3 == 0 and _has_duration(rows[0][begin : begin + times]) else 2
    if times % parts:
        return None
    end = begin + times // parts
    whole = all(re.fullmatch(r"\d*", row[begin].strip()) for row in rows if len(row) > begin)
    # Other tools' tables look alike, but only ELAN's have a participant or a duration.
    unit = "" if (begin, times) == (1, 2) else "(ms)" if whole else "(s)"
    if source.options.unit:
        unit = ""
    header = ["tier", "participant"][:begin] + ["duration"] * times + ["label"]
    header[begin], header[end] = f"begin {unit}", f"end {unit}"
    header += [f"column {n + 1}" for n in range(len(header), max(map(len, rows)))]
    table = source.table_from(split, len(titles), header)
    value = begin + times
    named = [[*row[:value], row[value].strip() or row[0], *row[value + 1 :]] for row in table.rows]
    notes = title_notes(source, titles)
    return segments.read_table(source, replace(table, rows=named), notes=notes)


def _layout(row: Row) -> tuple[int, int] | None:
    """Return the first column of times, and how many there are before the value."""
    if len(row) < 4 or is_time(row[0]) or not row[0].strip():
        return None
    begin = 1 if is_time(row[1]) else 2
    times = len(list(takewhile(is_time, row[begin:-1][:12])))
    return (begin, times) if times >= 2 else None


def _has_duration(cells: Row) -> bool:
    begin, end, duration = (number(cell, fps=1e9) or 0 for cell in cells[:: len(cells) // 3])
    return abs(end - begin - duration) <= 1.01

"""Segments without a header: Breakfast's `1-30 SIL`, JIGSAWS's `80 219 G1`, THUMOS and the like."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from casr_studio.core.errors import AmbiguousError, InputError
from casr_studio.core.words import listed
from casr_studio.formats.labels.tables import segments
from casr_studio.formats.labels.tables.units import Numbering
from casr_studio.formats.names import is_media
from casr_studio.formats.parsing.answers import span_columns
from casr_studio.formats.parsing.layout import layout_of
from casr_studio.formats.parsing.source import Source
from casr_studio.formats.parsing.table import Row, Table, is_remark, key_of
from casr_studio.formats.parsing.text import split_lines
from casr_studio.formats.parsing.times import is_time, number
from casr_studio.formats.sheet import Sheet

_TIME = r"(\d[\d:.,]{0,20}\d|\d)"
_RANGE = re.compile(rf"\s*{_TIME}\s*(?:-|–|—|to)\s*{_TIME}(?:\s*[,;:]\s*|\s+)(\S.*)")
_MOST_TITLE_ROWS = 5


class FirstColumnError(AmbiguousError):
    """A table's first column holds `names` that may be labels or videos."""

    names: Sequence[str] = ()


def read(source: Source) -> list[Sheet] | None:
    found = _dashed(source) or _separated(source)
    if found is None:
        _ask_for_columns(source)
        return None
    table, titles = found
    numbering = Numbering()
    labels = set(table.texts(table.find("label")))
    if all(re.fullmatch(r"G\d+", label) for label in labels):
        numbering = Numbering(1, True)  # JIGSAWS, whose files start later than frame 1.
    elif table.header[0] == "label":
        if _starts_with_videos(table):
            return segments.read_class_file(source, table, titles)
        _check_names(source, table)
        sheets = segments.read_table(source, table, notes=titles)
        return [replace(sheet, labels_may_be_videos=True) for sheet in sheets]
    return segments.read_table(source, table, numbering, titles)


def _starts_with_videos(table: Table) -> bool:
    return all(name.startswith("video_") or is_media(name) for name in set(table.texts(0)))


def _check_names(source: Source, table: Table) -> None:
    """Ask about first cells that are listed as videos are: numbered, or one after the other."""
    cells = table.texts(0)
    names = list(dict.fromkeys(cells))
    starts, ends = (np.array(list(map(number, table.cells(c)[:200])), float) for c in (1, 2))
    slack = 0.05 if (starts % 1).any() else 1
    if len(names) > 1 and (abs(starts[1:] - ends[:-1]) <= slack).all():
        return  # One segment follows another, as on one recording's timeline.
    are_grouped = len(names) == sum(1 for _ in groupby(cells))
    are_numbered = all(re.search(r"\d", name) for name in names)
    if are_numbered or are_grouped:
        question = FirstColumnError(
            f"{source.name} does not say whether {listed(names)} are labels or videos.",
            "columns",
            {
                ",".join(segments.LABEL_FIRST): "They are labels",
                ",".join(segments.VIDEO_FIRST): f"They show {segments.class_of(source)!r}",
            },
        )
        question.names = names
        raise question


def _ask_for_columns(source: Source) -> None:
    """Ask about a table that seems to hold starts and ends among other numbers."""
    layout = layout_of(source)
    if layout is None or (pair := span_columns(layout)) is None:
        return
    start, end = pair
    row, choices = layout.sample[0], {}
    for label in layout.texts:
        roles = {start: "start", end: "end", label: "label"}
        header = (roles.get(c) or key_of(heading) for c, heading in enumerate(layout.header))
        choices[",".join(header)] = f"{row[label].strip()!r} runs from {row[start]} to {row[end]}"
    raise AmbiguousError(
        f"{source.name} has no headings that CASR Studio knows for a start and an end.",
        "columns",
        choices,
    )


def title_notes(source: Source, rows: list[Row]) -> list[str]:
    titles = (" ".join(filter(None, row)).strip()[:60] for row in rows)
    return [f"{source.name}: {title!r} was taken for a title." for title in titles]


def first_data_row(rows: list[Row], fits: Sequence[object]) -> int | None:
    """Return where data starts, if a few titles are followed by rows that mostly fit."""
    first = next((i for i, fit in enumerate(fits[: _MOST_TITLE_ROWS + 1]) if fit), None)
    # A label per frame may look like a row, but repeats.
    if first is None or 2 * len(set(map(tuple, rows))) <= len(rows):
        return None
    if 2 * sum(map(bool, fits)) <= sum(not is_remark(row) for row in rows[first:]):
        return None
    # A damaged first row is no title: it is kept, to be refused by its line.
    least = sum(bool(cell.strip()) for cell in rows[first]) - 1
    while first and len(above := rows[first - 1]) == len(rows[first]) and any(map(is_time, above)):
        if sum(bool(cell.strip()) for cell in above) < least:
            break
        first -= 1
    return first


def _dashed(source: Source) -> tuple[Table, list[str]] | None:
    opening = [[line] for line in split_lines(source.head[:8192]) if line.strip()]
    first = first_data_row(opening, [_RANGE.fullmatch(line) for (line,) in opening])
    if first is None:
        return None
    while first and re.search(r"\d\s*-|-\s*\d", opening[first - 1][0][:12]):
        first -= 1
    lines = [(n, line) for n, line in enumerate(source.lines(), 1) if line.strip()]
    rows = []
    for line_number, line in lines[first:]:
        if match := _RANGE.fullmatch(line):
            rows.append((line_number, list(match.groups())))
        elif not line.startswith("#"):
            raise InputError(
                f"{source.name}, line {line_number}: {line[:60]!r} is not a range and a label, "
                "such as '31-150 take_bowl'. Correct or remove it."
            )
    table = Table.of(source.name, ["start", "end", "label"], iter(rows))
    return table, title_notes(source, opening[:first])


def _separated(source: Source) -> tuple[Table, list[str]] | None:
    found = {}
    for split, rows in source.openings:
        headers = [_header_for(row, spaced=split == " ") for row in rows]
        first = first_data_row(rows, headers)
        # Numbers alone, under headings that we do not know, could be anything.
        if first == 0 or (first and not all(is_time(cell) for cell in rows[first] if cell.strip())):
            found[split] = (split, rows[:first], max(filter(None, headers), key=len))
    if (chosen := source.only(found)) is None:
        return None
    split, titles, header = chosen
    table = source.table_from(split, len(titles), header)
    is_headed = bool(titles) and sum(bool(cell.strip()) for cell in titles[-1]) == len(header)
    if not _starts_with_videos(table):
        _check_ends(table, titles[-1] if is_headed else None)
    notes = title_notes(source, titles[:-1] if is_headed else titles)
    if is_headed:
        known = ", ".join(header[:3])
        notes.append(f"{source.name}: the headings {listed(titles[-1][:3])} were read as {known}.")
    return table, notes


def _check_ends(table: Table, headings: Row | None) -> None:
    """Ask if the second times may be durations, since no heading that we know says otherwise."""
    column = table.header.index("start")
    times = [list(map(number, table.cells(c)[:200])) for c in (column, column + 1)]
    known = np.array(times, float).T
    known = known[np.isfinite(known).all(axis=1)]
    known = known[np.argsort(known[:, 0])]
    if not len(known):
        return
    starts, seconds = known.T
    slack = 0.011 + (not (known % 1).any())
    abut = np.isclose(starts[:-1] + seconds[:-1], starts[1:], rtol=0, atol=slack)[starts[:-1] > 0]
    apart = bool((starts[:-1] + seconds[:-1] <= starts[1:] + slack).all())
    meet = len(known) > 1 and bool(np.allclose(seconds[:-1], starts[1:], rtol=0, atol=slack))
    if (seconds < starts).any():
        doubtful = apart or 4 * (seconds < starts).sum() > len(known)
    else:
        doubtful = bool(len(abut) and abut.all()) or (headings is not None and apart and not meet)
    if doubtful:
        start, second = known[-1]
        said = f"headed {headings[column + 1].strip()!r}" if headings else "of second times"
        header = table.header[:3]
        lasting = ["duration" if heading == "end" else heading for heading in header]
        choices = {",".join(lasting): f"The last runs from {start:g} to {start + second:g}"}
        if (seconds < starts).all():
            header[column : column + 2] = "end", "start"
            start, second = second, start
        choices[",".join(header)] = f"The last runs from {start:g} to {second:g}"
        if tuple(header) == segments.LABEL_FIRST:
            choices[",".join(segments.VIDEO_FIRST)] = "The same, and the first column names videos"
        raise AmbiguousError(
            f"{table.file} does not say whether its column {said} holds ends or durations.",
            "columns",
            choices,
        )


def _header_for(row: Row, *, spaced: bool) -> Row | None:
    if len(row) < 3:
        return None
    shape = "".join("t" if is_time(cell) else "w" if cell.strip() else " " for cell in row[:8])
    rest = [f"column {number + 1}" for number in range(3, 0 if spaced else len(row))]
    if shape.startswith("ttw") or (shape.strip() == "ttt" and row[2].strip().isdigit()):
        return ["start", "end", "label", *rest]
    return ["label", "start", "end", *rest] if shape.strip() == "wtt" else None

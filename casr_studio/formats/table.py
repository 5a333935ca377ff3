"""The one reader and writer of tables, as people and spreadsheets save them."""

from __future__ import annotations

import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from casr_studio.core.errors import InputError
from casr_studio.formats.text import write_text

Row = list[str]
Rows = Iterator[tuple[int, Row]]
"""Rows that are not empty, each with its line number."""

SEPARATORS = ("\t", ",", ";", "|", " ")
_MOST_TITLE_ROWS = 200
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]?\d(?:\.\d*)?)")
_SPELLED = re.compile(r"(?:(\d+) ?h ?)?(?:(\d+) ?m(?:in)? ?)?(?:([\d.]+) ?s(?:ecs?|econds?)?)?")
_GROUPED = re.compile(r"-?\d{1,3}(?:([,.' \xa0\u202f’])\d{3})(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
# A spreadsheet runs what starts with one of these signs, and readers trim spaces.
_UNSAFE = re.compile(r"\A'*[=+\-@\s]|\s\Z")


def text_rows(text: str, separator: str, file: str) -> Rows:
    """Split text at a separator; a space stands for any run of white space."""
    lines: Iterable[str] = io.StringIO(text, newline="")
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if row and (row[0].strip() or "".join(row).strip()):
                yield reader.line_num, row
    except csv.Error as error:
        raise InputError(
            f"{file}, line {reader.line_num}: {error}. Look for a quotation mark left open."
        ) from error


def key_of(heading: str) -> str:
    """Reduce a heading to its letters and digits: 'Start (s)' is 'starts'."""
    return re.sub(r"[\W_]", "", heading.casefold())


@dataclass(frozen=True)
class Table:
    """Rows under a header. Columns are asked for by `key_of` their headings."""

    file: str
    header: Row
    rows: list[Row]
    lines: list[int]
    preamble: list[Row]

    @classmethod
    def of(cls, file: str, header: Row, rows: Rows, preamble: Sequence[Row] = ()) -> Table:
        lines, kept = [], []
        for line, row in rows:
            if row == header:
                continue  # Files joined end to end repeat it.
            if len(row) < len(header):
                row += [""] * (len(header) - len(row))
            lines.append(line)
            kept.append(row)
        return cls(file, header, kept, lines, list(preamble))

    @cached_property
    def keys(self) -> list[str]:
        return [key_of(heading) for heading in self.header]

    def find(self, *keys: str) -> int | None:
        """Return the column of the first of these keys that the table has."""
        return next((self.keys.index(key) for key in keys if key in self.keys), None)

    def texts(self, column: int | None) -> list[str]:
        """Return a column's text as its author typed it, or blanks for a missing column."""
        if column is None:
            return [""] * len(self.rows)
        cells = [row[column] for row in self.rows]
        plain = {cell: _unguarded(cell) for cell in set(cells)}
        return [plain[cell] for cell in cells]

    def numbers(self, column: int, blanks: Sequence[float] | None = None) -> list[float]:
        """Read numbers, and clock times as seconds. An empty cell takes its row of `blanks`."""
        cells = [row[column] for row in self.rows]
        try:
            values = list(map(float, cells))
            if math.isfinite(sum(values)):
                return values
        except ValueError:
            pass
        values = []
        for index, cell in enumerate(cells):
            value = number(cell)
            if value is None and blanks is not None and key_of(cell) in ("", "na"):
                value = blanks[index]
            if value is None:
                raise self.error(
                    index,
                    f"{cell.strip()[:40]!r} under {self.header[column].strip()!r} is not a number "
                    "or a time. Write it as 75, 75.5 or 1:15.5.",
                )
            values.append(value)
        return values

    def check_widths(self) -> None:
        """Refuse a row with more cells than headings: its columns have slipped."""
        width = len(self.header)
        for index, row in enumerate(self.rows):
            if len(row) > width and "".join(row[width:]).strip():
                raise self.error(
                    index,
                    f"there are {len(row)} cells under {width} headings. "
                    "Put quotation marks around text or numbers that hold the separator.",
                )

    def error(self, index: int, cause: str) -> InputError:
        return InputError(f"{self.file}, line {self.lines[index]}: {cause}")


def find_table(
    file: str, splittings: Iterable[Rows], is_header: Callable[[list[str]], bool]
) -> Table | None:
    """Find the first row, under any title rows, whose keys `is_header` accepts."""
    for rows in splittings:
        preamble: list[Row] = []
        for _, row in islice(rows, _MOST_TITLE_ROWS):
            if len(row) > 1 and is_header([key_of(cell[:80]) for cell in row]):
                return Table.of(file, row, rows, preamble)
            preamble.append(row)
    return None


def number(cell: str) -> float | None:
    """Read 75.5, 75,5, 1,075.5, 1:15.5, 0:01:15,5 or 1m 15s; a lone comma is a decimal mark."""
    text = cell.strip().lstrip("'").replace("−", "-")
    if len(text) > 40:
        return None
    if (grouped := _GROUPED.fullmatch(text)) and not is_open_to_grouping(text):
        text = text.replace(grouped[1], "")
    text = text.replace(",", ".")
    try:
        if text and (clock := _CLOCK.fullmatch(text) or _SPELLED.fullmatch(text.lower())):
            hours, minutes, seconds = (float(part or 0) for part in clock.groups())
            return 3600 * hours + 60 * minutes + seconds
        value = float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def is_open_to_grouping(cell: str) -> bool:
    """Tell whether a cell such as 1,250 or 1.250 could be a fraction or a whole number."""
    return re.fullmatch(r"-?\d{1,3}[.,]\d{3}", cell.strip()) is not None


def guarded(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run, or a reader trim."""
    return f"'{text}" if _UNSAFE.search(text) else text


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _UNSAFE.search(cell[1:]) else cell.strip()


def write_table(path: Path, rows: Iterable[Sequence[object]], separator: str = ",") -> None:
    """Write rows, whose text stays text in a spreadsheet."""
    buffer = io.StringIO()
    # The writer quotes a carriage return only if its own line end has one.
    csv.writer(buffer, delimiter=separator, lineterminator="\r\n").writerows(
        [guarded(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    text = buffer.getvalue()
    # Excel takes a file for UTF-8 only if it starts with the mark.
    write_text(path, text, "utf-8" if text.isascii() else "utf-8-sig")

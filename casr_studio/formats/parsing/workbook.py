"""Rows of an Excel workbook."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from casr_studio.core.errors import InputError
from casr_studio.core.files import replacing
from casr_studio.formats.parsing.markup import walk_markup
from casr_studio.formats.parsing.table import MOST_CELLS, Row, guarded, unguarded
from casr_studio.formats.parsing.text import check_size
from casr_studio.formats.parsing.times import clock

MOST_ROWS = 1_048_576
MOST_CELL_CHARACTERS = 32_767
_MOST_COLUMNS = 16_384
_DATE, _MINUTES, _SECONDS = "d-m-y", "h:mm", "h:mm:ss"
_BUILT_IN_FORMATS = {
    **dict.fromkeys(("14", "15", "16", "17", "22"), _DATE),
    **dict.fromkeys(("18", "20"), _MINUTES),
    **dict.fromkeys(("19", "21", "45", "46", "47"), _SECONDS),
}


def read_workbook(data: bytes, path: Path) -> dict[str, list[tuple[int, Row]]]:
    """Return the numbered rows of each worksheet that has any, as text.

    The parts are read directly: openpyxl takes several times as long, and has no limits.
    """
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_size(path, sum(member.file_size for member in archive.infolist()))
        parts = {name: archive.read(name) for name in archive.namelist()}

    def listed(part: str) -> list[tuple[str, dict[str, str], list[str]]]:
        found: list[tuple[str, dict[str, str], list[str]]] = []

        def keep(tag: str, attributes: dict[str, str]) -> list[str]:
            if len(found) > 2 * MOST_ROWS:
                raise InputError(
                    f"{path.name} has more than {MOST_ROWS:,} texts or styles. Split it."
                )
            found.append((tag.rpartition(":")[2], attributes, []))
            return found[-1][2]

        walk_markup(parts.get(f"xl/{part}", b"<none/>"), path.name, keep)
        return found

    strings, phonetic = [], False
    for tag, _, text in listed("sharedStrings.xml"):
        if tag == "si":
            strings.append("")
        elif tag == "t" and not phonetic:
            strings[-1] += "".join(text)
        phonetic = tag == "rPh"

    codes, styles, in_cells = dict(_BUILT_IN_FORMATS), [], False
    for tag, attributes, _ in listed("styles.xml"):
        in_cells |= tag == "cellXfs"
        if tag == "numFmt":
            codes[attributes["numFmtId"]] = _time_format(attributes["formatCode"])
        elif tag == "xf" and in_cells:
            styles.append(codes.get(attributes.get("numFmtId", ""), ""))
    formats = {str(index): style for index, style in enumerate(styles) if style}

    targets = {a.get("Id"): a.get("Target", "") for _, a, _ in listed("_rels/workbook.xml.rels")}
    sheets = [attributes for tag, attributes, _ in listed("workbook.xml") if tag == "sheet"]
    if not sheets:
        raise InputError(
            f"{path.name} is an archive, but no .xlsx workbook. Save it as .xlsx or CSV."
        )
    worksheets = {}
    for sheet in sheets:
        link = next(value for key, value in sheet.items() if key.endswith(":id"))
        # Each part is read once, however many sheets name it.
        part = parts.pop(posixpath.join("xl", targets[link]).lstrip("/"))
        worksheets[sheet["name"]] = _rows(part, path, strings, formats)
    return {title: rows for title, rows in worksheets.items() if rows}


def _time_format(code: str) -> str:
    letters = re.sub(r'"[^"]*"|\\.|\[[^\]]{3,}\]', "", code.lower())
    if "y" in letters or "d" in letters:
        return _DATE
    return _SECONDS if "s" in letters else _MINUTES if "h" in letters else ""


def _rows(
    part: bytes, path: Path, strings: list[str], formats: dict[str, str]
) -> list[tuple[int, Row]]:
    rows: list[tuple[int, Row]] = []
    cells: list[tuple[dict[str, str], list[str]]] = []
    line = count = 0

    def finish_row() -> None:
        nonlocal count
        row: Row = []
        for attributes, pieces in cells:
            if pieces:
                text, kind = "".join(pieces), attributes.get("t", "n")
                if kind == "s":
                    text = strings[int(text)]
                elif kind == "n":
                    text = _shown(text, formats.get(attributes.get("s", ""), ""))
                row += [""] * (_column(attributes.get("r", "").rstrip("0123456789")) - len(row))
                row.append(text)
        count += len(row)
        if count > MOST_CELLS:
            raise InputError(f"{path.name} has more than {MOST_CELLS:,} cells. Split it.")
        if "".join(row).strip():
            rows.append((line, row))
        cells.clear()

    def on_element(tag: str, attributes: dict[str, str]) -> list[str] | None:
        nonlocal line
        tag = tag if len(tag) < 3 else tag.rpartition(":")[2]
        if tag == "c":
            cells.append((attributes, []))
            if len(cells) > _MOST_COLUMNS:
                raise ValueError(f"row {line} has more than {_MOST_COLUMNS:,} cells")
        elif tag in ("v", "t") and cells:
            return cells[-1][1]
        elif tag == "row":
            finish_row()
            line = int(attributes.get("r", line + 1))
            if line > MOST_ROWS:
                raise ValueError(f"it has more than {MOST_ROWS:,} rows")
        return None

    walk_markup(part, path.name, on_element)
    finish_row()
    return rows


@cache
def _column(letters: str) -> int:
    return sum(26**place * (ord(c) - 64) for place, c in enumerate(letters[:-4:-1])) - 1


def _shown(value: str, time_format: str) -> str:
    if not time_format:
        # Unlike the text 1.250, this number cannot mean 1,250.
        return f"{value}0" if value[-4:-3] == "." else value
    if time_format == _DATE:
        return f"a date (day {value})"
    text = clock(float(value) * 86400)
    # Excel stores a typed 1:30 as an hour and a half, but still shows 1:30.
    return text if time_format == _SECONDS else text[:-7]


def write_workbook(path: Path, rows: Iterable[Sequence[object]]) -> None:
    """Write rows, whose text is stored as text and never as a formula."""
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Segments")
    sheet.freeze_panes = "A2"
    for column in "ABCDEFG":
        sheet.column_dimensions[column].width = 16

    def text_cell(text: str) -> Any:
        cell = openpyxl.cell.WriteOnlyCell(
            sheet, text if unguarded(text) == text else guarded(text)
        )
        if cell.data_type != "s":
            cell.data_type, cell.quotePrefix = "s", True
        return cell

    with replacing(path) as draft, draft.open("wb") as file:
        for row in rows:
            sheet.append([text_cell(cell) if isinstance(cell, str) else cell for cell in row])
        book.save(file)

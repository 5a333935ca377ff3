"""Rows of an Excel workbook."""

import datetime
import io
import warnings
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from casr_studio.core.errors import InputError
from casr_studio.core.files import replacing
from casr_studio.formats.markup import walk_markup
from casr_studio.formats.table import MOST_CELLS, Row, guarded, unguarded
from casr_studio.formats.text import check_size
from casr_studio.formats.times import clock

MOST_ROWS = 1_048_576
MOST_CELL_CHARACTERS = 32_767


def read_workbook(data: bytes, path: Path) -> dict[str, list[tuple[int, Row]]]:
    """Return the numbered rows of each worksheet that has any, as text."""
    import openpyxl

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_size(path, sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            if name.endswith((".xml", ".rels")):
                walk_markup(archive.read(name), path.name)
    worksheets: dict[str, list[tuple[int, Row]]] = {}
    cells = 0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About styles and extensions, which hold no labels.
        for sheet in openpyxl.load_workbook(io.BytesIO(data), True, data_only=True).worksheets:
            sheet.reset_dimensions()
            for line, row in enumerate(sheet.iter_rows(), 1):
                cells += len(row)
                if cells > MOST_CELLS or line > MOST_ROWS:
                    raise InputError(f"{path.name} has more than {MOST_CELLS:,} cells. Split it.")
                if "".join(texts := [_shown(cell) for cell in row]).strip():
                    worksheets.setdefault(sheet.title, []).append((line, texts))
    return worksheets


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        text = clock(value.total_seconds())
        # Excel stores a typed 1:30 as an hour and a half, but still shows 1:30.
        return text if "s" in cell.number_format.lower() else text[:-7]
    if isinstance(value, float) and len(text := repr(value)) - text.find(".") == 4:
        return f"{text}0"  # Unlike the text 1.250, this number cannot mean 1,250.
    return "" if value is None else str(value)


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

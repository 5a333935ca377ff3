"""Rows of an Excel or OpenDocument workbook."""

import datetime
import io
import warnings
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from casr_studio.core.errors import InputError
from casr_studio.core.files import replacing
from casr_studio.formats.parsing.table import MOST_CELLS, Row, guarded, unguarded
from casr_studio.formats.parsing.text import check_size, read_bytes
from casr_studio.formats.parsing.times import clock

MOST_ROWS = 1_048_576
MOST_CELL_CHARACTERS = 32_767
WORKBOOK_SIGNATURES = (b"PK\3\4", b"\xd0\xcf\x11\xe0")


def read_workbook(path: Path) -> dict[str, list[tuple[int, Row]]]:
    """Return the numbered rows of each worksheet that has any, as text."""
    from python_calamine import CalamineError, CalamineWorkbook

    data = read_bytes(path)
    if data.startswith(WORKBOOK_SIGNATURES[0]):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_size(path, sum(member.file_size for member in archive.infolist()))
    worksheets = {}
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for title in book.sheet_names:
            sheet = book.get_sheet_by_name(title, load_merged_cells=False)
            if sheet.height * sheet.width > MOST_CELLS:
                raise InputError(f"{path.name} has more than {MOST_CELLS:,} cells. Split it.")
            top, left = sheet.start or (0, 0)
            cells: list[list[Any]] = sheet.to_python(preserve_errors=True)
            rows = [[_shown(cell) for cell in row] for row in cells]
            if _seem_typed(cells) and data.startswith(WORKBOOK_SIGNATURES[0]):
                _drop_hidden_seconds(rows, data, title, top, left)
            worksheets[title] = [(n, row) for n, row in enumerate(rows, top + 1) if _trimmed(row)]
    except CalamineError as error:
        raise InputError(
            f"{path.name} cannot be read as a workbook ({str(error)[:160]}). "
            "Save it again as .xlsx or CSV."
        ) from error
    return {title: rows for title, rows in worksheets.items() if rows}


def _shown(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float | int):
        if cell % 1 == 0 and abs(cell) < 1e15:
            return str(int(cell))
        text = repr(cell)
        # Unlike the text 1.250, this number cannot mean 1,250.
        return f"{text}0" if text[-4:-3] == "." and "e" not in text else text
    if isinstance(cell, datetime.time):
        return cell.isoformat("milliseconds")
    if isinstance(cell, datetime.timedelta):
        return clock(cell.total_seconds())
    return f"a date ({cell})" if isinstance(cell, datetime.date) else cell.value


def _trimmed(row: Row) -> Row:
    while row and not row[-1].strip():
        row.pop()
    return row


def _seem_typed(cells: list[list[Any]]) -> bool:
    """Excel stores a typed 1:30 as an hour and a half, so such times are whole minutes."""
    times = [cell for row in cells[:200] for cell in row if isinstance(cell, datetime.time)]
    return 2 * sum(not time.second and not time.microsecond for time in times) > len(times)


def _drop_hidden_seconds(rows: list[Row], data: bytes, title: str, top: int, left: int) -> None:
    """Spell times as the cell shows them. Only openpyxl tells a cell's format."""
    import openpyxl

    with warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        styled = book[title].iter_rows(top + 1, top + len(rows), left + 1, left + len(rows[0]))
        for row, cells in zip(rows, styled, strict=False):
            for column, cell in enumerate(cells):
                if isinstance(cell.value, datetime.time) and "ss" not in cell.number_format.lower():
                    row[column] = cell.value.isoformat("minutes")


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

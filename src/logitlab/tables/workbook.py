"""Reading a sheet of an Excel or OpenDocument workbook."""

import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from ..base import limits
from ..base.errors import LogitlabError, first_line
from ..base.wording import listing, suggest
from .cells import Cells, Reading
from .layout import SAMPLE_ROWS, find_layout, is_empty


def read_workbook(path: Path, reading: Reading) -> Cells:
    if zipfile.is_zipfile(path):
        _check_size(path)
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            name, notes = _choose_sheet(book, reading)
            sheet = book.get_sheet_by_name(name)
            top = sheet.start[0] + 1 if sheet.start else 1
            rows = list(enumerate(sheet.to_python(), top))
    except CalamineError as error:
        raise LogitlabError(f"The file is not a readable workbook: {first_line(error)}") from None
    layout = find_layout([(n, list(map(_text, row))) for n, row in rows[:SAMPLE_ROWS]], reading)
    data = [(n, row) for n, row in rows if n >= layout.first_line and not _is_empty(row)]
    data = data[: max(0, len(data) - reading.footer)]
    columns = [_column([row[i] for _, row in data]) for i in range(len(layout.names))]
    places = np.array([n for n, _ in data], int)
    table = pa.table(columns, layout.names)
    return Cells(table, places, reading, unnamed=layout.unnamed, notes=notes + layout.notes)


def _choose_sheet(book: CalamineWorkbook, reading: Reading) -> tuple[str, tuple[str, ...]]:
    names = book.sheet_names
    if reading.sheet is not None:
        by_choice = {str(n): name for n, name in enumerate(names, 1)} | {
            n.lower(): n for n in names
        }
        if reading.sheet.lower() not in by_choice:
            raise LogitlabError(
                f"There is no sheet {reading.sheet!r}. {suggest(reading.sheet, names)}"
            )
        return by_choice[reading.sheet.lower()], ()
    if not names:
        raise LogitlabError("The workbook has no sheets.")
    if len(names) == 1:
        return names[0], ()
    sheets = map(book.get_sheet_by_name, names)
    name = next((s.name for s in sheets if s.width > 1 and s.height > 1), names[0])
    others = listing(repr(other) for other in names if other != name)
    return name, (f"Read the sheet {name!r}; {reading.flag}sheet can pick {others}.",)


def _check_size(path: Path) -> None:
    """Sheets are loaded as full grids, so one far-off cell can ask for any amount of memory."""
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(entry.file_size for entry in archive.infolist())
        limits.check_unpacking(path.stat().st_size, unpacked)
        limits.check_memory(2 * unpacked, "The workbook")
        for name in archive.namelist():
            if re.search(r"worksheets/[^/]+\.xml$", name):
                xml = archive.read(name)
                rows = max(map(int, re.findall(rb'<row [^>]*?r="(\d{1,9})', xml)), default=0)
                letters = set(re.findall(rb'<c [^>]*?r="([A-Z]{1,5})\d+"[^>/]*>', xml))
                width = max((_column_number(text) for text in letters), default=0)
                limits.check_memory(64 * rows * width, f"A sheet of {rows:,} x {width:,} cells")


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))


def _is_empty(row: list[Any]) -> bool:
    return all(isinstance(cell, str) for cell in row) and is_empty(row)


def _text(cell: Any) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _column(cells: list[Any]) -> pa.Array:
    if all(type(cell) in (float, int) or cell == "" for cell in cells):
        numbers = [None if cell == "" else float(cell) for cell in cells]
        whole = all(n is None or (n.is_integer() and abs(n) < 2**53) for n in numbers)
        return pa.array(numbers, pa.float64()).cast(pa.int64() if whole else pa.float64())
    return pa.array([_text(cell) or None for cell in cells], pa.string())

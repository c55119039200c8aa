"""Reading a sheet of an Excel or OpenDocument workbook."""

import re
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from ..base import limits
from ..base.errors import LogitlabError
from ..base.wording import counted, listing, suggest
from .cells import Cells, Reading, match_names
from .layout import SAMPLE_ROWS, Row, find_layout, is_empty


def read_workbook(path: Path, reading: Reading) -> Cells:
    """Empty rows are kept, as rows of nulls."""
    if zipfile.is_zipfile(path):
        _check_size(path)
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        name, notes = _choose_sheet(book, reading)
        sheet = _sheet(book, name)
        rows, merges = _rows_of(*sheet)
    layout = find_layout(_sample(rows), reading)
    data = [(n, row) for n, row in rows if n >= layout.first_line]
    filled = [at for at, (_, row) in enumerate(data) if not _is_empty(row)]
    data = data[: filled[-reading.footer - 1] + 1] if len(filled) > reading.footer else []
    columns = [_column([row[i] for _, row in data]) for i in range(len(layout.names))]
    places = np.array([n for n, _ in data], int)
    if merges:
        notes += (f"Filled {counted(merges, 'range')} of merged cells.",)
    table, notes = pa.table(columns, layout.names), notes + layout.notes
    return Cells(table, places, places, reading, shown="point", unnamed=layout.unnamed, notes=notes)


def _sheet(book: CalamineWorkbook, name: str) -> tuple[CalamineSheet, list[Any]]:
    """With its ranges of merged cells, which the library cannot give for OpenDocument."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False), []
    return sheet, sheet.merged_cell_ranges


def _rows_of(
    sheet: CalamineSheet, ranges: list[Any], most: int | None = None
) -> tuple[list[Any], int]:
    """Numbered rows in which each merged cell fills its range, and how many did."""
    top, left = sheet.start or (0, 0)
    grid, merges = sheet.to_python(nrows=most), 0
    for (first_row, first), (last_row, last) in ranges:
        covered = grid[first_row - top : last_row - top + 1] if first_row >= top else []
        if not covered or not 0 <= first - left < len(covered[0]):
            continue
        is_title = last > first and sum(cell != "" for cell in covered[0]) == 1
        value, span = covered[0][first - left], slice(first - left, last - left + 1)
        for row in () if is_title else covered:
            row[span] = [value] * len(row[span])
        merges += not is_title
    return list(enumerate(grid, top + 1)), merges


def _sample(rows: Sequence[tuple[int, list[Any]]]) -> list[Row]:
    return [(number, list(map(_text, row))) for number, row in rows[:SAMPLE_ROWS]]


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
    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    name = max(visible or names, key=lambda name: _merit(*_sheet(book, name), reading))
    others = listing(repr(other) for other in names if other != name)
    return name, (f"Read the sheet {name!r}; {reading.flag}sheet can pick {others}.",)


def _merit(sheet: CalamineSheet, ranges: list[Any], reading: Reading) -> tuple[int, ...]:
    """The wanted names in its header, and whether it holds a table and more than a summary."""
    try:  # with no hint of the names, since a codebook lists them too
        sample = _sample(_rows_of(sheet, ranges, SAMPLE_ROWS)[0])
        layout = find_layout(sample, replace(reading, expected=()))
    except LogitlabError:
        return (0,)
    heading = [cell for line, cells in sample if line < layout.first_line for cell in cells]
    names = list(dict.fromkeys([*layout.names, *heading]))
    return len(match_names(reading.expected, names)), sheet.width > 1, sheet.height > 15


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

"""Rows of a sheet or a text file that are not data."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import Mask
from ..base.errors import LogitlabError
from .cells import Cells, is_text

_TOTALS = (
    "total",
    "totals",
    "grand total",
    "subtotal",
    "sum",
    "summe",
    "gesamt",
    "mean",
    "average",
)


def blank_cells(column: pa.ChunkedArray) -> Mask:
    if is_text(column):
        return pc.utf8_is_space(column).fill_null(True).to_numpy()
    return column.is_null().to_numpy()


def without_filler(chunks: Iterator[Cells]) -> Iterator[Cells]:
    """Number the rows, drop those with nothing in them, and refuse a last row of totals."""
    last, done = None, 0
    for cells in chunks:
        count = cells.table.num_rows
        cells = replace(cells, positions=np.arange(done, done + count) + 1)
        done += count
        # In a table of one column, an empty row is a missing value.
        empty = np.full(count, len(cells.names) > 1)
        for column in cells.table.itercolumns():
            if not (empty := empty & blank_cells(column)).any():
                break
        if not empty.all():
            if last:
                yield last
            last = cells.keep(~empty) if empty.any() else cells
    if last:
        _refuse_totals(last)
        yield last


def _refuse_totals(cells: Cells) -> None:
    filled = (name for name in cells.names if not blank_cells(cells.table[name][-1:])[0])
    name = next(filled, cells.names[0])
    column = cells.table[name]
    word = str(column[-1].as_py())
    is_total = word.lower().strip(" :") in _TOTALS
    if is_total and len(column) > 1 and pc.sum(pc.equal(column, word)).as_py() == 1:
        raise LogitlabError(
            f"{cells.place(-1, name)}: {word!r} looks like a row of totals. Delete it, or set "
            f"{cells.reading.flag}footer=1."
        )

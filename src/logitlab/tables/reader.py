"""The one reader: any supported source, in chunks or whole."""

import itertools
import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ..base import memory
from ..base.errors import LogitlabError
from .cells import Cells, Reading, cells_from_frame, empty_rows_note
from .filler import blank_cells
from .formats import read_any_format
from .spelling import shown_mark

type Source = str | Path | pd.DataFrame  # "-" is standard input


def read_chunks(source: Source, reading: Reading) -> Iterator[Cells]:
    """At least one chunk, each with at least one row."""
    chunks = (cells for cells in _read_source(source, reading) if cells.table.num_rows)
    first = next(chunks, None)
    if first is None:
        raise LogitlabError("The table has no rows.")
    shown = shown_mark(first.table)
    # Where points are usual, commas in one column are too little to decide another by.
    decimal = reading.decimal or (
        None if (shown, first.decimal) == ("comma", "point") else shown or first.decimal
    )
    for cells in itertools.chain([first], chunks):
        yield replace(cells, decimal=decimal, shown=shown or first.shown)


def read_cells(source: Source, reading: Reading) -> Cells:
    """All of them at once. What memory cannot hold is on disk."""
    chunks, moved = list[Cells](), 0
    for cells in read_chunks(source, reading):
        chunks.append(cells)
        if memory.must_spill(cells.table.nbytes):  # the earlier ones too, to make room for work
            chunks[moved:], moved = map(_kept, chunks[moved:]), len(chunks)
    table = pa.concat_tables([cells.table for cells in chunks])
    empty = [name for name in chunks[0].unnamed if blank_cells(table[name]).all()]
    places, positions = memory.empty((2, table.num_rows), np.int64)
    np.concatenate([cells.places for cells in chunks], out=places)
    np.concatenate([cells.positions for cells in chunks], out=positions)
    notes = (*chunks[0].notes, *empty_rows_note(len(positions), positions[-1]))
    table = table.drop_columns(empty)
    return replace(chunks[0], table=table, places=places, positions=positions, notes=notes)


def _kept(cells: Cells) -> Cells:
    places, positions = memory.kept(cells.places), memory.kept(cells.positions)
    return replace(cells, table=memory.kept_table(cells.table), places=places, positions=positions)


def _read_source(source: Source, reading: Reading) -> Iterator[Cells]:
    if isinstance(source, pd.DataFrame):
        yield cells_from_frame(source, reading)
        return
    path = Path(source).expanduser()
    if source != "-" and not path.exists():
        raise LogitlabError(f"There is no file {source} (looked for {path.absolute()}).")
    if source != "-" and (path.is_file() or path.is_dir()):
        yield from read_any_format(path, reading, path.name)
        return
    with tempfile.TemporaryDirectory() as folder:  # a pipe can be read only once
        copy = Path(folder, "input")
        with copy.open("wb") as file:
            shutil.copyfileobj(sys.stdin.buffer if source == "-" else path.open("rb"), file)
        yield from read_any_format(copy, reading, "the input")

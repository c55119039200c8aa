"""The one reader: any supported source, in chunks or whole."""

import itertools
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..base import limits
from ..base.errors import LogitlabError, first_line
from .cells import Cells, Reading, cells_from_frame, is_text, name_columns
from .numbers import shown_mark

Source: TypeAlias = str | Path | pd.DataFrame  # "-" is standard input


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
        yield replace(cells, decimal=decimal)


def read_cells(source: Source, reading: Reading) -> Cells:
    chunks, size = [], 0
    for cells in read_chunks(source, reading):
        chunks.append(cells)
        size += cells.table.get_total_buffer_size()
        limits.check_memory(size, "The table")
    table = pa.concat_tables([cells.table for cells in chunks])
    empty = [name for name in chunks[0].unnamed if _blank(table[name]).all()]
    places = np.concatenate([cells.places for cells in chunks])
    return replace(chunks[0], table=table.drop_columns(empty), places=places)


def _read_source(source: Source, reading: Reading) -> Iterator[Cells]:
    if isinstance(source, pd.DataFrame):
        yield cells_from_frame(source, reading)
        return
    path = Path(source).expanduser()
    if source != "-" and (not path.exists() or path.is_dir()):
        raise LogitlabError(f"There is no file {source} (looked for {path.absolute()}).")
    if source != "-" and path.is_file():
        yield from _read_file(path, reading)
        return
    with tempfile.TemporaryDirectory() as folder:  # a pipe can be read only once
        copy = Path(folder, "input")
        with copy.open("wb") as file:
            shutil.copyfileobj(sys.stdin.buffer if source == "-" else path.open("rb"), file)
        yield from _read_file(copy, reading)


def _read_file(path: Path, reading: Reading) -> Iterator[Cells]:
    try:
        with path.open("rb") as file:
            magic = file.read(4)
        if magic == b"PAR1":
            yield from _read_parquet(path, reading)
        elif magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            from .workbook import read_workbook

            yield from _without_filler(iter([read_workbook(path, reading)]))
        else:
            from .delimited import read_delimited

            yield from _without_filler(read_delimited(path, magic[:2] == b"\x1f\x8b", reading))
    except (UnicodeError, LookupError) as error:
        raise LogitlabError(
            f"Cannot read {path.name} as text ({first_line(error)}). Set {reading.flag}encoding."
        ) from None
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, pa.ArrowException) as error:
        raise LogitlabError(f"Cannot read {path.name}: {first_line(error)}") from None


def _read_parquet(path: Path, reading: Reading) -> Iterator[Cells]:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        names, unnamed = name_columns(file.schema_arrow.names)
        done = 0
        for batch in file.iter_batches(max(1_000, 2_000_000 // max(1, len(names)))):
            batch.validate(full=True)
            places = np.arange(done, done := done + batch.num_rows) + 1
            yield Cells(pa.table(batch.columns, names), places, reading, unnamed=unnamed)


def _blank(column: pa.ChunkedArray) -> np.ndarray:
    if is_text(column):
        return pc.utf8_is_space(column).fill_null(True).to_numpy()
    return column.is_null().to_numpy()


def _without_filler(chunks: Iterator[Cells]) -> Iterator[Cells]:
    """Drop rows with nothing in them, and refuse a last row of totals."""
    last = None
    for cells in chunks:
        empty = np.ones(cells.table.num_rows, bool)
        for column in cells.table.itercolumns():
            if not (empty := empty & _blank(column)).any():
                break
        if not empty.all():
            if last:
                yield last
            last = cells.keep(~empty) if empty.any() else cells
    if last:
        _refuse_totals(last)
        yield last


def _refuse_totals(cells: Cells) -> None:
    name = next(name for name in cells.names if not _blank(cells.table[name][-1:])[0])
    column = cells.table[name]
    word = str(column[-1].as_py())
    is_total = word.lower().strip(" :") in ("total", "totals", "grand total", "sum")
    if is_total and len(column) > 1 and pc.sum(pc.equal(column, word)).as_py() == 1:
        raise LogitlabError(
            f"{cells.place(-1, name)}: {word!r} looks like a row of totals. Delete it, or set "
            f"{cells.reading.flag}footer=1."
        )

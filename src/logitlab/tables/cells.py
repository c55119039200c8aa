"""A table as its source spells it, before any column has a type."""

import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..base import limits, memory
from ..base.arrays import Ints
from ..base.errors import LogitlabError
from ..base.wording import counted, listing, suggest

type Mark = Literal["point", "comma"]
_forgetting = threading.Lock()
NO_HEADER = "No header was found, so the columns are column_1, column_2 and so on."


@dataclass(frozen=True)
class Reading:
    """The user's word on how a file is spelt; None is found from the file."""

    separator: str | None = None
    decimal: Mark | None = None
    encoding: str | None = None
    header: int | tuple[int, ...] | None = None  # its lines
    footer: int = 0
    sheet: str | None = None
    day_first: bool | None = None
    blanks: tuple[str, ...] = ()
    expected: tuple[str, ...] = ()  # names that the header probably holds
    flag: str = "dataset."  # what stands before a setting's name where this user types it


@dataclass
class Cells:
    table: pa.Table
    places: Ints  # each row's number in its source, for messages
    positions: Ints  # and among the rows of data, from 1, counting the empty ones too
    reading: Reading
    unit: str = "row"  # what `places` count
    decimal: Mark | None = "point"  # the mark of a column that does not show its own
    shown: Mark | None = None  # the mark that the numeric columns show
    unnamed: frozenset[str] = frozenset()  # columns named by their position
    notes: tuple[str, ...] = ()

    @cached_property
    def names(self) -> list[str]:
        return self.table.column_names

    def place(self, row: int, column: str) -> str:
        return f"{self.unit.capitalize()} {self.places[row]}, column {column!r}"

    def take(self, rows: Ints) -> Cells:
        """`rows` must rise. Arrow's own `take` would first copy each column into one piece."""
        batches = self.table.to_batches()
        starts = np.cumsum([0, *(batch.num_rows for batch in batches)])
        parts = np.split(rows, rows.searchsorted(starts[1:-1]))
        taken = (batch.take(part - start) for batch, part, start in zip(batches, parts, starts))
        table = pa.concat_tables(memory.kept_table(pa.table(batch)) for batch in taken)
        places, positions = memory.kept(self.places[rows]), memory.kept(self.positions[rows])
        return replace(self, table=table, places=places, positions=positions)

    def keep(self, rows: Any) -> Cells:
        """Of a chunk, the rows in a slice or under a mask."""
        table = self.table[rows] if isinstance(rows, slice) else self.table.filter(rows)
        return replace(self, table=table, places=self.places[rows], positions=self.positions[rows])

    def forget(self, name: str) -> None:
        """Free a column that has been typed. Its text takes more memory than its values."""
        with _forgetting:
            at = self.table.schema.get_field_index(name)
            self.table = self.table.set_column(at, name, pa.nulls(self.table.num_rows))
        memory.release_unused()


def cells_from_frame(frame: pd.DataFrame, reading: Reading) -> Cells:
    def convert(series: pd.Series) -> pa.Array:
        if isinstance(getattr(series.dtype, "categories", None), pd.IntervalIndex):
            series = series.cat.rename_categories(str)  # from pd.cut; as a CSV would spell them
        try:
            return pa.array(series, from_pandas=True)
        except pa.ArrowException, OverflowError:  # numbers and text in one column
            return pa.array(series.astype(str).where(series.notna(), None), from_pandas=True)

    columns = [convert(series) for _, series in frame.items()]
    return typed_cells(columns, [str(name) for name in frame.columns], reading)


def typed_cells(
    columns: Sequence[pa.Array], header: Sequence[str], reading: Reading, done: int = 0
) -> Cells:
    """From a source that types its own columns, and has given `done` rows already."""
    names, unnamed = name_columns(header)
    # Few of Arrow's functions take views.
    plain = [c.cast(pa.string()) if pa.types.is_string_view(c.type) else c for c in columns]
    table = pa.table(plain, names=names)
    places = np.arange(done, done + table.num_rows) + 1
    return Cells(table, places, places, reading, unnamed=unnamed)


def empty_rows_note(rows: int, last_position: int) -> list[str]:
    return (
        [f"Skipped {counted(last_position - rows, 'empty row')}."] if last_position > rows else []
    )


def name_columns(header: Sequence[str]) -> tuple[list[str], frozenset[str]]:
    """Tidy names, and which of them had to be made up."""
    if len(header) > limits.TABLE_COLUMNS:
        raise LogitlabError(f"The table has over {limits.TABLE_COLUMNS:,} columns, the limit.")
    words = (name.replace("\0", "").split() for name in header)  # Arrow ends a name at a NUL
    given = [unicodedata.normalize("NFC", " ".join(parts)) for parts in words]
    names = [name or f"column_{position}" for position, name in enumerate(given, 1)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise LogitlabError(
            f"The header has {listing(map(repr, repeated))} more than once. Rename."
        )
    return names, frozenset(name for name, text in zip(names, given) if not text)


def loose_name(name: str) -> str:
    return re.sub(r"[\s_.\-]", "", unicodedata.normalize("NFKC", name).casefold())


def match_names(wanted: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """Each wanted name's column: itself, or the only spare one that differs in case or spacing."""
    present = set(names)
    found = {name: name for name in wanted if name in present}
    spare: dict[str, list[str]] = {}
    for name in names if len(found) < len(wanted) else ():
        if name not in found:
            spare.setdefault(loose_name(name), []).append(name)
    missing = [name for name in dict.fromkeys(wanted) if name not in found]
    claims = Counter(map(loose_name, missing))
    for name in missing:
        matches = spare.get(loose_name(name), [])
        if len(matches) == 1 == claims[loose_name(name)]:
            found[name] = matches[0]
    return found


def find_columns(wanted: Sequence[str], names: Sequence[str], setting: str) -> list[str]:
    found = match_names(wanted, names)
    for name in wanted:
        if name not in found:
            raise LogitlabError(f"{setting}: there is no column {name!r}. {suggest(name, names)}")
    return [found[name] for name in wanted]


def is_text(column: pa.ChunkedArray | pa.Array) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if is_text(column):
        return column
    try:
        return pc.cast(column, pa.string())
    except pa.ArrowException:  # lists, records or raw bytes
        return pa.chunked_array(
            [[None if v is None else str(v) for v in column.to_pylist()]], "str"
        )


def distinct_texts(column: pa.ChunkedArray) -> tuple[pa.Array, Ints]:
    """The distinct spellings, and each row's position among them; a null is the empty text."""
    encoded = pc.dictionary_encode(as_text(column).fill_null("")).combine_chunks()
    return encoded.dictionary, encoded.indices.to_numpy()

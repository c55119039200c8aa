"""Writing tables whole or not at all, with text that stays text in a spreadsheet."""

import csv
import io
import itertools
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..base.errors import LogitlabError
from ..base.files import replacing
from .cells import is_text

_NOT_TABLES = (
    ".xlsx", ".xls", ".ods", ".json", ".jsonl", ".gz", ".zip", ".tsv", ".feather", ".dta", ".sav",
    ".db", ".db-journal", ".db-wal", ".sqlite", ".yaml", ".yml", ".py", ".html",
)  # fmt: skip
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER = r"^[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?$|^[+-]$"


def _defused(texts: Any) -> Any:
    """A leading apostrophe stops a spreadsheet from running a cell as a formula."""
    risky = pc.match_substring_regex(texts, _FORMULA)
    if not pc.any(risky).as_py():
        return texts
    risky = pc.and_not(risky, pc.match_substring_regex(texts, _NUMBER))
    return pc.if_else(risky, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)


def _write_csv(tables: Iterable[pa.Table], file: IO[bytes]) -> None:
    for position, table in enumerate(tables):
        if position == 0:
            header = io.StringIO()
            names = _defused(pa.array(table.column_names)).to_pylist()
            csv.writer(header, lineterminator="\n").writerow(names)
            file.write(header.getvalue().encode())
        columns = [_defused(column) if is_text(column) else column for column in table.columns]
        # Arrow quotes either all text or none, and none is easier to read where it is safe.
        quote = any(
            is_text(column) and pc.any(pc.match_substring_regex(column, '[",\r\n]')).as_py()
            for column in columns
        )
        style = "needed" if quote else "none"
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style=style)
        pyarrow.csv.write_csv(pa.table(columns, table.column_names), file, options)


def csv_bytes(columns: dict[str, Sequence[Any]] | pa.Table) -> bytes:
    file = io.BytesIO()
    if isinstance(columns, dict):
        columns = pa.table({k: pa.array(v, from_pandas=True) for k, v in columns.items()})
    _write_csv([columns], file)
    return file.getvalue()


def check_output(path: Path, source: str | None) -> None:
    """Refuse to write over the input, which may be `-`, or over anything that is not a table."""
    target = path.expanduser().resolve()
    if source is not None and _is_within(target, source):
        raise LogitlabError(
            f"{path} is an input. Writing to it would destroy it; name another file."
        )
    suffix = path.suffix.lower()
    if suffix in _NOT_TABLES or (suffix not in (".csv", ".parquet") and _is_binary(target)):
        raise LogitlabError(f"Cannot write {path.name}: name a .csv or .parquet file.")
    if "mlartifacts" in target.parts:
        raise LogitlabError(f"Cannot write {path}: that folder belongs to the store.")
    if not target.parent.is_dir():
        raise LogitlabError(f"Cannot write {path}: there is no folder {path.parent}.")


def _is_within(target: Path, source: str) -> bool:
    with suppress(OSError):  # what does not exist cannot be destroyed
        if source == "-":
            return os.path.samestat(os.fstat(0), target.stat())
        read = Path(source).expanduser().resolve()
        return target.is_relative_to(read) or target.samefile(read)
    return False


def _is_binary(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b"\0" in file.read(4096)


def write_tables(tables: Iterator[pa.Table], path: Path | None) -> None:
    """Write chunks as Parquet or CSV by the path's ending, or as CSV to standard output."""
    if path is None:
        with tempfile.TemporaryFile() as spool:
            _write_csv(tables, spool)
            spool.seek(0)
            shutil.copyfileobj(spool, sys.stdout.buffer)
        return
    with replacing(path) as draft, draft.open("wb") as file:
        if path.suffix.lower() != ".parquet":
            _write_csv(tables, file)
            return
        from pyarrow.parquet import ParquetWriter

        first = next(tables)
        with ParquetWriter(file, first.schema) as writer:
            for table in itertools.chain([first], tables):
                writer.write_table(table)

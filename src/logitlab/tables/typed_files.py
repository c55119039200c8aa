"""Files that type their own columns. Each reader is one call to a library."""

import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..base import limits
from .cells import Cells, Reading, cells_from_frame, typed_cells

_BATCH_CELLS = 2_000_000
_NO_ANSWER = re.compile(r"(?i)refus|n.?t know|no answer|missing|unknown|not appl|inapplic|^n/?a$")


def read_parquet(path: Path, reading: Reading) -> Iterator[Cells]:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        schema = file.schema_arrow
        yield from _from_batches(file.iter_batches(_batch_rows(schema)), schema, reading)


def read_parquet_folder(path: Path, reading: Reading) -> Iterator[Cells]:
    """Folders such as `year=2024/` are columns, and are text until their type is decided."""
    from pyarrow import dataset

    keys = dict.fromkeys(
        part.partition("=")[0]
        for folder in path.rglob("*=*")
        for part in folder.relative_to(path).parts
        if "=" in part and folder.is_dir()
    )
    partitions = dataset.partitioning(pa.schema((key, pa.string()) for key in keys), flavor="hive")
    files = dataset.dataset(path, format="parquet", partitioning=partitions)
    batches = files.to_batches(batch_size=_batch_rows(files.schema), fragment_readahead=1)
    yield from _from_batches(batches, files.schema, reading)


def read_feather(path: Path, reading: Reading) -> Iterator[Cells]:
    from pyarrow.feather import read_table

    table = read_table(path)
    yield from _from_batches(table.to_batches(_batch_rows(table.schema)), table.schema, reading)


def _batch_rows(schema: pa.Schema) -> int:
    return max(1_000, _BATCH_CELLS // max(1, len(schema)))


def _from_batches(
    batches: Iterable[pa.RecordBatch], schema: pa.Schema, reading: Reading
) -> Iterator[Cells]:
    # Parquet keeps only categories of text; pandas notes the others beside the data.
    noted = (schema.pandas_metadata or {}).get("columns", ())
    categories = {c["field_name"] for c in noted if c["pandas_type"] == "categorical"}
    done = 0
    for batch in batches:
        batch.validate(full=True)
        columns = [
            pc.dictionary_encode(column) if name in categories else column
            for name, column in zip(batch.schema.names, batch.columns)
        ]
        yield typed_cells(columns, batch.schema.names, reading, done)
        done += batch.num_rows


def read_json(path: Path, reading: Reading, lines: bool = False) -> Iterator[Cells]:
    limits.check_memory(10 * path.stat().st_size, "The JSON file")
    as_written = {"dtype": False, "convert_axes": False}
    encoding = reading.encoding or "utf-8-sig"
    frame = pd.read_json(
        path, lines=lines, precise_float=True, encoding=encoding, compression=None, **as_written
    )
    yield cells_from_frame(frame, reading)


def read_arff(path: Path, reading: Reading) -> Iterator[Cells]:
    from scipy.io.arff import loadarff

    longest_cell = csv.field_size_limit()  # which scipy lifts for the whole process
    try:
        with path.open(encoding=reading.encoding or "utf-8-sig") as file:
            rows, attributes = loadarff(file)
    finally:
        csv.field_size_limit(longest_cell)
    frame = pd.DataFrame(rows)
    for name in attributes:
        kind, levels = attributes[name]
        if kind == "nominal":
            texts = frame[name].str.decode("ascii")
            frame[name] = pd.Categorical(texts.where(texts != "?"), levels, ordered=True)
    yield cells_from_frame(frame, reading)


def read_statistical(kind: str, path: Path, reading: Reading) -> Iterator[Cells]:
    """SPSS, Stata or SAS."""
    import pyreadstat

    frame, facts = getattr(pyreadstat, f"read_{kind}")(path, encoding=reading.encoding)
    for name, labels in facts.variable_value_labels.items():
        frame[name] = _labelled(frame[name], labels)
    yield cells_from_frame(frame, reading)


def _labelled(codes: pd.Series, labels: dict[Any, str]) -> Any:
    """A category, if the labels are for its answers; else numbers, with refusals missing."""
    no_answer = [code for code, label in labels.items() if _NO_ANSWER.search(str(label))]
    answers = codes.dropna()[~codes.isin(no_answer)]
    if len(no_answer) == len(labels) or answers.isin(labels).mean() < 0.9:
        return codes.mask(codes.isin(no_answer))
    names = {code: labels.get(code, str(code)) for code in sorted(codes.dropna().unique())}
    return pd.Categorical(codes.map(names), list(dict.fromkeys(names.values())), ordered=True)

"""The columns of a table of predictions."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import Floats, Ints
from ..tables.cells import (
    Cells,
    as_text,
    match_names,
)
from .design import softmax
from .fitted import Model
from .terms.term import ByColumn

REASONS = 3


def reason_columns(model: Model, cells: Cells, rows: ByColumn, predicted: Ints) -> dict[str, Any]:
    """The largest contributions: towards the event, or of more classes the predicted one."""
    towards = np.ones_like(predicted) if len(model.classes) == 2 else predicted
    contributions = {
        name: effect.contributions(rows)[towards, np.arange(len(towards))]
        for name, effect in model.effects.items()
    }
    names, sizes = pa.array(list(contributions)), np.array(list(contributions.values()))
    found = match_names(model.sources, cells.names)

    def cell(column: str) -> Any:
        if column in found:
            return as_text(cells.table[found[column]]).cast(pa.string())
        made = rows[column]
        made = made if isinstance(made, pd.Categorical) else made.round(2)
        return pa.array(made, from_pandas=True).cast(pa.string())

    values = [
        pc.binary_join_element_wise(*map(cell, effect.encoder.inputs), ", ")
        for effect in model.effects.values()
    ]
    columns = {}
    for rank, strongest in enumerate(np.argsort(-np.abs(sizes), axis=0)[:REASONS], 1):
        columns[f"reason_{rank}"] = names.take(strongest)
        columns[f"value_{rank}"] = pc.choose(strongest, *values)
        columns[f"push_{rank}"] = np.take_along_axis(sizes, strongest[None], 0)[0].round(4)
    return columns


def prediction_columns(classes: Sequence[str], logits: Floats, predicted: Ints) -> dict[str, Any]:
    probabilities = {f"probability_{name}": row for name, row in zip(classes, softmax(logits))}
    return {"prediction": pa.array(classes).take(predicted), **probabilities}


def with_carried(carried: dict[str, pa.ChunkedArray], columns: dict[str, Any]) -> pa.Table:
    """Put the input's columns first, under other names where the output has taken theirs."""
    table: dict[str, Any] = {}
    for name, column in carried.items():
        while name in columns or name in table:
            name += "_input"
        is_plain = pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type)
        table[name] = column if is_plain else as_text(column)
    return pa.table(table | columns)


def top_rows(tables: Iterator[pa.Table], count: int, by: str) -> pa.Table:
    """The rows with the largest values; ties keep their order."""
    best = None
    for table in tables:
        best = table if best is None else pa.concat_tables([best, table])
        best = best.take(pc.sort_indices(best, [(by, "descending")])[:count])
    return best

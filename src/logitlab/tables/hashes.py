"""Hashes by which runs know that they have the same data. Stored runs carry them."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..base.batching import thinned
from .cells import Cells, as_text
from .labels import level_key, natural_order

_HASHED_ROWS = 200
_HASHED_AT_ONCE = 1 << 15


def hashes_of_columns(cells: Cells) -> tuple[str, ...]:
    """Of every column, so only of a sample of the rows: these tell sources apart."""
    count = cells.table.num_rows
    sample = cells.take(np.arange(0, count, thinned(count, _HASHED_ROWS).step)).table
    columns = (c.cast(pa.int64()) if pa.types.is_timestamp(c.type) else c for c in sample.columns)
    texts = (repr(as_text(column).to_pylist()).encode() for column in columns)
    return tuple(hashlib.sha256(text).hexdigest()[:8] for text in texts)


def in_sorted_order(column: Any) -> Any:
    """A file's own order of its levels is no part of its values."""
    if not isinstance(column, pd.Categorical) or not column.ordered:
        return column
    return column.reorder_categories(
        sorted(column.categories, key=lambda t: natural_order(level_key(t)))
    )


def hash_of(columns: Sequence[object], start: bytes) -> str:
    digest = hashlib.sha256(start)
    for column in columns:
        if isinstance(column, pd.Categorical):
            digest.update(repr([level_key(level) for level in column.categories]).encode())
            digest.update(column.codes.astype("<i4"))
        elif column is not None:
            whole = np.asarray(column)
            for at in range(0, len(whole), _HASHED_AT_ONCE):  # within the cache
                numbers = np.add(whole[at : at + _HASHED_AT_ONCE], 0.0, dtype="<f8")  # no -0
                numbers[np.isnan(numbers)] = np.inf
                digest.update(numbers.data)
    return digest.hexdigest()

"""Sharing NumPy's and Arrow's work on many rows among the cores."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

from .memory import budget

_WORTH_THREADS = 50_000  # rows


def in_threads[S, T](
    function: Callable[[S], T], items: Iterable[S], rows: int, most: int = 8
) -> list[T]:
    """`map`, for work on so many rows that it is mostly done outside Python."""
    if rows < _WORTH_THREADS:
        return list(map(function, items))
    with ThreadPoolExecutor(min(pa.cpu_count(), most)) as pool:
        return list(pool.map(function, items))


def by_column[S, T](
    function: Callable[[S], T], columns: Iterable[S], rows: int, row_bytes: int
) -> list[T]:
    """In as many threads as the memory allows, if each needs so many bytes for a row."""
    return in_threads(function, columns, rows, max(1, int(budget() / row_bytes / max(1, rows))))

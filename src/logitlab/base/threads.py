"""Using the cores: for NumPy's and Arrow's work on separate columns, and not within BLAS."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

import pyarrow as pa

S = TypeVar("S")
T = TypeVar("T")
_WORTH_THREADS = 50_000  # rows
_MOST_THREADS = 8  # each holds a few copies of a column


def in_threads(function: Callable[[S], T], items: Iterable[S], rows: int) -> list[T]:
    """`map`, for work on so many rows that it is mostly done outside Python."""
    if rows < _WORTH_THREADS:
        return list(map(function, items))
    with ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS)) as pool:
        return list(pool.map(function, items))


def one_blas_thread() -> AbstractContextManager[Any]:
    return _blas().limit(limits=1)


@cache
def _blas() -> Any:
    """Finding the libraries takes long. NumPy and scipy each load their own."""
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")

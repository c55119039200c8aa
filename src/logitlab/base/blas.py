"""Keeping BLAS to one thread."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any


def one_blas_thread() -> AbstractContextManager[Any]:
    return _blas().limit(limits=1)


@cache
def _blas() -> Any:
    """Finding the libraries takes long. NumPy and scipy each load their own."""
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")

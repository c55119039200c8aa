"""From a user's arrays to the solver's matrix and labels."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import scipy.sparse
import torch
from sklearn.utils import assert_all_finite
from sklearn.utils.multiclass import check_classification_targets

from ..base.arrays import Floats
from .cores import threads_over_rows
from .devices import choose_device
from .matrix import Matrix
from .sparse import SparseMatrix

SPARSE = ("csr", "csc")
_MOST_CODES = 40  # in a row; each takes a call of its own


def matrix_of(X: Any) -> tuple[Matrix | SparseMatrix, Floats]:
    """With what has been subtracted from each column."""
    matrix, shift = _sparse_matrix(X) if scipy.sparse.issparse(X) else _dense_matrix(X)
    return matrix.compact() if isinstance(matrix, Matrix) else matrix, shift


def device_for(matrix: Matrix | SparseMatrix, wanted: str, outputs: int) -> torch.device:
    if isinstance(matrix, Matrix):
        return choose_device(wanted, len(matrix.dense) * matrix.row_cells, outputs)
    choose_device(wanted)  # which refuses a GPU that is not there
    return torch.device("cpu")


@contextmanager
def fitting(X: Any) -> Iterator[None]:
    """On all cores. A value that is not finite shows in the first pass, which saves looking."""
    try:
        with threads_over_rows(), np.errstate(all="ignore"):
            yield
    except FloatingPointError:
        assert_all_finite(X, input_name="X")
        raise ValueError("X holds values so large that the loss overflows.") from None


def encode_labels(y: Any) -> tuple[Any, Any]:
    if y.dtype.kind in "iub" and y.min() >= 0 and y.max() < 10_000:  # no need to sort these
        present = np.bincount(y) > 0
        classes = np.flatnonzero(present).astype(y.dtype)
        labels = y.astype(np.int64) if present.all() else (present.cumsum() - 1)[y.astype(np.int64)]
    else:
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError("y has only one class, and a classifier needs two.")
    return classes, labels


def _tensor(array: Any) -> torch.Tensor:
    with warnings.catch_warnings(action="ignore"):  # it may be read-only; nothing writes to it
        return torch.from_numpy(array if min(array.strides) >= 0 else array.copy())


def _dense_matrix(X: Floats) -> tuple[Matrix, Floats]:
    """X itself, unless a column sits so far from zero that rounding would drown its spread."""
    sample = X[:: 1 + len(X) // min(256, 16 + 100_000 // X.shape[1])]
    with np.errstate(all="ignore"):
        mean, spread = sample.mean(axis=0), sample.std(axis=0)
    is_far = np.isfinite(mean) & (np.abs(mean) > 1e3 * np.where(spread > 0, spread, 1))
    shift = np.where(is_far, mean, 0)
    return Matrix(_tensor(X - shift if shift.any() else X)), shift


def _sparse_matrix(X: Any) -> tuple[Matrix | SparseMatrix, Floats]:
    """Dense only where that takes at most twice the memory, and as codes if it is one-hot."""
    (rows, width), no_shift = X.shape, np.zeros(X.shape[1])
    if 3 * X.nnz > rows * width and not (X.data == 1).all():
        return _dense_matrix(X.toarray())
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    slots = X.nnz // rows
    is_even = X.format == "csr" and 0 < slots <= _MOST_CODES and (np.diff(X.indptr) == slots).all()
    if is_even and (X.data == 1).all():
        codes = _tensor(X.indices.reshape(rows, slots)).T.contiguous()
        return Matrix(torch.empty(rows, 0, dtype=torch.float64), codes, width), no_shift
    return SparseMatrix(
        (scipy.sparse.csr_array if X.format == "csr" else scipy.sparse.csc_array)(X)
    ), no_shift

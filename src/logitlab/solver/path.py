"""`logitlab.lasso_path`."""

import warnings
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_X_y

from ..base.arrays import Floats
from .arrays import SPARSE, encode_labels, fitting, matrix_of
from .exact import along_path
from .objective import Binary, Objective
from .rows import Rows


def lasso_path(
    X: Any, y: ArrayLike, l1s: ArrayLike, l2: float = 0, *, tol: float = 5e-7
) -> tuple[Floats, Floats]:
    """Minimise mean cross-entropy + l2/2 |w|^2 + l1 |w|_1 for each of `l1s`, in any order.

    `y` has two classes, of which the greater is the event. The columns are used as given.
    Returns the coefficients, as steps x columns, and the intercepts.
    """
    X, y = check_X_y(X, y, SPARSE, dtype=np.float64, ensure_all_finite=False)
    (classes, labels), penalties = encode_labels(y), np.asarray(l1s, float)
    if len(classes) > 2:
        raise ValueError(f"lasso_path takes two classes, and y has {len(classes)}.")
    if penalties.ndim != 1 or not (
        np.isfinite([*penalties, l2]).all() and min([*penalties, l2]) >= 0
    ):
        raise ValueError("l1s must be a list of finite numbers from 0 up, and l2 one such number.")
    if not tol > 0:
        raise ValueError("tol must be above 0.")

    matrix, shift = matrix_of(X)
    rows, order = Rows(matrix, torch.from_numpy(labels).double()), np.argsort(-penalties)
    objectives = (Objective(Binary(), rows, l2, float(l1)) for l1 in penalties[order])
    weights, missed = np.empty((len(penalties), matrix.width)), []
    with fitting(X):
        for step, found in zip(order, along_path(objectives, tol)):
            weights[step] = found.weights[0]
            missed += [] if found.converged else [f"{penalties[step]:g}"]
    if missed:
        warnings.warn(
            f"No convergence at l1 = {', '.join(missed)}.", ConvergenceWarning, stacklevel=2
        )
    return weights[:, 1:], weights[:, 0] - weights[:, 1:] @ shift

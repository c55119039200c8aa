"""The exact solver as a scikit-learn estimator."""

import math
import warnings
from collections import deque
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_scalar
from sklearn.utils.validation import (
    check_is_fitted,
    validate_data,
)

from ..base.arrays import Floats
from ..model.design import Design, log_softmax
from .arrays import SPARSE, device_for, encode_labels, fitting, matrix_of
from .exact import iterate
from .objective import Objective, family_for
from .rows import Rows


class LogisticRegression(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Minimises mean cross-entropy + l2/2 |w|^2 + l1 |w|_1 on the columns as given.

    `l2="auto"` is 1 / rows, which is scikit-learn's `alpha=1`. The fit stops when its next step is
    predicted to lower the objective by less than `tol`. `device` is "auto", "cpu" or "gpu".
    """

    def __init__(
        self,
        l2: float | str = "auto",
        l1: float = 0.0,
        device: str = "auto",
        tol: float = 1e-6,
        max_iter: int = 300,
        warm_start: bool = False,
    ) -> None:
        self.l2 = l2
        self.l1 = l1
        self.device = device
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._check_parameters()
        X, y = validate_data(
            self, X, y, accept_sparse=SPARSE, dtype=np.float64, ensure_all_finite=False
        )
        self.classes_, labels = encode_labels(y)
        sample_weights, total = None, float(len(y))
        if sample_weight is not None:
            given = _checked_weights(sample_weight, len(y))
            if np.count_nonzero(np.bincount(labels, given)) < 2:
                raise ValueError("Every sample weight is zero, or all are but for one class.")
            sample_weights, total = torch.from_numpy(given / given.mean()), float(given.sum())

        matrix, shift = matrix_of(X)
        family = family_for("auto", len(self.classes_))
        rows = Rows(matrix, torch.from_numpy(labels).double(), sample_weights)
        device = device_for(matrix, self.device, family.outputs)
        l2 = 1 / total if isinstance(self.l2, str) else self.l2
        objective = Objective(family, rows.to(device), l2, self.l1)
        start = None
        if self.warm_start and np.shape(getattr(self, "coef_", ())) == (family.outputs, X.shape[1]):
            start = torch.tensor(
                np.column_stack([self.intercept_ + self.coef_ @ shift, self.coef_]), device=device
            )
        # Extra digits cost next to nothing on a small problem.
        tolerance = min(self.tol, 1e-15) if len(y) * matrix.width < 20_000 else self.tol
        with fitting(X):
            if start is not None and not objective.evaluate(start)[0] < math.log(family.classes):
                start = None  # it is of other data, and worse than a guess
            iterates = iterate(objective, start, tolerance, self.max_iter)
            ((count, best),) = deque(enumerate(iterates, 1), maxlen=1)

        if not best.converged:
            message = f"No convergence in {count} iterations. Raise max_iter or l2."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        elif objective.unpenalised and best.value < 10 * max(1e-6, tolerance):
            message = "The classes are separable, so without a penalty no optimum exists. Set l2."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        fitted = best.weights.cpu().numpy()
        self.coef_: Floats = fitted[:, 1:].copy()
        self.intercept_: Floats = fitted[:, 0] - self.coef_ @ shift
        if family.outputs > 1:  # adding one number to every class's logit changes nothing
            self.intercept_ -= self.intercept_.mean()
        self.n_iter_, self.objective_ = count, best.value
        return self

    def decision_function(self, X: Any) -> Floats:
        logits = self._logits(X)
        return logits[1] - logits[0] if len(logits) == 2 else logits.T

    def predict(self, X: Any) -> Any:
        predicted = self._logits(X).argmax(axis=0)
        return self.classes_[predicted]

    def predict_log_proba(self, X: Any) -> Floats:
        return log_softmax(self._logits(X)).T

    def predict_proba(self, X: Any) -> Floats:
        return np.exp(self.predict_log_proba(X))

    def _logits(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        return Design(X).logits(np.column_stack([self.intercept_, self.coef_]))

    def _check_parameters(self) -> None:
        if self.l2 != "auto":
            check_scalar(self.l2, "l2", Real, min_val=0)
        check_scalar(self.l1, "l1", Real, min_val=0)
        check_scalar(self.tol, "tol", Real, min_val=0, include_boundaries="neither")
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        check_scalar(self.warm_start, "warm_start", (bool, np.bool_))
        if not np.isfinite([0 if isinstance(self.l2, str) else self.l2, self.l1, self.tol]).all():
            raise ValueError("l2, l1 and tol must be finite.")
        if self.device not in ("auto", "cpu", "gpu", "cuda"):
            raise ValueError(f"device must be 'auto', 'cpu' or 'gpu', not {self.device!r}.")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _checked_weights(given: Any, rows: int) -> Floats:
    weights = check_array(
        np.full(rows, given) if isinstance(given, Real) else given,
        ensure_2d=False,
        dtype=np.float64,
        ensure_non_negative=True,
        input_name="sample_weight",
    )
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has the shape {weights.shape}, and X has {rows} rows.")
    return weights

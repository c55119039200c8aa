"""What training gives, as plain values. Importing these does not import torch."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from scipy.special import stdtr, stdtrit

from ..base.arrays import Floats, Ints
from ..base.types import CONVERGED_GAP, Curves, LassoPath
from ..data.problem import Part
from ..model.coefficients import CoefficientMap
from ..model.fitted import Model

MOST_FILLED = 0.05  # of the rows; a filled value counts as a measured one in a standard error
MOST_TABULATED = 300  # coefficients in a paper's table
HOPELESS = 20  # times the loss of the zero weights
SETTLED_EPOCHS = 20
# The epoch, their number if fixed, the loss.
type OnEpoch = Callable[[int, int | None, float], None]


def has_settled(objectives: Sequence[float], within: float = CONVERGED_GAP / 10) -> bool:
    """What stands in for convergence where the optimum is not known."""
    recent = objectives[-SETTLED_EPOCHS:]
    return len(recent) == SETTLED_EPOCHS and max(recent) - min(recent) <= within


@dataclass(frozen=True, eq=False)
class Optimum:
    """The exact solution of a trial's problem. Trials with equal `model.` settings share one."""

    weights: Floats
    value: float
    converged: bool


@dataclass(frozen=True)
class Descent:
    """One trial's training on one fold."""

    curves: Curves
    epoch: int  # that the weights are from
    weights: Floats
    optimum: Optimum | None  # unknown under the user's own loss or module
    epochs_to_converge: int | None
    seconds: float
    logged: Curves = field(default_factory=dict)  # by the user's code; NaN in an epoch without
    loggers: Sequence[Any] = ()  # the user's
    was_cut: bool = False  # by a callback, or by a limit of the Trainer


@dataclass(frozen=True)
class FitFailure:
    curves: Curves
    reason: str
    diverged_after: int | None = None  # epochs


@dataclass(frozen=True)
class Redundancy:
    """Weights whose columns are exact combinations of earlier ones."""

    kept: Ints
    redundant: Ints
    # Hands each redundant weight to the kept ones, and moves no training row's logit. None where
    # so few rows made them redundant that new rows would tell them apart.
    moves: scipy.sparse.csr_array | None

    def removed_from(self, weights: Floats) -> Floats:
        return weights if self.moves is None else (self.moves @ weights.T).T

    def mapped(self, coefficients: CoefficientMap) -> scipy.sparse.csr_array:
        """From any weights to the coefficients that are reported."""
        from_weights = coefficients.from_weights
        return from_weights if self.moves is None else from_weights @ self.moves


class Limits(NamedTuple):
    """Of 95% confidence intervals, with their tests. Each is other classes x coefficients."""

    low: Floats
    high: Floats
    p_values: Floats


@dataclass(frozen=True)
class TermTests:
    kind: str  # such as "likelihood-ratio"
    whole: dict[str, float]  # p-values, by the term's name
    nonlinear: dict[str, float]  # of its curve alone


@dataclass(frozen=True)
class Inference:
    """What the training rows can and cannot determine, for each row of `coefficients`."""

    coefficients: CoefficientMap
    redundancy: Redundancy | None  # None if the model is too wide to look
    values: Floats  # at the optimum: other classes x coefficients
    weights: Floats  # that those are of
    errors: Floats | None = None  # NaN where a coefficient has none
    separated: Ints | None = None  # those that grow without bound; None if an optimum exists
    freedoms: Floats | None = None  # the effective degrees of freedom of each column's weights
    covariances: dict[str, Floats] = field(default_factory=dict)  # of an effect on the log odds
    units: float = math.inf  # that sandwich errors rest on
    in_one_group: Sequence[int] = ()  # those that have no sandwich error for that reason
    profile: Limits | None = None  # from the penalised likelihood, under Firth's correction
    tests: TermTests | None = None
    crude: dict[str, Inference] = field(default_factory=dict)  # of each column, fitted alone

    @property
    def quantile(self) -> float:
        """The standard errors to each side of a 95% interval."""
        return float(stdtrit(self.units - 1, 0.975))

    def limits(self, values: Floats) -> Limits:
        """For coefficients at the optimum, or very near it."""
        if self.profile:
            return self.profile
        errors = np.full_like(values, np.nan) if self.errors is None else self.errors
        p_values = 2 * stdtr(self.units - 1, -np.abs(values / errors))
        return Limits(values - self.quantile * errors, values + self.quantile * errors, p_values)

    @property
    def redundant(self) -> list[int]:
        found = self.coefficients.of_weight[self.redundancy.redundant] if self.redundancy else ()
        return [row for row in found if not self.coefficients.rows[row].overlaps]


@dataclass(frozen=True)
class FoldFit:
    """A model of cross-validation, and the rows that it did not see."""

    model: Model
    held_out: Part
    epoch: int
    seconds: float = 0


@dataclass(frozen=True)
class Fit:
    """All of one trial's training."""

    descent: Descent
    inference: Inference
    folds: Sequence[FoldFit]
    seconds: float  # of training, on the folds too
    lasso: LassoPath | None = None

"""`model.l1=auto`: the strongest penalty that folds cannot tell from the best."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from torch import Tensor

from ..base.arrays import Floats
from ..base.errors import LogitlabError
from ..base.types import LassoPath
from ..data.problem import Fold
from ..model.encoder import Encoder
from ..solver.exact import along_path
from ..solver.objective import Objective, loss_and_accuracy
from ..solver.rows import Rows

# The objective of a fold without L1, and its held-out rows.
ObjectiveOf = Callable[[Fold], tuple[Objective, Rows | None]]
_STEPS, _TOLERANCE = 30, 1e-6
_FEW_ROWS = 5_000  # get 10 folds, and more get 5
_ROWS_A_WEIGHT = 5  # with fewer, weak penalties only fit noise, and slowly
_DRAWN = 40  # terms


def choose_l1(whole: Objective, fold: Fold, objective_of: ObjectiveOf, seed: int) -> LassoPath:
    """By the one-standard-error rule, on the mean held-out loss."""
    size = fold.train.observations.size
    depth = 1e-3 if size >= _ROWS_A_WEIGHT * fold.encoder.width else 1e-2
    penalties = _least_that_keeps_nothing(whole) * np.geomspace(1, depth, _STEPS)
    losses = []
    for inner in fold.inner_folds(10 if size <= _FEW_ROWS else 5, seed):
        if len(np.unique(inner.train.labels)) == whole.family.classes:
            objective, held_out = objective_of(inner)
            assert held_out is not None
            path = _path(objective, penalties)
            losses.append([float(loss_and_accuracy(whole.family, held_out, w)[0]) for w in path])
    if len(losses) < 2:
        raise LogitlabError("There are too few rows or groups for model.l1=auto. Give a number.")
    means, errors = np.mean(losses, axis=0), np.std(losses, axis=0, ddof=1) / math.sqrt(len(losses))
    chosen = int(np.argmax(means <= (means + errors)[means.argmin()]))

    sizes = np.array([_sizes(fold.encoder, w.cpu().numpy()) for w in _path(whole, penalties)])
    first_in = np.lexsort([-np.abs(sizes[-1]), -np.count_nonzero(sizes, axis=0)])[:_DRAWN]
    names = list(fold.encoder.places)
    return LassoPath(
        l1=float(penalties[chosen]),
        folds=len(losses),
        steps={
            "l1": penalties.tolist(),
            "loss": means.tolist(),
            "std_error": errors.tolist(),
            "terms_left": np.count_nonzero(sizes, axis=1).tolist(),
        },
        weights={
            names[at]: sizes[:, at].round(5).tolist() for at in first_in if sizes[:, at].any()
        },
    )


def _least_that_keeps_nothing(objective: Objective) -> float:
    slopes = objective.evaluate(objective.null_weights())[1]
    ratios = slopes.abs() / replace(objective, l1=1).penalty.l1
    return max(1e-12, float(ratios[:, 1:].max()) * (1 + 1e-9))


def _path(objective: Objective, penalties: Floats) -> Iterator[Tensor]:
    objectives = (replace(objective, l1=float(l1)) for l1 in penalties)
    return (found.weights for found in along_path(objectives, _TOLERANCE))


def _sizes(encoder: Encoder, weights: Floats) -> Floats:
    """Of each term, the weight that is furthest from zero."""
    places = np.concatenate(list(encoder.places.values()))
    starts = np.cumsum([0, *map(len, encoder.places.values())])[:-1]
    highest = np.maximum.reduceat(weights.max(axis=0)[places], starts)
    lowest = np.minimum.reduceat(weights.min(axis=0)[places], starts)
    return np.where(highest > -lowest, highest, lowest)

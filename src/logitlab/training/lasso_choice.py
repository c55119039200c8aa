"""`model.l1=auto`: the strongest penalty that folds cannot tell from the best."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from torch import Tensor

from ..base.arrays import Floats
from ..base.errors import LogitlabError
from ..base.types import Columns, LassoPath
from ..data.problem import Fold
from ..model.encoder import Encoder
from ..solver.exact import along_path
from ..solver.objective import Objective, loss_and_accuracy
from ..solver.rows import Rows

# The objective of a fold without L1, and its held-out rows.
type ObjectiveOf = Callable[[Fold], tuple[Objective, Rows | None]]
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

    lines, terms_left = _lines_and_terms(fold.encoder, _path(whole, penalties))
    return LassoPath(
        l1=float(penalties[chosen]),
        folds=len(losses),
        steps={
            "l1": penalties.tolist(),
            "loss": means.tolist(),
            "std_error": errors.tolist(),
            "terms_left": terms_left,
        },
        weights=lines,
    )


def _least_that_keeps_nothing(objective: Objective) -> float:
    slopes = objective.evaluate(objective.null_weights())[1]
    ratios = slopes.abs() / replace(objective, l1=1).penalty.l1
    return max(1e-12, float(ratios[:, 1:].max()) * (1 + 1e-9))


def _path(objective: Objective, penalties: Floats) -> Iterator[Tensor]:
    objectives = (replace(objective, l1=float(l1)) for l1 in penalties)
    return (found.weights for found in along_path(objectives, _TOLERANCE))


def _lines_and_terms(encoder: Encoder, path: Iterator[Tensor]) -> tuple[Columns, list[int]]:
    """Each term is drawn by its weight that ends furthest from zero. The first to enter lead."""
    weights = np.array([step.cpu().numpy() for step in path])
    lines, is_in = {}, {}
    for name, places in encoder.places.items():
        own = weights[:, :, places].reshape(len(weights), -1)
        if own.any():
            lines[name], is_in[name] = own[:, np.abs(own[-1]).argmax()], np.abs(own).max(axis=1) > 0
    first = sorted(lines, key=lambda name: (is_in[name].argmax(), -abs(lines[name][-1])))
    terms_left = [sum(bool(own[step]) for own in is_in.values()) for step in range(len(weights))]
    return {name: lines[name].round(5).tolist() for name in first[:_DRAWN]}, terms_left

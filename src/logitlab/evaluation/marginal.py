"""Average marginal effects: what a change in one column does to the probability of the event."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit

from ..base.arrays import Floats
from ..base.observations import Observations
from ..data.problem import Problem
from ..model.fitted import Model
from ..model.terms.term import Grid, Input

# By column and then level; a number has only the level "".
type Effects = dict[str, dict[str, float]]
_MOST_LEVELS = 30  # the commonest
_STEP = 1e-6  # standard deviations


def marginal_effects(model: Model, problem: Problem) -> Effects:
    """For two classes. Each goes through all terms that hold the column, its pairs too."""
    if len(model.classes) > 2:
        return {}
    train, probes = problem.final.train, problem.probes
    logits = model.logits(train.design.take(probes.at))
    log_odds, some = logits[1] - logits[0], probes.observations
    slopes = expit(log_odds) * expit(-log_odds)
    found = {}
    for column, term in model.encoder.inputs.items():
        if not all(model.effects[name].axes for name in model.encoder.readers[column]):
            continue  # it has a near-duplicate, without which it cannot change
        grid, values = term.grid(model.training.distributions.get(column)), probes.columns[column]
        contribution = _contribution(model, column, problem)
        if not grid.labels and any(own.knots for own in model.effects[column].encoder.terms):
            found[column] = _rate_over_a_step(term, values, contribution, log_odds, some)
        elif not grid.labels:
            found[column] = _derivative(term, values, contribution, slopes, some)
        elif grid.values is not None:
            rest = log_odds - contribution(values)
            found[column] = _changes(grid, contribution, rest, some)
    return found


def _contribution(model: Model, column: str, problem: Problem) -> Callable[[Any], Floats]:
    """What the terms that hold this column add to the log odds, given other values for it."""
    effects = [model.effects[name] for name in model.encoder.readers[column]]
    others = {name: problem.probes.columns[name] for e in effects for name in e.encoder.inputs}
    size = len(others[column])

    def contribution(values: Any) -> Floats:
        if len(values) < size and len(others) > 1:  # one value, for every row
            values = values[np.zeros(size, int)]
        logits = sum(effect.logits(others | {column: values}) for effect in effects)
        return np.diff(logits, axis=0)[0]

    return contribution


def _derivative(
    term: Input,
    values: Floats,
    contribution: Callable[[Any], Floats],
    slopes: Floats,
    some: Observations,
) -> dict[str, float]:
    """Per unit, over the rows that have a value."""
    known = ~term.is_missing({term.column: values})
    if not known.any():
        return {}
    step = _STEP * values[known].std() + 1e-12 * np.abs(values[known]).max()
    above, below = (np.where(known, values + change, np.nan) for change in (step, -step))
    with np.errstate(invalid="ignore"):
        rates = np.nan_to_num((contribution(above) - contribution(below)) / (above - below))
    return {"": float(some.mean(slopes * rates) / some.mean(known))}


def _rate_over_a_step(
    term: Input,
    values: Floats,
    contribution: Callable[[Any], Floats],
    log_odds: Floats,
    some: Observations,
) -> dict[str, float]:
    """Per unit. One short, steep piece of a curve would rule the mean of its derivative."""
    known, step = ~term.is_missing({term.column: values}), term.coefficients()[0].step
    if not known.any():
        return {}
    moved = log_odds - contribution(values) + contribution(np.where(known, values + step, values))
    return {"": float(some.mean(expit(moved) - expit(log_odds)) / some.mean(known) / step)}


def _changes(
    grid: Grid, contribution: Callable[[Any], Floats], rest: Floats, some: Observations
) -> dict[str, float]:
    """If every row had each level, against every row having the reference level."""

    def risk(at: int) -> float:
        return float(some.mean(expit(rest + contribution(grid.values[at : at + 1]))))

    reference = grid.reference
    commonest = np.argsort(-np.array(grid.rows or [0, 0]), kind="stable")[:_MOST_LEVELS]
    base = risk(reference)
    return {grid.labels[at]: risk(at) - base for at in sorted(commonest) if at != reference}

"""The coefficient table, with only the statistics that the fit justifies."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from ..base.arrays import Floats
from ..base.types import Columns
from ..config.schema import Config
from ..data.problem import Problem
from ..model.fitted import Model
from ..training.values import Inference
from .results import Coefficients, Training

REPORTED_TERMS = 1_000
MOST_FILLED = 0.05  # of the rows; a filled value counts as a measured one in a standard error
_SLACK = 0.25  # standard errors by which a coefficient may miss its value at the optimum


def coefficients_of(
    model: Model,
    config: Config,
    problem: Problem,
    training: Training,
    inference: Inference,
) -> Coefficients:
    """A row for each coefficient and each class but the reference, in the table's own units."""
    terms, redundancy = inference.coefficients.rows, inference.redundancy
    reference, classes = problem.reference_class, model.classes
    others = [label for label in range(len(classes)) if label != reference]
    values = inference.coefficients.values(model.weights, reference)

    refusal = _why_no_intervals(config, problem, training.converged, values, inference)
    is_likeliest = not (refusal or config.model.penalised)
    exact = is_likeliest and problem.filled_share <= MOST_FILLED
    errors = (
        np.full_like(values, np.nan) if refusal or inference.errors is None else inference.errors
    )
    wald = errors if exact else np.full_like(values, np.nan)
    low, high = values + ndtri(0.025) * errors, values + ndtri(0.975) * errors
    spreads = np.array([term.spread or np.nan for term in terms])

    remarks = ["reference level" if term.is_reference else "" for term in terms]
    curved = {term.name for term in model.encoder.terms if term.bends and term.knots}
    for at in (at for at, term in enumerate(terms) if term.name in curved):
        remarks[at] = "the straight part of a curve"
    for term in inference.redundant:
        remarks[term] = "redundant"
    for term in () if inference.separated is None else inference.separated:
        remarks[term] = "separation"
    with np.errstate(over="ignore"):
        numbers = {
            "coefficient": values,
            "std_error": wald,
            "z": values / wald,
            "p_value": 2 * ndtr(-np.abs(values / wald)),
            "ci_low": low,
            "ci_high": high,
            "odds_ratio": np.exp(values),
            "odds_ratio_low": np.exp(low),
            "odds_ratio_high": np.exp(high),
            "odds_ratio_per_sd": np.exp(values * spreads),
        }
    kind = "Wald" if exact else "approximate"
    table: Columns = {
        "term": [term.name for term in terms] * len(others),
        **{name: _cells(column) for name, column in numbers.items()},
        "interval": np.where(np.isnan(errors), "", kind).ravel().tolist(),
        "class": [classes[label] for label in others for _ in terms],
        "against": [classes[reference]] * values.size,
        "column": [term.column for term in terms] * len(others),
        "level": [term.level for term in terms] * len(others),
        "blank_becomes": [term.fill for term in terms] * len(others),
        "note": remarks * len(others),
    }
    statistics = {}
    if is_likeliest and redundancy and training.best_objective is not None:
        loss = training.curves["train/loss"][training.epoch - 1]
        statistics = _fit_statistics(loss, problem, len(redundancy.kept) * len(others))
    return Coefficients(table, refusal or _meaning(config, problem), statistics)


def _meaning(config: Config, problem: Problem) -> str:
    if config.features.kind == "auto":
        return "Intervals are approximate, since these rows also chose the terms and penalties."
    if config.model.penalised:
        return (
            "Intervals are approximate, since the L2 penalty shrinks the coefficients. For "
            "standard errors and p-values, set optimizer=newton model.l2=0."
        )
    if problem.filled_share > MOST_FILLED:
        return (
            f"Intervals are approximate and too narrow, since {problem.filled_share:.0%} of "
            "the rows have a filled value. For standard errors and p-values, set "
            "dataset.missing=drop."
        )
    return "Intervals are 95% Wald intervals."


def _cells(values: Floats) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values.ravel().tolist()]


def is_at_optimum(values: ArrayLike, inference: Inference) -> bool:
    errors = np.nan if inference.errors is None else inference.errors
    misses = np.abs(np.reshape(values, inference.values.shape) - inference.values)
    return not (misses > _SLACK * errors).any()


def _why_no_intervals(
    config: Config, problem: Problem, converged: bool, values: Floats, inference: Inference
) -> str:
    at_optimum = converged and is_at_optimum(values, inference)
    is_chosen = config.features.kind == "auto"
    reasons = [
        (config.has_own_objective, "they hold only for the logistic loss, as logitlab fits it"),
        (config.model.l1, "the L1 penalty selects terms, which makes them too narrow"),
        (is_chosen and not config.model.penalised, "the terms were chosen on these same rows"),
        (config.balance != "none", "balancing changes how much each row counts"),
        (problem.final.train.groups is not None, "the rows of a group are not independent"),
        (inference.errors is None, "the model has too many weights"),
        (inference.separated is not None and not at_optimum, "no optimum exists"),
        (not at_optimum, "the fit is not exactly at the optimum, which optimizer=newton finds"),
    ]
    return next((f"There are no intervals: {why}." for applies, why in reasons if applies), "")


def _fit_statistics(loss: float, problem: Problem, parameters: int) -> dict[str, float]:
    sizes = np.bincount(problem.final.train.labels)
    deviance = 2 * float(sizes.sum()) * loss
    null_deviance = -2 * float(sizes @ np.log(sizes / sizes.sum()))
    return {
        "deviance": deviance,
        "null_deviance": null_deviance,
        "aic": deviance + 2 * parameters,
        "pseudo_r2": 1 - deviance / null_deviance,
    }


def strongest(table: Columns) -> Columns:
    """As many rows as a report can show."""
    if len(table["term"]) <= REPORTED_TERMS:
        return table
    ratios = [
        per_sd or ratio or 1
        for per_sd, ratio in zip(table["odds_ratio_per_sd"], table["odds_ratio"])
    ]
    kept = np.sort(np.argsort(-np.abs(np.log(ratios)))[:REPORTED_TERMS]).tolist()
    return {name: [values[row] for row in kept] for name, values in table.items()}

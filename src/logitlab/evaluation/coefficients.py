"""The coefficient table, with only the statistics that the fit justifies."""

import itertools

import numpy as np
from numpy.typing import ArrayLike

from ..base.arrays import Floats
from ..base.types import Columns
from ..config.schema import Config
from ..data.problem import Problem
from ..model.fitted import Model
from ..model.terms.term import Coefficient
from ..training.values import MOST_FILLED, Inference
from .marginal import Effects
from .results import (
    APPROXIMATE,
    REDUNDANT,
    REFERENCE_LEVEL,
    REPORTED_TERMS,
    SEPARATION,
    Coefficients,
    Training,
)

FEWEST_GROUPS, ENOUGH_GROUPS = 10, 40
_SLACK = 0.25  # standard errors by which a coefficient may miss its value at the optimum


def coefficients_of(
    model: Model,
    config: Config,
    problem: Problem,
    training: Training,
    inference: Inference,
    effects: Effects,
) -> Coefficients:
    """A row for each coefficient and each class but the reference, in the table's own units."""
    terms, redundancy = inference.coefficients.rows, inference.redundancy
    reference, classes = problem.reference_class, model.classes
    others = [label for label in range(len(classes)) if label != reference]
    values = inference.coefficients.values(model.weights, reference)

    refusal = _why_no_intervals(config, problem, training.converged, values, inference)
    is_likeliest = not (refusal or config.model.penalised)
    exact = not refusal and inference.tests is not None
    blank = np.full_like(values, np.nan)
    low, high, p_values = (blank, blank, blank) if refusal else inference.limits(values)
    std_errors = inference.errors if exact and inference.errors is not None else blank
    spreads = np.array([term.spread or np.nan for term in terms])

    remarks = [REFERENCE_LEVEL if term.is_reference else "" for term in terms]
    curved = {term.name for term in model.encoder.terms if term.bends and term.only_drawn}
    for at in (at for at, term in enumerate(terms) if term.name in curved):
        remarks[at] = "the straight part of a curve"
    for term in inference.in_one_group:
        remarks[term] = "rests on one group"
    for term in inference.redundant:
        remarks[term] = REDUNDANT
    notes = [list(remarks) for _ in others]
    for output, term in _separated(inference):
        notes[output][term] = SEPARATION
    with np.errstate(over="ignore"):
        numbers = {
            "coefficient": values,
            "std_error": std_errors,
            "z": values / std_errors,
            "p_value": p_values if exact else blank,
            "ci_low": low,
            "ci_high": high,
            "odds_ratio": np.exp(values),
            "odds_ratio_low": np.exp(low),
            "odds_ratio_high": np.exp(high),
            "odds_ratio_per_sd": np.exp(values * spreads),
        }
    kind = interval_kind(inference, problem) if exact else APPROXIMATE
    changes = [
        None
        if remark in (REDUNDANT, SEPARATION)
        else _marginal_effect(effects.get(term.column, {}), term)
        for term, remark in zip(terms, notes[0])
    ]
    table: Columns = {
        "term": [term.name for term in terms] * len(others),
        **{name: _cells(column) for name, column in numbers.items()},
        "interval": np.where(np.isnan(low), "", kind).ravel().tolist(),
        "class": [classes[label] for label in others for _ in terms],
        "against": [classes[reference]] * values.size,
        "column": [term.column for term in terms] * len(others),
        "level": [term.level for term in terms] * len(others),
        "blank_becomes": [term.fill for term in terms] * len(others),
        "note": [note for of_class in notes for note in of_class],
        "marginal_effect": changes * len(others),
    }
    statistics = {}
    if is_likeliest and redundancy:
        has_optimum = training.best_objective is not None
        loss = training.curves["train/loss"][training.epoch - 1] if has_optimum else None
        statistics = _fit_statistics(loss, problem, len(redundancy.kept) * len(others))
    return Coefficients(table, refusal or _meaning(config, problem, inference), statistics)


def _separated(inference: Inference) -> list[tuple[int, int]]:
    """By class and term. A term may run away for one class, and be finite for another."""
    terms, errors = () if inference.separated is None else inference.separated, inference.errors
    cells = itertools.product(range(len(inference.values)), terms)
    return [cell for cell in cells if errors is None or np.isnan(errors[cell])]


def _marginal_effect(by_level: dict[str, float], row: Coefficient) -> float | None:
    """A number's one effect goes with its straight line."""
    is_line = row.product == ((row.column, ""),)
    return next(iter(by_level.values()), None) if is_line else by_level.get(row.level)


def interval_kind(inference: Inference, problem: Problem) -> str:
    some = problem.final.train.observations
    if inference.profile:
        return "profile"
    return "Wald" if some.is_simple else "sandwich" if some.groups is None else "cluster-robust"


def _meaning(config: Config, problem: Problem, inference: Inference) -> str:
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
    units = problem.final.train.observations.units
    caution = ", which are so few that they may be too narrow" if units < ENOUGH_GROUPS else ""
    return {
        "Wald": "Intervals are 95% Wald intervals.",
        "profile": "Intervals are 95% profile penalised-likelihood intervals.",
        "sandwich": "Intervals are 95% Wald intervals, from sandwich errors.",
        "cluster-robust": (
            f"Intervals are 95% Wald intervals, from cluster-robust errors over {units:,} "
            f"groups{caution}."
        ),
    }[interval_kind(inference, problem)]


def _cells(values: Floats) -> list[float | None]:
    cells, is_known = np.full(values.size, None), np.isfinite(values)
    cells[is_known.ravel()] = values[is_known]
    return cells.tolist()


def is_at_optimum(values: ArrayLike, inference: Inference) -> bool:
    errors = np.nan if inference.errors is None else inference.errors
    misses = np.abs(np.reshape(values, inference.values.shape) - inference.values)
    return not (misses > _SLACK * errors).any()


def _why_no_intervals(
    config: Config, problem: Problem, converged: bool, values: Floats, inference: Inference
) -> str:
    at_optimum = converged and is_at_optimum(values, inference)
    has_none = inference.errors is not None and np.isnan(inference.errors).all()
    is_chosen, some = config.features.kind == "auto", problem.final.train.observations
    is_grouped = some.groups is not None
    reasons = [
        (config.has_own_objective, "they hold only for the logistic loss, as logitlab fits it"),
        (config.model.l1, "the L1 penalty selects terms, which makes them too narrow"),
        (is_chosen and not config.model.penalised, "the terms were chosen on these same rows"),
        (config.balance != "none", "balancing changes how much each row counts"),
        (is_grouped and config.model.firth, "Firth's need independent rows, and these repeat"),
        (is_grouped and some.units < FEWEST_GROUPS, f"robust errors need {FEWEST_GROUPS} groups"),
        (inference.errors is None, "the model has too many weights"),
        (inference.separated is not None and (has_none or not at_optimum), "no optimum exists"),
        (not at_optimum, "the fit is not exactly at the optimum, which optimizer=newton finds"),
    ]
    return next((f"There are no intervals: {why}." for applies, why in reasons if applies), "")


def _fit_statistics(loss: float | None, problem: Problem, parameters: int) -> dict[str, float]:
    some, labels = problem.final.train.observations, problem.final.train.labels
    slopes = max(1, parameters - len(problem.facts.classes) + 1)
    statistics = {
        "parameters": slopes,
        "events_per_parameter": int(some.count(labels).min()) / slopes,
    }
    if loss is None or some.sample_weights is not None:  # a weighted loss is no likelihood
        return statistics
    sizes, deviance = some.total(labels), 2 * some.size * loss
    null_deviance = -2 * float(sizes @ np.log(sizes / some.size))
    return statistics | {
        "deviance": deviance,
        "null_deviance": null_deviance,
        "aic": deviance + 2 * parameters,
        "pseudo_r2": 1 - deviance / null_deviance,
    }


def strongest(table: Columns) -> Columns:
    """As many rows as a report can show: the clearest, or without intervals the largest."""
    if len(table["term"]) <= REPORTED_TERMS:
        return table
    value, low, high, per_sd = (
        np.array(table[name], float)
        for name in ("coefficient", "ci_low", "ci_high", "odds_ratio_per_sd")
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        size = np.where(np.isnan(per_sd), value, np.log(per_sd))
        merit = size if np.isnan(low).all() else value / (high - low)
    kept = np.sort(np.argsort(-np.abs(merit))[:REPORTED_TERMS]).tolist()
    return {name: [values[row] for row in kept] for name, values in table.items()}

"""From trained weights to a model: redundancy, intercepts and the threshold. Only this does so."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from ..base.arrays import Floats, Ints
from ..config.schema import Config, Costs
from ..data.facts import Facts
from ..data.problem import Fold, Part, Problem
from ..model.design import log_softmax
from ..model.fitted import Model, fitted_terms
from .thresholds import choose_threshold
from .values import FoldFit, Redundancy


def finalize(
    weights: Floats,
    config: Config,
    problem: Problem,
    redundancy: Redundancy | None,
    folds: Sequence[FoldFit],
) -> Model:
    """The model of the final fit. A threshold is tuned on validation or out-of-fold rows."""
    weights = redundancy.removed_from(weights) if redundancy else weights
    model = untuned_model(weights, config, problem.final, problem.facts)
    if not config.threshold_rule:
        return model
    val = problem.final.val
    held_out = [_log_odds(model, val)] if val else [_log_odds(f.model, f.held_out) for f in folds]
    return _tuned(model, config.threshold_rule, held_out)


def finalize_folds(folds: Sequence[FoldFit], config: Config) -> Sequence[FoldFit]:
    """A fold's threshold is tuned on the other folds, so that its own labels have no say."""
    if not (rule := config.threshold_rule):
        return folds
    held_out = [_log_odds(fold.model, fold.held_out) for fold in folds]
    return [
        replace(fold, model=_tuned(fold.model, rule, held_out[:own] + held_out[own + 1 :]))
        for own, fold in enumerate(folds)
    ]


def untuned_model(weights: Floats, config: Config, fold: Fold, facts: Facts) -> Model:
    """After balancing, the intercepts return to the real class shares; the decision does not."""
    shifts = np.zeros(len(facts.classes))
    if config.balance != "none":
        shifts = _intercept_shifts(weights, fold.train)
    two = len(facts.classes) == 2
    threshold = config.threshold if isinstance(config.threshold, float) else float(expit(shifts[1]))
    return Model(
        family="binary" if len(weights) == 1 else "multinomial",
        target=facts.target,
        classes=facts.classes,
        threshold=threshold if two else None,
        offsets=(0.0, 0.0) if two else tuple((0 - shifts).tolist()),
        columns=facts.columns,
        blanks=config.dataset.blanks,
        intercepts=tuple((weights[:, 0] + shifts[-len(weights) :]).tolist()),
        terms=fitted_terms(fold.encoder, weights),
    )


def _intercept_shifts(weights: Floats, train: Part) -> Floats:
    """Refitted, since the offset that the class shares suggest is right only for a perfect fit."""
    logits = train.design.logits(weights)
    shares = np.bincount(train.labels) / len(train)

    def loss(free: Floats) -> tuple[float, Floats]:
        log_probabilities = log_softmax(logits + np.append(0, free)[:, None])
        own = log_probabilities[train.labels, np.arange(len(train))]
        return -own.mean(), (np.exp(log_probabilities).mean(axis=1) - shares)[1:]

    start = np.log(shares[1:] / shares[0])
    return np.append(0, minimize(loss, start, jac=True, method="BFGS", tol=1e-8).x)


def _log_odds(model: Model, rows: Part) -> tuple[Ints, Floats]:
    logits = model.logits(rows.design)
    return rows.labels, logits[1] - logits[0]


def _tuned(model: Model, rule: str | Costs, held_out: Sequence[tuple[Ints, Floats]]) -> Model:
    labels, log_odds = map(np.concatenate, zip(*held_out))
    return replace(model, threshold=choose_threshold(rule, labels, log_odds))

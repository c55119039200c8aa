"""From trained weights to a model: redundancy, intercepts and the threshold. Only this does so."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from ..base.arrays import Floats
from ..base.observations import Observations
from ..config.schema import Config, Costs
from ..data.draws import dealt_in_turn
from ..data.facts import Facts
from ..data.problem import Fold, Part, Problem
from ..model.design import log_softmax, row_losses
from ..model.fitted import Model, TrainingRows, fitted_terms
from .thresholds import choose_threshold
from .values import FoldFit, Redundancy

_PARTS = 5
_BLOCK_CELLS = 1 << 18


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
    training = _described(problem.training, model, problem.final.train)
    model = replace(
        model, derived=problem.derived, training=training, subgroups=(*problem.subgroups,)
    )
    if not config.threshold_rule:
        return model
    val = problem.final.val
    held_out = [_log_odds(model, val)] if val else [_log_odds(f.model, f.held_out) for f in folds]
    return _tuned(model, config.threshold_rule, held_out)


def _described(training: TrainingRows, model: Model, train: Part) -> TrainingRows:
    """Without sample weights, as new rows will come."""
    risks, loss, size = np.zeros(len(model.classes)), 0.0, train.observations.size
    rows = _BLOCK_CELLS // len(model.classes)
    for block in (train.take(slice(at, at + rows)) for at in range(0, len(train), rows)):
        log_probabilities, times = log_softmax(model.logits(block.design)), block.observations.times
        risks += np.exp(log_probabilities) @ times / size
        loss += float(row_losses(log_probabilities, block.labels) @ times) / size
    return replace(training, mean_probabilities=tuple(risks.round(6).tolist()), log_loss=loss)


def finalize_held_out(
    model: Model, folds: Sequence[FoldFit], config: Config, problem: Problem
) -> Sequence[FoldFit]:
    """The models that score the folds, or else parts of the validation rows.

    Each has a threshold that was tuned on the others' rows, so that its own labels have no say.
    """
    rule, val = config.threshold_rule, problem.final.val
    if val:
        folds = [FoldFit(model, part, 0) for part in (_parts_of(val) if rule else [val])]
    if not rule:
        return folds
    held_out = [_log_odds(fold.model, fold.held_out) for fold in folds]
    finished = []
    for own, fold in enumerate(folds):
        others = held_out[:own] + held_out[own + 1 :]
        if len({label for rows, _ in others for label in np.unique(rows.labels)}) == 2:
            finished.append(replace(fold, model=_tuned(fold.model, rule, others)))
        else:  # all that is known without its own rows
            finished.append(replace(fold, model=replace(fold.model, threshold=0.5)))
    return finished


def _parts_of(rows: Part) -> list[Part]:
    """Stratified, or of whole groups."""
    some, parts = rows.observations, []
    for counts in dealt_in_turn(some, rows.labels, _PARTS):
        part = (
            rows
            if some.counts is None
            else replace(rows, observations=replace(some, counts=counts))
        )
        parts.append(part.take(np.flatnonzero(counts)))
    return [part for part in parts if len(part)]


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
    logits, some = train.design.logits(weights), train.observations
    shares = some.total(train.labels) / some.size

    def loss(free: Floats) -> tuple[float, Floats]:
        log_probabilities = log_softmax(logits + np.append(0, free)[:, None])
        losses = row_losses(log_probabilities, train.labels)
        return some.mean(losses), (some.mean(np.exp(log_probabilities)) - shares)[1:]

    start = np.log(shares[1:] / shares[0])
    return np.append(0, minimize(loss, start, jac=True, method="BFGS", tol=1e-8).x)


def _log_odds(model: Model, rows: Part) -> tuple[Part, Floats]:
    logits = model.logits(rows.design)
    return rows, logits[1] - logits[0]


def _tuned(model: Model, rule: str | Costs, held_out: Sequence[tuple[Part, Floats]]) -> Model:
    parts, log_odds = zip(*held_out)
    labels = np.concatenate([part.labels for part in parts])
    mass = Observations.joined([part.observations for part in parts]).mass
    return replace(model, threshold=choose_threshold(rule, labels, np.concatenate(log_odds), mass))

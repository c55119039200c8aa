"""Evaluating a trial's finished model. Nothing here changes it."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..base.types import Columns
from ..config.schema import Config, Costs
from ..data.problem import Part, Problem
from ..model.fitted import Model
from ..training.values import CONVERGED_GAP, Fit, FoldFit
from .assessment import assess, scores_of
from .coefficients import MOST_FILLED, coefficients_of, is_at_optimum, strongest
from .results import SCORE_NAMES, Assessment, Results, Training, metric_name, metrics_of
from .scores import Scored, score
from .verdict import convergence_sentence, cost_sentence, fit_notes, fit_warnings, score_sentence


@dataclass(frozen=True)
class Evaluation:
    results: Results
    coefficients: Columns  # all of them, where the results hold the strongest
    test: Scored | None
    folds: list[tuple[Part, Scored]]


def evaluate(
    model: Model, validators: Sequence[FoldFit], fit: Fit, config: Config, problem: Problem
) -> Evaluation:
    """Score the held-out rows, tabulate the coefficients, and say what it all means."""
    facts, inference = problem.facts, fit.inference
    validated = [_score(fold.model, fold.held_out) for fold in validators]
    val, by_fold = (Scored.joined(validated), []) if problem.final.val else (None, validated)
    test = _score(model, problem.test) if problem.test else None
    split, assessment = _assess_most_honest(model, problem, test, val, by_fold)
    training = _training(config, fit)
    coefficients = coefficients_of(model, config, problem, training, inference)

    metrics = {
        "data/rows": sum(facts.class_rows),
        "epoch": training.epoch,
        "optimality_gap": training.gap,
        "threshold": model.threshold,
        **metrics_of(assessment, split),
        **{metric_name("val", name): v for name, v in (scores_of(val) if val else {}).items()},
        **_fold_metrics(by_fold),
        **{f"fit/{name}": value for name, value in coefficients.statistics.items()},
    }
    notes = [*facts.notes, *fit_notes(model, config, inference)]
    is_exact = is_at_optimum(coefficients.table["coefficient"], inference)
    if training.converged and config.balance == "none" and not is_exact:
        notes.append("For exact coefficients with intervals, use optimizer=newton.")
    if coefficients.statistics and problem.filled_share > MOST_FILLED:
        notes.append(coefficients.note)
    if isinstance(config.threshold, Costs):
        notes.append(cost_sentence(config.threshold, assessment))
    results = Results(
        verdict=(
            score_sentence(assessment),
            convergence_sentence(training, config, inference.separated is not None),
        ),
        warnings=(*facts.warnings, *fit_warnings(assessment, inference)),
        notes=tuple(notes),
        metrics={name: float(value) for name, value in metrics.items() if value is not None},
        facts=facts,
        assessment=assessment,
        training=training,
        coefficients=replace(coefficients, table=strongest(coefficients.table)),
        points=problem.points,
    )
    held_out = [(fold.held_out, scored) for fold, scored in zip(validators, by_fold)]
    return Evaluation(results, coefficients.table, test, held_out)


def _score(model: Model, part: Part) -> Scored:
    return score(model, part.design, part.labels)


def _assess_most_honest(
    model: Model, problem: Problem, test: Scored | None, val: Scored | None, folds: list[Scored]
) -> tuple[str, Assessment]:
    """The metrics' prefix for the rows that the files describe, and the assessment of those."""
    if test:
        split, rows, scored = "test", "test", test
    elif val:
        split, rows, scored = "val", "validation", val
    elif folds:
        split, rows, scored = "cv", "out-of-fold", Scored.joined(folds)
    else:
        split, rows, scored = "train", "training", _score(model, problem.final.train)
    sizes = np.bincount(problem.final.train.labels)
    groups = problem.test.groups if problem.test else None
    assessment = assess(rows, scored, model.classes, sizes, groups)
    if split == "cv":  # a cross-validated score is the mean over the folds, wherever it is shown
        means = {name: statistics.fmean(values) for name, values in _by_score(folds).items()}
        assessment = replace(assessment, scores=means)
    return split, assessment


def _by_score(folds: Sequence[Scored]) -> dict[str, list[float]]:
    """Each score in the folds that define it: an AUC needs both classes."""
    by_fold = [scores_of(fold) for fold in folds]
    found = {name: [scores[name] for scores in by_fold if name in scores] for name in SCORE_NAMES}
    return {name: values for name, values in found.items() if values}


def _fold_metrics(folds: Sequence[Scored]) -> dict[str, float]:
    metrics = {}
    for name, values in _by_score(folds).items():
        metrics[f"cv/{name}"] = statistics.fmean(values)
        if len(values) > 1:
            metrics[f"cv/{name}_std"] = statistics.stdev(values)
    return metrics


def _training(config: Config, fit: Fit) -> Training:
    curves, epoch, optimum = fit.descent.curves, fit.descent.epoch, fit.descent.optimum
    gap = max(0.0, curves["train/objective"][epoch - 1] - optimum.value)
    converged = optimum.converged and gap <= (1e-10 if config.optimizer.exact else CONVERGED_GAP)
    if fit.inference.separated is not None or not optimum.converged:
        return Training(curves, epoch, None, None, converged and config.optimizer.exact)
    return Training(curves, epoch, optimum.value, gap, converged)

"""Evaluating a trial's finished model. Nothing here changes it."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..base.types import CONVERGED_GAP, Columns
from ..base.wording import listing
from ..config.schema import Config, Costs
from ..data.problem import Part, Problem
from ..model.fitted import Model
from ..training.values import Fit, FoldFit, has_settled
from .assessment import assess, scores_of
from .coefficients import MOST_FILLED, coefficients_of, is_at_optimum, strongest
from .own_metrics import minimised, own_scores
from .results import SCORE_NAMES, Assessment, Results, Training, metric_name, metrics_of
from .scores import Scored, score
from .terms import bands, term_table
from .verdict import convergence_sentence, cost_sentence, fit_notes, fit_warnings, score_sentence

_ROWS = {"test": "test", "val": "validation", "cv": "out-of-fold", "train": "training"}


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
    split, scored = _most_honest(model, problem, test, val, by_fold)
    assessment = _assess(split, scored, model, problem, by_fold)
    training = _training(config, fit)
    coefficients = coefficients_of(model, config, problem, training, inference)
    terms = term_table(model, problem.final.train.design, inference)

    metrics = {
        "data/rows": sum(facts.class_rows),
        "epoch": training.epoch,
        "epochs_to_converge": None if training.gap is None else fit.descent.epochs_to_converge,
        "optimality_gap": training.gap,
        "threshold": model.threshold,
        **metrics_of(assessment, split),
        **{metric_name("val", name): v for name, v in (scores_of(val) if val else {}).items()},
        **_fold_metrics([scores_of(fold) | own_scores(config, fold) for fold in by_fold]),
        **_own_metrics(
            config, {"val": val, "test": test} | ({} if split == "cv" else {split: scored})
        ),
        **{f"fit/{name}": value for name, value in coefficients.statistics.items()},
    }
    notes = [*facts.notes, *fit_notes(model, config, inference)]
    if config.features.kind == "auto":
        notes.append(f"The most important terms: {listing(terms['term'], 6)}.")
    is_exact = is_at_optimum(coefficients.table["coefficient"], inference)
    if own := {k: v for k, v in metrics.items() if k.partition("/")[2] in config.metrics}:
        notes.append(f"Your metrics: {', '.join(f'{name} {v:.4g}' for name, v in own.items())}.")
    if training.converged and config.balance == "none" and not is_exact:
        notes.append("For exact coefficients with intervals, use optimizer=newton.")
    if coefficients.statistics and problem.filled_share > MOST_FILLED:
        notes.append(coefficients.note)
    if isinstance(config.threshold, Costs):
        notes.append(cost_sentence(config.threshold, assessment))
    results = Results(
        verdict=(
            score_sentence(assessment),
            convergence_sentence(
                training, config, inference.separated is not None, fit.descent.was_cut
            ),
        ),
        warnings=(*facts.warnings, *fit_warnings(assessment, inference)),
        notes=tuple(notes),
        metrics={name: float(value) for name, value in metrics.items() if value is not None},
        facts=facts,
        assessment=assessment,
        training=training,
        coefficients=replace(coefficients, table=strongest(coefficients.table)),
        points=problem.points,
        minimised=minimised(config, val or scored),
        terms=terms,
        bands=bands(model, terms, inference) if any(coefficients.table["interval"]) else {},
    )
    held_out = [(fold.held_out, scored) for fold, scored in zip(validators, by_fold)]
    return Evaluation(results, coefficients.table, test, held_out)


def _score(model: Model, part: Part) -> Scored:
    return score(model, part.design, part.labels)


def _most_honest(
    model: Model, problem: Problem, test: Scored | None, val: Scored | None, folds: list[Scored]
) -> tuple[str, Scored]:
    """The rows that the files describe, and the prefix of their metrics."""
    if test:
        return "test", test
    if val:
        return "val", val
    return ("cv", Scored.joined(folds)) if folds else ("train", _score(model, problem.final.train))


def _assess(
    split: str, scored: Scored, model: Model, problem: Problem, folds: list[Scored]
) -> Assessment:
    sizes = np.bincount(problem.final.train.labels)
    groups = problem.test.groups if problem.test else None
    assessment = assess(_ROWS[split], scored, model.classes, sizes, groups)
    if split != "cv":
        return assessment
    # A cross-validated score is the mean over the folds, wherever it is shown.
    by_score = _by_score([scores_of(fold) for fold in folds])
    return replace(assessment, scores={name: statistics.fmean(v) for name, v in by_score.items()})


def _own_metrics(config: Config, splits: dict[str, Scored | None]) -> dict[str, float]:
    found = {split: own_scores(config, scored) for split, scored in splits.items() if scored}
    return {f"{split}/{name}": v for split, scores in found.items() for name, v in scores.items()}


def _by_score(folds: Sequence[dict[str, float]]) -> dict[str, list[float]]:
    """Each score in the folds that define it: an AUC needs both classes."""
    names = dict.fromkeys([*SCORE_NAMES, *(name for scores in folds for name in scores)])
    found = {name: [scores[name] for scores in folds if name in scores] for name in names}
    return {name: values for name, values in found.items() if values}


def _fold_metrics(folds: Sequence[dict[str, float]]) -> dict[str, float]:
    metrics = {}
    for name, values in _by_score(folds).items():
        metrics[f"cv/{name}"] = statistics.fmean(values)
        if len(values) > 1:
            metrics[f"cv/{name}_std"] = statistics.stdev(values)
    return metrics


def _training(config: Config, fit: Fit) -> Training:
    curves, epoch, optimum = fit.descent.curves, fit.descent.epoch, fit.descent.optimum
    if optimum is None:
        settled = has_settled(curves["train/objective"])
        return Training(curves, epoch, None, None, settled, has_own_objective=True)
    gap = max(0.0, curves["train/objective"][epoch - 1] - optimum.value)
    converged = optimum.converged and gap <= (1e-10 if config.optimizer.exact else CONVERGED_GAP)
    if fit.inference.separated is not None or not optimum.converged:
        return Training(curves, epoch, None, None, converged and config.optimizer.exact)
    return Training(curves, epoch, optimum.value, gap, converged)

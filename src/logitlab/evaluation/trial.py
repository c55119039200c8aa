"""Evaluating a trial's finished model. Nothing here changes it."""

import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..base.types import CONVERGED_GAP, Columns
from ..base.wording import listing
from ..config.schema import Config
from ..data.problem import Fold, Problem
from ..model.fitted import Model
from ..training.values import Fit, FoldFit, Inference, has_settled
from . import answer, verdict
from .assessment import assess, scores_of
from .coefficients import coefficients_of, is_at_optimum, strongest
from .marginal import marginal_effects
from .methods import methods_paragraph
from .optimism import corrected_scores
from .own_metrics import minimised, own_scores
from .paper import paper_table
from .results import (
    SCORE_NAMES,
    TERMS_LEFT,
    Assessment,
    Coefficients,
    Results,
    Training,
    metric_name,
    metrics_of,
)
from .scores import Scored, score
from .terms import bands, term_table

_ROWS = {"test": "test", "val": "validation", "cv": "out-of-fold", "train": "training"}


@dataclass(frozen=True)
class Evaluation:
    results: Results
    coefficients: Columns  # all of them, where the results hold the strongest
    test: Scored | None
    folds: list[Scored]


def evaluate(
    model: Model,
    validators: Sequence[FoldFit],
    refits: Iterable[tuple[Model, Fold]],
    fit: Fit,
    config: Config,
    problem: Problem,
) -> Evaluation:
    """Score the held-out rows, tabulate the coefficients, and say what it all means."""
    facts, inference, train = problem.facts, fit.inference, problem.final.train
    validated = [score(fold.model, fold.held_out) for fold in validators]
    val, by_fold = (Scored.joined(validated), []) if problem.final.val else (None, validated)
    of_val = scores_of(replace(val)) if val else {}  # on a copy, whose workings are then freed
    test = score(model, problem.test) if problem.test else None
    split, scored = _most_honest(model, problem, test, val, by_fold)
    assessment = _assess(split, scored, model, problem, by_fold)
    corrected = corrected_scores(score(model, train), refits) if config.split.bootstrap else {}
    training, effects = _training(config, fit), marginal_effects(model, problem)
    coefficients = coefficients_of(model, config, problem, training, inference, effects)
    terms = term_table(model, train, inference, effects, coefficients.is_tested)

    metrics = {
        "data/rows": sum(facts.class_rows),
        "data/rows_left_out": sum(facts.left_out.values()) or None,
        "epoch": training.epoch,
        "epochs_to_converge": None if training.gap is None else fit.descent.epochs_to_converge,
        "optimality_gap": training.gap,
        "threshold": model.threshold,
        "l1": fit.lasso.l1 if fit.lasso else None,
        TERMS_LEFT: len(model.terms_left),
        **metrics_of(assessment, split),
        **{metric_name("val", name): v for name, v in of_val.items()},
        **_fold_metrics([scores_of(fold) | own_scores(config, fold) for fold in by_fold]),
        **_own_metrics(
            config, {"val": val, "test": test} | ({} if split == "cv" else {split: scored})
        ),
        **{f"bootstrap/{name}": value for name, value in corrected.items()},
        **{f"fit/{name}": value for name, value in coefficients.statistics.items()},
    }
    notes = [*facts.notes, *_fit_notes(model, config, fit, terms, metrics)]
    notes += _interval_notes(config, training, inference, coefficients)
    is_separated, draws = inference.separated is not None, int(corrected.get("draws", 0))
    purpose = answer.purpose_of_run(model, assessment, coefficients, config)
    shown = replace(coefficients, table=strongest(coefficients.table))
    results = Results(
        verdict=(
            *(answer.odds_sentences(model, shown, terms) if purpose == "odds ratios" else ()),
            *answer.score_sentences(purpose, model, assessment, config.threshold),
            *verdict.threshold_sentences(model, config),
            *([verdict.bootstrap_sentence(corrected, config.split.bootstrap)] if draws else []),
            *verdict.calibration_sentences(assessment),
        ),
        purpose=purpose,
        convergence=verdict.convergence_sentence(
            training, config, is_separated, fit.descent.was_cut
        ),
        warnings=(*facts.warnings, *verdict.fit_warnings(assessment, config, inference)),
        notes=tuple(notes),
        metrics={name: float(value) for name, value in metrics.items() if value is not None},
        facts=facts,
        assessment=assessment,
        training=training,
        coefficients=shown,
        points=problem.points,
        minimised=minimised(config, val or scored),
        terms=terms,
        bands=bands(model, terms, inference) if any(coefficients.table["interval"]) else {},
        paper=paper_table(model, problem, inference) if coefficients.is_tested else {},
        methods=methods_paragraph(model, config, problem, training, fit, coefficients, draws),
        lasso=fit.lasso,
    )
    return Evaluation(results, coefficients.table, test, by_fold)


def _fit_notes(
    model: Model, config: Config, fit: Fit, terms: Columns, metrics: Mapping[str, float | None]
) -> Iterator[str]:
    yield from verdict.redundancy_notes(fit.inference)
    if config.model.l1 and config.optimizer.exact:
        yield verdict.lasso_sentence(model, fit.lasso)
    if config.features.kind == "auto":
        yield f"The most important terms: {listing(terms['term'], 6)}."
    if own := {k: v for k, v in metrics.items() if k.partition("/")[2] in config.metrics}:
        yield f"Your metrics: {', '.join(f'{name} {v:.4g}' for name, v in own.items())}."


def _interval_notes(
    config: Config, training: Training, inference: Inference, found: Coefficients
) -> Iterator[str]:
    """Whoever fits without a penalty wants p-values, and is told why there are none."""
    is_exact = is_at_optimum(found.table["coefficient"], inference)
    if training.converged and config.balance == "none" and not is_exact:
        yield "For exact coefficients with intervals, use optimizer=newton."
    elif (found.statistics or config.optimizer.exact) and not (
        config.model.penalised or found.is_tested
    ):
        yield found.note


def _most_honest(
    model: Model, problem: Problem, test: Scored | None, val: Scored | None, folds: list[Scored]
) -> tuple[str, Scored]:
    """The rows that the files describe, and the prefix of their metrics."""
    if test:
        return "test", test
    if val:
        return "val", val
    return ("cv", Scored.joined(folds)) if folds else ("train", score(model, problem.final.train))


def _assess(
    split: str, scored: Scored, model: Model, problem: Problem, folds: list[Scored]
) -> Assessment:
    sizes = problem.final.train.observations.total(problem.final.train.labels)
    assessment = assess(_ROWS[split], scored, model.classes, sizes, problem.subgroups)
    if split != "cv":
        return assessment
    # A cross-validated score is the mean over the folds, wherever it is shown.
    by_score = _by_score([scores_of(fold) for fold in folds])
    means = {name: statistics.fmean(values) for name, values in by_score.items()}
    return replace(assessment, scores=assessment.scores | means)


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
    if fit.inference.separated is not None:
        # The weights that run away may creep on for ever, long after the others have settled.
        converged |= has_settled(curves["train/objective"], within=1e-10)
    if fit.inference.separated is not None or not optimum.converged:
        return Training(curves, epoch, None, None, converged and config.optimizer.exact)
    return Training(curves, epoch, optimum.value, gap, converged)

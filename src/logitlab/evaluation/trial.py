"""Evaluating one fitted trial."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..config.schema import Config, Costs
from ..data.problem import Fold, Part, Problem
from ..errors import LogitlabError, listing
from ..scoring.encoder import Floats
from ..scoring.model import Model
from ..training.fit import Fit
from ..training.fitted import make_model
from .assessment import assess, scores_of
from .coefficients import coefficients_of, is_at_optimum
from .inference import Inference, Redundancy, find_redundancy, infer
from .results import Columns, Results, Training, metric_name, metrics_of
from .scores import Scored
from .terms import terms_of
from .thresholds import choose_threshold
from .verdict import (
    CONVERGED_GAP,
    convergence_sentence,
    cost_sentence,
    divergence_sentence,
    score_sentence,
)

_DRAWN_POINTS = 400


@dataclass(frozen=True)
class Evaluation:
    model: Model
    results: Results
    test: Scored | None
    folds: list[Scored]


class Evaluator:
    """Evaluates the trials of one problem, sharing what depends only on the data."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.terms = terms_of(problem.final.encoder)
        self.points = _points(problem.final)

    def evaluate(self, config: Config, fit: Fit, fold_fits: Sequence[Fit]) -> Evaluation:
        problem, final, facts = self.problem, self.problem.final, self.problem.facts
        weights = _sound_weights(config, fit)
        redundancy, inference = self._examine(fit)
        if redundancy and fit.optimum.objective.unpenalised:
            weights = redundancy.removed_from(weights)
        model = make_model(weights, config, final, facts)
        fold_models = [
            make_model(_sound_weights(config, fold_fit), config, fold, facts)
            for fold, fold_fit in zip(problem.folds, fold_fits)
        ]
        folds = [
            _score(model, fold.val) for model, fold in zip(fold_models, problem.folds) if fold.val
        ]
        if config.threshold is not None and not isinstance(config.threshold, float):
            held_out = _score(model, final.val) if final.val else _joined(folds)
            model = replace(model, threshold=choose_threshold(config.threshold, held_out))
            folds = [_with_threshold_of_others(config.threshold, model, folds, f) for f in folds]

        val = _score(model, final.val) if final.val else None
        test = _score(model, problem.test) if problem.test else None
        split, rows, shown = (
            ("test", "test", test) if test
            else ("val", "validation", val) if val
            else ("cv", "out-of-fold", _joined(folds)) if folds
            else ("train", "training", _score(model, final.train))
        )  # fmt: skip
        assessment = assess(
            rows, shown, facts.classes, np.bincount(final.train.labels), problem.test_groups
        )
        training = _training(config, fit, inference)
        coefficients = coefficients_of(
            model, config, problem, training, self.terms, inference, redundancy
        )

        metrics = {
            "data/rows": sum(facts.class_rows),
            "epoch": training.epoch,
            "optimality_gap": training.gap,
            "threshold": model.threshold,
            **metrics_of(assessment, split),
            **{
                metric_name("val", name): value
                for name, value in (scores_of(val) if val else {}).items()
            },
            **_fold_metrics(folds),
            **{f"fit/{name}": value for name, value in coefficients.statistics.items()},
        }
        warnings, notes = self._remarks(config, model, split, redundancy, inference)
        if (
            training.converged
            and config.balance == "none"
            and not is_at_optimum(coefficients.table["coefficient"], inference)
        ):
            notes += ("For exact coefficients with intervals, use optimizer=newton.",)
        if isinstance(config.threshold, Costs):
            notes += (cost_sentence(config.threshold, assessment),)
        results = Results(
            verdict=(
                score_sentence(assessment),
                convergence_sentence(training, config, inference.separated is not None),
            ),
            warnings=warnings,
            notes=notes,
            metrics={name: float(value) for name, value in metrics.items() if value is not None},
            facts=facts,
            assessment=assessment,
            training=training,
            coefficients=coefficients,
            points=self.points,
        )
        return Evaluation(model, results, test, folds)

    def _examine(self, fit: Fit) -> tuple[Redundancy | None, Inference]:
        optimum, objective = fit.optimum, fit.optimum.objective
        exact = objective.unpenalised
        shared = self.problem.final.shared
        if ("redundancy", exact) not in shared:
            shared["redundancy", exact] = find_redundancy(objective.rows, self.terms, exact)
        redundancy = shared["redundancy", exact]
        if optimum.inference is None:
            optimum.inference = infer(optimum, self.terms, redundancy, self.problem.reference_class)
        return redundancy, optimum.inference

    def _remarks(
        self,
        config: Config,
        model: Model,
        split: str,
        redundancy: Redundancy | None,
        inference: Inference,
    ) -> tuple[tuple[str, ...], tuple[str, ...]]:
        facts, terms = self.problem.facts, self.terms
        warnings, notes = list(facts.warnings), list(facts.notes)
        if split == "train":
            warnings.append("Nothing was held out, so these scores flatter the model.")
        if inference.separated is not None:
            names = [terms.terms[term].name for term in inference.separated if term]
            warnings.append(
                f"Separation: some rows are predicted perfectly by "
                f"{listing(names, 8) or 'the columns'}. "
                "Without a penalty those coefficients have no finite value and no interval."
            )
        if redundancy and (
            names := [terms.terms[t].name for t in redundancy.redundant_terms(terms)]
        ):
            notes.append(
                f"Redundant, being exact combinations of other terms: {listing(names, 4)}."
            )
        if model.threshold not in (None, 0.5):
            why = (
                "from balancing"
                if config.threshold is None
                else "as set"
                if isinstance(config.threshold, float)
                else "tuned on held-out rows"
            )
            notes.append(
                f"{model.classes[1]} is called above a probability of {model.threshold:.3f} "
                f"({why})."
            )
        return tuple(warnings), tuple(notes)


def _sound_weights(config: Config, fit: Fit) -> Floats:
    if fit.weights is None:
        raise LogitlabError(divergence_sentence(config, fit.curves))
    return fit.weights


def _score(model: Model, part: Part) -> Scored:
    logits = model.logits(part.design)
    return Scored(part.labels, logits, model.decide(logits))


def _joined(parts: Sequence[Scored]) -> Scored:
    return Scored(
        np.concatenate([part.labels for part in parts]),
        np.hstack([part.logits for part in parts]),
        np.concatenate([part.called for part in parts]),
    )


def _with_threshold_of_others(
    rule: Any, model: Model, folds: Sequence[Scored], own: Scored
) -> Scored:
    """A fold is not scored with a threshold that its own labels helped to choose."""
    others = _joined([fold for fold in folds if fold is not own])
    return replace(
        own, called=replace(model, threshold=choose_threshold(rule, others)).decide(own.logits)
    )


def _fold_metrics(folds: Sequence[Scored]) -> dict[str, float]:
    """Only scores that every fold defines."""
    by_fold = [scores_of(fold) for fold in folds]
    metrics: dict[str, float] = {}
    for name in by_fold[0] if by_fold else ():
        if all(name in scores for scores in by_fold):
            values = np.array([scores[name] for scores in by_fold])
            metrics |= {f"cv/{name}": values.mean(), f"cv/{name}_std": values.std(ddof=1)}
    return metrics


def _training(config: Config, fit: Fit, inference: Inference) -> Training:
    optimum = fit.optimum
    gap = max(0.0, fit.curves["train/objective"][fit.epoch - 1] - optimum.value)
    converged = optimum.converged and gap <= (1e-10 if config.optimizer.exact else CONVERGED_GAP)
    if inference.separated is not None or not optimum.converged:
        return Training(fit.curves, fit.epoch, None, None, converged and config.optimizer.exact)
    return Training(fit.curves, fit.epoch, optimum.value, gap, converged)


def _points(fold: Fold) -> Columns:
    numbers = fold.encoder.numbers
    if fold.encoder.categories or len(numbers) > 2:
        return {}
    rows = slice(None, None, -(-len(fold.train) // _DRAWN_POINTS))
    points = {"label": fold.train.labels[rows].tolist()}
    for axis, number in zip("xy", numbers):
        standard = fold.train.design.dense[rows, fold.encoder.blocks[number.name].start - 1]
        points[axis] = (standard.round(2) * number.scale + number.center).tolist()
    return points

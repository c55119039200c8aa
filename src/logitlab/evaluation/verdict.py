"""Saying in plain words how a run did."""

from collections.abc import Iterator

import numpy as np

from ..base.wording import counted, listing
from ..config.schema import Config, Costs
from ..model.fitted import Model
from ..training.values import Inference
from .results import Assessment, Training


def score_sentence(assessment: Assessment) -> str:
    def with_interval(name: str, style: str) -> str:
        bounds = assessment.intervals.get(name)
        within = f" (95% interval {bounds[0]:{style}} to {bounds[1]:{style}})" if bounds else ""
        return f"{assessment.scores[name]:{style}}{within}"

    rows = counted(sum(assessment.by_class["rows"]), f"{assessment.rows} row")
    auc = (
        with_interval("roc_auc", ".3f")
        if "roc_auc" in assessment.scores
        else "undefined, with one class"
    )
    return (
        f"Right on {with_interval('accuracy', '.1%')} of {rows}; always guessing "
        f"{assessment.commonest} gets {assessment.baseline['accuracy']:.1%}. ROC AUC {auc}."
    )


def cost_sentence(costs: Costs, assessment: Assessment) -> str:
    (spared, false_alarms), (missed, caught) = assessment.confusion
    alarm, miss = costs.false_positive, costs.false_negative
    return (
        f"Errors on the {assessment.rows} rows cost {alarm * false_alarms + miss * missed:,g}, "
        f"against {miss * (missed + caught):,g} for flagging no row and "
        f"{alarm * (spared + false_alarms):,g} for flagging all."
    )


def convergence_sentence(training: Training, config: Config, separated: bool, was_cut: bool) -> str:
    objectives = training.curves["train/objective"]
    exact = config.optimizer.exact
    done = counted(len(objectives), "iteration" if exact else "epoch")
    if training.has_own_objective:
        kept = f", and kept epoch {training.epoch:,}" if training.epoch < len(objectives) else ""
        ending = "Settled" if training.converged else "Stopped before the objective had settled,"
        return f"{ending} after {done}{kept}. The optimum of this loss or module is not known."
    if separated:
        return f"No optimum exists, and the weights were still growing after {done}. Set model.l2."
    if training.gap is None:
        return (
            f"Stopped after {done}, and even the exact solver did not converge: the problem is "
            "nearly degenerate. Raise model.l2."
        )
    above = f"{training.gap:.1g} above the best reachable objective"
    if config.trainer.patience:
        kept = "best on the validation rows" if not config.split.folds else "the folds' median best"
        return f"Kept epoch {training.epoch} of {len(objectives)}, {kept}; it is {above}."
    if training.converged:
        return f"Converged to the optimum in {done}." if exact else f"Converged in {done}, {above}."
    recent = np.diff(objectives[-max(4, len(objectives) // 5) :])
    if was_cut:
        advice = "A callback or a limit of the Trainer stopped it."
    elif exact:
        advice = "Raise trainer.max_epochs."
    elif (recent > 0).sum() > len(recent) / 4 or objectives[-1] > objectives[0]:
        advice = (
            "It is bouncing: lower optimizer.lr, or use scheduler=exponential or optimizer=newton."
        )
    elif (rates := training.curves.get("lr")) and rates[-1] < rates[0] / 100:
        advice = "The rate has died away: slow the scheduler, or use optimizer=newton."
    else:
        advice = (
            "Still improving: raise trainer.max_epochs or optimizer.lr, or use optimizer=newton."
        )
    kept = f"kept epoch {training.epoch:,}, " if training.epoch < len(objectives) else ""
    return f"Not converged after {done}: {kept}{above}. {advice}"


def fit_warnings(assessment: Assessment, inference: Inference) -> Iterator[str]:
    if assessment.rows == "training":
        yield "Nothing was held out, so these scores flatter the model."
    if inference.separated is not None:
        names = [inference.coefficients.rows[row].name for row in inference.separated if row]
        yield (
            "Separation: some rows are predicted perfectly by "
            f"{listing(names, 8) or 'the columns'}. "
            "Without a penalty those coefficients have no finite value and no interval."
        )


def fit_notes(model: Model, config: Config, inference: Inference) -> Iterator[str]:
    if names := [inference.coefficients.rows[row].name for row in inference.redundant]:
        yield f"Redundant, being exact combinations of other terms: {listing(names, 4)}."
    if model.threshold not in (None, 0.5):
        why = "from balancing" if config.threshold is None else "as set"
        why = "tuned on held-out rows" if config.threshold_rule else why
        event, cut = model.classes[1], model.threshold
        yield f"{event} is predicted above a probability of {cut:.3f} ({why})."

"""Saying in plain words how a run did."""

from typing import TYPE_CHECKING

import numpy as np

from ..errors import counted
from .results import Assessment, Training

if TYPE_CHECKING:
    from ..config.schema import Config, Costs

CONVERGED_GAP = 1e-4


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


def cost_sentence(costs: "Costs", assessment: Assessment) -> str:
    (spared, false_alarms), (missed, caught) = assessment.confusion
    alarm, miss = costs.false_positive, costs.false_negative
    return (
        f"Errors on the {assessment.rows} rows cost {alarm * false_alarms + miss * missed:,g}, "
        f"against {miss * (missed + caught):,g} for calling no row and "
        f"{alarm * (spared + false_alarms):,g} for calling all."
    )


def convergence_sentence(training: Training, config: "Config", separated: bool) -> str:
    objectives = training.curves["train/objective"]
    exact = config.optimizer.exact
    done = counted(len(objectives), "iteration" if exact else "epoch")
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
    if exact:
        advice = "Raise trainer.max_epochs."
    elif (recent > 0).sum() > len(recent) / 4 or objectives[-1] > objectives[0]:
        advice = (
            "It is bouncing: lower optimizer.lr, or use scheduler=exponential or optimizer=newton."
        )
    elif training.curves["lr"][-1] < training.curves["lr"][0] / 100:
        advice = "The rate has died away: slow the scheduler, or use optimizer=newton."
    else:
        advice = (
            "Still improving: raise trainer.max_epochs or optimizer.lr, or use optimizer=newton."
        )
    kept = f"kept epoch {training.epoch:,}, " if training.epoch < len(objectives) else ""
    return f"Not converged after {done}: {kept}{above}. {advice}"


def divergence_sentence(config: "Config", curves: dict[str, list[float]]) -> str:
    last = curves.get("train/objective", [np.inf])[-1]
    penalty = " or model.l2" if config.model.ridge(1_000) * (config.optimizer.lr or 0) > 1 else ""
    return (
        f"Training diverged: the objective rose to {last:.3g}. "
        f"Lower optimizer.lr (now {config.optimizer.lr or 0:g}){penalty}."
    )

"""Saying in plain words how far a run can be trusted, and what it did."""

import math
from collections.abc import Iterator
from statistics import fmean

import numpy as np

from ..base.types import LassoPath
from ..base.wording import counted, listing
from ..config.schema import Config
from ..model.fitted import Model
from ..training.values import Inference
from .results import Assessment, Training

_MISCALIBRATED = {"observed_to_expected": 0.05, "calibration_slope": 0.1}  # this far from 1


def calibration_sentences(assessment: Assessment, even_if_fine: bool = False) -> Iterator[str]:
    """A fault is named where it is both more than noise and large enough to matter."""

    def fault(name: str) -> tuple[float, str] | None:
        low, high = assessment.intervals.get(name, (1, 1))
        if low <= 1 <= high or abs((value := assessment.scores[name]) - 1) < _MISCALIBRATED[name]:
            return None
        return value, f"{value:.2f}, 95% interval {low:.2f} to {high:.2f}"

    if assessment.events and (found := fault("observed_to_expected")):
        yield (
            f"Risks are too {'high' if found[0] < 1 else 'low'}: {_events_phrase(assessment)} "
            f"(ratio {found[1]})."
        )
    elif assessment.events and even_if_fine:
        yield f"There were {_events_phrase(assessment)}."
    if len(assessment.confusion) > 2 and assessment.rows != "training":
        yield from _confidence_sentences(assessment)
    if assessment.scores.get("calibration_slope", 1) <= 0:
        return  # the ranking is at fault, of which the answer speaks
    if found := fault("calibration_slope"):
        how = "too extreme" if found[0] < 1 else "too cautious"
        yield f"Probabilities are {how}: the calibration slope is {found[1]}, where 1 is ideal."
    elif even_if_fine and "calibration_slope" in assessment.scores:
        yield f"The calibration slope is {assessment.scores['calibration_slope']:.2f}; 1 is ideal."


def _confidence_sentences(assessment: Assessment) -> Iterator[str]:
    """Of the likeliest class. The points of the calibration curve stand for equal shares."""
    claimed, right = map(fmean, assessment.calibration)
    noise = 1.96 * math.sqrt(max(0, claimed * (1 - claimed)) / sum(assessment.by_class["rows"]))
    if abs(claimed - right) > max(noise, _MISCALIBRATED["observed_to_expected"]):
        yield (
            f"The model is too {'sure' if claimed > right else 'unsure'}: its likeliest class has "
            f"a mean probability of {claimed:.0%}, and is right on {right:.0%} of the rows."
        )


def _events_phrase(assessment: Assessment) -> str:
    observed, expected = assessment.events or (0, 0)
    shown = f"{expected:,.0f}" if expected >= 10 else f"{expected:.2g}"
    events = counted(round(observed), "weighted event" if assessment.is_weighted else "event")
    return f"{events} where {shown} were expected"


def bootstrap_sentence(corrected: dict[str, float], wanted: int) -> str:
    names = {"roc_auc": "ROC AUC", "calibration_slope": "the calibration slope"}
    figures = [
        f"{title} is {corrected[name]:.3f}" for name, title in names.items() if name in corrected
    ]
    draws = int(corrected["draws"])
    lost = f" ({wanted - draws:,} more lacked a class or a level)" if draws < wanted else ""
    return f"Corrected for optimism over {counted(draws, 'draw')}{lost}, {' and '.join(figures)}."


def lasso_sentence(model: Model, path: LassoPath | None) -> str:
    left = model.terms_left
    chosen = f", with model.l1={path.l1:.3g} from {path.folds} folds," if path else ""
    if not left:
        return f"The lasso{chosen} leaves no term: the model gives every row the same answer."
    total = counted(len(model.encoder.places), "term")
    return f"The lasso{chosen} leaves {len(left):,} of {total}: {listing(left, 8)}."


def convergence_sentence(training: Training, config: Config, separated: bool, was_cut: bool) -> str:
    objectives = training.curves["train/objective"]
    exact = config.optimizer.exact
    done = counted(len(objectives), "iteration" if exact else "epoch")
    if training.has_own_objective:
        kept = f", and kept epoch {training.epoch:,}" if training.epoch < len(objectives) else ""
        ending = "Settled" if training.converged else "Stopped before the objective had settled,"
        return f"{ending} after {done}{kept}. The optimum of this loss or module is not known."
    if separated:
        return f"No optimum exists, and the weights were still growing after {done}."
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


def fit_warnings(assessment: Assessment, config: Config, inference: Inference) -> Iterator[str]:
    if assessment.rows == "training" and not config.split.bootstrap:
        yield (
            "Nothing was held out, so these scores flatter the model. split.bootstrap=200 corrects "
            "for that."
        )
    if inference.separated is not None:
        names = [inference.coefficients.rows[row].name for row in inference.separated if row]
        suits_firth = len(assessment.confusion) == 2 and math.isinf(inference.units)
        yield (
            "Separation: some rows are predicted perfectly by "
            f"{listing(names, 8) or 'the columns'}. "
            "Without a penalty those coefficients have no finite value and no interval. "
            + ("Set model.firth=true, or model.l2=auto." if suits_firth else "Set model.l2=auto.")
        )


def redundancy_notes(inference: Inference) -> Iterator[str]:
    if names := [inference.coefficients.rows[row].name for row in inference.redundant]:
        yield f"Redundant, being exact combinations of other terms: {listing(names, 4)}."


def threshold_sentences(model: Model, config: Config) -> Iterator[str]:
    if model.threshold not in (None, 0.5):
        why = "from balancing" if config.threshold is None else "as set"
        why = "tuned on held-out rows" if config.threshold_rule else why
        yield f"A row is flagged above a probability of {model.threshold:.3g} ({why})."

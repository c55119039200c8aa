"""Whether probabilities can be taken at their word, and what acting on them would gain."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit, logit, ndtri

from ..base.arrays import Floats, Mask
from ..base.observations import Observations, Ranked
from ..base.types import Columns
from .intervals import ENOUGH_EVIDENCE, Estimate, interval, margin
from .results import Line
from .scores import Scored, SortedRows

type Bounds = tuple[float, float]
_THRESHOLDS = np.concatenate([[0.001, 0.002, 0.005], np.arange(1, 100) / 100])


@dataclass(frozen=True)
class Measured:
    """Some scores, with their 95% intervals."""

    scores: dict[str, float] = field(default_factory=dict)
    intervals: dict[str, Bounds] = field(default_factory=dict)
    events: tuple[float, float] | None = None  # observed and expected


def _claims(scored: Scored) -> tuple[Floats, Mask]:
    """Log odds, and whether it happened: the event, or of more classes the likeliest one."""
    if len(scored.logits) == 2:
        return scored.log_odds[1], scored.labels == 1
    return scored.log_odds.max(axis=0), scored.logits.argmax(axis=0) == scored.labels


def calibration_of(scored: Scored) -> Measured:
    (log_odds, happened), some = _claims(scored), scored.observations
    ones, found, events = np.ones((1, len(log_odds))), {}, None
    if len(scored.logits) == 2:
        risks = expit(log_odds)
        events = scored.confusion[1].sum(), float(some.mean(risks)) * some.size
        found["observed_to_expected"] = _ratio(risks, happened, some)
        if scored.rankings:
            found["calibration_intercept"] = _regress(ones, log_odds, happened, some)
    yes, no = log_odds[happened], log_odds[~happened]
    if len(yes) and len(no) and yes.min() < no.max() and no.min() < yes.max():
        found["calibration_slope"] = _regress(np.vstack([ones, log_odds]), 0, happened, some)
    return Measured(
        {name: one[0] for name, one in found.items() if one},
        {name: one[1] for name, one in found.items() if one and one[1]},
        events,
    )


def _ratio(risks: Floats, happened: Mask, some: Observations) -> tuple[float, Bounds | None] | None:
    """Of the observed events to the expected. Its interval is that of the observed share."""
    observed, expected = min(1.0, float(some.mean(happened))), float(some.mean(risks))
    if expected < 1e-100:
        return None
    share = Estimate(observed, lambda: happened - observed / expected * risks, some.size)
    bounds = interval(share, some)
    return observed / expected, bounds and (bounds[0] / expected, bounds[1] / expected)


def _regress(
    design: Floats, offset: Floats | float, happened: Mask, some: Observations
) -> tuple[float, Bounds | None] | None:
    """The last coefficient of a logistic regression, with Wald's or the sandwich interval."""
    # Two parameters do not repay importing torch, which `evaluate` otherwise does without.
    weights, weighted = np.zeros(len(design)), design if some.mass is None else design * some.mass
    for _ in range(60):
        fitted = expit(weights @ design + offset)
        inverse = np.linalg.pinv((weighted * (fitted * (1 - fitted))) @ design.T, hermitian=True)
        step = inverse @ (weighted @ (happened - fitted))
        if not inverse.any() or not np.isfinite(step).all():
            return None
        weights += step / max(1, (np.abs(step) / (2 + 2 * np.abs(weights))).max())
        if abs(step[-1]) < 1e-5 * (abs(weights[-1]) + 1e-3):
            break
    else:
        return None
    value = float(weights[-1])
    error, quantile = float(np.sqrt(inverse[-1, -1])), float(ndtri(0.975))
    if not some.is_simple:
        error, quantile = margin(some.size * (inverse[-1] @ design) * (happened - fitted), some)
    if min(*some.count(happened, 2), some.units) < ENOUGH_EVIDENCE:
        return value, None
    return value, (value - quantile * error, value + quantile * error)


def calibration_curve(scored: Scored) -> Line:
    """Predicted and observed shares in up to ten groups of equal size."""
    (log_odds, happened), some = _claims(scored), scored.observations
    count = min(10, max(2, some.size // 15))
    group = np.searchsorted(Ranked(log_odds, some).quantiles(np.arange(1, count) / count), log_odds)
    sizes, mass = some.total(group), 1 if some.mass is None else some.mass
    predicted, observed = (
        np.bincount(group, values * mass)[sizes > 0] / sizes[sizes > 0]
        for values in (expit(log_odds), happened)
    )
    return predicted.tolist(), observed.tolist()


def decision_curve(ranking: SortedRows) -> Columns:
    """Net benefit is events found, less false alarms times the odds of the threshold."""
    flagged = np.searchsorted(-ranking.scores, -logit(_THRESHOLDS))
    events, others = np.append(0, ranking.events), np.append(0, ranking.others)
    odds, size = _THRESHOLDS / (1 - _THRESHOLDS), events[-1] + others[-1]
    return {
        "threshold": _THRESHOLDS.tolist(),
        "net_benefit": ((events[flagged] - odds * others[flagged]) / size).round(8).tolist(),
        "net_benefit_of_all": ((events[-1] - odds * others[-1]) / size).round(8).tolist(),
    }

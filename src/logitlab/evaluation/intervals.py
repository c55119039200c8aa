"""Confidence intervals, from each row's influence on a score."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from ..base.arrays import Floats
from ..base.observations import Observations

ENOUGH_EVIDENCE = 10


@dataclass(frozen=True)
class Estimate:
    value: float
    influence: Callable[[], Floats]  # by row; the error of `value` is about their mean
    fewest: int = 0  # for a share: the rows behind it, to size an interval when no row differs
    surest: int = 0  # for an AUC: the rows of a share that is as sure as it is near 1
    evidence: float = math.inf  # the events or errors on which its variance rests


def margin(influence: Floats, some: Observations) -> tuple[float, float]:
    """A standard error and its 95% multiplier."""
    if (units := some.units) < 2:
        return np.inf, 1.0
    totals = influence if some.unit_mass is None else influence * some.unit_mass
    if some.group_numbers is not None:
        totals = np.bincount(some.group_numbers, totals).astype(float)
    error = np.sqrt(totals @ totals * units / (units - 1)) / some.size
    return float(error), float(stdtrit(units - 1, 0.975))


def _worth(some: Observations) -> float:
    """The least that an observation may tell, as a share of an independent one of equal weight."""
    return (some.effective_size if some.groups is None else some.units) / some.size


def interval(estimate: Estimate, some: Observations) -> tuple[float, float] | None:
    """95%. Wilson's for a share, at the sample size that its variance implies; else in logs."""
    value = estimate.value
    error, quantile = margin(estimate.influence(), some)
    if some.units < 2 or estimate.evidence < ENOUGH_EVIDENCE:
        return None
    if not estimate.fewest:
        factor = np.exp(min(quantile * error / value, 50)) if value > 0 else 1
        return float(value / factor), float(value * factor)
    spread, worth = max(0, value * (1 - value)), _worth(some)
    fewest = estimate.fewest * worth
    size = surest = (estimate.surest or estimate.fewest) * worth
    if error > 1e-12 and spread > 1e-12:
        # Few rows that happen to agree show too little variance, so half a row's worth is added.
        size = spread / (error**2 + 0.25 / fewest**2)
        if estimate.surest:  # near 1, that would swamp an AUC's own variance
            size = max(size, min(surest, spread / error**2))
    pull = quantile**2 / size
    center = (value + pull / 2) / (1 + pull)
    half = np.sqrt(pull * spread + pull**2 / 4) / (1 + pull)
    return max(0.0, min(value, float(center - half))), min(1.0, max(value, float(center + half)))

"""The forest plot: the clearest odds ratios on a log scale."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from ..evaluation.odds_ratios import OddsRatio, clearest, left_out
from ..evaluation.results import Coefficients
from ..model.fitted import Model

_MOST_ROWS = 20
_ROUND_RATIOS = (1.001, 1.002, 1.005, 1.01, 1.02, 1.05, 1.1, 1.25, 1.5, 2, 4, 10, 100, 1_000)


@dataclass(frozen=True)
class Mark:
    """Its positions are percentages of the plot's width."""

    ratio: OddsRatio
    at: float
    ends: tuple[float, ...]  # of its interval, if it has one; at 0 or 100 it goes on


@dataclass(frozen=True)
class Forest:
    marks: list[Mark]
    ticks: list[tuple[float, str]]
    left_out: str


def forest_of(ratios: Sequence[OddsRatio], model: Model, coefficients: Coefficients) -> Forest:
    drawn = sorted(clearest(ratios)[:_MOST_ROWS], key=lambda ratio: -(ratio.log_odds or 0))
    strongest = max((abs(ratio.log_odds or 0) for ratio in drawn), default=0)
    # A few very wide intervals end in an arrow, so that they do not squeeze all the others.
    ends = [max(map(abs, ratio.limits)) for ratio in drawn if ratio.limits] or [0]
    widest = min(max(ends), 2 * max(strongest, median(ends)))
    reach = 1.05 * max(strongest, widest, math.log(1.01))

    def place(log_odds: float) -> float:
        return round(50 + 50 * min(1, max(-1, log_odds / reach)), 2)

    marks = [
        Mark(ratio, place(ratio.log_odds or 0), tuple(map(place, ratio.limits or ())))
        for ratio in drawn
    ]
    ticks = [(place(math.log(ratio)), f"{ratio:.4g}") for ratio in _tick_ratios(reach)]
    return Forest(marks, ticks, " ".join(left_out(len(drawn), ratios, model, coefficients)))


def _tick_ratios(reach: float) -> list[float]:
    """At most two to each side, far enough apart for their labels on a phone."""
    outward, taken = [], 1.4 * reach
    for ratio in reversed(_ROUND_RATIOS):
        if 0.35 * reach <= math.log(ratio) <= min(0.95 * reach, taken - 0.35 * reach):
            outward.append(ratio)
            taken = math.log(ratio)
    return [1, *outward, *(float(f"{1 / ratio:.3g}") for ratio in outward)]

"""Odds ratios as people read them: for a step that suits the column, in digits that differ."""

import math
from collections.abc import Sequence

from ..base.wording import amount
from .terms.term import Coefficient

_LARGEST_LOG_RATIO = math.log(1_000)  # that a step of a number should give
_SMALLEST, _LARGEST = 1e-6, 1e6  # of the ratios that are written out


def readable_step(row: Coefficient, value: float) -> tuple[float, str]:
    """For a coefficient of this value: the step to multiply it by, and that in words."""
    step = row.step
    if row.comparison or (row.spread is None and step == 1):
        return step, row.comparison
    while abs(value * step) > _LARGEST_LOG_RATIO and math.isfinite(value):
        step /= 10
    return step, f"per {amount(step)}{' of the product' if row.spread is None else ''}"


def ratio_text(log_odds: float, limits: Sequence[float] | None = None) -> str:
    """Such as `1.52 (1.10 to 2.09)`, with the decimals that keep the figures apart."""
    ratio, *ends = (math.exp(max(-50, min(50, value))) for value in (log_odds, *(limits or ())))
    detail = (ends[1] - ends[0] if ends else abs(ratio - 1)) or 1
    decimals = max(2, min(6, 1 - math.floor(math.log10(detail))))
    first, *rest = (_figure(value, decimals) for value in (ratio, *ends))
    return f"{first} ({rest[0]} to {rest[1]})" if rest else first


def _figure(ratio: float, decimals: int) -> str:
    if ratio < _SMALLEST:
        return f"<{_SMALLEST:f}"
    if ratio > _LARGEST:
        return f">{_LARGEST:,.0f}"
    if ratio < 0.1:
        decimals = max(decimals, 1 - math.floor(math.log10(ratio)))
    return f"{ratio:,.{decimals if ratio < 100 else 0}f}"

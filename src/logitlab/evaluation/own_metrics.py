"""The user's own metrics: functions of class indices, and probabilities as rows x classes."""

import math
from collections.abc import Callable

import numpy as np

from ..base.arrays import Floats, Ints
from ..config.own_code import function_for, own_code
from ..config.schema import Config
from .scores import Scored


def own_scores(config: Config, scored: Scored) -> dict[str, float]:
    """Those that are defined on these rows."""
    if not config.metrics:
        return {}
    probabilities = np.exp(scored.log_probabilities).T
    with own_code(config):
        values = {
            name: _call(function_for(metric, config.folder), scored.labels, probabilities)
            for name, metric in config.metrics.items()
        }
    return {name: value for name, value in values.items() if math.isfinite(value)}


def minimised(config: Config, scored: Scored) -> tuple[str, ...]:
    """The metrics of which less is better: as their `mode` says, or else found by trying them."""
    if not config.metrics:
        return ()
    classes = len(scored.logits)
    right, wrong = (
        own_scores(config, Scored(scored.labels, 4 * np.eye(classes)[:, guesses], guesses))
        for guesses in (scored.labels, (scored.labels + 1) % classes)
    )

    def is_minimised(name: str, mode: str | None) -> bool:
        return mode == "min" if mode else right.get(name, math.nan) < wrong.get(name, math.nan)

    return tuple(name for name, metric in config.metrics.items() if is_minimised(name, metric.mode))


def _call(metric: Callable[[Ints, Floats], float], labels: Ints, probabilities: Floats) -> float:
    """On copies, which it may change."""
    return float(metric(labels.astype(np.int64), probabilities.copy()))

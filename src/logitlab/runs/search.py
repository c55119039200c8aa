"""An Optuna search, asked in batches so that the trials stack."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import optuna
from optuna import distributions

from ..base.errors import LogitlabError
from ..config.overrides import Override
from ..config.plan import Plan, Trial
from ..config.schema import Search

type Scorer = Callable[[Sequence[Trial]], list[float | None]]


def search_space(overrides: Sequence[Override]) -> dict[str, distributions.BaseDistribution]:
    space: dict[str, distributions.BaseDistribution] = {}
    for override in overrides:
        if interval := override.interval:
            whole = isinstance(interval.start, int) and isinstance(interval.end, int)
            kind: Any = distributions.IntDistribution if whole else distributions.FloatDistribution
            try:
                space[override.key] = kind(interval.start, interval.end, log="log" in interval.tags)
            except ValueError as error:
                raise LogitlabError(
                    f"The interval for {override.key} is not valid: {error}"
                ) from None
        elif override.swept:  # by position, since a value may be a list
            space[override.key] = distributions.CategoricalDistribution(range(len(override.values)))
    return space


def run_search(plan: Plan, search: Search, score: Scorer, digits: int | None) -> None:
    """The same seed and scores give the same trials, so a resumed search just replays itself.

    `score` gives losses: less is better. Drawn numbers are rounded to `digits`, so that they can be
    read and typed again.
    """
    space = search_space(plan.overrides)
    listed = {override.key: override.values for override in plan.overrides if not override.interval}
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            sampler = optuna.samplers.TPESampler(seed=search.seed, constant_liar=True)
        study = optuna.create_study(sampler=sampler, direction="minimize")
        for done in range(0, search.trials, search.batch):
            asked = [study.ask(space) for _ in range(min(search.batch, search.trials - done))]
            points = [
                {
                    key: listed[key][ask.params[key]]
                    if key in listed
                    else _rounded(ask.params[key], space[key], digits)
                    for key in space
                }
                for ask in asked
            ]
            trials = [plan.trial_at(point, number) for number, point in enumerate(points, done)]
            for ask, value in zip(asked, score(trials)):
                # Optuna learns nothing from a failure, so it is told the worst score instead.
                study.tell(ask, 1e300 if value is None else round(value, 9))
    finally:
        optuna.logging.set_verbosity(verbosity)


def _rounded(value: float, within: Any, digits: int | None) -> float:
    if digits is None or isinstance(value, int):
        return value
    return min(max(float(f"{value:.{digits}g}"), within.low), within.high)

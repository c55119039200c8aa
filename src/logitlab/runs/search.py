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
from ..evaluation.results import LOWER_IS_BETTER

Scorer = Callable[[Sequence[Trial]], list[float | None]]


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


def run_search(plan: Plan, search: Search, score: Scorer) -> None:
    """The same seed and scores give the same trials, so a resumed search just replays itself."""
    space = search_space(plan.overrides)
    listed = {override.key: override.values for override in plan.overrides if not override.interval}
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            sampler = optuna.samplers.TPESampler(seed=search.seed, constant_liar=True)
        direction: Any = "minimize" if plan.session.rank in LOWER_IS_BETTER else "maximize"
        study = optuna.create_study(sampler=sampler, direction=direction)
        for done in range(0, search.trials, search.batch):
            asked = [study.ask(space) for _ in range(min(search.batch, search.trials - done))]
            points = [
                {
                    key: listed[key][ask.params[key]] if key in listed else ask.params[key]
                    for key in space
                }
                for ask in asked
            ]
            for ask, value in zip(asked, score([plan.trial_at(point) for point in points])):
                # Optuna learns nothing from a failure, so it is told the worst score instead.
                worst = 1e6 if direction == "minimize" else 0
                study.tell(ask, worst if value is None else round(value, 9))
    finally:
        optuna.logging.set_verbosity(verbosity)

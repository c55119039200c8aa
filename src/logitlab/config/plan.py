"""From a command line to its trials, and from trials to the stacks that train together."""

import hashlib
import itertools
import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from omegaconf import DictConfig

from ..errors import LogitlabError, listing
from .compose import Composer
from .overrides import Override, check_trial_count, parse_override, spell
from .schema import Config, Session

SEED_KEYS = ("seed", "split.seed")


@dataclass(frozen=True)
class Trial:
    config: Config
    swept: dict[str, str]  # the keys in which it differs from the others, spelt as overrides

    @cached_property
    def key(self) -> str:
        """Equal for equal configs, in any process."""
        return hashlib.sha256(_canonical(self.config.tree()).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Plan:
    """What a command asks for. A search lists only sample trials, which check its ranges."""

    composer: Composer
    overrides: tuple[Override, ...]
    trials: tuple[Trial, ...]
    session: Session
    hydra: DictConfig
    sweeping: bool
    notes: tuple[str, ...]

    def trial_at(self, point: dict[str, Any]) -> Trial:
        return _trial(self.composer, self.overrides, point)[0]


def make_plan(arguments: Sequence[str], sweeping: bool, composer: Composer) -> Plan:
    overrides = _parse(arguments, sweeping, composer)
    hydra = composer.hydra_config([o for o in overrides if not o.swept])
    if not sweeping and getattr(hydra.hydra.mode, "name", None) == "MULTIRUN":
        return make_plan(arguments, True, composer)
    if sweeping and (params := hydra.hydra.sweeper.get("params")):
        overrides = _parse([*(f"{k}={v}" for k, v in params.items()), *arguments], True, composer)
    swept = [override for override in overrides if override.swept]
    searching = hydra.get("search") is not None
    _check_sweep(swept, sweeping, searching, hydra)

    axes = [(o.interval.start, o.interval.end) if o.interval else o.values for o in swept]
    if searching:  # each value once is enough to find a mistake
        longest = max(map(len, axes))
        points: Iterable[Any] = ([axis[i % len(axis)] for axis in axes] for i in range(longest))
    else:
        check_trial_count(math.prod(map(len, axes)))
        points = itertools.product(*axes)
    keys = [override.key for override in swept]
    built = [_trial(composer, overrides, dict(zip(keys, point))) for point in points]

    partly_used = dict.fromkeys(key for _, _, unused in built for key in unused)
    for key in partly_used:
        if all(key in unused for _, _, unused in built):
            raise LogitlabError(built[0][2][key])
    trials = tuple({trial.key: trial for trial, _, _ in reversed(built)}.values())[::-1]
    if len(trials) > 1:
        _check_rankable(trials)
    notes = (
        [f"{listing(partly_used)}: set only in the trials that can use it."] if partly_used else []
    )
    return Plan(composer, overrides, trials, built[0][1], hydra, sweeping, tuple(notes))


def _parse(arguments: Sequence[str], sweeping: bool, composer: Composer) -> tuple[Override, ...]:
    parsed = (composer.expand(parse_override(argument, sweeping)) for argument in arguments)
    return tuple({override.key: override for override in parsed}.values())


def _trial(
    composer: Composer, overrides: Sequence[Override], point: dict[str, Any]
) -> tuple[Trial, Session, dict[str, str]]:
    settings = [replace(o, values=(point[o.key],)) if o.swept else o for o in overrides]
    composed = composer.compose(settings)
    swept = {key: spell(value) for key, value in point.items() if key not in composed.unused}
    return Trial(composed.config, swept), composed.session, composed.unused


def _check_sweep(swept: list[Override], sweeping: bool, searching: bool, hydra: DictConfig) -> None:
    if (swept or searching) and not sweeping:
        raise LogitlabError(f"{swept[0].key if swept else 'search'} asks for a sweep. Add -m.")
    if searching and not swept:
        raise LogitlabError("search=optuna needs a range, such as 'model.l2=interval(0,0.1)'.")
    if hydra.hydra.runtime.choices["hydra/sweeper"] != "basic" or hydra.hydra.callbacks:
        raise LogitlabError(
            "Hydra sweepers and callbacks are not run. For Optuna, use search=optuna."
        )
    for override in swept:
        key, section = override.key, override.key.split(".")[0]
        if section in Session.model_fields or section.startswith("hydra"):
            raise LogitlabError(f"{key} holds for the whole sweep, so it takes one value.")
        if override.interval and not searching:
            raise LogitlabError(f"The interval for {key} needs search=optuna; or list its values.")
        if searching and (key in ("dataset", "dataset.path", "seed") or section == "split"):
            raise LogitlabError(f"A search over {key} would only find lucky rows. Give one value.")


def _check_rankable(trials: Sequence[Trial]) -> None:
    only_seeds = all(key in SEED_KEYS for trial in trials for key in trial.swept)
    if not only_seeds and not all(trial.config.split.validates for trial in trials):
        raise LogitlabError(
            "A sweep is ranked on validation rows, never on test rows. "
            "Set split.val=0.2 or split.folds=5."
        )


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def table_key(config: Config) -> str:
    return _canonical([config.dataset.model_dump(), config.split.group, config.split.time])


def problem_key(config: Config) -> str:
    """Equal for trials that train on the same encoded rows."""
    resampled = config.balance not in ("none", "weights")
    parts = config.model_dump(include={"split", "features", "balance"})
    return table_key(config) + _canonical([parts, config.seed if resampled else None])


def stack_key(trial: Trial) -> str:
    """Equal for trials that differ only in rate, penalty, schedule, stopping or threshold."""
    config = trial.config
    if not config.optimizer.stackable:
        return trial.key
    optimizer = config.optimizer.model_dump(exclude={"lr"})
    trainer = config.trainer.model_dump(include={"batch_size", "accelerator"})
    return problem_key(config) + _canonical([config.model.kind, optimizer, trainer, config.seed])

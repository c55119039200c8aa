"""From a command line to its trials."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from omegaconf import DictConfig, OmegaConf

from ..base.batching import grouped
from ..base.errors import LogitlabError
from ..base.wording import listing
from .compose import Composed, Composer
from .overrides import Override, check_trial_count, parse_override, spell_safely
from .sameness import SEED_KEYS, trial_key
from .schema import EFFORTS, Config, Session

type Point = dict[str, Any]  # a value for each swept key
_HYDRAS_FOLDERS = [
    f"{root}/${{now:%Y-%m-%d}}/${{now:%H-%M-%S}}" for root in ("outputs", "multirun")
]


@dataclass(frozen=True)
class Trial:
    config: Config
    swept: dict[str, str]  # the keys in which it differs from the others, spelt as overrides

    @cached_property
    def key(self) -> str:
        return trial_key(self.config)


@dataclass(frozen=True)
class Launch:
    """The choice of `hydra/launcher`, and its settings."""

    name: str
    workers: object
    address: str | None
    overrides: tuple[str, ...]  # all of Hydra's own, for a stock launcher


@dataclass(frozen=True)
class Plan:
    """What a command asks for. A search lists only sample trials, which check its ranges."""

    composer: Composer
    overrides: tuple[Override, ...]
    trials: tuple[Trial, ...]
    session: Session
    launch: Launch
    sweeping: bool
    notes: tuple[str, ...]
    names_folder: bool  # the user has set `hydra.run.dir`, or in a sweep `hydra.sweep.dir`

    def trial_at(self, point: Point, number: int) -> Trial:
        return _trial(_compose_at(self.composer, self.overrides, point, number), point)

    @property
    def swept_keys(self) -> list[str]:
        return [override.key for override in self.overrides if override.swept]


def make_plan(arguments: Sequence[str], sweeping: bool, composer: Composer) -> Plan:
    """Compose and check every trial that the overrides ask for, without touching any data."""
    overrides = _parse(arguments, sweeping, composer)
    hydra = composer.groups(o for o in overrides if not o.swept).whole
    if not sweeping and getattr(hydra.hydra.mode, "name", None) == "MULTIRUN":
        return make_plan(arguments, True, composer)
    if sweeping and (params := hydra.hydra.sweeper.get("params")):
        overrides = _parse([*(f"{k}={v}" for k, v in params.items()), *arguments], True, composer)
    swept = [override for override in overrides if override.swept]
    searching = hydra.get("search") is not None
    _check_sweep(swept, sweeping, searching, hydra)

    points = _points(swept, searching)
    if "split.test_seed" not in composer.autos:
        overrides += _one_test_set(composer, overrides, points[0])
    composed = [
        _compose_at(composer, overrides, point, number if sweeping else None)
        for number, point in enumerate(points)
    ]
    partly_used = dict.fromkeys(key for one in composed for key in one.unused)
    for key in partly_used:
        if all(key in one.unused for one in composed):
            raise LogitlabError(composed[0].unused[key])
    equal_trials = grouped(map(_trial, composed, points), lambda trial: trial.key)
    trials = tuple(equal[0] for equal in equal_trials)
    session = composed[0].session
    if len(trials) > 1 and session.rank not in EFFORTS:
        _check_rankable(trials)
    notes = (
        [f"{listing(partly_used)}: set only in the trials that can use it."] if partly_used else []
    )
    launch = Launch(
        hydra.hydra.runtime.choices["hydra/launcher"],
        hydra.hydra.launcher.get("workers"),
        hydra.hydra.launcher.get("address"),
        tuple(hydra.hydra.overrides.hydra),
    )
    folders: Any = OmegaConf.to_container(hydra.hydra.sweep if sweeping else hydra.hydra.run)
    names_folder = folders["dir"] not in _HYDRAS_FOLDERS
    return Plan(composer, overrides, trials, session, launch, sweeping, tuple(notes), names_folder)


def _points(swept: Sequence[Override], searching: bool) -> list[Point]:
    axes = [(o.interval.start, o.interval.end) if o.interval else o.values for o in swept]
    if searching:  # each value once is enough to find a mistake
        longest = max(map(len, axes))
        grid: Iterable[Any] = ([axis[i % len(axis)] for axis in axes] for i in range(longest))
    else:
        check_trial_count(math.prod(map(len, axes)))
        grid = itertools.product(*axes)
    return [{override.key: value for override, value in zip(swept, values)} for values in grid]


def _one_test_set(
    composer: Composer, overrides: Sequence[Override], first: Point
) -> tuple[Override, ...]:
    """A sweep that selects must not validate one seed on the rows that test another."""
    if any(override.key == "split.test_seed" for override in overrides):
        return ()
    selects = any(key not in SEED_KEYS for key in first)
    if not (selects and first.keys() & SEED_KEYS):
        return ()
    split = _compose_at(composer, overrides, first).config.split
    if not split.test or split.test_seed is not None:
        return ()
    # By interpolation, `seed` may move the split too.
    axes = {o.key: o.values[-1] for o in overrides if o.key in SEED_KEYS}
    if _compose_at(composer, overrides, first | axes).config.split.seed == split.seed:
        return ()
    return (Override("split.test_seed", (split.seed,)),)


def _parse(arguments: Sequence[str], sweeping: bool, composer: Composer) -> tuple[Override, ...]:
    parsed = (composer.expand(parse_override(argument, sweeping)) for argument in arguments)
    return tuple({override.key: override for override in parsed}.values())


def _compose_at(
    composer: Composer, overrides: Sequence[Override], point: Point, number: int | None = 0
) -> Composed:
    settings = [replace(o, values=(point[o.key],)) if o.swept else o for o in overrides]
    return composer.compose(settings, number)


def _trial(composed: Composed, point: Point) -> Trial:
    swept = {
        key: spell_safely(key, value) for key, value in point.items() if key not in composed.unused
    }
    return Trial(composed.config, swept)


def _check_sweep(swept: list[Override], sweeping: bool, searching: bool, hydra: DictConfig) -> None:
    if (swept or searching) and not sweeping:
        raise LogitlabError(f"{swept[0].key if swept else 'search'} asks for a sweep. Add -m.")
    if searching and not swept:
        raise LogitlabError("search=optuna needs a range, such as 'model.l2=interval(0,0.1)'.")
    if hydra.hydra.runtime.choices["hydra/sweeper"] != "basic" or hydra.hydra.callbacks:
        raise LogitlabError(
            "Hydra sweepers and callbacks are not run. For Optuna, use search=optuna."
        )
    if hydra.hydra.job.chdir:
        raise LogitlabError(
            "hydra.job.chdir=true is not supported: trials share a process, and so its working "
            "folder. To write in a trial's folder, use ${hydra:runtime.output_dir}."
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

"""What runs, experiments and rankings are called."""

import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING

from ..base.wording import shorten
from ..config.overrides import spell_safely
from ..config.plan import Plan, Trial
from ..config.sameness import SEED_KEYS
from ..config.schema import Config
from ..config.shipped import suits_any_table
from ..tracking.provenance import Dataset

if TYPE_CHECKING:
    from ..tables.table import Table

_UNNAMED = (
    "resume",
    "predictions",
    "dataset",
    "dataset.path",
    "dataset.target",
    "experiment",
    "optimizer",
)


def dataset_name(config: Config) -> str:
    choice, dataset = config.choices.get("dataset", "file"), config.dataset
    if choice != "file":
        return choice
    if dataset.target_:
        return dataset.target_.rpartition(".")[2]
    return PurePath(dataset.path).name.split(".")[0] or "file" if dataset.path else "dataframe"


def data_label(config: Config) -> str:
    """The title of a ranking. It is stored, and only runs under one title are ranked together."""
    dataset, split = config.dataset, config.split
    parts = [
        dataset_name(config) if dataset.target_ else dataset.path or dataset_name(config),
        f"target {dataset.target}",
        dataset.rows and f"{dataset.rows} rows",
        dataset.sheet and f"sheet {dataset.sheet}",
        dataset.missing == "drop" and "complete rows",
        dataset.counts and f"counted by {dataset.counts}",
        dataset.weights and f"weighted by {dataset.weights}",
        f"{split.folds} folds" if split.folds else f"val {split.val:g}",
        f"test {split.test:g}",
        split.test_seed is not None and f"test seed {split.test_seed}",
        split.group not in (None, "auto") and f"split by {split.group}",
        split.time and f"split by {split.time}",
    ]
    return ", ".join(str(part) for part in parts if part)


def experiment_name(plan: Plan, trials: Sequence[Trial]) -> str:
    names = dict.fromkeys(dataset_name(trial.config) for trial in trials)
    return plan.session.tracking.experiment or "+".join(names)[:200]


def run_name(plan: Plan) -> str:
    """Such as `pima adam lr=0.01`: the data, the optimizer, and what the user set."""
    config = plan.trials[0].config
    if plan.session.tracking.name:
        return plan.session.tracking.name
    recipe = config.choices.get("experiment")
    words = [recipe] if recipe else []
    if not recipe or suits_any_table(recipe):
        words.insert(0, dataset_name(config))
    if config.dataset.source == "file":  # which may be used to predict several things
        words.append(shorten(str(config.dataset.target), 30))
    words.append(config.choices["optimizer"])
    for override in plan.overrides:
        key = override.key
        if key not in _UNNAMED and not key.startswith(("tracking", "hydra")):
            words.append(f"{_short(key)}={shorten(spell_safely(key, override.values[0]), 30)}")
    return " ".join(words)


def sweep_name(plan: Plan) -> str:
    kind = "search" if plan.session.search else "sweep"
    return plan.session.tracking.name or f"{kind} over {', '.join(plan.swept_keys) or 'one trial'}"


def trial_name(trial: Trial) -> str:
    """Such as `sgd lr=0.1 step`, which fits MLflow's table."""
    shorts = [_short(key) for key in trial.swept]
    words = []
    for short, (key, value) in zip(shorts, trial.swept.items()):
        is_option = key in trial.config.choices and value not in ("null", "auto")
        name = short if shorts.count(short) == 1 else key
        words.append(value if is_option else f"{name}={brief(value)}")
    return " ".join(words) or "trial"


def _short(key: str) -> str:
    return key if key in SEED_KEYS else key.removesuffix("._target_").rpartition(".")[2]


def dataset_of(config: Config, table: Table) -> Dataset:
    path = None if config.dataset.target_ else config.dataset.path
    name = PurePath(path).name if path else dataset_name(config)
    return Dataset(name, table.hash, path, len(table.labels), table.columns)


def brief(text: str) -> str:
    """A number with more digits than anyone reads, in few."""
    is_long = re.fullmatch(r"\d+\.\d{9,}(e-\d+)?|[1-9]0{6,}", text)
    return f"{float(text):.4g}" if is_long else text


def describe_keys(keys: dict[str, str]) -> str:
    return " ".join(f"{key}={brief(value)}" for key, value in keys.items()) or "trial"

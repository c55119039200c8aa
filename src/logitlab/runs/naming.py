"""What runs, experiments and rankings are called."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from ..base.wording import shorten
from ..config.overrides import spell
from ..config.plan import Plan, Trial
from ..config.sameness import SEED_KEYS
from ..config.schema import Config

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
    return PurePath(dataset.path).name.split(".")[0] or "file" if dataset.path else "dataframe"


def data_label(config: Config) -> str:
    """The title of a ranking. It is stored, and only runs under one title are ranked together."""
    dataset, split = config.dataset, config.split
    parts = [
        dataset.path or dataset_name(config),
        f"target {dataset.target}",
        dataset.rows and f"{dataset.rows} rows",
        dataset.sheet and f"sheet {dataset.sheet}",
        dataset.missing == "drop" and "complete rows",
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
    words = [config.choices.get("experiment") or dataset_name(config), config.choices["optimizer"]]
    for override in plan.overrides:
        key = override.key
        if key not in _UNNAMED and not key.startswith(("tracking.", "hydra")):
            short = key if key in SEED_KEYS else key.rpartition(".")[2]
            words.append(f"{short}={shorten(spell(override.values[0]), 30)}")
    return " ".join(words)


def sweep_name(plan: Plan) -> str:
    kind = "search" if plan.session.search else "sweep"
    return f"{kind} over {', '.join(plan.swept_keys) or 'one trial'}"


def brief(text: str) -> str:
    """A search draws numbers with more digits than anyone reads."""
    return f"{float(text):.4g}" if re.fullmatch(r"\d+\.\d{9,}(e-\d+)?", text) else text


def describe_keys(keys: dict[str, str]) -> str:
    return " ".join(f"{key}={brief(value)}" for key, value in keys.items()) or "trial"

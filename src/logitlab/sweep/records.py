"""How trials and their outcomes appear in the store."""

import hashlib
import json
import platform
import re
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import PurePath

from .. import __version__
from ..config.overrides import spell
from ..config.plan import SEED_KEYS, Trial
from ..config.schema import Config
from ..config.stored import to_params, to_yaml
from ..errors import shorten
from ..jobs import Outcome
from ..tracking.reading import KIND, PARENT, SWEPT
from ..tracking.writing import Heading, Record

TRIAL, SETTING, DATA, ERROR = (f"logitlab.{name}" for name in ("trial", "setting", "data", "error"))
DATA_KEY = "logitlab.data_key"  # stands for DATA in a query, where users' text must not go
_UNNAMED = ("tracking", "hydra", "resume", "predictions", "dataset", "experiment", "optimizer")


def dataset_name(config: Config) -> str:
    choice, dataset = config.choices.get("dataset", "file"), config.dataset
    if choice != "file":
        return choice
    return PurePath(dataset.path).name.split(".")[0] or "file" if dataset.path else "dataframe"


def data_label(config: Config) -> str:
    """Trials are ranked only against those that validate on the same rows, but for the seed."""
    dataset, split = config.dataset, config.split
    parts = [
        dataset.path or dataset_name(config),
        f"target {dataset.target}",
        dataset.rows and f"{dataset.rows} rows",
        dataset.sheet and f"sheet {dataset.sheet}",
        dataset.missing == "drop" and "complete rows",
        f"{split.folds} folds" if split.folds else f"val {split.val:g}",
        f"test {split.test:g}",
        (split.group or split.time) and f"split by {split.group or split.time}",
    ]
    return ", ".join(str(part) for part in parts if part)


def run_name(config: Config, given: Iterable[tuple[str, object]]) -> str:
    """Such as `pima adam lr=0.01`: the data, the optimizer, and what the user set."""
    start = [config.choices.get("experiment") or dataset_name(config), config.choices["optimizer"]]
    spelling = ("dataset.path", "dataset.target")
    rest = [
        f"{key.rpartition('.')[2] if key not in SEED_KEYS else key}={shorten(spell(value), 30)}"
        for key, value in given
        if key not in (*_UNNAMED, *spelling) and not key.startswith(("tracking.", "hydra"))
    ]
    return " ".join(start + rest)


def brief(text: str) -> str:
    """A search draws numbers with more digits than anyone reads."""
    return f"{float(text):.4g}" if re.fullmatch(r"\d+\.\d{9,}(e-\d+)?", text) else text


def describe_keys(keys: dict[str, str]) -> str:
    return " ".join(f"{key}={brief(value)}" for key, value in keys.items()) or "trial"


@cache
def versions() -> dict[str, str]:
    packages = ("torch", "lightning", "hydra-core", "mlflow", "numpy", "pandas", "scikit-learn")
    found = {"logitlab": __version__, "python": platform.python_version()}
    return {f"version.{name}": v for name, v in (found | {p: version(p) for p in packages}).items()}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def heading_of(trial: Trial, data_hash: str, name: str, parent: str | None = None) -> Heading:
    config = trial.config
    tree = config.tree()
    tree["seed"] = tree["split"]["seed"] = tree["predictions"] = None
    tags = {
        KIND: "trial" if parent else "run",
        TRIAL: trial.key,
        SETTING: _digest([tree, data_hash]),
        DATA_KEY: _digest(data_label(config)),
        DATA: data_label(config),
        "data.hash": data_hash,
        **versions(),
    }
    if parent:
        tags |= {
            PARENT: parent,
            SWEPT: json.dumps({k: shorten(v, 500) for k, v in trial.swept.items()}),
        }
    return Heading(name, to_params(config), tags)


def config_file(config: Config, data_hash: str) -> dict[str, bytes]:
    return {"config.yaml": to_yaml(config, data_hash).encode()}


def record_of(outcome: Outcome, more_files: dict[str, bytes]) -> Record:
    files = outcome.files | more_files
    if outcome.error:
        return Record(
            "FAILED", markdown([outcome.error]), {}, outcome.curves, files, {ERROR: outcome.error}
        )
    return Record("FINISHED", markdown(outcome.verdict), outcome.metrics, outcome.curves, files)


def markdown(lines: Iterable[str]) -> str:
    """MLflow renders a description, and users' labels must stay text in it."""
    special = r"[\\`*\[\]<>&|~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\."
    return "  \n".join(
        re.sub(special, lambda m: f"&#{ord(m[0])};", " ".join(line.split())) for line in lines
    )

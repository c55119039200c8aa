"""logitlab's own conf/ folder, whatever the user's holds."""

import copy
from functools import cache
from pathlib import Path

import yaml

from ..base.types import Tree

_PACKAGE = Path(__file__).parents[1]
# A wheel holds conf/ inside the package; a checkout holds it at the top.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"

NAMED_GROUPS = ("callbacks", "logger", "metrics")  # each maps names to components
GROUPS = (
    "dataset", "model", "optimizer", "scheduler", "features", "loss", *NAMED_GROUPS,
    "experiment", "search",
)  # fmt: skip


def shipped_file(name: str) -> Tree:
    return copy.deepcopy(_parsed(name))


def suits_any_table(recipe: str | None) -> bool:
    """Whether it is one of logitlab's `experiment=` files that choose no data set."""
    if recipe not in [path.stem for path in CONF.glob("experiment/*.yaml")]:
        return False
    return not any("override /dataset" in d for d in _parsed(f"experiment/{recipe}")["defaults"])


def shipped_values() -> Tree:
    """The main config, without its groups."""
    return {key: value for key, value in shipped_file("config").items() if key != "defaults"}


@cache
def _parsed(name: str) -> Tree:
    return yaml.safe_load((CONF / f"{name}.yaml").read_bytes())

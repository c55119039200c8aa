"""When two trials count as the same. Each key is a config minus some settings, never a list."""

import hashlib
import json
from collections.abc import Iterable
from functools import cache

from pydantic import BaseModel

from ..base.types import Tree
from .schema import PER_STACK, PER_TRIAL, SEED, Config, Session, SettingMark
from .shipped import CONF, GROUPS, shipped_file

# The settings of format version 1, whose stored runs carry hashes of exactly these. Never add one.
_FIRST_SETTINGS = {
    "choices": "dataset model optimizer scheduler features experiment",
    "dataset": "source path target positive columns drop categorical numeric identifiers reference "
    "missing zero_is_blank min_level_rows separator decimal encoding header footer sheet "
    "day_first blanks rows",
    "model": "kind l2 l1",
    "features": "kind pieces interactions",
    "split": "val test seed folds group time",
    "trainer": "max_epochs batch_size patience accelerator",
    "search": "trials batch seed",
    # These count whole.
    **dict.fromkeys(("optimizer", "scheduler", "seed", "balance", "threshold", "predictions"), ""),
}


@cache
def marked(*marks: SettingMark, schema: type[BaseModel] = Config) -> tuple[str, ...]:
    """The keys, such as `model.l2`, that have any of these marks in the schema."""
    keys = []
    for name, setting in schema.model_fields.items():
        if any(mark in setting.metadata for mark in marks):
            keys.append(name)
        elif isinstance(section := setting.annotation, type) and issubclass(section, BaseModel):
            keys += [f"{name}.{key}" for key in marked(*marks, schema=section)]
    return tuple(keys)


SEED_KEYS = marked(SEED)


def problem_key(config: Config) -> str:
    """Equal for trials that train on the same encoded rows."""
    # Of the penalty, the terms may ask only whether there is one.
    return digest([_without(config.tree(), marked(PER_STACK, PER_TRIAL)), config.model.penalised])


def stack_key(config: Config) -> str:
    """Equal for trials that can train together."""
    free = marked(PER_TRIAL) if config.is_stock and config.optimizer.stackable else ()
    return digest([_without(config.tree(), free), config.model.penalised])


def trial_key(config: Config) -> str:
    """Equal for equal configs, in any process and any release."""
    return digest(_lasting(config))


def setting_key(config: Config, data_hash: str) -> str:
    """Equal for runs that differ only in their seeds, or in what they report and where."""
    tree = _without(_lasting(config), (*SEED_KEYS, "predictions"))
    for key in ("logger", "subgroups"):
        tree.pop(key, None)
    tree["split"].pop("bootstrap", None)
    tree["choices"].pop("logger", None)
    return digest([tree, data_hash])


def held_out_key(config: Config, rows_hash: str) -> str:
    """Equal for runs that hold out the same rows, seed for seed."""
    split = _without(_lasting(config), (*SEED_KEYS, "split.group", "split.time"))["split"]
    split.pop("bootstrap", None)
    return digest([split, rows_hash])  # which covers the values of the groups and times


def sweep_key(trial_keys: Iterable[str], session: Session) -> str:
    """Equal for sweeps that run and rank the same trials."""
    search = "None"
    if session.search:
        defaults = {"search": shipped_file("search/optuna")}
        settings = _without_new_defaults({"search": session.search.model_dump()}, defaults)
        search = f"Search({', '.join(f'{k}={v}' for k, v in settings['search'].items())})"
    return hashlib.sha256(" ".join([*trial_keys, search, session.rank]).encode()).hexdigest()


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def _without(tree: Tree, keys: Iterable[str]) -> Tree:
    for key in keys:
        section, _, leaf = key.rpartition(".")
        node = tree[section] if section else tree
        if leaf in node:
            node[leaf] = None
    return tree


def _lasting(config: Config) -> Tree:
    """The settings in a form that adding a setting to logitlab does not change."""
    return _without_new_defaults(config.tree(), _defaults(tuple(config.choices.items())))


def _without_new_defaults(tree: Tree, defaults: Tree) -> Tree:
    """A setting that is newer than version 1 counts only where it is not at its default."""
    kept = {}
    for name, value in tree.items():
        if first := _FIRST_SETTINGS.get(name, "").split():
            usual = defaults[name].items()
            kept[name] = {k: v for k, v in value.items() if k in first or (k, v) not in usual}
        elif name in _FIRST_SETTINGS or value != defaults[name]:
            kept[name] = value
    return kept


@cache
def _defaults(choices: tuple[tuple[str, str], ...]) -> Tree:
    """logitlab's own defaults under these choices, whatever the user's ./conf holds."""
    tree = shipped_file("config")
    listed = [item for item in tree.pop("defaults") if isinstance(item, dict)]
    usual = {group: name for item in listed for group, name in item.items() if group in GROUPS}
    usual = {group: name for group, name in usual.items() if name}
    for group, name in usual.items():
        chosen = dict(choices).get(group, name)
        is_ours = (CONF / group / f"{chosen}.yaml").is_file()
        tree[group] = tree.get(group, {}) | shipped_file(f"{group}/{chosen if is_ours else name}")
    settings = {name: value for name, value in tree.items() if name in Config.model_fields}
    return Config.model_validate(settings | {"choices": usual}).tree()

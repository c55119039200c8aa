"""A run's config.yaml, and the params that show the same settings in MLflow."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from ..base.errors import LogitlabError, first_line
from ..base.formats import Migration, migrated
from ..base.secrets import is_hidden, without_secrets
from ..base.types import Tree
from .overrides import spell
from .schema import Component, Config
from .shipped import NAMED_GROUPS
from .trees import leaves

CONFIG_YAML = "config.yaml"
# Version 2 has the settings of version 1. A newer setting takes its default in a replay.
_MIGRATIONS: list[Migration] = [dict]


def to_tree(config: Config, data_hash: str) -> Tree:
    tree = {"format_version": len(_MIGRATIONS) + 1, "data_hash": data_hash, **_storable(config)}
    del tree["predictions"]
    return tree


def _storable(config: Config) -> Tree:
    """The settings, without any password among the arguments of their components."""
    tree = config.tree()
    for name, section in config:
        if isinstance(section, Component) and section.target_:
            tree[name] |= without_secrets(section.arguments)
    if config.dataset.target_:
        tree["dataset"]["path"] = without_secrets(config.dataset.path)
    return tree | {name: without_secrets(tree[name]) for name in NAMED_GROUPS}


def lost_secrets(config: Config) -> list[str]:
    """The keys of a replayed config whose passwords were left out when it was stored."""
    components = {name: keys for name, keys in config.tree().items() if "_target_" in repr(keys)}
    return [key for key, value in leaves(components) if is_hidden(value, key)]


def to_yaml(config: Config, data_hash: str) -> bytes:
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    tree = to_tree(config, data_hash)
    return yaml.dump(tree, Dumper=dumper, sort_keys=False, allow_unicode=True).encode()


def write_as_hydra_does(config: Config, data_hash: str) -> None:
    """In the trial's folder, and apart from any file of the user's."""
    (folder := Path(config.folder, ".hydra")).mkdir(parents=True, exist_ok=True)
    (folder / CONFIG_YAML).write_bytes(to_yaml(config, data_hash))


def from_yaml(data: bytes, origin: str | Path) -> tuple[Tree, str | None, int]:
    """The stored settings, the hash of the data that they ran on, and their format version."""
    try:
        tree = yaml.safe_load(data)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise LogitlabError(f"{origin} is not valid YAML: {first_line(error)}") from None
    return from_tree(tree, origin)


def from_tree(tree: Any, origin: str | Path) -> tuple[Tree, str | None, int]:
    if not isinstance(tree, dict) or "format_version" not in tree:
        raise LogitlabError(f"{origin} is not the config.yaml of a run: it has no format_version.")
    version = tree["format_version"]
    tree = migrated(tree, _MIGRATIONS, origin)
    _check_label(tree, origin)
    return without_places(tree), tree.get("data_hash"), version


def without_places(tree: Tree) -> Tree:
    """A replay must not write to a place that someone else chose."""
    kept = {
        key: value
        for key, value in tree.items()
        if key not in ("predictions", "folder", "data_hash")
    }
    if isinstance(trainer := kept.get("trainer"), dict):
        places = ("default_root_dir", "model_registry")
        kept["trainer"] = {key: value for key, value in trainer.items() if key not in places}
    return kept


def _check_label(tree: Tree, origin: str | Path) -> None:
    """`choices` only labels the settings below it, which is easy to miss when editing the file."""
    names = {"torch.optim.Adam": "adam", "torch.optim.SGD": "sgd", "None": "newton"}
    with suppress(KeyError, TypeError):
        label, actual = tree["choices"]["optimizer"], names[str(tree["optimizer"]["_target_"])]
        if label != actual and label in names.values():
            raise LogitlabError(
                f"{origin} says {label} under choices, but its optimizer settings are {actual}'s. "
                f"Undo that edit, and add optimizer={label} to the command."
            )


def to_params(config: Config) -> dict[str, str]:
    tree = _storable(config)
    params = tree.pop("choices")
    for name, section in tree.items():
        if name in NAMED_GROUPS:
            params |= {
                f"{name}.{n}.{key}": v for n, keys in section.items() for key, v in keys.items()
            }
        elif isinstance(section, dict) and name != "threshold":
            params |= {f"{name}.{key}": value for key, value in section.items()}
        else:
            params[name] = section
    said_by_choices = ["model.kind", "features.kind", "dataset.source"]
    rules = {"optimizer": config.optimizer, "scheduler": config.scheduler}
    said_by_choices += [
        f"{name}._target_" for name, rule in rules.items() if rule.is_from_torch_optim
    ]
    return {
        key: value if isinstance(value, str) else spell(value)
        for key, value in params.items()
        if value not in (None, [], {}) and key not in said_by_choices
    }

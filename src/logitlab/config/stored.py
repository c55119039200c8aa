"""A run's config.yaml, and the params that show the same settings in MLflow."""

from contextlib import suppress
from pathlib import Path

import yaml

from ..base.errors import LogitlabError, first_line
from ..base.formats import Migration, migrated
from ..base.types import Tree
from .overrides import spell
from .schema import Config

CONFIG_YAML = "config.yaml"
# Version 2 has the settings of version 1. A newer setting takes its default in a replay.
_MIGRATIONS: list[Migration] = [dict]


def to_yaml(config: Config, data_hash: str) -> bytes:
    # The predictions file is left out: a replay must not write to a path that someone else chose.
    tree = {"format_version": len(_MIGRATIONS) + 1, "data_hash": data_hash, **config.tree()}
    del tree["predictions"]
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    return yaml.dump(tree, Dumper=dumper, sort_keys=False, allow_unicode=True).encode()


def from_yaml(data: bytes, origin: str | Path) -> tuple[Tree, str | None, int]:
    """The stored settings, the hash of the data that they ran on, and their format version."""
    try:
        tree = yaml.safe_load(data)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise LogitlabError(f"{origin} is not valid YAML: {first_line(error)}") from None
    if not isinstance(tree, dict) or "format_version" not in tree:
        raise LogitlabError(f"{origin} is not the config.yaml of a run: it has no format_version.")
    version = tree["format_version"]
    tree = migrated(tree, _MIGRATIONS, origin)
    _check_label(tree, origin)
    tree.pop("predictions", None)
    return tree, tree.pop("data_hash", None), version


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
    tree = config.tree()
    params = tree.pop("choices")
    for name, section in tree.items():
        if isinstance(section, dict) and name != "threshold":
            params |= {f"{name}.{key}": value for key, value in section.items()}
        else:
            params[name] = section
    return {
        key: value if isinstance(value, str) else spell(value)
        for key, value in params.items()
        if value not in (None, [], {}) and not key.endswith(("._target_", ".kind", ".source"))
    }

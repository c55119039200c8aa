"""Setting the command line's values in a composed tree."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from ..base.types import Tree
from ..base.wording import suggest
from .interpolation import escaped
from .overrides import Override, is_literal
from .schema import TRAINER_ARGUMENTS

_ENDS_IN_A_NAME = re.compile(r"(dataset\.reference|tracking\.tags)\.(.+)")  # which may hold dots
# These need no + though no file lists them.
_OPEN = re.compile(
    r"(threshold|dataset\.reference|tracking\.tags)\..+|.+\._(target|partial)_"
    rf"|scheduler\.(interval|monitor)|trainer\.({'|'.join(TRAINER_ARGUMENTS)})"
)


def one_by_one(settings: Iterable[Override]) -> Iterator[Override]:
    """`trainer={max_epochs:5}` as `trainer.max_epochs=5`, so that a mapping merges."""
    for setting in settings:
        value = setting.values[0]
        if isinstance(value, dict) and setting.key not in ("threshold", "dataset.reference"):
            yield from one_by_one(
                replace(setting, key=f"{setting.key}.{name}", values=(item,))
                for name, item in value.items()
            )
        else:
            yield setting


def assign(tree: Tree, settings: Iterable[Override]) -> dict[str, str]:
    """Set each value. The keys that the chosen groups lack are returned, with the reason."""
    settings = list(settings)
    own = tuple(s.key.removesuffix("_target_") for s in settings if s.key.endswith("._target_"))
    unused = {}
    for setting in settings:
        key, value = setting.key, setting.values[0]
        named = _ENDS_IN_A_NAME.fullmatch(key)
        *sections, leaf = [*named[1].split("."), named[2]] if named else key.split(".")
        is_open = bool("+" in setting.prefix or _OPEN.fullmatch(key) or key.startswith(own))
        node = _section(tree, sections, is_open)
        if node is None or not (leaf in node or is_open):
            unused[key] = _why_not(tree, key, node)
        elif setting.prefix == "~":
            node.pop(leaf, None)
        else:
            node[leaf] = escaped(value) if is_literal(key) else value
    return unused


def _section(tree: Tree, path: list[str], may_add: bool) -> Tree | None:
    if path == ["threshold"] and not isinstance(tree["threshold"], dict):
        tree["threshold"] = {}
    node: Any = tree
    for name in path:
        if may_add and name != "search":
            node.setdefault(name, {})
        if not isinstance(node := node.get(name), dict):
            return None
    return node


def _why_not(tree: Tree, key: str, node: Tree | None) -> str:
    group, leaf = key.partition(".")[0], key.rpartition(".")[2]
    if group == "search":
        return f"{key} needs search=optuna and -m." if node is None else _not_in(key, group, node)
    if node is None or node is tree:
        owners = [
            f"{s}.{leaf}" for s, keys in tree.items() if isinstance(keys, dict) and leaf in keys
        ]
        known = [name for name in (*tree, "experiment", "search") if name != "choices"]
        hint = f"Did you mean {owners[0]}?" if owners else suggest(group, known)
        return f"{key} is not a setting. {hint}"
    owner = f"{group}={tree['choices'][group]}" if group in tree["choices"] else group
    return _not_in(key, owner, node)


def _not_in(key: str, owner: str, node: Tree) -> str:
    leaf = key.rpartition(".")[2]
    keys = [name for name in node if name != "_target_"]
    hint = suggest(leaf, keys) if keys else "It has no settings."
    if leaf == "weight_decay":
        hint = "Set the penalty with model.l2."
    elif node.get("_target_"):
        hint += f" To pass a further argument, write +{key}."
    return f"{key} is not a setting of {owner}. {hint}"

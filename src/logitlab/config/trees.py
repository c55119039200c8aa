"""Walking a tree of settings."""

from collections.abc import Callable, Iterator
from typing import Any

from ..base.types import Tree


def with_texts(node: Any, change: Callable[[str], str]) -> Any:
    """A copy in which each text value has gone through `change`."""
    if isinstance(node, dict):
        return {key: with_texts(value, change) for key, value in node.items()}
    if isinstance(node, list | tuple):
        return [with_texts(value, change) for value in node]
    return change(node) if isinstance(node, str) else node


def mappings(node: Any) -> Iterator[Tree]:
    """Every mapping, at any depth."""
    if isinstance(node, dict):
        yield node
    if isinstance(node, dict | list):
        for value in node.values() if isinstance(node, dict) else node:
            yield from mappings(value)


def leaves(tree: Tree) -> Iterator[tuple[str, Any]]:
    """Every value that is not a mapping, with its dotted key."""
    for name, value in tree.items():
        if isinstance(value, dict):
            yield from ((f"{name}.{key}", leaf) for key, leaf in leaves(value))
        else:
            yield str(name), value


def laid_over(base: Tree, top: Tree) -> Tree:
    """`top`, with the keys of `base` that it lacks, section by section."""
    both = (key for key in top if isinstance(top[key], dict) and isinstance(base.get(key), dict))
    return base | top | {key: base[key] | top[key] for key in both}

"""A stored config can come from anyone, so by itself it runs no code."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from ..base.errors import LogitlabError
from ..base.types import Tree
from .schema import TORCH_OPTIM
from .shipped import CONF, shipped_file
from .trees import mappings


def code_named(tree: Tree) -> list[str]:
    """Each `_target_`, at any depth, beyond torch.optim and logitlab's own options."""
    components = (keys for keys in mappings(tree) if keys.get("_target_"))
    return list(dict.fromkeys(str(keys["_target_"]) for keys in components if not _is_ours(keys)))


def refuse_untrusted(targets: Iterable[str], what: str, remedy: str) -> None:
    if targets := sorted(set(targets)):
        raise LogitlabError(
            f"{what} would import and run {', '.join(targets)}. If you trust that code and its "
            f"arguments, {remedy}."
        )


def _is_ours(component: Tree) -> bool:
    is_torchs = TORCH_OPTIM.fullmatch(str(component["_target_"]))
    return bool(is_torchs) or _but_numbers(component) in _our_options()


def _but_numbers(component: Tree) -> dict[str, Any]:
    """A number can do no harm, where a text may be a path to write to."""
    return {key: value for key, value in component.items() if not isinstance(value, int | float)}


@cache
def _our_options() -> list[Tree]:
    files = [
        f"{group}/{path.stem}" for group in ("loss", "logger") for path in (CONF / group).iterdir()
    ]
    return [_but_numbers(keys) for file in files for keys in mappings(shipped_file(file))]

"""A stored config can come from anyone, so by itself it runs no code."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any

from ..base.errors import LogitlabError
from ..base.types import Tree
from .schema import TORCH_OPTIM
from .shipped import CONF, shipped_file
from .trees import mappings

_HARMLESS = re.compile(r"^hydra\.mode=|\$\{(now:[^${}]*|hydra:[\w.]+|[\w.]+)\}")
_REACHES_OUT = re.compile(r"^[+~]*hydra|@_*hydra|\$\{|default_root_dir|model_registry")


def code_named(tree: Tree) -> list[str]:
    """Each `_target_`, at any depth, beyond torch.optim and logitlab's own options."""
    components = (keys for keys in mappings(tree) if keys.get("_target_"))
    return list(dict.fromkeys(str(keys["_target_"]) for keys in components if not _is_ours(keys)))


def reaching_out(arguments: Iterable[str]) -> list[str]:
    """Those that may import through Hydra, read the environment, or name a folder to write to."""
    return [argument for argument in arguments if _REACHES_OUT.search(_HARMLESS.sub("", argument))]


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

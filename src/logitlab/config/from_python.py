"""Settings that are given as a dict."""

import re
from collections.abc import Mapping
from numbers import Number
from pathlib import PurePath
from typing import Any

from hydra.core.override_parser.types import Quote, QuotedString

from ..base.errors import LogitlabError
from .overrides import is_list, is_text, spell
from .trees import leaves


def as_arguments(settings: Mapping[str, Any], sweeping: bool) -> list[str]:
    """A dict of settings, dotted or nested, as the command line would give them."""
    return [f"{key}={_as_typed(key, value, sweeping)}" for key, value in leaves(dict(settings))]


def _as_typed(key: str, value: Any, sweeping: bool) -> str:
    value = value.tolist() if hasattr(value, "tolist") else value  # NumPy's numbers and arrays
    if not isinstance(value, list | tuple | range):
        # As on the command line, `sgd,adam` and `range(5)` are sweeps.
        is_sweep = (
            isinstance(value, str) and not is_text(key) and re.fullmatch(r"\S*[,(]\S*", value)
        )
        return value if sweeping and is_sweep else _quoted(value, is_text(key))
    takes_a_list = is_list(key) or key in ("optimizer.betas", "dataset.header")
    depth = 2 if key == "features.interactions" else 1 if takes_a_list else 0
    if sweeping and _depth(value) > depth and not isinstance(value, tuple):
        return ",".join(_quoted(item, is_text(key)) for item in value)
    return _quoted(value, is_text(key))


def _depth(value: Any) -> int:
    return 1 + max(map(_depth, value), default=0) if isinstance(value, list | tuple | range) else 0


def _quoted(value: Any, as_text: bool) -> str:
    if isinstance(value, list | tuple | range):
        return f"[{','.join(_quoted(item, as_text) for item in value)}]"
    if callable(value) and "<" not in getattr(value, "__qualname__", "<"):
        return f"{value.__module__}.{value.__qualname__}"
    if not isinstance(value, str | PurePath | dict | Number | None):
        raise LogitlabError(
            f"A {type(value).__name__} cannot be a setting, which is stored as text. As _target_, "
            "give a class or function from the top level of its module, with arguments beside it."
        )
    if isinstance(value, dict):
        return (
            "{" + ",".join(f"{key}:{_quoted(item, as_text)}" for key, item in value.items()) + "}"
        )
    if not isinstance(value, str | PurePath):
        return (
            str(value)
            if isinstance(value, float) or (as_text and value is not None)
            else spell(value)
        )
    if as_text:
        return f"'{value}'" if '"' in str(value) else f'"{value}"'
    return QuotedString(str(value), Quote.single).with_quotes()

"""Parsing `key=value` arguments. Names, labels and paths are taken as typed."""

import re
from dataclasses import dataclass
from typing import Any

from hydra.core.override_parser.types import Glob, IntervalSweep
from hydra.errors import HydraException

from ..base import limits
from ..base.errors import LogitlabError
from ..base.secrets import without_secrets
from .hydra_internals import parse_values
from .lists import parse_nested, split_outside, unquote

# Hydra's grammar would reject `>50K` or `données (1).csv`, and read `010` as a number.
_PLACES = r"dataset\.path|tracking\.(uri|experiment|name|tags\..+)|predictions|resume"
_TEXT = re.compile(
    rf"dataset\.(target|positive|counts|weights|sheet|separator|reference\..+)"
    rf"|split\.(group|time)|{_PLACES}"
)
_LISTS = re.compile(
    r"dataset\.(columns|drop|categorical|numeric|identifiers|zero_is_blank|blanks|reference)"
    r"|features\.(curves|interactions)|subgroups"
)

# A data function's argument, such as a query or a URL, that has no quotes or brackets around it.
_FREE_TEXT = re.compile(r"dataset\.\w+=[A-Za-z]\w*(\s|\+?\w*://).*", re.DOTALL)


@dataclass(frozen=True)
class Override:
    """A key and the values that it takes: one, several, or a range for a search to draw from."""

    key: str
    values: tuple[Any, ...]
    prefix: str = ""  # Hydra's +, ++ or ~
    interval: IntervalSweep | None = None
    glob: Glob | None = None

    @property
    def swept(self) -> bool:
        return len(self.values) != 1


def is_text(key: str) -> bool:
    return bool(_TEXT.fullmatch(key)) or is_list(key)


def is_list(key: str) -> bool:
    return bool(_LISTS.fullmatch(key))


def is_literal(key: str) -> bool:
    """In the name of a column or a level, even `${...}` is text."""
    return is_text(key) and not re.fullmatch(_PLACES, key)


def parse_override(argument: str, sweeping: bool) -> Override:
    head, equals, text = argument.partition("=")
    key = head.lstrip("+~")
    prefix = head.removesuffix(key)
    if prefix == "~":
        return Override(key, (None,), prefix)
    if not equals or not key:
        example = "dataset=iris"
        if argument.endswith(".yaml"):
            example = f"seed=1; to replay it, --from {argument}"
        elif re.search(r"\.[a-z]+$", argument):
            example = f"dataset=file dataset.path={argument} dataset.target=COLUMN"
        raise LogitlabError(f"{argument!r} is not a setting. Write key=value, such as {example}.")
    if not is_text(key):
        if _FREE_TEXT.fullmatch(f"{key}={text}") and not (sweeping and "," in text):
            return Override(key, (text,), prefix)
        return _parse_with_hydra(key, text, prefix)
    may_sweep = sweeping and text != "," and not key.startswith(("tracking.name", "tracking.tags"))
    parts = split_outside(text, ",") if may_sweep else [text]
    if _TEXT.fullmatch(key):
        return Override(key, tuple(None if p == "null" else unquote(p) for p in parts), prefix)
    if text.startswith(("[", "{")):
        return Override(key, tuple(parse_nested(part) for part in split_outside(text, ",")), prefix)
    return Override(key, tuple(parse_nested(f"[{part}]") for part in parts), prefix)


def _parse_with_hydra(key: str, text: str, prefix: str) -> Override:
    try:
        sweep = parse_values(text)
    except HydraException:
        raise LogitlabError(
            f"Cannot read the value in {key}={text}. Write a number, a word, a list such as "
            "[1,2], or with -m a sweep such as 1,2 (without spaces) or range(1,5)."
        ) from None
    if isinstance(sweep, IntervalSweep):
        return Override(key, (), prefix, interval=sweep)
    if isinstance(sweep, Glob):
        return Override(key, (), prefix, glob=sweep)
    values = []
    for value in sweep:
        values.append(value)
        check_trial_count(len(values))
    if not values:
        raise LogitlabError(f"{key}={text} has no values in it.")
    return Override(key, tuple(values), prefix)


def check_trial_count(count: int) -> None:
    if count > limits.TRIALS:
        raise LogitlabError(
            f"The sweep has more than {limits.TRIALS:,} trials, which is the limit. "
            "Use fewer values, or search=optuna."
        )


def spell(value: Any) -> str:
    """A value as an override would give it."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(spell, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{spell(k)}:{spell(v)}" for k, v in value.items()) + "}"
    if isinstance(value, bool | None):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, str) and re.search(r"[,:\[\]{}]", value):
        return f"'{value}'" if '"' in value else f'"{value}"'
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def spell_safely(key: str, value: Any) -> str:
    """For a name or a tag, where a password must not show."""
    return spell(value if is_literal(key) else without_secrets(value, key))


def hidden_argument(argument: str) -> str:
    """As it was typed, but for any password. An interpolation only says where one is."""
    head, equals, text = argument.partition("=")
    if is_literal(head.lstrip("+~")) or re.fullmatch(r"\$\{[\w.:]+\}", text):
        return argument
    return f"{head}{equals}{without_secrets(text, head.lstrip('+~'))}" if equals else argument

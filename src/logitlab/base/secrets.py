"""Keeping passwords out of what is stored or printed."""

import re
from typing import Any

HIDDEN = "***"
_WORDS = (
    r"(?:pass(?:word|wd|phrase)|pwd?|secret|token|credentials?|authorization"
    r"|(?:api|access|secret|private)[_-]?key)"
)
_NAME = re.compile(rf"(?i).*{_WORDS}(\..*)?")
_VALUE = r"""'[^']*'|"[^"]*"|\{[^}]*\}|(?:(?:bearer|basic) +)?[^&;,}\s]+"""
# A URL's password may itself hold an @.
_WITHIN_TEXT = re.compile(rf"""(?i)://[^/:@\s]*:(\S*)@|{_WORDS}["']?\s*[=:]\s*({_VALUE})""")


def secrets_in(text: str) -> list[str]:
    """As in `postgresql://me:SECRET@host` or `password=SECRET`."""
    return [secret for found in _WITHIN_TEXT.findall(text) for secret in found if secret]


def without_secrets(value: Any, name: str = "") -> Any:
    """A setting, or a tree of them, with each secret replaced by `HIDDEN`."""
    if isinstance(value, dict):
        return {key: without_secrets(item, f"{name}.{key}") for key, item in value.items()}
    if isinstance(value, list):
        return [without_secrets(item, name) for item in value]
    if _NAME.fullmatch(name) and not isinstance(value, bool | None):
        return HIDDEN
    return _WITHIN_TEXT.sub(_hide, value) if isinstance(value, str) else value


def is_hidden(value: Any, name: str) -> bool:
    return (value == HIDDEN and bool(_NAME.fullmatch(name))) or HIDDEN in secrets_in(str(value))


def _hide(found: re.Match[str]) -> str:
    start, end = found.span(found.lastindex or 0)
    return found.string[found.start() : start] + HIDDEN + found.string[end : found.end()]

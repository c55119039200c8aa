"""The errors that users see, and the wording that their messages share."""

import os
from collections.abc import Iterable
from difflib import get_close_matches


class LogitlabError(ValueError):
    """Something that the user can put right. The message says what and how."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM during training, with the curves so far."""

    def __init__(self, curves: dict[str, list[float]]) -> None:
        self.curves = curves


def listing(names: Iterable[object], most: int = 12, width: int = 60) -> str:
    texts = [shorten(str(name), width) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggest(typed: str, choices: Iterable[str]) -> str:
    """The nearest choice, if one is near, and all of them."""
    by_lower = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(typed.lower(), by_lower, n=1)
    guess = f"Did you mean {by_lower[nearest[0]]}? " if nearest else ""
    return f"{guess}Choose from: {listing(by_lower.values(), 24)}."


def first_line(error: BaseException) -> str:
    return shorten(next(iter(str(error).strip().splitlines()), type(error).__name__), 400)


def describe(error: BaseException) -> str:
    if isinstance(error, LogitlabError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer rows or columns."
    return f"{type(error).__name__}: {first_line(error)}"


def reraise_if_debugging(error: Exception) -> None:
    """With LOGITLAB_DEBUG set, a fault of our own shows its traceback."""
    if os.environ.get("LOGITLAB_DEBUG") and not isinstance(error, LogitlabError):
        raise error

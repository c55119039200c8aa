"""The phrases that messages share."""

from collections.abc import Iterable
from difflib import get_close_matches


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

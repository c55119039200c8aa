"""The phrases that messages share."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from os.path import commonprefix

from .batching import grouped


def listing(names: Iterable[object], most: int = 12, width: int = 60) -> str:
    texts = list(map(str, names))
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(shorten_apart(texts[:most], width)) + rest


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def shorten_apart(names: Sequence[str], most: int) -> list[str]:
    """Names that differ still do: those that start alike lose their middle, not their end."""
    short = [shorten(name, most) for name in names]
    for alike in grouped(range(len(names)), short.copy().__getitem__):
        if len({names[at] for at in alike}) > 1:
            head = names[alike[0]][: most // 3]
            shared = len(commonprefix([names[at] for at in alike]))  # noqa: RUF071
            for at in alike:
                start = min(shared, len(names[at]) + len(head) + 1 - most)
                short[at] = shorten(f"{head}…{names[at][start:]}", most)
    for alike in grouped(range(len(names)), short.copy().__getitem__):
        if len({names[at] for at in alike}) > 1:
            for number, at in enumerate(alike, 1):
                short[at] = shorten(short[at], most - len(f" {number}")) + f" {number}"
    return short


def amount(value: float) -> str:
    """A cost or a step, in full digits."""
    return f"{value:,.0f}" if abs(value) >= 1_000 else f"{value:.6g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggest(typed: str, choices: Iterable[str]) -> str:
    """The nearest choice, if one is near, and all of them."""
    by_lower = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(typed.lower(), by_lower, n=1)
    guess = f"Did you mean {by_lower[nearest[0]]}? " if nearest else ""
    return f"{guess}Choose from: {listing(by_lower.values(), 24)}."

"""Pieces of SQL that SQLite, DuckDB and PostgreSQL read alike. Users' text stays text."""

from collections.abc import Iterable, Mapping, Sequence

from ..base.batching import evenly, grouped
from ..tables.words import NUMBER_BLANKS, TAGGED_BLANKS

_SPACES = " \t\N{NO-BREAK SPACE}"
_LONGEST_SUM = 30  # each addition nests one deeper, and a database allows about 1,000 levels


class Inexpressible(Exception):
    """SQL cannot score the term of this name."""


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def number(value: float) -> str:
    """With an exponent, or DuckDB would take it for a decimal of limited range."""
    digits = repr(float(value))
    digits += "" if "e" in digits else "e0"
    return f"({digits})" if digits.startswith("-") else digits  # two minus signs start a comment


def clipped(value: str, low: float, high: float) -> str:
    lowest, highest = number(low), number(high)
    return (
        f"CASE WHEN {value} < {lowest} THEN {lowest} WHEN {value} > {highest} THEN {highest} "
        f"ELSE {value} END"
    )


def standardised(value: str, center: float, scale: float) -> str:
    return f"(({value} - {number(center)}) / {number(scale)})"


def total(parts: Sequence[str], gap: str = " ") -> str:
    if len(parts) > _LONGEST_SUM:
        return total([total(some, gap) for some in evenly(parts, _LONGEST_SUM)], gap)
    return "(" + f"{gap}+ ".join(parts or ["0"]) + ")"


def weighted_sum(weights: Iterable[float], columns: Sequence[str]) -> str:
    return total([f"{number(w)} * {column}" for w, column in zip(weights, columns) if w])


def as_text(cell: str) -> str:
    return f"TRIM(CAST({cell} AS TEXT), {text(_SPACES)})"


def failure(cell: str, why: str) -> str:
    """SQLite casts any text to a number, and an overflow is the one error that all three raise."""
    return f"ABS(-9223372036854775807 - 1 + 0 * LENGTH(CAST({cell} AS TEXT))) /* {why} */"


def is_blank(cell: str, blanks: Iterable[str]) -> str:
    words = ", ".join(
        dict.fromkeys(map(lowered, sorted({*NUMBER_BLANKS - TAGGED_BLANKS, *blanks})))
    )
    return f"{cell} IS NULL OR LOWER({as_text(cell)}) IN ({words})"


def lowered(value: str) -> str:
    """Beyond ASCII the database must lower both sides, since SQLite leaves those letters."""
    return text(value.lower()) if value.isascii() else f"LOWER({text(value)})"


def looked_up(cell: str, answers: Mapping[str, str], missing: str, unseen: str) -> str:
    """The answer to a cell's text, in any letter case unless that changes the answer."""
    cases = [f"WHEN {cell} IS NULL THEN {missing}"]
    usual: dict[str, str] = {}
    for spelling, answer in answers.items():
        if usual.setdefault(spelling.lower(), answer) != answer:
            cases.append(f"WHEN {as_text(cell)} = {text(spelling)} THEN {answer}")
    plain = (s for s, answer in answers.items() if usual[s.lower()] == answer != unseen)
    for same in grouped(plain, answers.__getitem__):
        spellings = dict.fromkeys(map(lowered, same))
        cases.append(
            f"WHEN LOWER({as_text(cell)}) IN ({', '.join(spellings)}) THEN {answers[same[0]]}"
        )
    return f"CASE {' '.join(cases)} ELSE {unseen} END"

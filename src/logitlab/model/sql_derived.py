"""Derived columns in SQL. Databases share no date functions, so a date is read from its text."""

from collections.abc import Mapping

from ..tables.dates import YEAR
from ..tables.derived import DAY, MONTHS, WEEKDAYS, Derived
from ..tables.words import NUMBER_BLANKS
from .sql_text import as_text, number, text

_DAYS_TO_1970 = 719_469  # in the count below, whose years start in March
_WEEKS_BEFORE_1970 = 110_000  # added so that a remainder is never of a negative number


def seconds_sql(cell: str, blanks: tuple[str, ...]) -> str:
    """Since 1970, of a date, a timestamp or a text such as 2024-12-31 23:59:59."""
    spelt = as_text(cell)

    def part(start: int, length: int = 2) -> str:
        return f"CAST('0' || SUBSTR({spelt}, {start}, {length}) AS BIGINT)"

    is_early = f"CASE WHEN {part(6)} < 3 THEN 1 ELSE 0 END"
    year, month = f"({part(1, 4)} - {is_early})", f"({part(6)} - 3 + 12 * {is_early})"
    day = f"CASE WHEN LENGTH({spelt}) < 10 THEN 1 ELSE {part(9)} END"
    leap_days = f"{_quotient(year, 4)} - {_quotient(year, 100)} + {_quotient(year, 400)}"
    days = f"365 * {year} + {leap_days} + {_quotient(f'(153 * {month} + 2)', 5)} + {day}"
    clock = f"3600 * {part(12)} + 60 * {part(15)} + {part(18)}"
    seconds = f"({days} - {_DAYS_TO_1970}) * {DAY} + {clock}"
    words = ", ".join(map(text, sorted({*NUMBER_BLANKS, *map(str.lower, blanks)})))
    return f"CASE WHEN LOWER({spelt}) NOT IN ({words}) THEN CAST({seconds} AS BIGINT) END"


def derived_sql(derived: Derived, cells: Mapping[str, str]) -> str:
    """`cells` names each source's seconds, or its answer."""
    first = cells[derived.sources[0]]
    if derived.part == "choice":
        return _is_ticked(first, derived.choice, derived.separator)
    if derived.part == "gap":
        return f"CAST({cells[derived.sources[1]]} - {first} AS DOUBLE PRECISION) / {DAY}"
    if derived.part == "time":
        return f"1970 + CAST({first} AS DOUBLE PRECISION) / {number(YEAR)}"
    positive = f"({first} + {7 * DAY * _WEEKS_BEFORE_1970})"
    if derived.part == "hour":
        return _quotient(f"({positive} % {DAY})", 3_600)
    days = _quotient(positive, DAY)
    if derived.part == "weekday":
        return _named(f"({days} + 3) % 7", WEEKDAYS)
    return _named(_month_of(f"({days} - {7 * _WEEKS_BEFORE_1970 - _DAYS_TO_1970 + 1})"), MONTHS)


def _month_of(days: str) -> str:
    """From 0, of days since 1 March of the year 0. Centuries and then years are taken off."""
    in_century = _quotient(f"((4 * {days} + 3) % 146097)", 4)
    in_year = _quotient(f"((4 * {in_century} + 3) % 1461)", 4)
    return f"({_quotient(f'(5 * {in_year} + 2)', 153)} + 2) % 12"


def _quotient(whole: str, by: int) -> str:
    """Rounded down. Of whole numbers, `/` is that in some databases and a fraction in others."""
    return f"CAST(FLOOR({whole} / {number(by)}) AS BIGINT)"


def _named(position: str, names: tuple[str, ...]) -> str:
    cases = (f"WHEN {at} THEN {text(name)}" for at, name in enumerate(names))
    return f"CASE {position} {' '.join(cases)} END"


def _is_ticked(answer: str, choice: str, separator: str) -> str:
    """Without LIKE, whose wildcards a choice may hold."""
    mark = text(separator)
    listed = f"{mark} || LOWER(REPLACE({as_text(answer)}, ' ', '')) || {mark}"
    wanted = text(separator + choice.replace(" ", "") + separator)
    return f"CASE WHEN REPLACE({listed}, {wanted}, '') <> {listed} THEN 1 ELSE 0 END"

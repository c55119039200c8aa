"""Derived columns in SQL. Databases share no date functions, so a date is read from its text."""

from collections.abc import Mapping

from ..tables.dates import DAY, PLACEHOLDERS, YEAR
from ..tables.derived import MONTHS, WEEKDAYS, Derived
from ..tables.labels import level_key
from .sql_text import as_text, failure, is_blank, lowered, number, text

_DAYS_TO_1970 = 719_469  # in the count below, whose years start in March
_WEEKS_BEFORE_1970 = 110_000  # added so that a remainder is never of a negative number


def seconds_sql(cell: str, blanks: tuple[str, ...]) -> str:
    """Since 1970, of a date, a timestamp or a text such as 2024-12-31 23:59:59+01:00."""
    spelt = f"TRIM(CAST({cell} AS TEXT))"

    def part(start: int | str, length: int = 2) -> str:
        return f"CAST('0' || SUBSTR({spelt}, {start}, {length}) AS BIGINT)"

    def zone(length: int) -> str:
        """The cases of one that is written in this many characters."""
        start = f"LENGTH({spelt}) - {length - 1}"
        size = f"3600 * {part(f'{start} + 1')} + 60 * {part(f'{start} + 4')}"
        sign = f"CASE SUBSTR({spelt}, {start}, 1) WHEN '+' THEN 1 ELSE -1 END"
        is_zone = f"{start} > 16 AND SUBSTR({spelt}, {start}, 1) IN ('+', '-')"
        return f"WHEN {is_zone} THEN {sign} * ({size})"

    is_early = f"CASE WHEN {part(6)} < 3 THEN 1 ELSE 0 END"
    year, month = f"({part(1, 4)} - {is_early})", f"({part(6)} - 3 + 12 * {is_early})"
    day = f"CASE WHEN LENGTH({spelt}) < 10 THEN 1 ELSE {part(9)} END"
    leap_days = f"{_quotient(year, 4)} - {_quotient(year, 100)} + {_quotient(year, 400)}"
    days = f"365 * {year} + {leap_days} + {_quotient(f'(153 * {month} + 2)', 5)} + {day}"
    second = f"CASE WHEN SUBSTR({spelt}, 17, 1) = ':' THEN {part(18)} ELSE 0 END"
    clock = f"3600 * {part(12)} + 60 * {part(15)} + {second} - CASE {zone(6)} {zone(3)} ELSE 0 END"
    seconds = f"({days} - {_DAYS_TO_1970}) * {DAY} + {clock}"
    is_iso = f"SUBSTR({spelt}, 5, 1) = '-' AND SUBSTR({spelt}, 8, 1) IN ('-', '')"
    placeholders = ", ".join(text(str(day)) for day in PLACEHOLDERS.astype("M8[D]"))
    return (
        f"CASE WHEN {is_blank(cell, blanks)} OR SUBSTR({spelt}, 1, 10) IN ({placeholders}) "
        f"THEN NULL WHEN {is_iso} THEN CAST({seconds} AS BIGINT) "
        f"ELSE {failure(cell, 'no date such as 2024-12-31')} END"
    )


def derived_sql(derived: Derived, cells: Mapping[str, str]) -> str:
    """`cells` names each source's seconds, or its answer."""
    first = cells[derived.sources[0]]
    if derived.part == "choice":
        return _is_ticked(first, derived)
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


def _is_ticked(answer: str, choice: Derived) -> str:
    """Without LIKE, whose wildcards a choice may hold."""
    mark, listed = choice.separator, as_text(answer)
    for spaced in (f"{mark} ", f"{mark} ", f" {mark}"):
        listed = f"REPLACE({listed}, {text(spaced)}, {text(mark)})"
    listed = f"{text(mark)} || LOWER({listed}) || {text(mark)}"
    key = level_key(choice.spellings[0])
    spellings = (*choice.spellings, key, *([f"{key}.0"] if key.isdecimal() else []))
    wanted = dict.fromkeys(lowered(mark + spelling + mark) for spelling in spellings)
    tests = (f"REPLACE({listed}, {one}, '') <> {listed}" for one in wanted)
    return f"CASE WHEN {' OR '.join(tests)} THEN 'yes' ELSE 'no' END"

"""Reading dates: to put rows in order of time, and as values. Today's date plays no part."""

import re
import shlex
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import Floats, Mask
from ..base.errors import LogitlabError
from .cells import Cells, as_text, distinct_texts
from .numbers import read_numbers
from .words import NUMBER_BLANKS

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = (
    r"(?i)^\s*((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})|(19|20)\d\d-[01]\d"
    rf"|\d\d?[-/ ]{_MONTH}[-/ ,]+\d{{2,4}}|{_MONTH}[ .]+\d\d?,? \d{{4}})([ t,]+\d\d?:\d\d.*)?\s*$"
)
_NUMERIC = r"\d\d?[-/.]\d\d?[-/.]"
_SHORT_YEAR = rf"(?i)^({_NUMERIC}|\d\d?[-/ ]{_MONTH}[-/ ,]+)(\d\d)\b"
_MAYBE_YEAR_FIRST = r"\d\d-\d\d-\d\d\b"
_LATEST_SHORT_YEAR = 2049
_SAMPLE_ROWS = 2_000
_TELLING_DATES = 3  # that it takes to show another order than the training file's
DAY = 86_400  # seconds
YEAR = 365.2425 * DAY
# Databases and spreadsheets write these for "none" or "never". In days since 1970:
PLACEHOLDERS = np.array(
    ["0001-01-01", "1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "9999-12-31"], "M8[D]"
).astype(int)


@dataclass(frozen=True)
class DateHabits:
    """How a training column spelt its dates. That settles a new cell with two readings."""

    day_first: bool | None = None
    first_year: int = 1969  # of the hundred that a year of two digits can stand for


def read_dates(
    cells: Cells, trained: Mapping[str, DateHabits | None]
) -> dict[str, tuple[Floats, DateHabits]]:
    """Of these columns: whole seconds since 1970 in UTC, or NaN; and the habits that each shows."""
    if not trained:
        return {}
    tops = (as_text(cells.table[name][:_SAMPLE_ROWS]).drop_null().to_pandas() for name in trained)
    together = _telling(pd.concat(tops).drop_duplicates())
    siblings = together if 0 in together else (0, 0)
    return {name: _read(cells, name, habits, siblings) for name, habits in trained.items()}


def _read(
    cells: Cells, name: str, trained: DateHabits | None, siblings: tuple[int, int]
) -> tuple[Floats, DateHabits]:
    day_first, first_year = None, trained.first_year if trained else None
    if (seconds := _stored_seconds(cells.table[name])) is None:
        distinct, rows = distinct_texts(cells.table[name])
        texts = pd.Series(distinct.to_pandas()).str.strip()
        blank = texts.str.lower().isin([*NUMBER_BLANKS, *map(str.lower, cells.reading.blanks)])
        dates = texts.where(_is_date(texts) & ~blank, "")  # pandas would take `now` for one
        first_year = first_year or _first_year(dates)
        day_first, unclear = _order_of(dates, cells.reading.day_first, trained, siblings)
        if unclear.any():
            row, flag = int(unclear[rows].argmax()), cells.reading.flag
            raise LogitlabError(
                f"{cells.place(row, name)}: {texts[rows[row]]!r} could have its day, month and "
                f"year in more than one order. If the year is last, set {flag}day_first=true or "
                "false. Otherwise write dates as 2024-12-31."
            )
        seconds = _parsed(dates, bool(day_first), first_year or DateHabits.first_year)[rows]
        if (strays := np.isnan(seconds) & ~blank.to_numpy()[rows]).any():
            text = texts[rows[row := int(strays.argmax())]]
            remedy = shlex.quote(f"{cells.reading.flag}blanks=[{text}]")
            raise LogitlabError(
                f"{cells.place(row, name)}: {text!r} is not a date, such as 2024-12-31 or "
                f"31/12/2024. Correct it, or read it as missing with {remedy}."
            )
    seconds = np.where(np.isin(seconds // DAY, PLACEHOLDERS), np.nan, seconds)
    if first_year is None:
        known = seconds[~np.isnan(seconds)]
        first_year = 1920 + round(np.median(known) / YEAR if len(known) else 0)
    return np.floor(seconds), DateHabits(day_first, first_year)


def _is_date(texts: pd.Series) -> Mask:
    return pc.match_substring_regex(pa.array(texts), DATE).to_numpy(zero_copy_only=False)


def _first_year(dates: pd.Series) -> int | None:
    """Years of two digits start after the widest gap among them, so 39 to 83 stay in order."""
    short = dates[dates.str.match(_SHORT_YEAR)].str.extract(_SHORT_YEAR)[1]
    if not len(years := np.unique(short.astype(int))):
        return None
    gaps = np.diff(years, append=years[0] + 100)
    latest = _LATEST_SHORT_YEAR - (_LATEST_SHORT_YEAR - int(years[gaps.argmax()])) % 100
    return latest + int(0.8 * gaps.max()) - 99  # new rows are later more often than earlier


def _parts(dates: pd.Series) -> pd.DataFrame:
    """The first two numbers of those that may have the day or the month first."""
    return dates[dates.str.match(_NUMERIC)].str.extract(r"(\d+)\D(\d+)").astype(int)


def _telling(dates: pd.Series) -> tuple[int, int]:
    """How many can only have the day first, and how many only the month."""
    days_first, days_second = (_parts(dates) > 12).sum()
    return days_first, days_second


def _order_of(
    dates: pd.Series, told: bool | None, trained: DateHabits | None, siblings: tuple[int, int]
) -> tuple[bool | None, Mask]:
    """Whether the day is first, by the user, the file or training; and the unclear cells."""
    parts, unclear = _parts(dates), np.zeros(len(dates), bool)
    if told is not None or parts.empty:
        return told, unclear
    numeric, own = dates[parts.index], _telling(dates)
    days_first, days_second = own if any(own) else siblings
    order = habit = trained.day_first if trained else None
    if days_first or days_second:
        order = bool(days_first > days_second)
    elif habit is None and numeric.str.match(r"\d+\.").all():  # as is usual with dots
        order = True
    may_be_slips = habit not in (None, order) and max(days_first, days_second) < _TELLING_DATES
    if order is None or may_be_slips:
        unclear[numeric.index] = (parts[0] != parts[1]) & (parts.max(axis=1) <= 12)
    if habit is None:
        unclear[numeric.index] |= numeric.str.match(_MAYBE_YEAR_FIRST)
    return order, unclear


def read_times(cells: Cells, name: str) -> Floats:
    """A number for each row that grows with time."""
    column = cells.table[name]
    if (stored := _stored_seconds(column)) is not None:
        times = stored
    elif (months := _months(column)) is not None:
        times = months
    elif (numbers := read_numbers(cells, name)).strays.any():
        times = _times_in_order(cells, name)
    else:
        times = numbers.values
    if np.isnan(times).any():
        row = int(np.isnan(times).argmax())
        raise LogitlabError(
            f"{cells.place(row, name)}: {column[row].as_py() or ''!r} is not a date, and "
            "split.time needs one in every row. Correct it, or check dataset.day_first."
        )
    return times


def _months(column: pa.ChunkedArray) -> Floats | None:
    """12.2023 would pass for a number."""
    distinct, rows = distinct_texts(column)
    found = [
        re.fullmatch(r"(0?[1-9]|1[0-2])[-/.]((19|20)\d\d)", t.strip())
        for t in distinct[:2_000].to_pylist()
    ]
    months = [12.0 * int(month[2]) + int(month[1]) for month in found if month]
    return np.array(months)[rows] if len(months) == len(distinct) else None


def _seconds(stamps: pd.Series) -> Floats:
    return (stamps - pd.Timestamp(0, tz="UTC").as_unit("s")).dt.total_seconds().to_numpy()


def _stored_seconds(column: pa.ChunkedArray) -> Floats | None:
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return _seconds(pd.to_datetime(column.to_pandas(date_as_object=False), utc=True))
    return None


def _parsed(texts: pd.Series, day_first: bool, first_year: int) -> Floats:
    def with_century(date: re.Match[str]) -> str:
        return f"{date[1]}{first_year + (int(date[2]) - first_year) % 100}"

    if texts.str.match(_SHORT_YEAR).any():
        texts = texts.str.replace(_SHORT_YEAR, with_century, regex=True)
    # Year first, since pandas takes an order of day and month only as a hint.
    swap = r"\3-\2-\1" if day_first else r"\3-\1-\2"
    iso = texts.str.replace(r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})", swap, regex=True)
    stamps = pd.to_datetime(iso, format="ISO8601", errors="coerce", utc=True)
    rest = stamps.isna() & ~iso.str.match(r"\d{4}-(1[3-9]|[2-9]\d)")
    with warnings.catch_warnings(action="ignore"):
        others = pd.to_datetime(iso.where(rest), format="mixed", errors="coerce", utc=True)
    return np.where(rest, _seconds(others), _seconds(stamps))


def _times_in_order(cells: Cells, name: str) -> Floats:
    """It does not matter whether the day is first, unless that changes the order."""
    distinct, rows = distinct_texts(cells.table[name])
    texts = pd.Series(distinct.to_pylist()).str.strip()
    parse = partial(_parsed, texts, first_year=DateHabits.first_year)
    if cells.reading.day_first is not None:
        return parse(cells.reading.day_first)[rows]
    if (short := texts.str.match(_MAYBE_YEAR_FIRST).to_numpy()).any():
        row = int(short[rows].argmax())
        raise LogitlabError(
            f"{cells.place(row, name)}: {texts[rows[row]]!r} could start with the year. Write "
            "years in full or, if the year is last, set dataset.day_first=true or false."
        )
    first, second = sorted((parse(True), parse(False)), key=lambda times: np.isnan(times).sum())
    if not np.isnan(second).any():
        differs = (first.argsort().argsort() != second.argsort().argsort()) & (first != second)
        if differs.any():
            row = int(differs[rows].argmax())
            raise LogitlabError(
                f"{cells.place(row, name)}: {texts[rows[row]]!r} could have the day or the month "
                "first, and the order of the rows depends on it. Set dataset.day_first=true or "
                "false."
            )
    return first[rows]

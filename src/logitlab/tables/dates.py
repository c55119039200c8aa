"""Recognising dates, and putting rows in order of time."""

import re
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa

from ..base.arrays import Floats
from ..base.errors import LogitlabError
from .cells import Cells, distinct_texts
from .numbers import read_numbers

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = (
    r"(?i)^\s*(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})|(19|20)\d\d-[01]\d"
    rf"|\d\d?[-/ ]{_MONTH}[-/ ,]+\d{{2,4}}|{_MONTH}[ .]+\d\d?,? \d{{4}})([ t,]+\d\d?:\d\d.*)?\s*$"
)


def read_times(cells: Cells, name: str, day_first: bool | None) -> Floats:
    """A number for each row that grows with time."""
    column = cells.table[name]
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        times = _seconds(pd.to_datetime(column.to_pandas(), utc=True))
    elif (months := _months(column)) is not None:
        times = months
    elif (numbers := read_numbers(cells, name)).strays.any():
        times = _parse(cells, name, day_first)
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
    return (stamps - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()


def _parse(cells: Cells, name: str, day_first: bool | None) -> Floats:
    distinct, rows = distinct_texts(cells.table[name])
    texts = pd.Series(distinct.to_pylist()).str.strip()

    def parse(day_first: bool) -> Floats:
        # Year first, since pandas takes an order of day and month only as a hint.
        swap = r"\3-\2-\1" if day_first else r"\3-\1-\2"
        long = texts.str.replace(r"^(\d\d?[-/.]\d\d?[-/.])(\d\d)\b", _with_century, regex=True)
        iso = long.str.replace(r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})", swap, regex=True)
        stamps = pd.to_datetime(iso, format="ISO8601", errors="coerce", utc=True)
        rest = stamps.isna() & ~iso.str.match(r"\d{4}-(1[3-9]|[2-9]\d)")
        with warnings.catch_warnings(action="ignore"):
            others = pd.to_datetime(iso.where(rest), format="mixed", errors="coerce", utc=True)
        return np.where(rest, _seconds(others), _seconds(stamps))

    if day_first is not None:
        return parse(day_first)[rows]
    if (short := texts.str.match(r"\d\d-\d\d-\d\d\b").to_numpy()).any():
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


def _with_century(date: re.Match[str]) -> str:
    return f"{date[1]}{19 if int(date[2]) >= 69 else 20}{date[2]}"

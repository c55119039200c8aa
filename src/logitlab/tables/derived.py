"""Columns made from others: the parts of a date, the gap between two, and a question's choices.

They are made without the labels. To every term, they are columns like any other.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..base.arrays import Floats
from .cells import Cells
from .choices import choices_in, find_choices
from .dates import YEAR, DateHabits, read_dates
from .labels import LevelIndex, read_new_levels

DAY = 86_400
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_MOST_WITH_GAPS = 6  # date columns
Part = Literal["time", "month", "weekday", "hour", "gap", "choice"]


@dataclass(frozen=True)
class Derived:
    name: str
    part: Part
    sources: tuple[str, ...]  # of a gap, the earlier and the later
    habits: tuple[DateHabits, ...] = ()  # of each source that holds dates
    choice: str = ""
    separator: str = ""

    def __post_init__(self) -> None:
        dates = {"choice": 0, "gap": 2}.get(self.part, 1)
        if (len(self.sources), len(self.habits)) != (dates or 1, dates) or not (
            dates or self.separator
        ):
            raise ValueError("a derived column lacks its sources or their spelling")

    @property
    def moves_with_time(self) -> bool:
        """New rows differ from the training rows in it as a matter of course."""
        return self.part in ("time", "month", "weekday", "hour")

    def values(self, sources: Mapping[str, Any]) -> Floats | pd.Categorical:
        """From dates in seconds, or from answers."""
        first = sources[self.sources[0]]
        if self.part == "choice":
            ticked = [self.choice in choices_in(text, self.separator) for text in first.categories]
            return np.array([*ticked, False], float)[first.codes]
        if self.part == "gap":
            return (sources[self.sources[1]] - first) / DAY
        if self.part == "time":
            return 1970 + first / YEAR
        if self.part == "hour":
            return np.floor(first % DAY / 3_600)
        days = (np.nan_to_num(first) // DAY).astype("int64")
        months = days.astype("datetime64[D]").astype("datetime64[M]").astype("int64")
        codes, names = (months % 12, MONTHS) if self.part == "month" else ((days + 3) % 7, WEEKDAYS)
        return pd.Categorical.from_codes(np.where(np.isnan(first), -1, codes), names, ordered=True)


def derive(
    dates: Mapping[str, tuple[Floats, DateHabits]],
    answers: Mapping[str, tuple[pd.Categorical, bool]],
    taken: Sequence[str],
) -> Iterator[Derived]:
    """What a training table offers. With each column of answers comes whether it surely lists."""

    def free(name: str) -> str:
        return free(f"{name}_") if name in taken else name

    for name, (seconds, habits) in dates.items():
        yield Derived(name, "time", (name,), (habits,))
        # A cycle can be told from a trend only once it has come round.
        span = float(np.nanmax(seconds) - np.nanmin(seconds))
        has_clock = float(np.nanstd(seconds % DAY)) > 3_600
        cycles: dict[Part, bool] = {"month": span > YEAR, "weekday": span > 7 * DAY}
        cycles["hour"] = has_clock and span > DAY
        for part in filter(cycles.get, cycles):
            yield Derived(free(f"{name} ({part})"), part, (name,), (habits,))
    in_order = sorted(list(dates)[:_MOST_WITH_GAPS], key=lambda name: np.nanmedian(dates[name][0]))
    for a, b in itertools.combinations(in_order, 2):
        yield Derived(free(f"days from {a} to {b}"), "gap", (a, b), (dates[a][1], dates[b][1]))
    for name, (texts, are_lists) in answers.items():
        separator, choices = find_choices(texts, are_lists) or ("", [])
        for choice in choices:
            yield Derived(free(f"{name} has {choice}"), "choice", (name,), (), choice, separator)


def read_derived(
    wanted: Sequence[Derived], cells: Cells, names: Mapping[str, str]
) -> dict[str, Any]:
    """Of new rows, in which `names` says what each source is called."""
    sources: dict[str, Any] = {}
    for derived in wanted:
        for source, habits in itertools.zip_longest(derived.sources, derived.habits):
            if source not in sources and habits:
                sources[source] = read_dates(cells, names[source], habits)[0]
            elif source not in sources:
                sources[source] = read_new_levels(cells, names[source], LevelIndex(()))
    return {derived.name: derived.values(sources) for derived in wanted}


def date_text(years: float) -> str:
    """A time, which terms see as a number of years."""
    return str(np.datetime64(round((years - 1970) * YEAR / DAY), "D"))

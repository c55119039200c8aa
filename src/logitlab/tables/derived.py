"""Columns made from others: the parts of a date, the gap between two, and a question's choices.

They are made without the labels. To every term, they are columns like any other.
"""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..base.arrays import Floats
from ..base.batching import grouped
from .cells import Cells
from .choices import choices_in, find_choices
from .dates import DAY, YEAR, DateHabits, read_dates
from .labels import LevelIndex, level_key, read_new_levels

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
ANSWERS = ("no", "yes")
_MOST_WITH_GAPS = 6  # date columns
type Part = Literal["time", "month", "weekday", "hour", "gap", "choice"]


@dataclass(frozen=True)
class Derived:
    name: str
    part: Part
    sources: tuple[str, ...]  # of a gap, the earlier and the later
    habits: tuple[DateHabits, ...] = ()  # of each source that holds dates
    spellings: tuple[str, ...] = ()  # of a choice, the commonest first
    separator: str = ""

    def __post_init__(self) -> None:
        dates = {"choice": 0, "gap": 2}.get(self.part, 1)
        if (len(self.sources), len(self.habits)) != (dates or 1, dates) or not (
            dates or (self.separator and self.spellings)
        ):
            raise ValueError("a derived column lacks its sources or their spelling")

    @property
    def is_dated(self) -> bool:
        return self.part != "choice"

    @property
    def moves_with_time(self) -> bool:
        """New rows differ from the training rows in it as a matter of course."""
        return self.part in ("time", "month", "weekday", "hour")

    def values(self, sources: Mapping[str, Any]) -> Floats | pd.Categorical:
        """From dates in seconds, or from answers."""
        first = sources[self.sources[0]]
        if self.part == "choice":
            choice = level_key(self.spellings[0])
            ticked = [choice in choices_in(text, self.separator) for text in first.categories]
            return pd.Categorical.from_codes(np.array([*ticked, 0])[first.codes], ANSWERS)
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
        separator, choices = find_choices(texts, are_lists)
        for spelt in choices:
            yield Derived(free(f"{name} has {spelt[0]}"), "choice", (name,), (), spelt, separator)


def sources_of(names: Iterable[str], derived: Mapping[str, Derived]) -> list[str]:
    """The table's own columns behind these, each once."""
    found = (derived[name].sources if name in derived else (name,) for name in names)
    return list(dict.fromkeys(itertools.chain.from_iterable(found)))


def read_derived(
    wanted: Sequence[Derived], cells: Cells, names: Mapping[str, str]
) -> dict[str, Any]:
    """These and their sources, of new rows in which `names` says what each source is called."""
    habits = {s: habit for one in wanted for s, habit in zip(one.sources, one.habits)}
    dates = read_dates(cells, {names[source]: habit for source, habit in habits.items()})
    sources: dict[str, Any] = {source: dates[names[source]][0] for source in habits}
    for source in {one.sources[0] for one in wanted if not one.is_dated}:
        sources[source] = read_new_levels(cells, names[source], LevelIndex(()))
    return sources | {derived.name: derived.values(sources) for derived in wanted}


def unknown_answers(known: Sequence[Derived], sources: Mapping[str, Any]) -> dict[str, int]:
    """For each question in `sources`, the rows that answer it and have no known choice."""
    choices = (one for one in known if not one.is_dated and one.sources[0] in sources)
    found = {}
    for same in grouped(choices, lambda one: one.sources):
        (name,), ticks = same[0].sources, [np.asarray(one.values(sources) == "yes") for one in same]
        found[name] = int(((sources[name].codes >= 0) & ~np.any(ticks, axis=0)).sum())
    return found


def date_text(years: float) -> str:
    """A time, which terms see as a number of years."""
    return str(np.datetime64(round((years - 1970) * YEAR / DAY), "D"))

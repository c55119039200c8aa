"""Reading a column of numbers: a training column by itself, and a new one as that was read."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base import limits
from ..base.arrays import Floats, Mask
from ..base.batching import thinned
from ..base.errors import LogitlabError
from ..base.wording import shorten
from .cells import Cells, Mark, as_text, distinct_texts, is_text
from .columns import DURATIONS, LIMITS, PERCENTAGES, SOME_PERCENTAGES, TAGGED
from .durations import HOURS, spelt_seconds, stored_seconds
from .spelling import Spelling, spelling_of
from .words import NO, NUMBER_BLANKS, TAGGED_BLANKS, YES


@dataclass(frozen=True)
class Habits:
    """How a training column spelt its numbers. That settles a new cell with two readings."""

    mark: Mark | None = None  # where it is not known, each file decides
    percent: float = 1.0  # what 1% is worth
    signed: bool = False  # the cells had a percent sign
    first_part: int | None = None  # of durations: the seconds that the 1 in `1:30` stands for


@dataclass(frozen=True)
class Numbers:
    values: Floats  # NaN for a blank or a stray
    strays: Mask  # cells that are neither a number nor a blank
    habits: Habits
    reason: str  # what is unusual in how they were read
    distinct: int | None = None  # of the values, if a few of such cells could be levels instead


def read_numbers(cells: Cells, name: str) -> Numbers:
    """With the spelling that the whole column shows."""
    column = cells.table[name]
    if (values := stored_seconds(column)) is not None:
        return _checked(cells, name, values, None, Habits("point", first_part=HOURS), DURATIONS)
    if (values := _read_plain(column, cells.decimal)) is not None:
        habits = Habits(cells.decimal or "point", _worth_of_a_percent(values))
        return _checked(cells, name, values, None, habits)

    texts, rows = distinct_texts(column)
    spelling = spelling_of(texts, cells.reading.blanks)
    mark = cells.reading.decimal or spelling.mark or cells.decimal
    values = spelling.values(mark or "point")
    if mark is None:
        _refuse_unclear(cells, name, np.abs(values - spelling.values("comma"))[rows] > 0)
    habits, reason, distinct = Habits(mark or "point", _worth_of_a_percent(values)), "", None
    if spelling.among(TAGGED_BLANKS).any():
        reason = TAGGED
    if spelling.percent.any():
        # The cells without a sign say by their size whether they are fractions or points.
        worth = _worth_of_a_percent(np.where(spelling.percent, np.nan, values))
        values = np.where(spelling.percent, values / (1 / worth), values)
        habits, reason = replace(habits, percent=worth), SOME_PERCENTAGES
        if 2 * spelling.percent[rows].sum() > spelling.number[rows].sum():
            values = values / (100 * worth)
            habits, reason = replace(habits, percent=0.01, signed=True), PERCENTAGES
    if spelling.limit.any():
        reason, distinct = LIMITS, int((spelling.number & ~spelling.limit).sum())
    if spelling.matches(":").sum() > spelling.number.sum():
        values, first_part = spelt_seconds(texts, None)
        values = np.where(spelling.values("point") == 0, 0, values)
        habits, reason, distinct = replace(habits, first_part=first_part), DURATIONS, len(texts)
    numbers = _checked(cells, name, values[rows], ~spelling.blank[rows], habits, reason)
    return replace(numbers, distinct=distinct)


def read_as_trained(
    cells: Cells, name: str, habits: Habits, is_plausible: Callable[[Floats], Mask], words: bool
) -> Floats:
    """Each cell has one value, whatever stands beside it. With `words`, no and yes are 0 and 1."""
    column, told = cells.table[name], cells.reading.decimal
    mark = cells.decimal and (told or habits.mark or cells.decimal)
    values, filled, signed = stored_seconds(column), None, np.zeros(len(column), bool)
    if values is None and (told or cells.shown in (None, mark) or not is_text(column)):
        values = _read_plain(column, mark)
        if (
            values is not None
            and is_text(column)
            and not is_plausible(values[~np.isnan(values)]).all()
        ):
            values = None  # it may have another reading
    if values is None:
        texts, rows = distinct_texts(column)
        spelling = spelling_of(texts, cells.reading.blanks)
        values, unclear = _by_habit(spelling, cells, habits.mark, is_plausible)
        _refuse_unclear(cells, name, unclear[rows])
        values = np.where(spelling.percent, values / (1 / habits.percent), values)
        if habits.first_part:
            values = np.where(spelling.number, values, spelt_seconds(texts, habits.first_part)[0])
        if words:
            values = np.select(
                [spelling.number, spelling.among(NO), spelling.among(YES)], [values, 0, 1], np.nan
            )
        values, filled, signed = values[rows], ~spelling.blank[rows], spelling.percent[rows]
    values = refuse_strays(cells, name, _checked(cells, name, values, filled, habits))
    in_points = habits.signed & ~signed & ~is_plausible(values) & is_plausible(values / 100)
    if in_points.any():
        value = values[row := int(in_points.argmax())]
        raise LogitlabError(
            f"{cells.place(row, name)}: {value:g} has no percent sign, and the training file's "
            f"values had. Write {value:g}% or {value / 100:g}."
        )
    return values


def _by_habit(
    spelling: Spelling, cells: Cells, habit: Mark | None, is_plausible: Callable[[Floats], Mask]
) -> tuple[Floats, Mask]:
    """The values, and the texts such as 1,234 whose file does not bear their value out.

    Such a text is read as in training, unless only its other reading is plausible. A file that
    has no usual mark and shows none bears out neither of two plausible readings.
    """
    if told := cells.reading.decimal:
        return spelling.values(told), np.zeros_like(spelling.blank)
    shown = spelling.mark or cells.shown
    mark = habit or shown or cells.decimal
    other_mark: Mark = "point" if mark == "comma" else "comma"
    usual, other = spelling.values(mark or "point"), spelling.values(other_mark)
    twofold = np.abs(usual - other) > 0
    if habit is None:
        return np.where(np.isnan(usual), other, usual), twofold & (mark is None)
    takes_other = ~is_plausible(usual) & is_plausible(other) | np.isnan(usual)
    unclear = takes_other != (shown == other_mark)
    if shown is None and cells.decimal is None:
        unclear |= is_plausible(other)
    return np.where(takes_other, other, usual), twofold & unclear


def _worth_of_a_percent(values: Floats) -> float:
    """In a column without percent signs, which holds either fractions or percentage points."""
    sizes = np.abs(values[thinned(len(values), 1_000)])
    return 0.01 if (sizes > 1).sum() < ((sizes > 0) & (sizes < 1)).sum() else 1.0


def _checked(
    cells: Cells,
    name: str,
    values: Floats,
    filled: Mask | None,
    habits: Habits,
    reason: str = "",
) -> Numbers:
    """`filled` marks the cells that are not blank, if any of those may have given no value."""
    strays = np.zeros(len(values), bool) if filled is None else filled & np.isnan(values)
    if cells.reading.blanks:  # a code such as -999 is a blank however it is spelt
        words = pa.array(cells.reading.blanks)
        named = np.isin(values, spelling_of(words).values("point"))
        if np.isinf(values).any():
            named |= pc.is_in(as_text(cells.table[name]), words).to_numpy()
        values = np.where(named, np.nan, values)
    huge = (values > limits.LARGEST_NUMBER) | (values < -limits.LARGEST_NUMBER)
    values = np.where(huge, np.nan, values) if huge.any() else values
    return Numbers(values, strays | huge, habits, reason)


def _read_plain(column: pa.ChunkedArray, mark: Mark | None) -> Floats | None:
    """The quick way, for typed columns and for text that needs no more than trimming."""

    def cast(values: pa.ChunkedArray) -> Floats | None:
        try:
            pc.cast(values[:200], pa.float64(), safe=False)  # a failing cast is slow, so fail early
            return pc.cast(values, pa.float64(), safe=False).to_numpy()
        except pa.ArrowException:
            return None

    if not is_text(column):
        return cast(column)
    if mark == "point" and (values := cast(column)) is not None:
        return values
    if mark != "point" and pc.any(pc.match_substring(column, ".")).as_py():
        return None
    trimmed = pc.ascii_trim_whitespace(column)
    if mark == "comma":
        trimmed = pc.replace_substring(trimmed, ",", ".")
    blank = pc.is_in(
        pc.ascii_lower(trimmed), pa.array(list(NUMBER_BLANKS - TAGGED_BLANKS), column.type)
    )
    return cast(pc.if_else(blank, None, trimmed))


def _refuse_unclear(cells: Cells, name: str, unclear: Mask) -> None:
    if unclear.any():
        row, flag = int(unclear.argmax()), cells.reading.flag
        raise LogitlabError(
            f"{cells.place(row, name)}: {cells.table[name][row].as_py()!r} could have a decimal "
            f"mark or a thousands mark. Set {flag}decimal=point or {flag}decimal=comma."
        )


def refuse_strays(cells: Cells, name: str, numbers: Numbers, remedy: str = "") -> Floats:
    if not numbers.strays.any():
        return numbers.values
    row, count = int(numbers.strays.argmax()), int(numbers.strays.sum())
    text = shorten(str(cells.table[name][row].as_py()).strip(), 40)
    if text == name:
        raise LogitlabError(f"{cells.place(row, name)} repeats the header. Delete that line.")
    others = f" (nor are {count - 1:,} more cells)" if count > 1 else ""
    raise LogitlabError(
        f"{cells.place(row, name)}: {text!r} is not a finite number{others}. Correct it, or read "
        f"it as missing with {shlex.quote(f'{cells.reading.flag}blanks=[{text}]')}{remedy}."
    )

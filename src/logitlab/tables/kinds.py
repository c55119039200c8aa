"""Deciding what each column is, without looking at the target."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import Floats
from ..base.errors import LogitlabError
from .cells import Cells, as_text, is_text
from .columns import (
    CHOICES,
    LONG_CODES,
    MOSTLY_DISTINCT,
    NESTED,
    STORED_CATEGORY,
    TICK_BOX,
    Column,
    Kind,
)
from .dates import DATE
from .labels import LevelIndex, read_levels
from .numbers import Numbers, read_numbers, refuse_strays
from .words import BLANK_LEVEL, NUMBER_BLANKS

type Values = Numbers | pd.Categorical | None
_SAMPLE_ROWS = 100_000
FEW_LEVELS = 12  # distinct values that could well be the levels of a category
ID_NAME = re.compile(
    r"(?i:(^|[\s_.-])(id|uuid|guid|key|no\.?|nr|nbr|#)$|^id[\s_]|^(index|row|rownames?|unnamed: 0)$"
    r"|^__index_level_|(customer|client|member|account|card|phone|order|invoice|row|serial|policy"
    r"|user|patient|subject)[\s_]?(id|num|number)$)"
    r"|[a-z](ID|Id)$"
)
SENTENCE = r"\S+\s+\S+\s+\S"  # three words or more
_UNTICKED_ROWS = 5  # fewer empty cells beside one value are slips in a constant
_UNITS = "k?g|mg|lbs?|oz|[kcm]?m|ft|in|mi|[mc]?l|m?s|secs?|mins?|h|hrs?|[kmgt]b|k|°[cf]"


def read_column(cells: Cells, name: str, forced: Kind | None) -> tuple[Column, Values]:
    """The decision about a column, and its values if it can enter the fit."""
    kind, reason, numbers = (forced, "as configured", None) if forced else _decide(cells, name)
    if kind == "number":
        numbers = numbers or read_numbers(cells, name)
        remedy = f", or make the column a category with 'dataset.categorical=[{name}]'"
        missing = np.isnan(values := refuse_strays(cells, name, numbers, remedy))
        if missing.all():
            return Column(name, "constant", "empty"), None
        if np.nanmin(values) < np.nanmax(values):
            return Column(name, kind, numbers.reason or reason), numbers
        only = repr(float(np.nanmin(values))).removesuffix(".0")
        levels = pd.Categorical.from_codes(np.where(missing, -1, 0), [only])
    elif kind == "category":
        levels, remark = read_levels(cells, name)
        if len(levels.categories) > 1:
            return Column(name, kind, remark or reason), _in_stored_order(levels, cells.table[name])
    else:
        return Column(name, kind, reason), None
    empty = int((levels.codes < 0).sum())
    if not 0 < empty < len(levels) or empty < min(_UNTICKED_ROWS, len(levels) / 10):
        return Column(name, "constant", "one value"), None
    # Beside a single value, an empty cell is the other answer.
    ticks = pd.Categorical.from_codes(levels.codes + 1, [BLANK_LEVEL, *levels.categories])
    return Column(name, "category", TICK_BOX), ticks


def _in_stored_order(levels: pd.Categorical, column: pa.ChunkedArray) -> pd.Categorical:
    if not (pa.types.is_dictionary(column.type) and column.type.ordered):
        return levels
    stored = as_text(pa.chunked_array([chunk.dictionary for chunk in column.chunks]))
    index = LevelIndex(list(levels.categories))
    found = (index.find(text.strip()) for text in stored.drop_null().to_pylist())
    order = dict.fromkeys([*(at for at in found if at is not None), *range(len(levels.categories))])
    return levels.reorder_categories(levels.categories[list(order)], ordered=True)


def _decide(cells: Cells, name: str) -> tuple[Kind, str, Numbers | None]:
    column = cells.table[name]
    if pa.types.is_nested(column.type):
        return "text", NESTED, None
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return "date", "stored as dates", None
    if pa.types.is_boolean(column.type):
        return "category", "true or false", None
    named_id = bool(ID_NAME.search(name)) or (name == cells.names[0] and cells.unnamed == {name})
    if pa.types.is_dictionary(column.type):
        kind, reason = _kind_of_text(cells, name, named_id)
        return (
            kind,
            reason or ("" if is_text(column.chunk(0).dictionary) else STORED_CATEGORY),
            None,
        )
    # Telling text from numbers takes a sample; parsing millions of names as numbers takes long.
    if len(column) > _SAMPLE_ROWS and is_text(column):
        top = replace(cells, table=pa.table({name: column[:2_000]}))
        if read_numbers(top, name).strays.mean() > 0.95:
            return *_kind_of_text(cells, name, named_id), None
    if is_text(column) and cells.decimal != "comma" and _lists_choices(column):
        return "category", CHOICES, None
    numbers = read_numbers(cells, name)
    if numbers.distinct is not None and numbers.distinct <= FEW_LEVELS:
        return *_kind_of_text(cells, name, named_id), None
    is_missing = np.isnan(numbers.values)
    present = numbers.values[~is_missing] if is_missing.any() else numbers.values
    if numbers.strays.any() and (named_id or not _is_mostly_numbers(column, numbers, present)):
        return *_kind_of_text(cells, name, named_id), None
    is_plain = len(present) and not numbers.reason
    if is_plain and (present[:100] % 1 == 0).all() and (present % 1 == 0).all():
        if is_text(column) and _has_leading_zeros(column):
            kind, reason = _kind_of_text(cells, name, named_id)
            return kind, reason or "codes with leading zeros", None
        if reason := _why_identifier(present, named_id):
            return "identifier", reason, None
    return "number", "", numbers


def _is_mostly_numbers(column: pa.ChunkedArray, numbers: Numbers, present: Floats) -> bool:
    """Tell numbers with stray words from levels such as 0, 1, 2 and 3+."""
    strays, distinct = int(numbers.strays.sum()), len(np.unique(present))
    if strays <= max(1, len(present) // 200):
        return len(present) >= 3
    words = pc.count_distinct(column.filter(numbers.strays)).as_py()
    return distinct > FEW_LEVELS and (words <= 3 or len(present) >= 9 * strays)


def _has_leading_zeros(column: pa.ChunkedArray) -> bool:
    return bool(pc.any(pc.match_substring_regex(column.unique(), r"^\s*0\d+\s*$")).as_py())


def _why_identifier(whole: Floats, named_id: bool) -> str:
    # Row numbers fill their range and never repeat, which a measurement does not do.
    dense = np.ptp(whole) < 1.25 * len(whole)
    # Account numbers are long and of one length. So are times since 1970, and rounded amounts.
    low, high = (f"{value:.0f}" for value in (whole.min(), whole.max()))
    is_time = len(low) in (10, 13, 16, 19) and high[0] == "1"
    long = len(low) == len(high) >= 9 and low.isdigit() and not is_time and (whole % 10).any()
    if not (named_id or dense or long):
        return ""
    distinct = len(pd.unique(whole))
    never_repeats = distinct == len(whole) >= 20
    if long and never_repeats and not dense:
        return LONG_CODES
    if named_id and distinct > min(len(whole) / 2, 4 * FEW_LEVELS):
        return "named like an ID"
    return "numbers the rows" if dense and never_repeats else ""


def _lists_choices(column: pa.ChunkedArray) -> bool:
    """Tell the answers to a multi-select question, such as `1,3`, from decimal commas."""
    if not pc.any(pc.match_substring(column[:1_000], ",")).as_py():
        return False
    texts = [text.strip() for text in column[:_SAMPLE_ROWS].drop_null().unique().to_pylist()]
    answers = [re.split(", ?", text) for text in texts if text.lower() not in NUMBER_BLANKS]
    choices = {choice for answer in answers for choice in answer}
    return (
        len(choices) <= 2 * FEW_LEVELS
        and all(re.fullmatch(r"[1-9]\d?", choice) for choice in choices)
        and all(len(set(answer)) == len(answer) for answer in answers)
        # Halves, as in 3,5, would be the only second part.
        and len({answer[1] for answer in answers if len(answer) > 1}) > 1
    )


def _kind_of_text(cells: Cells, name: str, named_id: bool) -> tuple[Kind, str]:
    column = cells.table[name]
    texts = as_text(column[:_SAMPLE_ROWS]).drop_null()
    distinct = texts.unique()

    def share(pattern: str) -> float:
        return pc.mean(pc.match_substring_regex(distinct, pattern)).as_py() or 0

    if share(DATE) > 0.8:
        return "date", "looks like dates"
    if len(distinct) > FEW_LEVELS and share(r"^\s*-?[\d.,]+ ?[\pL°][\pL/²³]{0,7}\s*$") > 0.95:
        # 2020SP and 12B are codes.
        units = pc.unique(pc.replace_substring_regex(distinct, r"[-\d.,\s]", ""))
        is_unit = len(units) == 1 or share(rf"(?i)[ .,]|\d({_UNITS})\s*$") > 0.95
        if is_text(column) and len(units) <= 3 and is_unit and share(r"^(19|20)\d\d\D") < 0.95:
            row = pc.index(column.is_valid(), True).as_py()
            raise LogitlabError(
                f"{cells.place(row, name)}: {texts[0].as_py()!r} has a unit beside the number. "
                f"Remove the units, or set 'dataset.categorical=[{name}]' or "
                f"'dataset.drop=[{name}]'."
            )
    mostly_distinct = (
        len(distinct) > max(len(texts) / 2, FEW_LEVELS) or len(distinct) == len(texts) > 4
    )
    if mostly_distinct and share(SENTENCE) > 0.5:
        return "text", "long and mostly distinct"
    if mostly_distinct:
        return "identifier", MOSTLY_DISTINCT
    if named_id and len(distinct) > max(4 * FEW_LEVELS, len(texts) / 20):
        return "identifier", "named like an ID"
    return "category", ""

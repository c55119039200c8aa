"""Deciding what each column is, without looking at the target."""

import re
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import Floats
from ..base.errors import LogitlabError
from ..base.wording import listing
from .cells import Cells, as_text, is_text
from .columns import Column, Kind
from .dates import DATE
from .labels import read_levels_and_merges
from .numbers import Numbers, read_numbers, refuse_strays

Values: TypeAlias = Floats | pd.Categorical | None
_SAMPLE_ROWS = 100_000
_FEW = 12  # distinct values that could well be the levels of a category
_ID_NAME = re.compile(
    r"(?i:(^|[\s_.-])(id|uuid|guid|key|no\.?|nr|#)$|^id[\s_]|^(index|row|rownames?|unnamed: 0)$"
    r"|^__index_level_"
    r"|(customer|account|phone|order|invoice|row|serial|policy|user|patient)[\s_]?(id|number)$)"
    r"|[a-z](ID|Id)$"
)


def read_column(cells: Cells, name: str, forced: Kind | None) -> tuple[Column, Values]:
    """The decision about a column, and its values if it can enter the fit."""
    if forced:
        kind, reason, numbers = forced, "as configured", None
    else:
        kind, reason, numbers = _decide(cells, name)
    values: Values = None
    if kind == "number":
        remedy = f", or make the column a category with 'dataset.categorical=[{name}]'"
        values = refuse_strays(cells, name, numbers or read_numbers(cells, name), remedy)
        if np.isnan(values).all() or np.nanmin(values) == np.nanmax(values):
            return Column(
                name, "constant", "empty" if np.isnan(values).all() else "one value"
            ), None
    elif kind == "category":
        levels, merged = read_levels_and_merges(cells, name)
        values, reason = levels, f"merged {listing(merged, 3, 20)}" if merged else reason
        if len(levels.categories) + (levels.codes < 0).any() < 2:
            return Column(name, "constant", reason if merged else "one value"), None
    return Column(name, kind, reason), values


def _decide(cells: Cells, name: str) -> tuple[Kind, str, Numbers | None]:
    column = cells.table[name]
    if pa.types.is_temporal(column.type):
        return "date", "stored as dates", None
    if pa.types.is_boolean(column.type):
        return "category", "true or false", None
    named_id = bool(_ID_NAME.search(name)) or (name == cells.names[0] and cells.unnamed == {name})
    if pa.types.is_dictionary(column.type):
        return *_kind_of_text(cells, name, named_id), None
    # Telling text from numbers takes a sample; parsing millions of names as numbers takes long.
    if len(column) > _SAMPLE_ROWS and is_text(column):
        top = replace(cells, table=pa.table({name: column[:2_000]}))
        if read_numbers(top, name).strays.mean() > 0.95:
            return *_kind_of_text(cells, name, named_id), None
    numbers = read_numbers(cells, name)
    present = numbers.values[~np.isnan(numbers.values)]
    if numbers.strays.any() and (named_id or not _is_mostly_numbers(column, numbers, present)):
        return *_kind_of_text(cells, name, named_id), None
    if len(present) and (present[:100] % 1 == 0).all() and (present % 1 == 0).all():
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
    return distinct > _FEW and (words <= 3 or len(present) >= 9 * strays)


def _has_leading_zeros(column: pa.ChunkedArray) -> bool:
    return bool(pc.any(pc.match_substring_regex(column.unique(), r"^\s*0\d+\s*$")).as_py())


def _why_identifier(whole: Floats, named_id: bool) -> str:
    if named_id:
        distinct = len(pd.unique(whole))
        if distinct > min(len(whole) / 2, 4 * _FEW):
            return "named like an ID"
    # Row numbers fill their range and never repeat, which a measurement does not do.
    dense = len(whole) >= 20 and np.ptp(whole) < 1.25 * len(whole)
    return "numbers the rows" if dense and len(pd.unique(whole)) == len(whole) else ""


def _kind_of_text(cells: Cells, name: str, named_id: bool) -> tuple[Kind, str]:
    column = cells.table[name]
    texts = as_text(column[:_SAMPLE_ROWS]).drop_null()
    distinct = texts.unique()

    def share(pattern: str) -> float:
        return pc.mean(pc.match_substring_regex(distinct, pattern)).as_py() or 0

    if share(DATE) > 0.8:
        return "date", "looks like dates"
    if len(distinct) > _FEW and share(r"^\s*-?[\d.,]+ ?[\pL°][\pL/²³]{0,7}\s*$") > 0.95:
        units = pc.unique(pc.replace_substring_regex(distinct, r"[-\d.,\s]", ""))
        if len(units) <= 3:
            row = pc.index(column.is_valid(), True).as_py()
            raise LogitlabError(
                f"{cells.place(row, name)}: {texts[0].as_py()!r} has a unit beside the number. "
                f"Remove the units, or set 'dataset.categorical=[{name}]' or "
                f"'dataset.drop=[{name}]'."
            )
    mostly_distinct = len(distinct) > max(len(texts) / 2, _FEW) or len(distinct) == len(texts) > 4
    if mostly_distinct and share(r"\S+\s+\S+\s+\S") > 0.5:
        return "text", "long and mostly distinct"
    if mostly_distinct:
        return "identifier", "mostly distinct"
    if named_id and len(distinct) > max(4 * _FEW, len(texts) / 20):
        return "identifier", "named like an ID"
    return "category", ""

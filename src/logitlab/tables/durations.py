"""Reading durations, and times of day, as seconds."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import Floats

HOURS, MINUTES = 3600, 60  # what the first part of `1:30` counts
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_CLOCK = r"^\s*(?:(?P<days>\d{1,6}) days?,? )?(?P<a>\d{1,6}):(?P<b>[0-5]\d)(?::(?P<c>[0-5]\d))?"
_CLOCK += r"(?P<fraction>[.,]\d+)? ?(?i:(?P<half>[ap])m)?\s*$"


def stored_seconds(column: pa.ChunkedArray) -> Floats | None:
    """Of a column that its file types as durations or times of day."""
    if not (pa.types.is_duration(column.type) or pa.types.is_time(column.type)):
        return None
    ticks = column.cast(pa.int32() if column.type.bit_width == 32 else pa.int64())
    return ticks.to_numpy() / _PER_SECOND[column.type.unit]


def spelt_seconds(texts: pa.Array, first_part: int | None) -> tuple[Floats, int]:
    """NaN for any other text; and what the first of two parts counted, if that was not given.

    `1:30` is hours and minutes, as in a spreadsheet, unless others go down to seconds or past 24.
    """
    found = pc.extract_regex(texts, _CLOCK)

    def part(name: str) -> Floats:
        digits = pc.replace_substring(pc.struct_field(found, name), ",", ".")
        return pc.if_else(pc.equal(digits, ""), None, digits).cast(pa.float64()).to_numpy(False)

    days, a, b, c, fraction = map(part, ("days", "a", "b", "c", "fraction"))
    half = pc.utf8_lower(pc.struct_field(found, "half")).to_numpy(False)
    a = np.select([half == "a", half == "p"], [a % 12, a % 12 + 12], a)
    two_parts = np.isnan(c) & ~np.isnan(a)
    if first_part is None:
        has_seconds = not (np.isnan(c) & np.isnan(fraction)).all()
        in_minutes = two_parts.any() and (has_seconds or np.nanmax(a) > 24)
        first_part = MINUTES if in_minutes else HOURS
    seconds = np.where(two_parts, (a + b / 60) * first_part, a * HOURS + b * MINUTES + c)
    return seconds.round() + 24 * HOURS * np.nan_to_num(days) + np.nan_to_num(fraction), first_part

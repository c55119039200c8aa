"""Reading numbers however they are spelt."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base import limits
from ..base.arrays import Floats, Mask
from ..base.errors import LogitlabError
from ..base.wording import shorten
from .cells import Cells, Mark, as_text, distinct_texts, is_text

# These mean "no value" in any column.
BLANKS = frozenset(
    {"", "?", "n/a", "n.a.", "nan", "null", "<na>", "nat", "\\n", "(blank)", "--"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
# These can be real levels of a category.
NUMBER_BLANKS = BLANKS | {"na", "none", "nil", "missing", "unknown", "-", ".", "..", "–", "—"}

_EXPONENT = r"(e[+-]?\d+)?$"
_SPELT: dict[Mark, str] = {
    "point": r"^[+-]?((\d+|[1-9]\d{0,2}([, ']\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?|\.\d+)"
    + _EXPONENT,
    "comma": r"^[+-]?((\d+|[1-9]\d{0,2}([. ']\d{3})+)(,\d+)?|,\d+)" + _EXPONENT,
}
_SIGNS = r" ?((us|r|a|c|hk|nz)?\p{Sc}|%|\b(usd|eur|gbp|chf|jpy|inr|cad|aud|kr)\b) ?"


@dataclass(frozen=True)
class Numbers:
    values: Floats  # NaN for a blank or a stray
    strays: Mask  # cells that are neither a number nor a blank


def _mask(array: Any) -> Mask:
    return array.to_numpy(zero_copy_only=False)


def _replace(texts: pa.Array, *rules: tuple[str, str]) -> pa.Array:
    for pattern, replacement in rules:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


@dataclass(frozen=True)
class Spelling:
    """What each of some texts could be."""

    bare: pa.Array  # without padding, currency and percent signs
    blank: Mask
    fits: dict[Mark, Mask]

    @property
    def number(self) -> Mask:
        return (self.fits["point"] | self.fits["comma"]) & ~self.blank

    @property
    def mark(self) -> Mark | None:
        """The decimal mark that most of the texts which fit only one of them use."""
        lead = int(self.fits["point"].sum()) - int(self.fits["comma"].sum())
        return None if lead == 0 else "point" if lead > 0 else "comma"


def spelling_of(texts: pa.Array, blanks: tuple[str, ...] = ()) -> Spelling:
    plain = pc.utf8_trim(pc.utf8_lower(pc.utf8_normalize(texts, "NFKC")), " \t\r\n\0'\"")
    words = [*NUMBER_BLANKS, *(word.strip().lower() for word in blanks)]
    bare = _replace(
        plain, (_SIGNS, ""), ("[−–-] ?", "-"), ("’", "'"), (r"^\((.+)\)$|^(\d.*)-$", r"-\1\2")
    )
    return Spelling(
        bare,
        _mask(pc.is_in(plain, pa.array(words, plain.type))),
        {mark: _mask(pc.match_substring_regex(bare, pattern)) for mark, pattern in _SPELT.items()},
    )


def shown_mark(table: pa.Table) -> Mark | None:
    """The decimal mark that the numeric columns show at the top of a table."""
    top = table[: max(20, 20_000 // max(1, table.num_columns))]
    texts = [chunk.cast(pa.string()) for c in top.columns if is_text(c) for chunk in c.chunks]
    if not texts:
        return None
    spelling = spelling_of(pa.concat_arrays(texts).fill_null(""))
    numeric = (spelling.number | spelling.blank).reshape(-1, len(top)).mean(axis=1) > 0.95
    voters = numeric.repeat(len(top))
    return replace(spelling, fits={mark: fit & voters for mark, fit in spelling.fits.items()}).mark


def read_numbers(cells: Cells, name: str) -> Numbers:
    column = cells.table[name]
    values = _read_plain(column, cells.decimal)
    if values is None:
        numbers = _read_spelt(cells, name)
        values, strays = numbers.values, numbers.strays
    else:
        strays = np.zeros(len(values), bool)
    if cells.reading.blanks:  # a code such as -999 is a blank however it is spelt
        words = pa.array(cells.reading.blanks)
        codes = _values(spelling_of(words), "point")
        named = np.isin(values, codes)
        if np.isinf(values).any():
            named |= _mask(pc.is_in(as_text(column), words))
        values = np.where(named, np.nan, values)
    huge = np.abs(values) > limits.LARGEST_NUMBER
    return Numbers(np.where(huge, np.nan, values) if huge.any() else values, strays | huge)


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
    blank = pc.is_in(pc.ascii_lower(trimmed), pa.array(list(NUMBER_BLANKS), column.type))
    return cast(pc.if_else(blank, None, trimmed))


def _read_spelt(cells: Cells, name: str) -> Numbers:
    texts, rows = distinct_texts(cells.table[name])
    spelling = spelling_of(texts, cells.reading.blanks)
    mark = cells.reading.decimal or spelling.mark or cells.decimal
    values = _values(spelling, mark or "point")
    if mark is None:
        unclear = np.abs(values - _values(spelling, "comma")) > 0
        if unclear.any():
            row, flag = int(unclear[rows].argmax()), cells.reading.flag
            raise LogitlabError(
                f"{cells.place(row, name)}: {texts[rows[row]].as_py()!r} could have a decimal "
                f"mark or a thousands mark. Set {flag}decimal=point or {flag}decimal=comma."
            )
    return Numbers(values[rows], (np.isnan(values) & ~spelling.blank)[rows])


def _values(spelling: Spelling, mark: Mark) -> Floats:
    fitting = pc.if_else(spelling.fits[mark] & ~spelling.blank, spelling.bare, None)
    rules = [("[, '+]", "")] if mark == "point" else [("[. '+]", ""), (",", ".")]
    return pc.cast(_replace(fitting, *rules), pa.float64()).to_numpy(zero_copy_only=False)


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
        f"it as a blank with '{cells.reading.flag}blanks=[{text}]'{remedy}."
    )

"""What a text could be as a number, before its column has a say."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import Floats, Mask
from .cells import Mark, is_text
from .words import NUMBER_BLANKS

_EXPONENT = r"(e[+-]?\d+)?$"
_SPELT: dict[Mark, str] = {
    "point": r"^[+-]?((\d+|[1-9]\d{0,2}([, ']\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?|\.\d+)"
    + _EXPONENT,
    "comma": r"^[+-]?((\d+|[1-9]\d{0,2}([. ']\d{3})+)(,\d+)?|,\d+)" + _EXPONENT,
}
_SIGNS = r" ?((us|r|a|c|hk|nz)?\p{Sc}|%|\b(usd|eur|gbp|chf|jpy|inr|cad|aud|kr)\b) ?"
_LIMIT = r"^([<>]=?|[≤≥]) ?|\b\+$"


def _replace(texts: pa.Array, *rules: tuple[str, str]) -> pa.Array:
    for pattern, replacement in rules:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


@dataclass(frozen=True)
class Spelling:
    """Of each of some texts."""

    plain: pa.Array  # in lower case, without padding
    bare: pa.Array  # and without signs of currency, percent or a limit
    blank: Mask
    fits: dict[Mark, Mask]

    @property
    def number(self) -> Mask:
        return (self.fits["point"] | self.fits["comma"]) & ~self.blank

    @property
    def percent(self) -> Mask:
        return self.number & self.matches("%")

    @property
    def limit(self) -> Mask:
        return self.number & self.matches(_LIMIT)

    @property
    def mark(self) -> Mark | None:
        """The decimal mark that most of the texts which fit only one of them use."""
        lead = int(self.fits["point"].sum()) - int(self.fits["comma"].sum())
        return None if lead == 0 else "point" if lead > 0 else "comma"

    def matches(self, pattern: str) -> Mask:
        return _matches(self.plain, pattern)

    def among(self, words: Iterable[str]) -> Mask:
        return _among(self.plain, words)

    def values(self, mark: Mark) -> Floats:
        """NaN for a text that is no number with this decimal mark."""
        fitting = pc.if_else(self.fits[mark] & ~self.blank, self.bare, None)
        rules = [("[, '+]", "")] if mark == "point" else [("[. '+]", ""), (",", ".")]
        return pc.cast(_replace(fitting, *rules), pa.float64()).to_numpy(zero_copy_only=False)


def spelling_of(texts: pa.Array, blanks: tuple[str, ...] = ()) -> Spelling:
    plain = pc.utf8_trim(pc.utf8_lower(pc.utf8_normalize(texts, "NFKC")), " \t\r\n\0'\"")
    bare = _replace(
        plain,
        (r"^\p{Sc} *-$", "0"),  # an accountant's
        (f"{_SIGNS}|{_LIMIT}", ""),
        ("[−–-] ?", "-"),
        ("’", "'"),
        (r"^\((.+)\)$|^(\d.*)-$", r"-\1\2"),
    )
    blank = _among(plain, [*NUMBER_BLANKS, *(word.strip().lower() for word in blanks)])
    fits = {mark: _matches(bare, pattern) for mark, pattern in _SPELT.items()}
    return Spelling(plain, bare, blank, fits)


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


def _matches(texts: pa.Array, pattern: str) -> Mask:
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)


def _among(texts: pa.Array, words: Iterable[str]) -> Mask:
    return pc.is_in(texts, pa.array(words, texts.type)).to_numpy(zero_copy_only=False)

"""Free text, and the words in it."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import Ints, Mask
from .cells import Cells, distinct_texts
from .words import BLANKS

_CUT = "…"
_END = 3  # letters
_NO_WORD = r"[^\pL\pM\pN]+"


def read_texts(cells: Cells, name: str) -> pd.Categorical:
    """Each distinct text is held once."""
    texts, rows = distinct_texts(cells.table[name])
    blanks = pa.array([*BLANKS, *map(str.lower, cells.reading.blanks)], texts.type)
    plain = pc.utf8_lower(pc.utf8_trim_whitespace(texts))
    is_text = ~pc.is_in(plain, blanks).to_numpy(zero_copy_only=False)
    codes = np.where(is_text, is_text.cumsum() - 1, -1)[rows]
    return pd.Categorical.from_codes(codes, pd.Index(texts.filter(is_text).to_pandas()))


def words_in(texts: pd.Categorical) -> tuple[Ints, pa.Array]:
    """Each word, in lower case, and each pair of neighbours; and the row that each is from."""
    present = np.flatnonzero(texts.codes >= 0)
    cells = pa.array(texts.categories.take(texts.codes[present]).to_numpy(), pa.large_string())
    plain = pc.utf8_lower(pc.utf8_normalize(cells, "NFKC"))
    lists = pc.ascii_split_whitespace(pc.replace_substring_regex(plain, _NO_WORD, " "))
    rows, words = present[pc.list_parent_indices(lists).to_numpy()], pc.list_flatten(lists)
    is_word = pc.binary_length(words).to_numpy() > 0
    rows, words = rows[is_word], words.filter(is_word)
    follows = rows[1:] == rows[:-1]
    space = pa.scalar(" ", words.type)
    pairs = pc.binary_join_element_wise(words[:-1], words[1:], space).filter(follows)
    return np.concatenate([rows, rows[1:][follows]]), pa.concat_arrays([words, pairs])


def with_ends(rows: Ints, words: pa.Array, is_rare: Mask) -> tuple[Ints, pa.Array]:
    """A rare word gives way to its first and its last letters, such as `ref…` and `…ing`."""
    is_single = pc.invert(pc.match_substring(words, " ")).to_numpy(zero_copy_only=False)
    rare, joint = words.filter(is_rare & is_single), pa.scalar(_CUT, words.type)
    nothing = pa.scalar("", words.type)
    starts = pc.binary_join_element_wise(pc.utf8_slice_codeunits(rare, 0, _END), nothing, joint)
    ends = pc.binary_join_element_wise(nothing, pc.utf8_slice_codeunits(rare, -_END), joint)
    owners = np.concatenate([rows[~is_rare], np.tile(rows[is_rare & is_single], 2)])
    return owners, pa.concat_arrays([words.filter(~is_rare), starts, ends])

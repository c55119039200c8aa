"""Free text, and the words in it."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import Ints
from .cells import Cells, distinct_texts
from .words import BLANKS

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

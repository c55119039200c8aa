"""The words of a text column that are common enough to fit and to store."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ...base.batching import thinned
from ...model.terms.words import Words
from ...tables.text import words_in

_MOST_WORDS = 20_000
_MOST_TEXTS = 100_000  # that the words are counted in
_MOST_SLOTS = 400
_WHOLE_SHARE = 0.98  # of the texts keep all their words; every row is held as long as the longest
_FEWEST_SLOTS = 40


def fit_words(name: str, values: pd.Categorical, fewest: int) -> Words | None:
    """A word must be in `fewest` different texts, or it may be someone's name or number."""
    present = np.unique(values.codes[values.codes >= 0])
    if not len(present):
        return None
    texts = pd.Categorical.from_codes(
        present[thinned(len(present), _MOST_TEXTS)], dtype=values.dtype
    )
    owners, words = words_in(texts)
    found = pc.dictionary_encode(words)
    count = max(1, len(found.dictionary))
    owners, codes = np.divmod(np.unique(owners * count + found.indices.to_numpy()), count)
    rows = np.bincount(codes, minlength=len(found.dictionary))
    by_spelling = pc.sort_indices(found.dictionary).to_numpy()
    in_order = by_spelling[np.argsort(rows[by_spelling], kind="stable")]
    kept = in_order[rows[in_order] >= max(2, fewest)][-_MOST_WORDS:]
    if len(kept) < 2:
        return None
    lengths = np.bincount(owners[np.isin(codes, kept)])
    most = min(
        lengths.max(), np.clip(np.quantile(lengths, _WHOLE_SHARE), _FEWEST_SLOTS, _MOST_SLOTS)
    )
    vocabulary = tuple(found.dictionary.take(kept).to_pylist())
    term = Words(name, vocabulary, tuple(rows[kept].tolist()), len(texts), int(most))
    codes, amounts = term.encode({name: values[thinned(len(values), 5_000)]})
    means = np.bincount(codes.ravel(), amounts.ravel(), term.width) / codes.shape[1]
    return replace(term, mean_values=tuple(means.round(6).tolist()))

"""The words of a text column that are common enough to fit and to store."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...base.arrays import Ints
from ...base.batching import thinned
from ...model.terms.words import Words
from ...tables.text import with_ends, words_in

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
    present, fewest = present[thinned(len(present), _MOST_TEXTS)], max(2, fewest)
    owners, words = words_in(pd.Categorical.from_codes(present, dtype=values.dtype))
    _, codes, texts = _counted(owners, words)
    owners, words = with_ends(owners, words, texts[codes] < fewest)
    distinct, codes, texts = _counted(owners, words)

    by_spelling = pc.sort_indices(distinct).to_numpy()
    rarest_first = by_spelling[np.argsort(texts[by_spelling], kind="stable")]
    kept = rarest_first[texts[rarest_first] >= fewest][-_MOST_WORDS:]
    if len(kept) < 2:
        return None
    is_kept = np.isin(codes, kept)
    lengths = np.bincount(np.unique((owners * len(distinct) + codes)[is_kept]) // len(distinct))
    usual = np.clip(np.quantile(lengths, _WHOLE_SHARE), _FEWEST_SLOTS, _MOST_SLOTS)
    slots = int(np.clip(usual, 2, min(len(kept), max(2, lengths.max()))))
    vocabulary = tuple(distinct.take(kept).to_pylist())
    term = Words(name, vocabulary, tuple(texts[kept].tolist()), len(present), slots)
    codes, amounts = term.encode({name: values[thinned(len(values), 5_000)]})
    means = np.bincount(codes.ravel(), amounts.ravel(), term.width) / codes.shape[1]
    return replace(term, mean_values=tuple(means.round(6).tolist()))


def _counted(owners: Ints, words: pa.Array) -> tuple[pa.Array, Ints, Ints]:
    """The distinct words, each word's position among them, and the texts that have each."""
    found = pc.dictionary_encode(words)
    codes, count = found.indices.to_numpy(), len(found.dictionary)
    once_a_text = np.unique(owners * count + codes) % max(1, count)
    return found.dictionary, codes, np.bincount(once_a_text, minlength=count)

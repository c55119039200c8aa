"""The words of a text column that are common enough to fit and to store."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...base.arrays import Ints, Mask
from ...base.batching import thinned
from ...model.terms.term import ByColumn
from ...model.terms.words import Words
from ...tables.text import with_ends, words_in

_MOST_WORDS = 20_000
_MOST_TEXTS = 100_000  # that the words are counted in
_MEASURED_TEXTS = 3_000
_MOST_SLOTS = 400
_WHOLE_SHARE = 0.98  # of the texts keep all their words; every row is held as long as the longest
_FEWEST_SLOTS = 40


def fit_words(name: str, values: pd.Categorical, groups: Ints | None, fewest: int) -> Words | None:
    """A word must come from `fewest` different texts and subjects, or it may be someone's name."""
    present, first_rows = np.unique(values.codes, return_index=True)
    if not len(first_rows := first_rows[present >= 0]):
        return None
    first_rows, fewest = first_rows[thinned(len(first_rows), _MOST_TEXTS)], max(2, fewest)
    writers = np.arange(len(first_rows)) if groups is None else groups[first_rows].astype(int)
    fewest_writers = min(fewest, len(np.unique(writers)) // 2)  # a few groups are sites, not people

    def tally(owners: Ints, words: pa.Array) -> tuple[pa.Array, Ints, Ints, Mask]:
        distinct, codes, texts = _counted(owners, words)
        subjects = texts if groups is None else _counted(writers[owners], words)[2]
        return distinct, codes, texts, (texts >= fewest) & (subjects >= fewest_writers)

    owners, words = words_in(values[first_rows])
    _, codes, _, is_common = tally(owners, words)
    distinct, _, texts, is_common = tally(*with_ends(owners, words, ~is_common[codes]))

    by_spelling = pc.sort_indices(distinct).to_numpy()
    rarest_first = by_spelling[np.argsort(texts[by_spelling], kind="stable")]
    kept = rarest_first[is_common[rarest_first]][-_MOST_WORDS:]
    vocabulary = dict(zip(distinct.take(kept).to_pylist(), texts[kept].tolist()))
    return _term(name, vocabulary, len(first_rows), values)


def without_pairs(term: Words, rows: ByColumn) -> Words | None:
    """Where the order of words tells nothing, their pairs only add noise."""
    singles = {word: texts for word, texts in zip(term.words, term.rows) if " " not in word}
    return _term(term.column, singles, term.texts_seen, rows[term.column])


def _term(name: str, vocabulary: dict[str, int], seen: int, values: pd.Categorical) -> Words | None:
    """With its slots and its means, from some of the texts."""
    if len(vocabulary) < 2:
        return None
    most = min(len(vocabulary), _MOST_SLOTS)
    term = Words(
        name, tuple(vocabulary), tuple(vocabulary.values()), seen, most, (0,) * len(vocabulary)
    )
    codes, amounts = term.encode({name: values[thinned(len(values), _MEASURED_TEXTS)]})
    lengths = np.count_nonzero(amounts, axis=0)
    usual = np.quantile(lengths[lengths > 0], _WHOLE_SHARE) if lengths.any() else 0
    means = np.bincount(codes.ravel(), amounts.ravel(), term.width) / len(lengths)
    slots = min(most, max(int(usual), _FEWEST_SLOTS))
    return replace(term, most=slots, mean_values=tuple(means.round(6).tolist()))


def _counted(owners: Ints, words: pa.Array) -> tuple[pa.Array, Ints, Ints]:
    """The distinct words, each word's position among them, and the owners that have each."""
    found = pc.dictionary_encode(words)
    codes, count = found.indices.to_numpy(), len(found.dictionary)
    once_a_text = np.unique(owners * count + codes) % max(1, count)
    return found.dictionary, codes, np.bincount(once_a_text, minlength=count)

"""Answers to a multi-select question, such as `1,3` or `email; phone`."""

from collections import Counter, defaultdict

import numpy as np
import pandas as pd

from .labels import level_key, natural_order

_SEPARATORS = ",;|"
_MOST_CHOICES = 50
_FEWEST_ROWS = 5
_LEAST_COVERED = 0.8  # of the ticks; the rest are write-ins


def choices_in(answer: str, separator: str) -> set[str]:
    return {level_key(choice) for choice in answer.split(separator)} - {""}


def find_choices(answers: pd.Categorical, are_lists: bool) -> tuple[str, list[tuple[str, ...]]]:
    """Where answers are many combinations of few choices: the separator, and each's spellings."""
    sizes = np.bincount(answers.codes + 1, minlength=len(answers.categories) + 1)[1:].tolist()
    for separator in _SEPARATORS:
        if answers.categories.str.contains(separator, regex=False).sum() < 2:
            continue
        rows: dict[str, Counter[str]] = defaultdict(Counter)  # by choice, and by its spelling
        for answer, size in zip(answers.categories, sizes):
            for spelling in filter(None, map(str.strip, answer.split(separator))):
                rows[level_key(spelling)][spelling] += size
        common = sorted(
            (key for key in rows if rows[key].total() >= _FEWEST_ROWS), key=natural_order
        )
        lists = {frozenset(common) & choices_in(answer, separator) for answer in answers.categories}
        ticks = sum(spellings.total() for spellings in rows.values())
        covers = sum(rows[key].total() for key in common) > _LEAST_COVERED * ticks
        # Parts of a fixed number, as in a route, have places and are no choices.
        lengths = {len(choices_in(answer, separator)) for answer in answers.categories}
        combine = covers and len(lists) > 1.5 * len(common) and len(lengths) > 1
        if (are_lists or combine) and 1 < len(common) <= _MOST_CHOICES:
            return separator, [tuple(dict(rows[key].most_common())) for key in common]
    return "", []

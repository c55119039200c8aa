"""Answers to a multi-select question, such as `1,3` or `email; phone`."""

from collections import Counter

import numpy as np
import pandas as pd

from .labels import level_key, natural_order

_SEPARATORS = ",;|"
_MOST_CHOICES = 50
_FEWEST_ROWS = 5  # a rarer choice may be someone's own words, and is not stored


def choices_in(answer: str, separator: str) -> set[str]:
    return {level_key(choice) for choice in answer.split(separator)} - {""}


def find_choices(answers: pd.Categorical, are_lists: bool) -> tuple[str, list[str]] | None:
    """The separator and the choices, where the answers are many combinations of few choices."""
    sizes = np.bincount(answers.codes + 1, minlength=len(answers.categories) + 1)[1:]
    for separator in _SEPARATORS:
        if answers.categories.str.contains(separator, regex=False).sum() < 2:
            continue
        lists = [choices_in(answer, separator) for answer in answers.categories]
        rows = Counter[str]()
        for choices, size in zip(lists, sizes.tolist()):
            rows.update(dict.fromkeys(choices, size))
        common = [choice for choice, count in rows.items() if count >= _FEWEST_ROWS]
        combine = len(set(map(frozenset, lists))) > 1.5 * len(rows)
        if (are_lists or combine) and 1 < len(common) <= _MOST_CHOICES:
            return separator, sorted(common, key=natural_order)
    return None

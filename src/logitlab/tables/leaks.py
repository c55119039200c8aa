"""Finding columns that give the target away."""

from itertools import pairwise

import numpy as np
import pandas as pd

from ..base.arrays import Floats, Ints
from ..base.wording import listing

LEAK = "Likely leak"  # how a stored warning of one starts
_SAMPLE_ROWS = 20_000
_SLACK = 0.005  # the share of a class that may be on the wrong side


def likely_leaks(features: pd.DataFrame, labels: Ints, rows: Ints) -> list[str]:
    """The columns that each, alone, predict the label in these rows almost without error."""
    labels = labels[rows]
    classes = [rows[labels == label] for label in np.unique(labels)]
    classes = [members[:: 1 + len(members) // _SAMPLE_ROWS] for members in classes]
    if len(classes) < 2 or len(rows) < 20:
        return []
    return [
        name
        for name, column in features.items()
        if (
            _levels_separate([column.array.codes[members] + 1 for members in classes])
            if isinstance(column.array, pd.Categorical)
            else _numbers_separate(column.to_numpy(), classes)
        )
    ]


def leak_sentence(columns: list[str], target: str) -> str:
    return f"{LEAK}: {listing(columns)} alone predicts {target} almost perfectly."


def _levels_separate(codes: list[Ints]) -> bool:
    size = max(int(part.max()) for part in codes) + 1
    counts = np.array([np.bincount(part, minlength=size) for part in codes])
    own = counts.argmax(axis=0) == np.arange(len(codes))[:, None]
    kept = (counts * own).sum(axis=1) / counts.sum(axis=1)
    return bool(kept.min() >= 1 - _SLACK and counts.sum() >= 5 * counts.any(axis=0).sum())


def _numbers_separate(values: Floats, classes: list[Ints]) -> bool:
    ranges = []
    for members in classes:
        part = np.sort(np.nan_to_num(values[members], nan=-np.inf))  # a blank can be the tell
        trim = int(_SLACK * len(part))
        ranges.append((part[trim], part[-1 - trim]))
    ranges.sort()
    return all(below[1] < above[0] for below, above in pairwise(ranges))

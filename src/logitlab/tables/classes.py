"""The classes of a target, and which of two is the event."""

import re

import numpy as np
import pandas as pd

from ..base import limits
from ..base.errors import LogitlabError
from ..base.observations import Observations
from .labels import find_level, level_key
from .words import NO, YES


def order_classes(
    labels: pd.Categorical, target: str, positive: str | None, observations: Observations
) -> pd.Categorical:
    """Check that the labels are classes; of two, put the event second."""
    used = np.bincount(labels.codes, minlength=len(labels.categories)) > 0
    labels = labels if used.all() else labels.remove_unused_categories()
    classes = list(labels.categories)
    _check_classes(classes, observations.size, target)
    if len(classes) > 2:
        if positive is not None:
            raise LogitlabError(
                f"dataset.positive is for two classes, and {target!r} has {len(classes)}."
            )
        return labels
    keys = [level_key(name) for name in classes]
    if positive is not None:
        event = find_level(positive, classes, "dataset.positive")
    elif NO.intersection(keys) and YES.intersection(keys):
        event = int(keys[1] in YES)
    else:
        counts = observations.total(labels.codes)
        event = int(counts[1] <= counts[0])
    return labels.reorder_categories([classes[1 - event], classes[event]])


def _check_classes(classes: list[str], rows: int, target: str) -> None:
    count = len(classes)
    if count < 2:
        only = f"only the class {classes[0]!r}" if classes else "no labels"
        raise LogitlabError(
            f"The target {target!r} has {only}. A classifier needs two classes; if an empty cell "
            "means no, fill those cells in."
        )
    numbers = [text for text in classes if re.fullmatch(r"\W?-?[\d.,]+(e.?\d+)?\W?", text)]
    fractions = any(re.search(r"[.,]\d*[1-9]", text) for text in numbers)
    if len(numbers) == count and count > 10 and (fractions or (count > 20 and rows < 20 * count)):
        raise LogitlabError(
            f"The target {target!r} looks continuous: {count:,} different numbers in {rows:,} "
            "rows. Logistic regression predicts classes; cut the column into ranges first."
        )
    if count > limits.CLASSES or (count > 10 and count > rows / 2):
        raise LogitlabError(
            f"The target {target!r} has {count:,} classes in {rows:,} rows. The limit is "
            f"{limits.CLASSES:,} classes, of two rows each on average. Is it the right column?"
        )

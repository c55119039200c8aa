"""Reading the levels of a category, and the classes of a target."""

import re
import unicodedata
from collections.abc import Container, Iterable, Sequence

import numpy as np
import pandas as pd

from ..base import limits
from ..base.errors import LogitlabError
from ..base.wording import suggest
from .cells import Cells, distinct_texts
from .numbers import BLANKS

_NO, _YES = (
    {"0", "-1", "no", "n", "false", "f", "negative"},
    {"1", "yes", "y", "true", "t", "positive"},
)


_TYPOGRAPHY = str.maketrans("’‘“”–—−", "''\"\"---", "\0\u200b\ufeff")


def level_key(text: str) -> str:
    """Equal for spellings of one level: `Yes`, `yes ` and `YES`; `1` and `1.0`."""
    folded = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY).casefold()
    key = " ".join(folded.split())
    if whole := re.fullmatch(r"(-?\d+)[.,](00?|0{4,})", key):  # 1,000 is not 1
        return whole[1]
    return key.replace(",", ".") if re.fullmatch(r"-?\d+,\d\d?", key) else key


def read_levels(cells: Cells, name: str, known: Container[str] | None = None) -> pd.Categorical:
    """Merge the spellings of each level under the commonest. `known` holds a model's level keys."""
    return read_levels_and_merges(cells, name, known)[0]


def read_levels_and_merges(
    cells: Cells, name: str, known: Container[str] | None = None
) -> tuple[pd.Categorical, list[str]]:
    distinct, rows = distinct_texts(cells.table[name])
    texts = [_tidy(text) for text in distinct.to_pylist()]
    keys = [level_key(text) for text in texts]
    blanks = BLANKS | {level_key(word) for word in cells.reading.blanks}
    real = _doubtful_levels(texts) if known is None else known
    blanks |= {word for word in ("na", "-", ".") if word not in real}
    shown: dict[str, str] = {}
    for position in np.argsort(-np.bincount(rows, minlength=len(texts)), kind="stable").tolist():
        if keys[position] not in blanks:
            shown.setdefault(keys[position], texts[position])
    order = {key: code for code, key in enumerate(sorted(shown, key=natural_order))}
    codes = np.array([order.get(key, -1) for key in keys], np.int32)[rows]
    levels = pd.Categorical.from_codes(codes, pd.Index([shown[key] for key in order], dtype=object))
    merges = {
        f"{text} into {shown[key]}"
        for text, key in zip(texts, keys)
        if shown.get(key, text) != text
    }
    return levels, sorted(merges)


def _tidy(text: str) -> str:
    text = unicodedata.normalize("NFC", text).strip().strip("\0")
    return text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] == "'" else text


def _doubtful_levels(texts: Iterable[str]) -> set[str]:
    """`NA` is a level among codes such as `EU`, and `-` beside `+`. Elsewhere they are blanks."""
    others = set(texts) - {"", "NA"}
    codes = [t for t in others if re.fullmatch("[A-Z]{2,5}", t) and t.lower() not in _NO | _YES]
    among_codes = 0 < len(codes) >= len(others) / 2
    return ({"na"} if among_codes else set()) | ({"-"} if "+" in others else set())


def natural_order(key: str) -> tuple[int, float, str]:
    """Numbers by value, then words."""
    return (0, float(key), key) if re.fullmatch(r"-?\d+(\.\d+)?", key) else (1, 0, key)


def find_level(typed: str, levels: Sequence[str], setting: str) -> int:
    keys, key = [level_key(level) for level in levels], level_key(_tidy(typed))
    if key in keys:
        return keys.index(key)
    # YAML has turned Yes into True, or the other file says 1 for yes.
    synonyms = next((words for words in (_NO, _YES) if key in words), set())
    matches = synonyms.intersection(keys)
    if len(levels) == 2 and len(matches) == 1 and (_NO | _YES).issuperset(keys):
        return keys.index(matches.pop())
    raise LogitlabError(f"{setting}: there is no {typed!r}. {suggest(typed, levels)}")


def order_classes(labels: pd.Categorical, target: str, positive: str | None) -> pd.Categorical:
    """Check that the labels are classes; of two, put the event second."""
    used = np.bincount(labels.codes, minlength=len(labels.categories)) > 0
    labels = labels if used.all() else labels.remove_unused_categories()
    classes = list(labels.categories)
    _check_classes(classes, len(labels), target)
    if len(classes) > 2:
        if positive is not None:
            raise LogitlabError(
                f"dataset.positive is for two classes, and {target!r} has {len(classes)}."
            )
        return labels
    keys = [level_key(name) for name in classes]
    if positive is not None:
        event = find_level(positive, classes, "dataset.positive")
    elif _NO.intersection(keys) and _YES.intersection(keys):
        event = int(keys[1] in _YES)
    else:
        counts = np.bincount(labels.codes)
        event = int(counts[1] <= counts[0])
    return labels.reorder_categories([classes[1 - event], classes[event]])


def _check_classes(classes: list[str], rows: int, target: str) -> None:
    count = len(classes)
    if count < 2:
        only = f"only the class {classes[0]!r}" if classes else "no labels"
        raise LogitlabError(f"The target {target!r} has {only}. A classifier needs two classes.")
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

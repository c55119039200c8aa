"""Reading the levels of a category, and finding them again in other spellings."""

import re
import unicodedata
from collections.abc import Container, Iterator, Sequence

import numpy as np
import pandas as pd

from ..base.arrays import Ints
from ..base.batching import grouped
from ..base.errors import LogitlabError
from ..base.wording import listing, suggest
from .cells import Cells, distinct_texts
from .columns import CASE_MATTERS, SYNONYMS
from .words import BLANK_LEVEL, BLANKS, DOUBTFUL_BLANKS, NO, OTHER_LEVEL, YES

_COMMON_ROWS, _COMMON_SHARE = 5, 0.05  # of a spelling that is no slip
_NAMED_ROWS = 20  # a rarer level may be pooled, and then no stored file may hold it
_TYPOGRAPHY = str.maketrans("’‘“”–—−", "''\"\"---", "\0\u200b\ufeff")


def level_key(text: str) -> str:
    """Equal for spellings of one level: `Yes`, `yes ` and `YES`; `1` and `1.0`."""
    folded = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY).casefold()
    key = " ".join(folded.split())
    if whole := re.fullmatch(r"(-?\d+)[.,](00?|0{4,})", key):  # 1,000 is not 1
        return whole[1]
    return key.replace(",", ".") if re.fullmatch(r"-?\d+,\d\d?", key) else key


def read_levels(cells: Cells, name: str, is_target: bool = False) -> tuple[pd.Categorical, str]:
    """The spellings of each level merged under the commonest, and a remark on that."""
    texts, rows = _tidy_texts(cells, name)
    sizes = np.bincount(rows, minlength=len(texts))
    plain = [level_key(text) for text in texts]
    blanks = _blank_keys(cells, _doubtful_levels(texts))
    keys = _merging_synonyms(plain, blanks)
    reason = SYNONYMS if keys != plain else ""
    # OK beside ok must not make a third class, though AA, Aa and aa are three.
    spellings = 3 if is_target and len(set(keys) - blanks) > 1 else 2
    for position in _case_matters(plain, sizes, blanks, spellings):
        keys[position], reason = f"{keys[position]}\0{texts[position]}", CASE_MATTERS

    shown: dict[str, int] = {}
    for position in np.argsort(-sizes, kind="stable").tolist():
        if keys[position] not in blanks:
            shown.setdefault(keys[position], position)
    order = sorted(
        shown, key=lambda key: (natural_order(key.partition("\0")[0]), texts[shown[key]])
    )
    code_of = {key: code for code, key in enumerate(order)}
    levels = _categorical(
        [code_of.get(key, -1) for key in keys], rows, [texts[shown[k]] for k in order]
    )
    merged = [(texts[at], shown[key]) for at, key in enumerate(keys) if shown.get(key, at) != at]
    named = sorted(f"{text} into {texts[to]}" for text, to in merged if sizes[to] >= _NAMED_ROWS)
    if merged and not reason:
        reason = f"merged {listing(named, 3, 20) or 'spellings'}"
    return levels, reason


def read_new_levels(cells: Cells, name: str, known: LevelIndex) -> pd.Categorical:
    """Nothing is merged, so that a cell's level does not depend on the cells beside it."""
    texts, rows = _tidy_texts(cells, name)
    blanks = _blank_keys(cells, known.real)
    real = [text for text in texts if level_key(text) not in blanks]
    code_of = {text: code for code, text in enumerate(real)}
    return _categorical([code_of.get(text, -1) for text in texts], rows, real)


class LevelIndex:
    """Finds the level that a text stands for, however its file or its program has spelt it."""

    def __init__(self, levels: Sequence[str], not_blank: Sequence[str] = ()) -> None:
        self.by_text = {text: code for code, text in enumerate(levels)}
        self.by_key: dict[str, int] = {}
        for code, text in enumerate(levels):
            self.by_key.setdefault(level_key(text), code)
        self.real = {*self.by_key, *not_blank}
        answers = self.by_key.keys() - {BLANK_LEVEL, OTHER_LEVEL}
        is_whole = OTHER_LEVEL not in self.by_key  # or a look-alike may be a pooled level
        lengths = {len(key) for key in answers if key.isdigit() and is_whole}
        self.digits = lengths.pop() if len(lengths) == 1 else 0  # of codes such as 01234
        # YAML has turned Yes into True, or another file says 1 for yes.
        if is_whole and answers <= NO | YES:
            for words in (NO, YES):
                if len(found := words & answers) == 1:
                    self.by_key |= dict.fromkeys(words, self.by_key[min(found)])

    def find(self, text: str) -> int | None:
        if text in self.by_text:
            return self.by_text[text]
        key = level_key(text)
        spellings = (key, key.zfill(self.digits)) if key.isdigit() else (key, key.rstrip("."))
        return next((self.by_key[k] for k in (*spellings, f"{key}.") if k in self.by_key), None)


def _tidy_texts(cells: Cells, name: str) -> tuple[list[str], Ints]:
    """The distinct texts, and each row's position among them."""
    distinct, rows = distinct_texts(cells.table[name])
    codes, texts = pd.factorize(np.array([_tidy(text) for text in distinct.to_pylist()], object))
    return texts.tolist(), rows if len(texts) == len(codes) else codes[rows]


def _categorical(codes: list[int], rows: Ints, levels: list[str]) -> pd.Categorical:
    return pd.Categorical.from_codes(
        np.array(codes, np.int32)[rows], pd.Index(levels, dtype=object)
    )


def _blank_keys(cells: Cells, real: Container[str]) -> set[str]:
    doubtful = {word for word in DOUBTFUL_BLANKS if word not in real}
    return doubtful | BLANKS | {level_key(word) for word in cells.reading.blanks}


def _merging_synonyms(keys: list[str], blanks: set[str]) -> list[str]:
    """`low.` is `low` where the column has both, and a column of answers has one yes and one no."""
    words = {key for key in keys if key[-1:].isalpha()}
    keys = [key[:-1] if key.endswith(".") and key[:-1] in words else key for key in keys]
    answers = set(keys) - blanks
    if answers <= (NO | YES) - {"-1"} and answers & {"yes", "no", "true", "false"}:
        return [
            min(answers & (NO if key in NO else YES)) if key in answers else key for key in keys
        ]
    return keys


def _case_matters(keys: list[str], sizes: Ints, blanks: set[str], spellings: int) -> Iterator[int]:
    """The positions of codes such as AA, Aa and aa, of which this many spellings are common."""
    short = (at for at, key in enumerate(keys) if len(key) in (2, 3) and key.isalpha())
    for same in grouped(short, keys.__getitem__):
        common = sizes[same] >= max(_COMMON_ROWS, _COMMON_SHARE * sizes[same].sum())
        if common.sum() >= spellings and keys[same[0]] not in NO | YES | blanks:
            main = max(same, key=sizes.__getitem__)  # which the slips join
            yield from (at for at in same if sizes[at] >= _COMMON_ROWS and at != main)


def _tidy(text: str) -> str:
    text = unicodedata.normalize("NFC", text).strip().strip("\0")
    return text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] == "'" else text


def _doubtful_levels(texts: Sequence[str]) -> set[str]:
    """`NA` is a level among codes such as `EU`, and `-` beside `+`. Elsewhere they are blanks."""
    others = set(texts) - {"", "NA"}
    codes = [t for t in others if re.fullmatch("[A-Z]{2,5}", t) and t.lower() not in NO | YES]
    # A file that leaves missing values empty has no need to write NA for them.
    among_codes = codes and (len(codes) >= len(others) / 2 or "" in texts)
    return ({"na"} if among_codes else set()) | ({"-"} if "+" in others else set())


def natural_order(key: str) -> tuple[int, float, str]:
    """Numbers by value, then words."""
    return (0, float(key), key) if re.fullmatch(r"-?\d+(\.\d+)?", key) else (1, 0, key)


def find_level(typed: str, levels: Sequence[str], setting: str) -> int:
    if (code := LevelIndex(levels).find(_tidy(typed))) is None:
        raise LogitlabError(f"{setting}: there is no {typed!r}. {suggest(typed, levels)}")
    return code

"""Headers of several rows: questions or units below the names, or groups above them."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence

from .cells import match_names
from .words import NUMBER_BLANKS

_MOST_LABEL_ROWS = 4
_ENOUGH_ROWS = 10  # to say what a column usually holds
_SURVEY_WORDS = ("response", "open-ended response")  # SurveyMonkey's second row
_VALUE = re.compile(r"\W*\d[\d.,:/ et+-]*\S{0,3}")  # a number, a date or a time, loosely


def count_names(cells: Sequence[str]) -> int:
    """The distinct cells that could be names. Units and a survey's keys come in brackets."""
    return len({cell for cell in cells if cell and cell[0] not in "({["})


def count_label_rows(below: Sequence[Sequence[str]]) -> int:
    """How many of the rows under a header describe the columns, and are not data."""
    count = 0
    while count < min(_MOST_LABEL_ROWS, len(below) - 1) and _is_labels(
        below[count], below[count + 1 :]
    ):
        count += 1
    return count


def _is_labels(row: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """Such a row has no value, nothing that recurs below, and words where they do not belong."""
    cells = [cell.strip().casefold() for cell in row]
    if len(cells) < 2 or any(map(_VALUE.fullmatch, cells)):
        return False
    words = [
        (cell, _filled(body, at)) for at, cell in enumerate(cells) if cell not in NUMBER_BLANKS
    ]
    # The next few rows may be labels too, and repeat this one.
    recurs = {w for w, below in words if w in below[_MOST_LABEL_ROWS:] or below.count(w) > 1}
    if any(word in _SURVEY_WORDS and word not in recurs for word, _ in words):
        return True
    if recurs:
        return False
    among_numbers = sum(_holds_values(below) for _, below in words)
    among_levels = sum(
        0 < 5 * len(set(below[_MOST_LABEL_ROWS:])) <= len(below) for _, below in words
    )
    if len(body) < _ENOUGH_ROWS:
        return among_numbers > 1
    return among_numbers > 0 or among_levels > 2


def _filled(rows: Sequence[Sequence[str]], position: int) -> list[str]:
    column = (row[position].strip().casefold() for row in rows if position < len(row))
    return [text for text in column if text not in NUMBER_BLANKS]


def _holds_values(column: Sequence[str]) -> bool:
    return 2 * sum(bool(_VALUE.fullmatch(text)) for text in column) > len(column)


def names_from(
    heading: Sequence[Sequence[str]], above: Sequence[str], expected: Sequence[str]
) -> list[str]:
    """One row's names where those will do, or else several rows' joined: `blood pressure`."""
    levels = [[cell.strip() for cell in row] for row in heading]
    first, *lower = levels
    if len(above) == len(first) and sum(map(bool, above)) > 1:
        levels.insert(0, [cell.strip() for cell in above])
    has_gaps = any(below and not own for row in lower for own, below in zip(first, row))
    if has_gaps or _repeats(first):
        usual = [row for row in lower if all(row[1:]) and not _repeats(row)]
    else:
        usual = [first]
    # Whichever has the names that are looked for; of equals, the first.
    options = [*usual, _joined(levels), *lower]
    return max(options, key=lambda names: len(match_names(expected, names)))


def _repeats(names: Sequence[str]) -> bool:
    named = list(filter(None, names))
    return len(set(named)) < len(named)


def _joined(levels: Sequence[Sequence[str]]) -> list[str]:
    """A group's name stands for its only column, and comes before the name of each of several."""
    columns = list(itertools.zip_longest(*levels, fillvalue=""))
    groups: list[str] = []
    for group, *rest in columns:  # a group is often written only above its first column
        groups.append(group or (groups[-1] if groups and any(rest) else ""))
    sizes = Counter(groups)
    return [
        group
        if group and sizes[group] == 1
        else " ".join(dict.fromkeys(filter(None, [group, *rest[:1]])))
        for group, (_, *rest) in zip(groups, columns)
    ]

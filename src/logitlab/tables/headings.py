"""Headers of several rows: questions or units below the names, or groups above them."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence

from .cells import match_names
from .words import NUMBER_BLANKS

_MOST_LABEL_ROWS = 4
_ENOUGH_ROWS = 10  # to say what a column usually holds
_VALUE = re.compile(r"\W*\d[\d.,:/ T+-]*\S{0,3}")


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
    among_numbers = among_levels = gaps = 0
    for position, cell in enumerate(cells):
        column = [r[position].strip().casefold() for r in body if position < len(r)]
        filled = [text for text in column if text not in NUMBER_BLANKS]
        is_numeric = 2 * sum(map(bool, map(_VALUE.fullmatch, filled))) > len(filled)
        if cell in NUMBER_BLANKS:
            gaps += not cell and is_numeric and len(filled) >= len(column) - _MOST_LABEL_ROWS
        elif cell in filled[_MOST_LABEL_ROWS:] or filled.count(cell) > 1:
            return False
        elif is_numeric:
            among_numbers += 1
        else:
            among_levels += 0 < 5 * len(set(filled[_MOST_LABEL_ROWS:])) <= len(filled)
    if len(body) < _ENOUGH_ROWS:
        return among_numbers > 1
    return among_numbers > 0 or among_levels + min(among_levels, gaps) > 1


def names_from(
    heading: Sequence[Sequence[str]], above: Sequence[str], expected: Sequence[str]
) -> list[str]:
    """One row's names where those will do, or else several rows' joined: `blood pressure`."""
    levels = [[cell.strip() for cell in row] for row in heading]
    first, *lower = levels
    gaps = any(below and not own for row in lower for own, below in zip(first, row))
    options = [] if gaps or _repeats(first) else [first]
    if len(above) == len(first) and sum(map(bool, above)) > 1:
        levels.insert(0, [cell.strip() for cell in above])
    options += [row for row in lower if all(row[1:]) and not _repeats(row) and not options]
    options += [_joined(levels), *lower]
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

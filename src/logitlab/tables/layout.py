"""Finding where a table starts among the first rows of a file, and whether it has a header."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.errors import LogitlabError
from ..base.wording import counted
from .cells import NO_HEADER, Reading, loose_name, name_columns
from .dates import DATE
from .headings import count_label_rows, count_names, names_from
from .spelling import spelling_of

SAMPLE_ROWS = 200
type Row = tuple[int, list[str]]  # the line on which a row starts, and its cells


@dataclass(frozen=True)
class Layout:
    first_line: int  # of the data
    names: list[str]
    unnamed: frozenset[str]
    notes: tuple[str, ...]


def is_empty(cells: Sequence[str]) -> bool:
    return not "".join(cells).strip()


def find_layout(sample: Sequence[Row], reading: Reading) -> Layout:
    rows = [row for row in sample if not is_empty(row[1])]
    if not rows:
        raise LogitlabError("The file is empty.")
    if reading.header is None:
        top, has_header = _find_top(rows, reading)
        labels = count_label_rows([cells for _, cells in rows[top + 1 :]]) if has_header else 0
        heading = list(range(top, top + has_header + labels))
    else:
        lines = reading.header if isinstance(reading.header, tuple) else (reading.header,)
        found = {sum(line < wanted for line, _ in rows) for wanted in lines if wanted}
        top, heading = min(found, default=0), sorted(found)
    data = rows[heading[-1] + 1 :] if heading else rows[top:]
    if not data:
        raise LogitlabError("The file has a header but no rows below it.")
    notes = [f"Skipped {counted(top, 'line')} above the table."] if top else []
    if len(heading) > 1:
        notes.append(f"Lines {rows[top][0]} to {rows[heading[-1]][0]} are headings, not data.")
    width = _commonest([len(cells) for _, cells in data])
    header = [""] * width
    if heading:
        above = rows[top - 1][1] if top and reading.header is None else []
        header = names_from([rows[at][1] for at in heading], above, reading.expected)
    if len(header) == width - 1 and _has_row_names(data):
        header.insert(0, "")
        notes.append("The header is one name short, so the first column is read as row names.")
    while len(header) > width and not header[-1].strip():
        header.pop()
    if all(is_empty(cells[len(header) :]) for _, cells in data):
        header += [""] * (width - len(header))
    names, unnamed = name_columns(header)
    if not heading:
        return Layout(data[0][0], names, unnamed, (*notes, NO_HEADER))
    first_line = next(line for line, _ in sample if line > rows[heading[-1]][0])
    return Layout(first_line, names, unnamed, tuple(notes))


def _commonest(counts: list[int]) -> int:
    return Counter(reversed(counts)).most_common(1)[0][0]


def _has_row_names(data: Sequence[Row]) -> bool:
    distinct = len({cells[0] for _, cells in data}) == len(data)
    return distinct and any(cells[-1].strip() for _, cells in data)


def _find_top(rows: Sequence[Row], reading: Reading) -> tuple[int, bool]:
    """The table's first row, and whether that is a header."""
    width = max(len(cells) for _, cells in rows)
    name_columns([""] * width)  # checks the limit before a grid is built
    rows = rows[: max(20, 100_000 // width)]
    grid = [[cell.strip() for cell in cells] + [""] * (width - len(cells)) for _, cells in rows]
    filled = np.array([sum(map(bool, cells)) for cells in grid])
    # A title, a comment or an export's details fill far fewer cells than the table does.
    wide = filled > min(np.median(filled[len(filled) // 2 :]) / 2, 3)
    wide &= np.array(
        [
            not cells[0].startswith(("# ", "```")) or n == filled.max() > 2
            for cells, n in zip(grid, filled)
        ],
        bool,
    )
    start = int(wide.argmax())

    expected = {loose_name(name) for name in reading.expected}
    for position, cells in enumerate(grid[:30]):
        named = len(expected.intersection(map(loose_name, filter(None, cells))))
        if named > len(expected) / 2 and (named > 1 or filled[position] >= 0.7 * filled.max()):
            return position, True

    texts = pa.array([cell for cells in grid for cell in cells], pa.string())
    spelling = spelling_of(texts, reading.blanks)
    dates = pc.match_substring_regex(texts, DATE).to_numpy(zero_copy_only=False)
    value = (spelling.number | dates).reshape(-1, width)
    word = ~value & ~spelling.blank.reshape(-1, width)
    below = slice(max(start + 1, len(grid) // 2), None)
    numeric = value[below].sum(axis=0) > word[below].sum(axis=0)
    if not numeric.any():
        if len(grid) == 1:
            return 0, not value.any()
        return start, not any(_recurs(grid[start:], column) for column in range(width))

    is_data = wide & (value[:, numeric].sum(axis=1) > word[:, numeric].sum(axis=1))
    # Settings such as `Year,2024` may stand above a header that is fuller than they are.
    is_data &= filled > filled.max() / 2 if (word.sum(axis=1) > filled.max() / 2).any() else True
    first = int(is_data.argmax())
    headers = [row for row in range(start, first) if word[row, numeric].any()]
    if headers:
        return max(headers, key=lambda row: (count_names(grid[row]), row)), True
    if _is_header_of_numbers(grid[start:], word[start], numeric):
        return start, True
    while start and value[start - 1, numeric].any() and len(rows[start - 1][1]) == width:
        start -= 1  # a first row that is mostly blank is still a row
    return start, False


def _recurs(grid: list[list[str]], column: int) -> bool:
    top = grid[0][column].casefold()
    return bool(top) and any(cells[column].casefold() == top for cells in grid[1:])


def _is_header_of_numbers(grid: list[list[str]], word: np.ndarray, numeric: np.ndarray) -> bool:
    """Tell names such as 0,1,2 or 2023,2024,label from a first row of data."""
    top = grid[0]
    named = [cell for cell in top if cell]
    if len(set(named)) < len(named):
        return False
    numbers = [top[column] for column in np.flatnonzero(numeric & ~word) if top[column]]
    steps = np.diff([int(n) for n in numbers if n.isascii() and n.isdigit() and len(n) < 10])
    in_sequence = 0 < len(steps) == len(numbers) - 1 and set(steps) == {1}
    if in_sequence and len(steps) >= 2 and (numbers[0] == "0" or int(numbers[0]) > 1900):
        return True
    lone = [column for column in np.flatnonzero(word).tolist() if not _recurs(grid, column)]
    return bool(in_sequence and lone and len(lone) == word.sum() and len(grid) > 20)

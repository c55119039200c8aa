"""A table of text, which the terminal, the pages and a notebook each lay out in their own way."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

LONGEST_WORD = 36  # characters, that a phone's line holds; a longer word may be broken
_PADDING = 1.5  # characters, between two cells


@dataclass(frozen=True)
class TextTable:
    title: str
    cells: list[list[str]]  # the header first
    texts: Collection[int] = (0,)  # the columns that are set flush left
    note: str = ""
    hints: Mapping[str, str] = field(default_factory=dict)  # by the first cell of a row
    bars: Mapping[int, Sequence[float]] = field(default_factory=dict)  # by column, from 0 to 1
    fold: int | None = 30  # a page shows the later rows on request

    @property
    def header(self) -> list[str]:
        return self.cells[0]

    @property
    def rows(self) -> list[list[str]]:
        return self.cells[1:]

    @property
    def least_width(self) -> float:
        """In characters, if every cell wraps at its spaces."""
        return sum(_PADDING + _longest_word(column) for column in zip(*self.cells))

    @property
    def usual_width(self) -> float:
        """The same, if only text and the header wrap."""
        return sum(
            _PADDING + max(_longest_word(column), 0 if at in self.texts else _longest(column[1:]))
            for at, column in enumerate(zip(*self.cells))
        )


def table_of(
    title: str, columns: Mapping[str, Sequence[str]], texts: Collection[str] = (), note: str = ""
) -> TextTable:
    """Without the columns that are empty. The first is text, as are those in `texts`."""
    kept = {name: cells for name, cells in columns.items() if any(cells)}
    flush_left = [at for at, name in enumerate(kept) if not at or name in texts]
    return TextTable(title, [list(kept), *map(list, zip(*kept.values()))], flush_left, note)


def number(value: float | None, digits: int = 3) -> str:
    if value is None:
        return ""
    if value and not 1e-3 <= abs(value) < 1e6:
        return f"{value:.{digits - 1}e}"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.{digits}f}"


def _longest(texts: Sequence[str]) -> int:
    return max(map(len, texts), default=0)


def _longest_word(texts: Sequence[str]) -> int:
    return min(LONGEST_WORD, _longest([word for text in texts for word in text.split()]))

"""Reading CSV and its relatives, a block at a time."""

import csv
import io
import itertools
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..base import limits
from ..base.arrays import Ints
from ..base.errors import LogitlabError
from ..base.wording import counted
from .cells import Cells, Reading
from .layout import SAMPLE_ROWS, Layout, Row, find_layout, is_empty

BLOCK_CHARACTERS = 1 << 23
_SEPARATORS = {"tab": "\t", "\\t": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}


def read_delimited(path: Path, reading: Reading) -> Iterator[Cells]:
    """Empty rows are kept, as rows of nulls."""
    encoding, notes = _find_encoding(path, reading)
    with path.open(encoding=encoding) as stream:
        head = _read_block(stream, 1 << 20).removeprefix("\ufeff")
        separator = _find_separator(head, reading)
        sample = _parse_rows(itertools.islice(io.StringIO(head), 2000), 1, separator, strict=False)
        layout = find_layout(list(itertools.islice(sample, SAMPLE_ROWS)), reading)
        line = layout.first_line
        block = head.split("\n", line - 1)[-1] + _read_block(stream, BLOCK_CHARACTERS)
        # Wide blocks are longer, since much of the work is done once a column and block.
        size = max(BLOCK_CHARACTERS, 10_000 * len(layout.names))
        end = _end_of_data(path, encoding, reading.footer) if reading.footer else None
        while block and (end is None or line < end):
            if end is not None:
                block = "".join(itertools.islice(io.StringIO(block), end - line))
            table = _parse_quickly(block, separator, layout)
            if table is None:
                table, places, lines = _parse_slowly(
                    block, stream, line, separator, layout, reading
                )
            else:
                places = np.arange(line, line + (lines := table.num_rows))
            yield Cells(
                table,
                places,
                places,
                reading,
                unit="line",
                decimal="point" if separator in ", " else None,
                unnamed=layout.unnamed,
                notes=notes + layout.notes,
            )
            line += lines
            block = _read_block(stream, size)


def _find_encoding(path: Path, reading: Reading) -> tuple[str, tuple[str, ...]]:
    """Judge by the first stretch that is not ASCII, which may come anywhere in the file."""
    sample = b""
    with path.open("rb") as raw:
        while not sample and (block := raw.read(1 << 20)):
            if not block.isascii():
                sample = block + raw.readline(limits.LINE_CHARACTERS)
                sample += raw.read(len(sample) % 2 if b"\0" in block else 0)  # UTF-16 is in pairs
    if reading.encoding or not sample:
        return reading.encoding or "utf_8", ()
    candidates = ["utf_8", "utf_16", "cp1252"]
    matches = charset_normalizer.from_bytes(sample, cp_isolation=candidates, threshold=100)
    # In our order: its ranking judges prose, and a table of numbers with one accent fools it.
    possible = {encoding for match in matches for encoding in match.could_be_from_charset}
    if not possible:
        raise LogitlabError(
            "The file is not text in UTF-8, UTF-16 or Windows-1252. If it is text, name its "
            f"encoding, as in {reading.flag}encoding=shift_jis."
        )
    encoding = min(possible, key=candidates.index)
    # Text in any other code page reads as this one too, so only the user can tell.
    word = encoding == "cp1252" and re.search(
        rb"[A-Za-z]{0,8}[\x80-\xff][A-Za-z\x80-\xff]{0,12}", sample
    )
    if not word:
        return encoding, ()
    return encoding, (
        f"Read as Windows-1252, as in {word[0].decode(encoding, 'replace')!r}. If that is garbled, "
        f"name the code page, as in {reading.flag}encoding=cp1251.",
    )


def _end_of_data(path: Path, encoding: str, footer: int) -> int:
    """The line on which the footer starts. Its lines need not be rows, so they are not parsed."""
    with path.open(encoding=encoding) as stream:
        lines = enumerate(iter(lambda: _read_block(stream, 0), ""), 1)
        last = deque((line for line, text in lines if text.strip(' \t\n,;|"')), maxlen=footer)
    return last[0]


def _read_block(stream: IO[str], size: int) -> str:
    """Whole lines, each ending in a newline."""
    block = stream.read(size)
    rest = stream.readline(limits.LINE_CHARACTERS)
    if len(rest) == limits.LINE_CHARACTERS:
        raise LogitlabError(f"A line has over {limits.LINE_CHARACTERS:,} characters, the limit.")
    block += rest
    return block + "\n" if block and not block.endswith("\n") else block


def _find_separator(head: str, reading: Reading) -> str:
    """The separator that gives the most rows one width. Commas lose ties: they may be decimal."""
    if reading.separator is not None:
        separator = _SEPARATORS.get(reading.separator, reading.separator)
        if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
            raise LogitlabError(f"{reading.flag}separator is one character, or tab or space.")
        return separator
    lines = head.split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS]

    def agreement(separator: str) -> int:
        try:
            rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        except csv.Error:
            return 0
        widths = Counter(len(row) for row in rows if len(row) > 1 and not _cuts_quotes(row))
        return max(widths.values(), default=0)

    scores = {separator: agreement(separator) for separator in "\t;|,"}
    best, rows = max(scores, key=scores.__getitem__), sum(map(bool, lines))
    if scores[best] >= rows / 2:
        return best
    if agreement(" ") >= max(rows - 1, 2) and re.search(r"\d +\S|\S +-?\d", head):
        return " "
    return best if scores[best] > 1 else ","


def _cuts_quotes(row: list[str]) -> bool:
    return any(',"' in cell and cell.count('"') % 2 for cell in row)


def _parse_rows(lines: Iterable[str], line: int, separator: str, strict: bool) -> Iterator[Row]:
    """Rows and the lines that they start on. It takes no more lines than the rows need."""
    taken: list[str] = []

    def take() -> Iterator[str]:
        for text in lines:
            taken.append(text)
            yield text.strip(" \n") + "\n" if separator == " " else text

    try:
        for cells in csv.reader(take(), delimiter=separator, skipinitialspace=True):
            if strict and (len(taken) > 1 or (cells and cells[-1].endswith("\n"))):
                # A stray quote would swallow the rows below it without a word.
                list(csv.reader(taken, delimiter=separator, skipinitialspace=True, strict=True))
            yield line, cells
            line += len(taken)
            taken.clear()
    except csv.Error:
        raise LogitlabError(
            f"Line {line} opens a quote that is not closed, or has a cell of over "
            f"{limits.CELL_CHARACTERS:,} characters, the limit."
        ) from None


def _parse_quickly(block: str, separator: str, layout: Layout) -> pa.Table | None:
    """Arrow's parser, trusted only where every line is exactly one row."""
    if separator == " " or ('"' in block and (f'{separator} "' in block or '\n "' in block)):
        return None
    data = block.encode()
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=layout.names, block_size=len(block) // 2 + 65536),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values='"' in block),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(layout.names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    lines = np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))  # `count` is far slower
    if table.num_rows != lines or (table.columns[-1][-1].as_py() or "").endswith("\n"):
        return None
    half = limits.CELL_CHARACTERS // 2
    if all(data.find(b"\n", at, at + half) >= 0 for at in range(0, len(data), half)):
        return table  # no line is long enough to hold a cell that is too long
    large = [column for column in table.columns if column.nbytes > limits.CELL_CHARACTERS]
    longest = max((pc.max(pc.binary_length(column)).as_py() or 0 for column in large), default=0)
    return table if longest <= limits.CELL_CHARACTERS else None


def _parse_slowly(
    block: str, stream: IO[str], first: int, separator: str, layout: Layout, reading: Reading
) -> tuple[pa.Table, Ints, int]:
    """The csv module, which knows line numbers. A quoted cell may run on past the block."""
    source, width = io.StringIO(block), len(layout.names)
    needed = max(
        (i for i, n in enumerate(layout.names, 1) if n not in layout.unnamed), default=width
    )
    run_on: list[str] = []

    def lines() -> Iterator[str]:
        yield from source
        while text := _read_block(stream, 0):
            run_on.append(text)
            yield text

    rows, places = [], []
    for line, cells in _parse_rows(lines(), first, separator, strict=True):
        if not is_empty(cells) and (len(cells) < needed or not is_empty(cells[width:])):
            column = layout.names[min(len(cells), width - 1)]
            raise LogitlabError(
                f"Line {line} has {counted(len(cells), 'cell')} and the table has {width}; it "
                f"{'stops before' if len(cells) < width else 'runs past'} column {column!r}. "
                f"Correct the line, or set {reading.flag}separator (now {separator!r}), "
                f"{reading.flag}header or {reading.flag}footer."
            )
        rows.append(cells + [""] * (width - len(cells)))
        places.append(line)
        if source.tell() == len(block):
            break
    columns = [pa.array([row[i] or None for row in rows], pa.string()) for i in range(width)]
    return pa.table(columns, layout.names), np.array(places, int), block.count("\n") + len(run_on)

"""Printing. Users' text is never read as markup or as escape codes."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from rich.cells import cell_len


def _plain(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def say(*lines: str) -> None:
    print("\n".join(map(_plain, lines)), flush=True)


def tell(*lines: str) -> None:
    """To standard error, so that it does not mix with data."""
    for line in lines:
        with suppress(OSError):  # the terminal may have been closed
            print(_plain(line), file=sys.stderr, flush=True)


def tell_traceback(text: str) -> None:
    tell(*text.splitlines())


def table(
    header: Sequence[str], rows: Iterable[Sequence[str]], left: Iterable[int] = (0,)
) -> list[str]:
    grid = [[_plain(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*grid)]
    flush_left = set(left)

    def padded(position: int, cell: str) -> str:
        gap = " " * (widths[position] - cell_len(cell))
        return cell + gap if position in flush_left else gap + cell

    return ["  " + "  ".join(padded(*cell) for cell in enumerate(row)).rstrip() for row in grid]


def command(*arguments: str) -> str:
    """A logitlab command that works as printed, also where the environment is not activated."""
    program = "logitlab"
    if not shutil.which(program) and (
        own := shutil.which(program, path=Path(sys.executable).parent)
    ):
        program = os.path.relpath(own) if Path(own).is_relative_to(Path.cwd()) else own
    return shlex.join([program, *arguments])

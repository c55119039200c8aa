"""The options that several commands share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from . import COMMANDS

if TYPE_CHECKING:
    from ..tables.cells import Reading

RUN = "a run id, the start of one, or latest"
_READING = ("separator", "decimal", "encoding", "header", "footer", "sheet", "day_first")


def parser_for(name: str, store: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        f"logitlab {name}", description=COMMANDS[name].capitalize() + "."
    )
    if store:
        parser.add_argument("--uri", help="the store (default: MLFLOW_TRACKING_URI or ./mlflow.db)")
    return parser


def count(text: str) -> int:
    if not text.isdigit():
        raise argparse.ArgumentTypeError("write a whole number")
    return int(text)


def _lines(text: str) -> int | tuple[int, ...]:
    first, *more = (count(part.strip()) for part in text.strip("[]").split(","))
    return (first, *more) if more else first


def _truth(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError("write true or false")
    return text.lower() == "true"


def positive(text: str) -> int:
    if not count(text):
        raise argparse.ArgumentTypeError("write a whole number from 1 up")
    return int(text)


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("how the file is spelt (found from the file by default)")
    group.add_argument("--separator", help="one character, tab or space")
    group.add_argument("--decimal", choices=["point", "comma"])
    group.add_argument("--encoding", help="such as shift_jis")
    group.add_argument(
        "--header",
        type=_lines,
        metavar="LINE",
        help="the header's line, or lines such as 1,2; 0 for none",
    )
    group.add_argument(
        "--footer", type=count, default=0, metavar="LINES", help="lines to leave off the end"
    )
    group.add_argument("--sheet", help="a workbook's sheet, by name or number")
    group.add_argument(
        "--day-first", "--day_first", type=_truth, metavar="true|false", help="in dates: 03/04/2024"
    )
    group.add_argument(
        "--blanks", default="", metavar="[A,B]", help="more words that mean a missing value"
    )


def names_in(text: str) -> tuple[str, ...]:
    """`a,b` or `[a,b]`"""
    from ..config.lists import parse_nested

    return tuple(parse_nested(text if text.startswith("[") else f"[{text}]"))


def reading_from(options: argparse.Namespace) -> Reading:
    from ..tables.cells import Reading

    spelling = {name: getattr(options, name) for name in _READING}
    return Reading(**spelling, blanks=names_in(options.blanks), flag="--")


def write_page(path: Path, page: bytes) -> None:
    from ..base.errors import LogitlabError
    from ..base.files import replacing

    if path.suffix.lower() not in (".html", ".htm"):  # a slip must not overwrite someone's data
        raise LogitlabError(f"Cannot write {path}: name an .html file.")
    with replacing(path) as draft:
        draft.write_bytes(page)

"""logitlab predict"""

import csv
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..base.errors import LogitlabError
from ..base.wording import counted
from . import resume_collecting
from .options import RUN, add_reading_options, names_in, parser_for, positive, reading_from

if TYPE_CHECKING:
    import pandas as pd


def run(arguments: Sequence[str]) -> None:
    parser = parser_for("predict")
    parser.add_argument("model", help=f"a model.json, a models:/ or runs:/ URI, or {RUN}")
    parser.add_argument("file", nargs="?", help="a table, or - for standard input")
    parser.add_argument(
        "--row", help="one row instead: 6,148,72 in the training order, or age=50,bmi=33.6"
    )
    parser.add_argument(
        "-o", "--output", type=Path, help="a .csv or .parquet file (default: standard output)"
    )
    parser.add_argument(
        "--top", type=positive, metavar="N", help="only the N likeliest events, ranked"
    )
    parser.add_argument(
        "--of", metavar="CLASS", help="the class that --top ranks by (default: the event)"
    )
    parser.add_argument(
        "--explain", action="store_true", help="add the columns that contributed most to each score"
    )
    parser.add_argument(
        "--keep", default="", metavar="A,B", help="input columns to carry over, or all"
    )
    add_reading_options(parser)
    options = parser.parse_intermixed_args(arguments)

    from ..model.outputs import top_rows
    from ..model.predictor import Tally
    from ..reporting.terminal import tell
    from ..runs.lookup import locate_model
    from ..tables.labels import find_level
    from ..tables.writer import check_output, write_tables

    source = _source(options.file, options.row)
    if options.output:
        check_output(options.output, source if isinstance(source, str) else None)
    predictor, stored = locate_model(options.model, options.uri)
    resume_collecting()
    tally, classes = Tally(), predictor.classes
    tables = predictor.score(
        source,
        reading_from(options),
        tally,
        names_in(options.keep),
        options.explain,
        bool(options.top),
    )
    if options.top:
        if options.of is None and len(classes) > 2:
            raise LogitlabError(f"With {len(classes)} classes, --top needs --of CLASS.")
        event = classes[1 if options.of is None else find_level(options.of, classes, "--of")]
        tables = iter([top_rows(tables, options.top, f"probability_{event}")])
    write_tables(tables, options.output)
    tell(*tally.lines())
    if stored or options.output:
        origin = f" with run {stored.id[:8]} ({stored.name})" if stored else ""
        events = (
            f"; {tally.events:,} predicted {predictor.model.outcome()}" if len(classes) == 2 else ""
        )
        written = f" Wrote {options.output}." if options.output else ""
        tell(f"Scored {counted(tally.rows, 'row')}{origin}{events}.{written}")


def _source(file: str | None, row: str | None) -> str | pd.DataFrame:

    import pandas as pd

    if file is not None and row is not None:
        raise LogitlabError("Give a file or --row, not both.")
    if file and file.count(",") and not Path(file).suffix[1:].isalpha() and not Path(file).exists():
        row = file
    if row is None:
        if file is None and sys.stdin.isatty():
            raise LogitlabError("Give a file to score, or one row with --row.")
        return file or "-"
    cells = next(csv.reader([row], skipinitialspace=True), [])
    named = bool(cells) and bool(re.match(r"[^<>=]+=", cells[0]))
    if named and (bare := [cell for cell in cells if "=" not in cell]):
        raise LogitlabError(f"--row: {bare[0]!r} has no name. Write name=value for every column.")
    names, values = zip(*(cell.split("=", 1) if named else ("", cell) for cell in cells or [""]))
    return pd.DataFrame([values], columns=names)

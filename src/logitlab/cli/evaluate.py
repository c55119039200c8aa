"""logitlab evaluate"""

import shlex
from collections.abc import Sequence

from ..base.secrets import without_secrets
from . import resume_collecting
from .options import RUN, add_reading_options, parser_for, reading_from


def run(arguments: Sequence[str]) -> None:
    parser = parser_for("evaluate")
    parser.add_argument("model", help=f"a model.json, a models:/ or runs:/ URI, or {RUN}")
    parser.add_argument("file", help="a labelled table, or - for standard input")
    parser.add_argument("--target", help="the column of labels (default: as in training)")
    add_reading_options(parser)
    options = parser.parse_intermixed_args(arguments)

    from ..reporting.terminal import say
    from ..runs import driver
    from ..runs.host import Host

    typed = shlex.join(["logitlab", "evaluate", *map(without_secrets, arguments)])
    host = Host("logitlab evaluate", typed, tell=say, on_loaded=resume_collecting)
    reading = reading_from(options)
    run_id = driver.evaluate(
        options.model, options.file, options.target, reading, options.uri, host
    )
    say(f"Stored as run {run_id[:8]}.")

"""logitlab report"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from .options import RUN, parser_for, write_page


def run(arguments: Sequence[str]) -> None:
    parser = parser_for("report")
    parser.add_argument("run", help=RUN)
    parser.add_argument("-o", "--output", type=Path, help="default: report-<run>.html")
    options = parser.parse_args(arguments)

    from ..reporting.terminal import say
    from ..runs.run import read_run
    from ..tracking.reading import find_trained, read_file
    from ..tracking.store import locate

    store = locate(options.uri)
    trained = find_trained(store, options.run)
    path = options.output or Path(f"report-{trained.id[:8]}.html")
    write_page(path, read_run(trained.id, trained.name, partial(read_file, store)).report())
    say(f"Wrote {path}, on the training run {trained.id[:8]} ({trained.name}).")

"""logitlab report"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ..base.errors import LogitlabError
from .options import RUN, parser_for, write_page


def run(arguments: Sequence[str]) -> None:
    parser = parser_for("report")
    parser.add_argument("run", help=RUN)
    parser.add_argument("-o", "--output", type=Path, help="default: report-<run>.html")
    options = parser.parse_args(arguments)

    from ..reporting.terminal import say
    from ..runs.run import read_run
    from ..tracking.reading import find_run, read_file, read_file_if_any, trained_run
    from ..tracking.records import REPORT_HTML
    from ..tracking.store import locate

    store = locate(options.uri)
    found = find_run(store, options.run)
    if found.kind != "evaluation":
        found, kind = trained_run(store, found), "training run"
        page = read_run(found.id, found.name, partial(read_file, store)).report()
    elif stored := read_file_if_any(store, found.id, REPORT_HTML):
        page, kind = stored, "evaluation"
    else:
        raise LogitlabError(f"Evaluation {found.id[:8]} has no report. Evaluate again to get one.")
    write_page(path := options.output or Path(f"report-{found.id[:8]}.html"), page)
    say(f"Wrote {path}, on the {kind} {found.id[:8]} ({found.name}).")

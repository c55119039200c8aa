"""logitlab report"""

from collections.abc import Sequence
from pathlib import Path

from .options import RUN, parser_for, write_page


def run(arguments: Sequence[str]) -> None:
    parser = parser_for("report")
    parser.add_argument("run", help=RUN)
    parser.add_argument("-o", "--output", type=Path, help="default: report-<run>.html")
    options = parser.parse_args(arguments)

    from ..evaluation.results import results_from_json
    from ..reporting.report import report_html
    from ..reporting.terminal import say
    from ..scoring.model import model_from_json
    from ..tracking.reading import find_trained, read_file
    from ..tracking.store import locate

    store = locate(options.uri)
    trained = find_trained(store, options.run)
    results = results_from_json(read_file(store, trained.id, "results.json"))
    model = model_from_json(read_file(store, trained.id, "model.json"))
    path = options.output or Path(f"report-{trained.id[:8]}.html")
    write_page(path, report_html(results, model, trained.name, trained.id))
    say(f"Wrote {path}, on the training run {trained.id[:8]} ({trained.name}).")

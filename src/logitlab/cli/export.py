"""logitlab export"""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from ..base.errors import LogitlabError
from ..base.files import write_files
from .options import RUN, parser_for

_FILES = ("model.json", "config.yaml", "coefficients.csv")


def run(arguments: Sequence[str]) -> None:
    parser = parser_for("export")
    parser.add_argument("run", help=RUN)
    parser.add_argument("folder", type=Path, help="a new or empty folder")
    options = parser.parse_args(arguments)

    from ..evaluation.results import RESULTS_JSON, TERMS_CSV
    from ..model.sql import MODEL_SQL, model_sql
    from ..model.sql_text import Inexpressible
    from ..model.stored import MODEL_JSON
    from ..reporting.paper import PAPER_MD, paper_markdown
    from ..reporting.terminal import say
    from ..tracking.models import save_model
    from ..tracking.reading import find_trained, read_file
    from ..tracking.store import locate
    from ..training.values import MOST_TABULATED

    folder = options.folder.expanduser().resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise LogitlabError(f"{options.folder} is not empty. Name a new folder.")
    store = locate(options.uri)
    trained = find_trained(store, options.run)
    files = {name: read_file(store, trained.id, name) for name in _FILES}
    # In today's format, which holds no pooled level.
    files[MODEL_JSON.name] = MODEL_JSON.write(model := MODEL_JSON.read(files[MODEL_JSON.name]))
    results = RESULTS_JSON.read(read_file(store, trained.id, RESULTS_JSON.name))
    lacking = []
    if results.terms:
        files[TERMS_CSV] = read_file(store, trained.id, TERMS_CSV)
    if results.paper:
        files[PAPER_MD] = paper_markdown(results)
    elif trained.params.get("experiment") == "study":
        lacking.append(
            f"There is no {PAPER_MD}, which needs p-values "
            f"and at most {MOST_TABULATED} coefficients."
        )
    try:
        files[MODEL_SQL] = model_sql(model).encode()
    except Inexpressible as terms:
        lacking.append(f"There is no {MODEL_SQL}, since SQL cannot express {terms}.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
        draft = Path(scratch, "model")
        advice = save_model(draft, files["model.json"])
        write_files(draft, files)
        if folder.exists():
            folder.rmdir()
        draft.rename(folder)
    say(
        f"Wrote run {trained.id[:8]} to {options.folder}: an MLflow model, with "
        f"{', '.join(files)}. {advice}".strip(),
        *lacking,
    )

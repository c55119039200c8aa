"""logitlab evaluate"""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from .options import RUN, add_reading_options, parser_for, reading_from


def run(arguments: Sequence[str]) -> None:
    parser = parser_for("evaluate")
    parser.add_argument("model", help=f"a model.json, or {RUN}")
    parser.add_argument("file", help="a labelled table, or - for standard input")
    parser.add_argument("--target", help="the column of labels (default: as in training)")
    add_reading_options(parser)
    options = parser.parse_intermixed_args(arguments)

    from ..api import locate_model
    from ..evaluation.frozen import evaluate_frozen
    from ..evaluation.results import metrics_of
    from ..evaluation.verdict import score_sentence
    from ..reporting.assessment_files import assessment_files
    from ..reporting.run_charts import calibration_chart, precision_recall_chart
    from ..reporting.terminal import assessment_lines, say
    from ..sweep.records import markdown, versions
    from ..tracking.reading import KIND
    from ..tracking.store import locate
    from ..tracking.writing import Heading, Record, add_runs, open_experiment
    from . import resume_collecting

    predictor, trained = locate_model(options.model, options.uri)
    resume_collecting()
    assessment, notes, data_hash = evaluate_frozen(
        predictor, options.file, reading_from(options), options.target
    )
    verdict = score_sentence(assessment)
    if assessment.calibration_slope is not None:
        notes.append(f"The calibration slope is {assessment.calibration_slope:.2f}; 1 is ideal.")
    say(*assessment_lines(assessment, {}), "", verdict, *notes)

    store, model_json = locate(options.uri), predictor.model.to_json()
    experiment_id = trained.experiment_id if trained else open_experiment(store, "evaluations")
    origin = trained.id if trained else options.model
    tags = {
        KIND: "evaluation",
        "data.hash": data_hash,
        "model.hash": hashlib.sha256(model_json).hexdigest(),
        **versions(),
    }
    description = markdown([verdict, *notes])
    if trained:
        tags["logitlab.model_run"] = trained.id
        description += f"  \n[The model's run](#/experiments/{experiment_id}/runs/{trained.id})"
    name = (
        f"evaluate {trained.id[:8] if trained else Path(origin).name} on {Path(options.file).name}"
    )
    files = assessment_files(
        assessment, [calibration_chart(assessment), precision_recall_chart(assessment)]
    )
    metrics = metrics_of(assessment, "test") | {"data/rows": sum(assessment.by_class["rows"])}
    record = Record("FINISHED", description, metrics, files=files | {"model.json": model_json})
    heading = Heading(name, {"model": origin, "dataset.path": options.file}, tags)
    (run_id,) = add_runs(store, experiment_id, [(heading, record)])
    say(f"Stored as run {run_id[:8]}.")

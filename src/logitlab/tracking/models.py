"""The MLflow model: model.json, plus a copy of the code that scores with it. No pickle."""

import hashlib
import re
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..base.files import write_files
from ..base.types import CURVES
from .records import REPORT_HTML, markdown, run_link
from .store import patiently, quiet_mlflow
from .tags import DESCRIPTION, USER

if TYPE_CHECKING:
    from mlflow import MlflowClient

_PACKAGE = Path(__file__).parents[1]
# The lowest layers, whole. The import contracts keep them from needing any other.
_CARRIED = ("base", "tables", "model")
_SPLITS = ("test/", "val/", "cv/", "train/")
REQUIREMENTS = (
    "charset-normalizer", "mlflow", "numpy", "pandas", "psutil", "pyarrow", "pydantic",
    "pyreadstat", "python-calamine", "scipy",
)  # fmt: skip


def save_model(folder: Path, model_json: bytes, identity: Any = None) -> str:
    """Gives advice on requests, which most models do not need.

    A logged model, which has an `identity`, has a signature. An exported one does without if it
    can, since MLflow then passes on paths, and columns that are spelt otherwise.
    """
    from ..model.stored import MODEL_JSON
    from .serving import advice_on, needs_signature, signature_of

    model = MODEL_JSON.read(model_json)
    advice = advice_on(model)
    modules = sorted(path for layer in _CARRIED for path in (_PACKAGE / layer).rglob("*.py"))
    modules.append(Path(__file__).with_name("served.py"))
    sources = {path.relative_to(_PACKAGE).as_posix(): path.read_bytes() for path in modules}
    # Named by its content, since MLflow uses any package of that name that is already imported.
    package = "logitlab_scoring_" + hashlib.sha256(b"".join(sources.values())).hexdigest()[:10]
    with quiet_mlflow(), tempfile.TemporaryDirectory() as scratch:
        import mlflow.pyfunc

        code = {"__init__.py": b"", "tracking/__init__.py": b"", **sources}
        write_files(Path(scratch, package), code)
        write_files(Path(scratch), {"model.json": model_json})
        mlflow.pyfunc.save_model(
            str(folder),
            loader_module=f"{package}.tracking.served",
            data_path=str(Path(scratch, "model.json")),
            code_paths=[str(Path(scratch, package))],
            pip_requirements=[f"{name}=={version(name)}" for name in REQUIREMENTS],
            mlflow_model=identity,
            signature=signature_of(model) if identity or needs_signature(model) else None,
            metadata={"description": advice} if advice else None,
        )
    return advice


def log_model(client: MlflowClient, run_id: str, model_json: bytes) -> None:
    """As a logged model, and among the run's files, where `runs:/<run id>/model` finds it."""
    from mlflow.entities import LoggedModelOutput, Metric
    from mlflow.models import Model

    run = client.get_run(run_id)
    experiment_id, params = run.info.experiment_id, run.data.params
    name = _name_for(client.get_experiment(experiment_id).name, params, run_id)
    create = client.create_logged_model
    origin = {k: v for k, v in run.data.tags.items() if k.startswith(("mlflow.source.", USER))}
    model_id = patiently(create, experiment_id, name, run_id, origin, params).model_id
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "model")
        advice = save_model(folder, model_json, Model(run_id=run_id, model_id=model_id))
        client.log_model_artifacts(model_id, str(folder))
        client.log_artifacts(run_id, str(folder), "model")
    description = _description(run, model_id, advice)
    client.set_logged_model_tags(model_id, {DESCRIPTION: description})
    # The same points again, which the run keeps once and the model gains.
    scores = [key for key in run.data.metrics if key.startswith(_SPLITS) and key not in CURVES]
    points = [point for key in scores for point in client.get_metric_history(run_id, key)]
    of_model = {"model_id": model_id}
    for used in run.inputs.dataset_inputs if run.inputs else ():
        of_model |= {"dataset_name": used.dataset.name, "dataset_digest": used.dataset.digest}
    own = [Metric(p.key, p.value, p.timestamp, 0, **of_model) for p in points if not p.step]
    client.log_batch(run_id, own, synchronous=True)
    patiently(client.log_outputs, run_id, [LoggedModelOutput(model_id, step=0)])
    client.finalize_logged_model(model_id, "READY")


def _name_for(experiment: str, params: dict[str, str], run_id: str) -> str:
    """Such as `pima-Outcome-adam-1a2b3c4d`."""
    words = (experiment, params.get("dataset.target", ""), params.get("optimizer", ""), run_id[:8])
    return re.sub(r"\W+", "-", " ".join(word[:40] for word in words)).strip("-")


def _description(run: Any, model_id: str, advice: str) -> str:
    report = run_link(run.info.experiment_id, run.info.run_id, REPORT_HTML)
    target = markdown([f"Predicts {run.data.params.get('dataset.target')} from unencoded rows."])
    verdict = run.data.tags.get(DESCRIPTION, "").partition("\n")[0].strip()
    lines = [
        f"{target} [Report]({report}). {verdict}",
        f'`mlflow.pyfunc.load_model("models:/{model_id}").predict(rows)`',
        f"`logitlab predict models:/{model_id} NEW.csv`",
        markdown([advice]),
    ]
    return "  \n".join(filter(None, lines))

"""The MLflow model: model.json, plus a copy of the code that scores with it. No pickle."""

import hashlib
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .records import markdown
from .store import patiently, quiet_mlflow
from .tags import DESCRIPTION

if TYPE_CHECKING:
    from mlflow import MlflowClient

_PACKAGE = Path(__file__).parents[1]
# The lowest layers, whole. The import contracts keep them from needing any other.
_CARRIED = ("base", "tables", "model")
REQUIREMENTS = (
    "charset-normalizer", "mlflow", "numpy", "pandas", "psutil", "pyarrow", "pydantic",
    "pyreadstat", "python-calamine", "scipy",
)  # fmt: skip


def save_model(folder: Path, model_json: bytes, identity: Any = None) -> str:
    """Gives the model's description, which most models do not need."""
    from ..model.stored import MODEL_JSON
    from .serving import advice_on, signature_of

    model = MODEL_JSON.read(model_json)
    advice = advice_on(model)
    modules = sorted(path for layer in _CARRIED for path in (_PACKAGE / layer).rglob("*.py"))
    sources = {path.relative_to(_PACKAGE).as_posix(): path.read_bytes() for path in modules}
    # Named by its content, since MLflow uses any package of that name that is already imported.
    package = "logitlab_scoring_" + hashlib.sha256(b"".join(sources.values())).hexdigest()[:10]
    with quiet_mlflow(), tempfile.TemporaryDirectory() as scratch:
        import mlflow.pyfunc

        for name, source in {"__init__.py": b"", **sources}.items():
            path = Path(scratch, package, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(source)
        Path(scratch, "model.json").write_bytes(model_json)
        mlflow.pyfunc.save_model(
            str(folder),
            loader_module=f"{package}.model.predictor",
            data_path=str(Path(scratch, "model.json")),
            code_paths=[str(Path(scratch, package))],
            pip_requirements=[f"{name}=={version(name)}" for name in REQUIREMENTS],
            mlflow_model=identity,
            signature=signature_of(model),
            metadata={"description": advice} if advice else None,
        )
    return advice


def log_model(client: "MlflowClient", run_id: str, model_json: bytes) -> None:
    """Afterwards `runs:/<run id>/model` loads it."""
    from mlflow.entities import LoggedModelOutput
    from mlflow.models import Model

    experiment_id = client.get_run(run_id).info.experiment_id
    model_id = patiently(client.create_logged_model, experiment_id, "model", run_id).model_id
    with tempfile.TemporaryDirectory() as scratch:
        identity = Model(run_id=run_id, model_id=model_id)
        if advice := save_model(Path(scratch, "model"), model_json, identity):
            client.set_logged_model_tags(model_id, {DESCRIPTION: markdown([advice])})
        client.log_model_artifacts(model_id, str(Path(scratch, "model")))
    patiently(client.log_outputs, run_id, [LoggedModelOutput(model_id, step=0)])
    client.finalize_logged_model(model_id, "READY")

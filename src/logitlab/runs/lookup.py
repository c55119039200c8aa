"""Finding the model that a user names."""

from pathlib import Path
from typing import TYPE_CHECKING

from ..model.predictor import Predictor, load_file
from ..model.stored import MODEL_JSON

if TYPE_CHECKING:
    from ..tracking.reading import StoredRun


def locate_model(model: str | Path, uri: str | None) -> tuple[Predictor, StoredRun | None]:
    """A model.json, or else a model in the store, with its run."""
    path, is_uri = Path(model).expanduser(), str(model).startswith(("models:/", "runs:/"))
    is_file = isinstance(model, Path) or path.is_file() or (path / MODEL_JSON.name).is_file()
    if is_file or (path.suffix and not is_uri):
        return load_file(path), None
    from ..tracking.reading import find_trained, read_file, read_logged_model
    from ..tracking.store import locate

    store = locate(uri)
    if str(model).startswith("models:/"):
        data, origin = read_logged_model(store, str(model))
        return Predictor(MODEL_JSON.read(data, model)), origin
    run = find_trained(store, str(model))
    return Predictor(MODEL_JSON.read(read_file(store, run.id, MODEL_JSON.name))), run

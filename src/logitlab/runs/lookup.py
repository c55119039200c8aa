"""Finding the model that a user names."""

from pathlib import Path
from typing import TYPE_CHECKING

from ..model.predictor import Predictor, load_file
from ..model.stored import MODEL_JSON

if TYPE_CHECKING:
    from ..tracking.reading import StoredRun


def locate_model(model: str | Path, uri: str | None) -> "tuple[Predictor, StoredRun | None]":
    """A model.json, or else a run's model, with that run."""
    path = Path(model).expanduser()
    if isinstance(model, Path) or path.is_file() or path.suffix or (path / "model.json").is_file():
        return load_file(path), None
    from ..tracking.reading import find_trained, read_file
    from ..tracking.store import locate

    store = locate(uri)
    run = find_trained(store, model)
    return Predictor(MODEL_JSON.read(read_file(store, run.id, MODEL_JSON.name))), run

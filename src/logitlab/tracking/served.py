"""What MLflow loads. The logged model carries a copy of this, beside the layers that it imports."""

from typing import Any

from ..base.errors import LogitlabError
from ..model.predictor import Predictor, load_file


class Served:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    def predict(self, data: Any) -> Any:
        """MLflow's server passes on the message of its own errors only."""
        from mlflow.exceptions import MlflowException

        try:
            return self.predictor.predict(data)
        except LogitlabError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None


def _load_pyfunc(path: str) -> Served:
    return Served(load_file(path))

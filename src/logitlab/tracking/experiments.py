"""Opening the experiment that a command writes to."""

from ..base.errors import LogitlabError
from . import internals
from .ownership import mark_dead_runs
from .store import Store, patiently


def open_experiment(store: Store, name: str) -> tuple[str, str]:
    """The experiment's id, and the place of its files.

    It is made if need be, and its dead runs are marked as such.
    """
    store.open(create=True)
    with store.client() as client:
        from mlflow.exceptions import MlflowException

        if (experiment := client.get_experiment_by_name(name)) is None:
            try:
                kind = {"mlflow.experimentKind": "custom_model_development"}
                patiently(client.create_experiment, name, store.artifact_root, kind)
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":  # another run was quicker
                    raise
            experiment = client.get_experiment_by_name(name)
        assert experiment is not None
        if experiment.lifecycle_stage == "deleted":
            uri = store.without_secrets(store.uri)
            raise LogitlabError(
                f"The experiment {name!r} was deleted. Set tracking.experiment=ANOTHER_NAME, or "
                f"restore it: MLFLOW_TRACKING_URI='{uri}' mlflow experiments restore -x "
                f"{experiment.experiment_id}"
            )
        location = experiment.artifact_location
        if store.is_database and location.startswith("mlflow-artifacts:"):
            raise LogitlabError(
                f"The experiment {name!r} keeps its files behind an MLflow server. Set "
                "tracking.uri to that server's URL, or set tracking.experiment=ANOTHER_NAME."
            )
        if store.path:
            internals.adopt_if_lost(store.path, experiment.experiment_id, location)
    mark_dead_runs(store, [experiment.experiment_id])
    return str(experiment.experiment_id), location

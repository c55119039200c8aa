"""Tracing a run, finding the right one, and its model: in a local store and on a real server."""

import json
import re
import subprocess

import mlflow
import pandas as pd
import pytest
from helpers import children, client, command, customers, from_file, history, stored_runs
from mlflow.exceptions import MlflowException
from mlflow.pyfunc.scoring_server import invocations

import logitlab
from logitlab import LogitlabError

pytestmark = pytest.mark.usefixtures("any_store")
NOTE = "mlflow.note.content"


def rows_of_view(experiment_id, key):
    """What MLflow's table shows, by the query that it makes."""
    envelope = json.loads(
        client().get_experiment(experiment_id).tags[f"mlflow.sharedViewState.{key}"]
    )
    view = json.loads(envelope["state"])
    order = f"{view['orderByKey']} {'ASC' if view['orderByAsc'] else 'DESC'}"
    return client().search_runs([experiment_id], view["searchFilter"], order_by=[order])


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    return subprocess.run(
        ["git", *identity, *arguments], check=True, capture_output=True, text=True
    ).stdout.strip()


def test_a_run_records_where_it_came_from():
    customers().assign(region="Atlantis").to_csv("c.csv", index=False)
    git("init"), git("add", "c.csv"), git("commit", "-m", "Add the data")
    keys = (*from_file("c.csv", "y"), "tracking.name=My run", "tracking.tags.team=risk, EU")
    command("train", *keys)
    customers(seed=1).to_csv("c.csv", index=False)
    logitlab.train(*keys, "model.l2=1,2", multirun=True)
    run, parent, trial, _ = (client().get_run(run.info.run_id) for run in stored_runs())
    tags = run.data.tags
    assert (run.info.run_name, parent.info.run_name, trial.data.tags["team"]) == (
        "My run",
        "My run",
        "risk, EU",
    )
    assert tags["logitlab.command"].endswith(
        "dataset.target=y 'tracking.name=My run' 'tracking.tags.team=risk, EU'"
    )
    assert tags["mlflow.source.git.commit"] == git("rev-parse", "HEAD")
    assert [r.data.tags["mlflow.source.git.dirty"] for r in (run, trial)] == ["false", "true"]
    first, second = (r.inputs.dataset_inputs[0].dataset for r in (run, trial))
    assert first.name == second.name == "c.csv" and first.digest != second.digest
    schema = mlflow.types.Schema.from_json(json.dumps(json.loads(first.schema)["mlflow_colspec"]))
    assert schema.input_names() == list(customers())
    assert mlflow.data.get_source(first).uri == "c.csv"
    assert "Atlantis" not in str(first.to_dictionary())


def test_a_trials_duration_is_its_training_time():
    logitlab.train("trainer.max_epochs=10,2000", multirun=True)
    (parent, *_), by_name = stored_runs(), {run.info.run_name: run.info for run in children()}
    short, long, whole = (
        info.end_time - info.start_time
        for info in (by_name["max_epochs=10"], by_name["max_epochs=2000"], parent.info)
    )
    assert 10 * short < long < whole


def test_the_top_row_of_a_sweep_is_its_best_and_has_the_model():
    keys = (
        "dataset=pima",
        "optimizer=sgd",
        "model.l2=1",
        "trainer.max_epochs=40",
        "split.seed=0,1,2",
    )
    with pytest.warns(match="diverged"):
        sweep = logitlab.train(*keys, "optimizer.lr=0.1,0.3,2.5", "rank=accuracy", multirun=True)
    parent = client().get_run(sweep.id)
    rows = rows_of_view(parent.info.experiment_id, sweep.link.rpartition("=")[2])
    assert (
        rows[0].info.run_id == sweep.best.id
        and client().get_run(sweep.best.id).outputs.model_outputs
    )
    assert [row.data.metrics.get("rank") for row in rows] == [
        1,
        1.1,
        1.2,
        2,
        2.1,
        2.2,
        None,
        None,
        None,
    ]
    assert [row.info.run_id for row in rows if "best" in row.data.tags] == [sweep.best.id]
    assert len({row.data.tags["mlflow.runColor"] for row in rows[:6]}) == 6
    description = parent.data.tags[NOTE]
    assert all(
        part in description for part in (sweep.best.id, sweep.link.partition("#")[2], "diverged")
    )
    assert (
        max(value for row in rows for _, value in history(row.info.run_id, "train/objective")) < 2
    )
    assert history(rows[-1].info.run_id, "diverged/train/objective")[-1][1] > 1e3


def test_an_experiment_ranks_all_kinds_of_split_by_merit_and_each_target_apart():
    frame = customers().rename(columns={"plan": "O'Neil's"})

    def train(*keys, target="y"):
        return logitlab.train(*keys, data=frame, target=target)

    good, bad, unranked = train(), train("split.folds=3", "model.l2=99"), train("split.val=0")
    other = train(target="O'Neil's")
    assert other.name != good.name
    experiment = client().get_experiment_by_name("dataframe")
    keys = [link.split(")")[0] for link in experiment.tags[NOTE].split("viewStateShareKey=")[1:]]
    ranked = [
        [row.info.run_id for row in rows_of_view(experiment.experiment_id, key)] for key in keys
    ]
    assert ranked == [[good.id, bad.id, unranked.id], [other.id]]
    client().set_experiment_tag(experiment.experiment_id, NOTE, "My own words")
    train(target="region")
    assert client().get_experiment_by_name("dataframe").tags[NOTE] == "My own words"


def test_a_search_draws_numbers_that_can_be_read():
    logitlab.train(
        "search=optuna",
        "search.trials=3",
        "model.l2=tag(log,interval(1e-6,1e-4))",
        "trainer.max_epochs=2",
        multirun=True,
    )
    assert all(len(run.data.params["model.l2"]) <= 9 for run in children())


def test_the_logged_model_tells_what_it_is_and_loads_by_every_uri(any_store, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", any_store)
    run = logitlab.train(data=customers(), target="y")
    logged = client().get_logged_model(client().get_run(run.id).outputs.model_outputs[0].model_id)
    assert (logged.name, logged.params["model.l2"]) == (f"dataframe-y-newton-{run.id[:8]}", "auto")
    assert f"models:/{logged.model_id}" in logged.tags[NOTE]
    assert {m.key: m.value for m in logged.metrics}["test/roc_auc"] == run.metrics["test/roc_auc"]
    assert len(history(run.id, "test/roc_auc")) == 1

    for source in (f"runs:/{run.id}/model", logged.model_uri):
        version = mlflow.register_model(source, "churn").version
        client().set_registered_model_alias("churn", "champion", version)
        assert logitlab.load("models:/churn@champion") == run.model
    rows = pd.DataFrame(
        {
            "id": [7, 8],
            "age": [41, 70],
            "spend": [None, 3.5],
            "region": None,
            "plan": ["plus", None],
        }
    )
    for uri in (
        f"runs:/{run.id}/model",
        logged.model_uri,
        "models:/churn/1",
        "models:/churn/latest",
    ):
        assert logitlab.load(uri) == run.model
        model = mlflow.pyfunc.load_model(uri)
        assert model.predict(rows).equals(run.model.predict(rows))
    assert model.metadata.get_input_schema().input_names() == [
        "age",
        "spend",
        "region",
        "plan",
        "id",
    ]
    with pytest.raises(LogitlabError, match="no logitlab model models:/churn@nobody"):
        logitlab.load("models:/churn@nobody")

    customers(seed=1).to_csv("new.csv", index=False)
    assert len(command("predict", "models:/churn@champion", "new.csv").stdout.splitlines()) == 301
    command("evaluate", "models:/churn@champion", "new.csv")
    assert stored_runs()[-1].data.tags["logitlab.model_run"] == run.id


def test_a_request_that_lacks_a_column_is_told_which(any_store, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", any_store)
    run = logitlab.train(data=customers(), target="y")
    command("export", "latest", "exported")
    request = json.dumps({"dataframe_records": [{"age": 50, "region": "EU", "plan": None}]})
    for model in map(mlflow.pyfunc.load_model, (f"runs:/{run.id}/model", "exported")):
        with pytest.raises(MlflowException) as caught:
            invocations(request, "application/json", model, model.metadata.get_input_schema())
        assert caught.value.get_http_status_code() == 400
        assert re.search(r"(missing inputs \[|lacks: )'spend'", caught.value.message)

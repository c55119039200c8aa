import json
import os
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

import grimp
import mlflow
import numpy as np
import pandas as pd
import pytest
import requests
from helpers import answers, background, client, command, customers, free_port, wait_until
from mlflow.pyfunc.scoring_server import invocations

import logitlab
from logitlab.tracking.models import REQUIREMENTS, save_model

ROWS = pd.DataFrame(
    {
        "age": [41, None, 70],
        "spend": ["$1,200.50", " ", "3"],
        "region": ["NA", "MARS", None],
        "plan": ["PLUS", None, "basic"],
    }
)


def test_the_logged_model_agrees_with_predict(store, monkeypatch):
    run = logitlab.train("features=piecewise", data=customers(), target="y")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{Path('mlflow.db').resolve()}")
    assert (
        mlflow.pyfunc.load_model(f"runs:/{run.id}/model")
        .predict(ROWS)
        .equals(run.model.predict(ROWS))
    )
    assert not [
        path for path in Path("mlartifacts").rglob("*") if path.suffix in (".pkl", ".pt", ".pickle")
    ]


def test_the_mlflow_model_reads_every_kind_of_file_with_its_own_code(store):
    run = logitlab.train(data=customers(), target="y")
    save_model(Path("model"), run.files["model.json"])
    model, rows = mlflow.pyfunc.load_model("model"), customers(9, seed=1)
    rows.to_csv("a.csv", index=False)
    rows.to_parquet("a.parquet")
    rows.to_excel("a.xlsx", index=False)
    for name in ("a.csv", "a.parquet", "a.xlsx"):
        assert model.predict(name).equals(run.model.predict(rows))


def test_a_csv_request_keeps_codes_and_the_model_says_what_it_cannot_keep(store):
    rows = customers().assign(code=["007", "7", "NA", "EU", ""] * 60, region="EU")
    run = logitlab.train(data=rows.assign(y=(rows.code == "007") ^ (rows.age > 70)), target="y")
    logged = client().get_logged_model(client().get_run(run.id).outputs.model_outputs[0].model_id)
    assert "Send JSON" in logged.tags["mlflow.note.content"]
    model, rows = mlflow.pyfunc.load_model(logged.artifact_location), rows[rows.code.str.isdigit()]
    request = rows.drop(columns="y").to_csv(index=False)
    answer = invocations(request, "text/csv", model, model.metadata.get_input_schema())
    served = pd.DataFrame(json.loads(answer.response)["predictions"])
    np.testing.assert_allclose(served.iloc[:, -1], run.model.predict(rows).iloc[:, -1])


def test_the_mlflow_model_requires_all_that_its_code_imports():
    graph = grimp.build_graph("logitlab", include_external_packages=True, cache_dir=None)
    needed = graph.find_upstream_modules("logitlab.model", as_package=True)
    needed |= graph.find_upstream_modules("logitlab.tables", as_package=True)
    foreign = {name for name in needed if "logitlab" not in name} - sys.stdlib_module_names
    distributions = packages_distributions()
    required = {distributions[name][0].replace("_", "-").lower() for name in foreign}
    assert required == set(REQUIREMENTS) - {"mlflow"}


@pytest.mark.slow
def test_a_real_server_without_logitlab_or_torch(store):
    run = logitlab.train(data=customers(), target="y")
    command("export", "latest", "exported")
    Path("hide").mkdir()
    Path("hide/sitecustomize.py").write_text(
        "import sys\nsys.modules.update(logitlab=None, torch=None, lightning=None)"
    )
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PYTHONPATH": str(Path("hide").resolve()), "PATH": path}
    port = free_port()
    serve = [
        sys.executable,
        "-m",
        "mlflow",
        "models",
        "serve",
        "-m",
        "exported",
        "-p",
        str(port),
        "--env-manager=local",
    ]
    with background(serve, env=environment) as server:
        wait_until(lambda: answers(port) or server.poll())
        payload = {"dataframe_records": json.loads(ROWS.to_json(orient="records"))}
        answer = requests.post(f"http://127.0.0.1:{port}/invocations", json=payload, timeout=60)
    served, expected = pd.DataFrame(answer.json()["predictions"]), run.model.predict(ROWS)
    np.testing.assert_allclose(served.probability_yes, expected.probability_yes)
    assert list(served.prediction) == list(expected.prediction)

import io
import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import LOGITLAB, ROOT, children, command, complaints, customers, from_file, stored_runs
from sklearn.metrics import roc_auc_score

import logitlab


def imports_of(*arguments, status):
    done = command(*arguments, status=status, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def output_of(*arguments, **options):
    return pd.read_csv(io.StringIO(command(*arguments, **options).stdout), dtype={"id": str})


@pytest.fixture
def trained(store):
    customers(1500).to_csv("customers.csv", index=False)
    customers(200, seed=1).to_csv("new.csv", index=False)
    run = logitlab.train(*from_file("customers.csv", "y"))
    run.model.save("model.json")
    return run


def test_the_main_job_prints_a_short_result_and_nothing_else():
    done = subprocess.run(
        [sys.executable, ROOT / "train.py", "dataset=iris", "optimizer=adam"],
        capture_output=True,
        text=True,
    )
    assert (done.returncode, complaints(done)) == (0, [])
    assert len(done.stdout.splitlines()) < 25
    assert all(
        part in done.stdout for part in ("baseline", "95% interval", "versicolor", "logitlab ui")
    )
    assert {path.name for path in Path().iterdir()} <= {
        "mlflow.db",
        "mlflow.db.lock",
        "mlartifacts",
    }
    assert [run.info.status for run in stored_runs()] == ["FINISHED"]


def test_a_terminal_gets_a_progress_bar(store):
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [*LOGITLAB, "train", "trainer.max_epochs=1500"],
        stdout=theirs,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
    )
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    assert process.wait() == 0
    assert b"Training, epoch" in shown and b"/1,500" in shown


def test_help_and_mistakes_need_no_heavy_import():
    heavy = {"torch", "mlflow", "pandas", "sklearn"}
    assert not heavy & imports_of("train", "--help", status=0)
    assert not heavy & imports_of("train", "optimizer=adma", status=1)
    assert "adam, lbfgs, newton, sgd" in command("train", "--help").stdout
    assert command("train", "optimizer.lr=-1", status=1).stderr.count("\n") == 1
    assert "model=multinomial" in command("train", "model=binary", status=1).stderr
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("flags", "shown"),
    [
        ("--cfg job seed=3", "seed: 3"),
        ("--cfg hydra", "workers: auto"),
        ("--info defaults", "dataset/iris"),
        ("--hydra-help", "--multirun"),
    ],
)
def test_hydras_flags(flags, shown):
    assert shown in command("train", *flags.split()).stdout


def test_failed_trials_show_and_the_others_finish(store):
    done = command(
        "train", "-m", "dataset=pima", "optimizer=sgd,adam", "optimizer.lr=0.1,1e12", status=1
    )
    assert done.stderr.count("diverged") == done.stdout.count("diverged") == 2
    assert sorted(run.info.status for run in children()) == [
        "FAILED",
        "FAILED",
        "FINISHED",
        "FINISHED",
    ]
    rows = json.loads(command("runs", "latest", "--json", "--sort", "roc_auc").stdout)
    assert [row["score"] for row in rows] == sorted(
        (run.data.metrics["val/roc_auc"] for run in children() if run.info.status == "FINISHED"),
        reverse=True,
    )


@pytest.mark.slow
def test_every_launcher_gives_the_same_results(store):
    results = []
    for launcher in (
        "hydra.launcher.workers=1",
        "hydra.launcher.workers=2",
        "hydra/launcher=basic",
        "hydra/launcher=joblib",
    ):
        done = command(
            "train",
            "-m",
            launcher,
            "optimizer=sgd,adam",
            "model.l2=0.01,0.1",
            "trainer.max_epochs=20",
        )
        assert not complaints(done)
        results.append(
            sorted(
                (r.info.run_name, round(r.data.metrics["val/log_loss"], 9)) for r in children()[-4:]
            )
        )
    assert results[0] == results[1] == results[2] == results[3]
    assert len(children()) == 16
    assert {path.name for path in Path().iterdir()} == {"mlflow.db", "mlartifacts"}


def test_predict(trained):
    expected = trained.model.predict("new.csv")
    command("predict", "latest", "new.csv", "-o", "scored.parquet")
    assert pd.read_parquet("scored.parquet").equals(expected)
    piped = output_of("predict", "model.json", "-", input=Path("new.csv").read_text())
    assert (list(piped), piped.id[7]) == (
        ["id", "prediction", "probability_no", "probability_yes"],
        "0007",
    )
    np.testing.assert_allclose(piped.probability_yes, expected.probability_yes)
    top = output_of("predict", "model.json", "new.csv", "--top", 5, "--explain", "--keep", "plan")
    assert list(top.id) == list(expected.nlargest(5, "probability_yes").id)
    assert {"row", "plan", "reason_1", "push_3"} <= set(top)
    one = trained.model.predict(
        {"age": 40, "spend": 99.5, "region": "EU", "plan": "plus"}
    ).probability_yes[0]
    for row in ("40,99.5,EU,plus", "plan=plus,age=40,region=EU,spend=99.5"):
        assert output_of("predict", "model.json", "--row", row).probability_yes[0] == pytest.approx(
            one
        )
    assert not {"torch", "mlflow", "sklearn"} & imports_of(
        "predict", "model.json", "new.csv", status=0
    )


def test_predict_writes_whole_or_not_at_all(trained):
    Path("long.csv").write_text(customers(300_000).to_csv(index=False) + "x,oops,1,EU,plus,no\n")
    Path("scored.csv").write_text("last month")
    before = set(Path().iterdir())
    assert (
        "Line 300002, column 'age'"
        in command("predict", "model.json", "long.csv", "-o", "scored.csv", status=1).stderr
    )
    assert command("predict", "model.json", "long.csv", status=1).stdout == ""
    assert (
        "would destroy"
        in command("predict", "model.json", "new.csv", "-o", "./new.csv", status=1).stderr
    )
    assert (Path("scored.csv").read_text(), set(Path().iterdir())) == ("last month", before)


def test_a_formula_stays_text_and_a_negative_label_is_not_escaped(store):
    frame = customers().assign(y=lambda f: np.where(f.y == "yes", 1, -1))
    logitlab.train(data=frame, target="y").model.save("model.json")
    frame.assign(id="=1+1").to_csv("new.csv", index=False)
    scored = output_of("predict", "model.json", "new.csv")
    assert (set(scored.id), set(scored.prediction)) == ({"'=1+1"}, {-1, 1})


def test_evaluate_logs_a_linked_run(trained):
    assert "of 200 new rows" in command("evaluate", "latest", "new.csv").stdout
    logged = stored_runs()[-1].data
    expected = roc_auc_score(
        customers(200, seed=1).y, trained.model.predict("new.csv").probability_yes
    )
    assert (logged.metrics["test/roc_auc"], logged.tags["logitlab.model_run"]) == (
        pytest.approx(expected),
        trained.id,
    )
    assert logitlab.load("latest") == trained.model
    customers(20).assign(y="maybe").to_csv("odd.csv", index=False)
    assert "Line 2, column 'y'" in command("evaluate", "model.json", "odd.csv", status=1).stderr


def test_compare_report_and_runs(trained):
    weak = logitlab.train("dataset.columns=[region]", replay=trained.id)
    shown = command("compare", weak.id[:8], trained.id).stdout
    assert "dataset.columns" in shown and "B is better by more than noise" in shown
    assert f"{trained.metrics['test/log_loss'] - weak.metrics['test/log_loss']:+.4f}" in shown
    other = logitlab.train("split.seed=1", replay=trained.id)
    assert "different test rows" in command("compare", other.id, trained.id, status=1).stderr
    command("report", trained.id, "-o", "report.html")
    assert Path("report.html").read_bytes() == trained.files["report.html"]
    rows = json.loads(command("runs", "--json").stdout)
    assert {row["run_id"]: row["seeds"] for row in rows} == {trained.id: 2, weak.id: 1}


def test_explore():
    frame = customers().assign(cents=lambda f: f.spend * 100, tell=lambda f: f.y, **{"<i>": 1})
    pd.concat([frame, frame[:3]]).to_csv("c.csv", index=False)
    shown = command("explore", "c.csv", "--target", "y").stdout
    assert all(
        part in shown
        for part in (
            "303 rows",
            "Likely leak: tell",
            "would use: 3",
            "spend and cents",
            "identifier",
        )
    )
    page = Path("c-explore.html").read_text()
    assert "Scatter matrix" in page and "&lt;i&gt;" in page
    assert "setosa (50 rows" in command("explore", "iris").stdout
    assert "Likely leak" not in command("explore", "c.csv").stdout


@pytest.mark.parametrize("arguments", ["ui", "runs", "predict latest -"])
def test_where_there_is_no_store_nothing_is_created(arguments):
    assert (
        str(Path("mlflow.db").resolve()) in command(*arguments.split(), status=1, input="").stderr
    )
    assert not list(Path().iterdir())


@pytest.mark.slow
def test_nothing_opens_a_network_connection(store):
    Path("spy").mkdir()
    Path("spy/sitecustomize.py").write_text(
        "import sys\n"
        "open('spied', 'a').close()\n"
        "def spy(event, arguments):\n"
        "    if event in ('socket.connect', 'socket.getaddrinfo', 'socket.sendto'):\n"
        "        print(event, arguments, file=open('spied', 'a'))\n"
        "        raise OSError('no network in this test')\n"
        "sys.addaudithook(spy)\n"
    )
    # MLflow turns its own telemetry off when it sees any of these.
    hidden = (
        "MLFLOW_DISABLE_TELEMETRY",
        "PYTEST_CURRENT_TEST",
        "CI",
        "GITHUB_ACTIONS",
        "DO_NOT_TRACK",
    )
    environment = {name: v for name, v in os.environ.items() if name not in hidden} | {
        "PYTHONPATH": "spy"
    }
    customers().to_csv("c.csv", index=False)
    train = " ".join(["train", *from_file("c.csv", "y")])
    for line in (
        train,
        f"{train} -m search=optuna search.trials=4 model.l2=interval(0,1)",
        "predict latest c.csv",
        "evaluate latest c.csv",
        "export latest out",
        "explore c.csv",
        "runs",
    ):
        command(*line.split(), env=environment)
    assert Path("spied").read_text() == ""

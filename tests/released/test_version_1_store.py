"""A store that release 0.1.0 wrote, beside what that release printed for it."""

import io
import json
import re
import shutil
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from helpers import ROOT, artifacts, children, client, stored_runs

import logitlab
from logitlab.cli import compare, evaluate, export, predict, report, runs
from logitlab.runs.ranking import Entry, rank
from logitlab.runs.saved_sweep import SAVED_SWEEP

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TRAINED = ["binary", "multinomial", "pieces"]


@pytest.fixture
def ids():
    shutil.unpack_archive(ROOT / "tests/fixtures/version_1/store.tar.xz", filter="data")
    return json.loads(Path("expected/ids.json").read_text())


@pytest.fixture
def output_of(capfd):
    def run(command, *arguments):
        capfd.readouterr()
        command.run(arguments)
        return capfd.readouterr().out

    return run


def assert_scores_as_released(scored, name):
    expected = pd.read_csv(f"expected/{name}.csv")[scored.columns]
    scored = scored.copy()
    for value in scored.filter(like="value_"):  # a pair had none
        is_pair = expected[value.replace("value", "reason")].str.contains(" × ")
        scored[value] = scored[value].mask(is_pair)
    pd.testing.assert_frame_equal(scored, expected, rtol=0, atol=1e-12, check_dtype=False)


@pytest.mark.parametrize("name", TRAINED)
def test_a_run_scores_and_explains_as_it_did(ids, output_of, name):
    scored = pd.read_csv(io.StringIO(output_of(predict, ids[name], "new.csv", "--explain")))
    assert list(scored) == list(pd.read_csv(f"expected/{name}.csv"))
    assert_scores_as_released(scored, name)
    logitlab.load(ids[name]).save("saved_again.json")
    assert logitlab.load("saved_again.json") == logitlab.load(ids[name])


@pytest.mark.parametrize("name", TRAINED)
def test_a_run_replays_with_its_settings_on_its_split_and_says_what_may_differ(ids, name):
    with pytest.warns(UserWarning, match="0.1.0"):
        again = logitlab.train(replay=ids[name])
    old, new = (client().get_run(run_id).data for run_id in (ids[name], again.id))
    assert old.params.items() <= new.params.items()
    assert new.tags["logitlab.trial"] == old.tags["logitlab.trial"]
    stored = json.loads((artifacts(ids[name]) / "results.json").read_text())
    assert again.results.facts.test_hash == stored["facts"]["test_hash"]
    assert "can change the model" in new.tags["mlflow.note.content"]
    assert new.metrics["test/log_loss"] == pytest.approx(old.metrics["test/log_loss"], abs=0.03)


@pytest.mark.parametrize("name", TRAINED)
def test_a_run_reports_and_exports(ids, output_of, name):
    output_of(report, ids[name], "-o", "report.html")
    page, released = Path("report.html").read_text(), artifacts(ids[name]) / "report.html"
    verdict = json.loads((artifacts(ids[name]) / "results.json").read_text())["verdict"][0]
    assert verdict in page
    # An exact fit's accuracy curve is only in its summary.png.
    titles = re.compile(r"<figcaption>([^<]+)")
    assert {*titles.findall(page), "Accuracy"} >= set(titles.findall(released.read_text())) != set()
    output_of(export, ids[name], "exported")
    rows = pd.read_csv("new.csv", dtype=str, keep_default_na=False)
    assert_scores_as_released(mlflow.pyfunc.load_model("exported").predict(rows), name)


def test_the_logged_model_still_loads(ids, monkeypatch):
    logitlab.load(ids["binary"])  # points the moved store at its files
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{Path('mlflow.db').resolve()}")
    model = mlflow.pyfunc.load_model(f"runs:/{ids['binary']}/model")
    assert_scores_as_released(model.predict(pd.read_csv("new.csv")), "binary")


def test_compare_and_runs_print_what_they_did(ids, output_of):
    compared = output_of(compare, ids["binary"], ids["pieces"])
    assert compared == Path("expected/compare.txt").read_text()
    ranked = json.loads(output_of(runs, "--json"))
    assert {row.pop("epochs_to_converge") for row in ranked} == {None}
    assert ranked == json.loads(Path("expected/runs.json").read_text())


def test_an_old_run_is_compared_with_a_new_one(ids, output_of):
    new = logitlab.train("model.l2=10", replay=ids["binary"])
    assert "on the same 80 test rows" in output_of(compare, ids["binary"], new.id)
    assert {ids["binary"], new.id} < {
        row["run_id"] for row in json.loads(output_of(runs, "--json"))
    }


def test_an_old_run_is_ranked_with_newer_ones_of_its_own_data():
    def entry(name, data, rows=None):
        tags = {"logitlab.data": "a.csv", "logitlab.setting": name, "data.hash": data}
        return Entry(
            name, tags | ({"logitlab.held_out": rows} if rows else {}), {}, {"val/log_loss": 1}
        )

    entries = [entry("old May", "May"), entry("old June", "June"), entry("new May", "May", "5")]
    rankings = [{s.run_id for s in ranking} for ranking in rank(entries, "log_loss")]
    assert rankings == [{"old June"}, {"old May", "new May"}]


def test_an_evaluation_opens_and_repeats(ids, output_of):
    output_of(evaluate, ids["binary"], "new.csv")
    old, new = client().get_run(ids["evaluation"]), stored_runs()[-1]
    scores = {key: value for key, value in old.data.metrics.items() if key.startswith("test/")}
    assert {key: new.data.metrics[key] for key in scores} == pytest.approx(scores)
    stored = logitlab.load(artifacts(ids["evaluation"]) / "model.json")
    assert_scores_as_released(stored.predict("new.csv"), "binary")


@pytest.mark.parametrize("name", ["grid", "search"])
def test_an_interrupted_sweep_resumes(ids, output_of, name):
    def trials():
        return {r.info.run_id for r in children() if r.data.tags["mlflow.parentRunId"] == ids[name]}

    kept = trials()
    resumed = logitlab.train(f"resume={ids[name]}")
    assert (len(kept), len(trials()), resumed.finished) == (2, 6, 6)
    assert kept < trials()
    whole = pd.read_json(f"expected/{name}.json")
    listed = pd.read_json(io.StringIO(output_of(runs, ids[name], "--json")))
    columns = ["data", "model.l2", "seeds", "score"]  # mended faults move the scores a little
    found, expected = (
        t.sort_values("model.l2", ignore_index=True)[columns] for t in (listed, whole)
    )
    pd.testing.assert_frame_equal(found, expected, atol=0.01)
    assert list(resumed.table.run_id) == list(listed.run_id)
    assert resumed.best.model == logitlab.load(ids[name])


def test_an_old_sweep_keeps_what_its_globs_matched_and_what_it_ignored():
    arguments = ["scheduler=glob(*)", "optimizer=glob(*,exclude=sgd)", "hydra.job.chdir=true"]
    old = {"format_version": 1, "arguments": arguments, "folders": [], "config_name": "config"}
    old |= {"stored": None, "data_hashes": [], "trials_hash": ""}
    assert SAVED_SWEEP.read(json.dumps(old).encode()).arguments == (
        "scheduler=constant,exponential,inverse_time,step",
        "optimizer=adam,newton",
    )

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import artifacts, children, client, customers, from_file, history, stored_runs

import logitlab
from logitlab import LogitlabError, pipeline
from logitlab.cli import runs
from logitlab.data import sources
from logitlab.runs import stacks
from logitlab.training.inference import infer

pytestmark = [pytest.mark.usefixtures("store"), pytest.mark.filterwarnings("ignore::UserWarning")]


def sweep(text, *more, **options):
    return logitlab.train("trainer.max_epochs=15", *more, *text.split(), multirun=True, **options)


def test_a_grid_is_tracked_and_ranked_on_validation_rows():
    done = sweep("dataset=pima optimizer=sgd,adam optimizer.lr=0.01,0.1 model.l2=0,0.1")
    trials = sorted(children(), key=lambda run: run.data.metrics["val/log_loss"])
    assert list(done.table.run_id) == [run.info.run_id for run in trials]
    assert "sgd lr=0.01 l2=0.1" in {run.info.run_name for run in trials}
    for run in trials:
        assert (run.info.status, len(history(run.info.run_id, "val/loss"))) == ("FINISHED", 15)
        assert {"summary.png", "model.json", "config.yaml"} <= {
            f.name for f in artifacts(run.info.run_id).iterdir()
        }
    parent, folder = client().get_run(done.id), artifacts(done.id)
    assert parent.data.metrics["test/roc_auc"] == trials[0].data.metrics["test/roc_auc"]
    assert list(pd.read_csv(folder / "ranking.csv").run_id) == list(done.table.run_id)
    assert {"score_by_key.png", "loss_curves.png", "ranking.html"} <= {
        f.name for f in folder.iterdir()
    }
    assert (artifacts(done.best.id) / "report.html").exists()
    assert len(client().get_run(done.best.id).outputs.model_outputs) == 1
    assert logitlab.load("latest") == done.best.model
    again = logitlab.train(replay=folder / "config.yaml").model.model
    np.testing.assert_allclose(again.weights, done.best.model.model.weights, atol=1e-6)


def test_seeds_are_averaged():
    table = sweep("dataset=pima split.seed=0,1,2 model.l2=0,1 rank=roc_auc").table
    aucs = pd.Series({r.info.run_name: r.data.metrics["val/roc_auc"] for r in children()})
    for _, row in table.iterrows():
        seeds = aucs.filter(like=f"l2={row['model.l2']}")
        assert (row.seeds, row.score, row.spread) == pytest.approx((3, seeds.mean(), seeds.std()))
    assert table.score.is_monotonic_decreasing


def test_trials_that_validate_on_other_rows_are_ranked_apart():
    assert (
        list(sweep("dataset=pima dataset.missing=impute,drop split.val=0.1,0.3").table["rank"])
        == [1] * 4
    )


def test_folds_rank_by_the_cross_validated_score():
    assert set(sweep("split.folds=3 model.l2=0.01,1").table.ranked_by) == {"cv/log_loss"}


def test_an_impossible_model_is_skipped_and_data_sets_are_ranked_apart():
    with pytest.warns(UserWarning, match="Skipped 1 trial: model=binary needs two classes"):
        done = sweep("dataset=iris,pima model=binary,multinomial")
    assert (done.finished, done.failures, list(done.table["rank"])) == (3, [], [1, 1, 2])
    with pytest.raises(LogitlabError, match="a best trial for each data set"):
        logitlab.load("latest")


def test_a_file_is_read_once_and_a_split_encoded_once(monkeypatch):
    calls = []
    for home, name in ((sources, "load_cells"), (stacks, "prepare")):
        original = getattr(home, name)
        monkeypatch.setattr(
            home,
            name,
            lambda *a, name=name, original=original: calls.append(name) or original(*a),
        )
    sweep("dataset=pima optimizer=sgd,adam seed=0,1 dataset.missing=impute,drop")
    assert calls == ["load_cells", "prepare", "prepare"]


SEARCH = (
    "dataset=pima search=optuna search.trials=12 search.batch=4 "
    "optimizer=sgd,adam optimizer.lr=tag(log,interval(1e-3,1e5))"
)


def test_a_search_is_seeded_and_outlives_failed_trials():
    first, second = sweep(SEARCH), sweep(SEARCH)
    assert first.failures and first.finished + len(first.failures) == 12
    assert first.table.drop(columns="run_id").equals(second.table.drop(columns="run_id"))


@pytest.mark.parametrize(
    "keys", ["dataset=pima seed=0,1,2 model.l2=0,1", SEARCH.replace("1e5", "1")]
)
def test_resuming_runs_only_what_is_missing(keys, monkeypatch):
    whole = sweep(keys, "tracking.uri=whole.db")
    original, done = pipeline.run_job, []

    def interrupted(job, on_epoch):
        if len(done) >= 4:
            raise KeyboardInterrupt
        done.extend(job.trials)
        return original(job)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(pipeline, "run_job", interrupted)
        sweep(keys)
    parent, kept = stored_runs()[0], {run.info.run_id for run in children()}
    assert (parent.info.status, len(kept)) == ("KILLED", len(done))
    resumed = logitlab.train("resume=latest")
    assert kept < {run.info.run_id for run in children()}
    assert (len(children()), resumed.id) == (whole.finished, parent.info.run_id)
    pd.testing.assert_frame_equal(
        resumed.table.drop(columns="run_id"), whole.table.drop(columns="run_id")
    )


def test_resuming_refuses_changed_data():
    customers().to_csv("c.csv", index=False)
    done = sweep("model.l2=0.1,1", *from_file("c.csv", "y"))
    customers(seed=1).to_csv("c.csv", index=False)
    with pytest.raises(LogitlabError, match="data has changed"):
        logitlab.train(f"resume={done.id}")


def test_resuming_refuses_changed_config_files():
    done = sweep("model.l2=0.1,1")
    Path("conf/optimizer").mkdir(parents=True)
    Path("conf/optimizer/adam.yaml").write_text("_target_: torch.optim.Adam\nlr: 0.001")
    with pytest.raises(LogitlabError, match="config files have changed"):
        logitlab.train(f"resume={done.id}")


@pytest.mark.slow
def test_trial_100_equals_its_config_alone_and_memory_stays_flat(monkeypatch):
    import psutil

    original, memory = pipeline.run_job, []
    monkeypatch.setattr(
        pipeline,
        "run_job",
        lambda job, on_epoch: memory.append(psutil.Process().memory_info().rss) or original(job),
    )
    sweep("dataset=pima trainer.batch_size=64 seed=range(100)")
    assert memory[99] - memory[9] < 30e6
    alone = logitlab.train(
        "dataset=pima", "trainer.batch_size=64", "trainer.max_epochs=15", "seed=99"
    )
    last = next(run for run in children() if run.info.run_name == "seed=99")
    assert logitlab.load(last.info.run_id) == alone.model


@pytest.mark.parametrize("more", ["seed=0,1", "split.folds=0,2"])
def test_the_stores_ranking_equals_the_sweeps_own(more, capsys):
    done = sweep(f"dataset=blobs,pima optimizer=newton model.l2=0.001,0.1,10 {more}")
    runs.run(["latest", "--json", "--top", "2"])
    shown = pd.DataFrame(json.loads(capsys.readouterr().out))
    columns = ["data", "rank", "seeds", "run_id"]
    assert shown[columns].equals(done.table.query("rank <= 2")[columns].reset_index(drop=True))


def test_runs_are_ranked_together_only_on_the_same_rows(capsys):
    frame = customers()
    for overrides, data in (
        ([], frame),
        (["dataset.columns=[age]"], frame),
        (["seed=1", "model.l2=1"], frame),
        (["split.seed=1", "model.l2=2"], frame),
        ([], customers(seed=1).assign(y=frame.y)),
    ):
        logitlab.train("optimizer=newton", *overrides, data=data, target="y")
    runs.run(["--json"])
    titles = Counter(row["data"] for row in json.loads(capsys.readouterr().out))
    assert sorted(titles.values()) == [1, 1, 3]


def test_a_column_that_drops_rows_is_ranked_apart():
    table = sweep(
        "dataset.missing=drop dataset.columns=[spend],[plan],[age]", data=customers(), target="y"
    ).table
    ranked_with = table.groupby("data")["dataset.columns"].agg(frozenset)
    assert set(ranked_with) == {frozenset({"[spend]", "[plan]"}), frozenset({"[age]"})}


def test_an_error_in_one_trials_inference_spares_its_stack(monkeypatch):
    def failing(config, *others):
        if config.model.l2 == 1:
            raise MemoryError
        return infer(config, *others)

    monkeypatch.setattr("logitlab.training.fit.infer", failing)
    monkeypatch.delenv("LOGITLAB_DEBUG")
    done = sweep("model.l2=0.01,0.1,1")
    assert (done.finished, [entry.keys for entry in done.failures]) == (2, [{"model.l2": "1"}])


def test_another_event_means_another_split_and_so_another_ranking():
    assert list(sweep("dataset=pima dataset.positive=0,1").table["rank"]) == [1, 1]

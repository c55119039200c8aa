import gc
import os
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import (
    LOGITLAB,
    background,
    customers,
    evaluate,
    from_file,
    problem_for,
    subscribers,
    wait_until,
)

from logitlab.base import memory
from logitlab.base.errors import LogitlabError


def spilled(process=None):
    """The bytes in mapped files that have no name."""
    maps = (process or psutil.Process()).memory_maps(grouped=False)
    return sum(m.size for m in maps if m.path.startswith(os.environ["TMPDIR"]))


@pytest.fixture(autouse=True)
def own_temporary_folder(tmp_path, monkeypatch):
    (folder := tmp_path / "spill").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr("tempfile.tempdir", None)
    monkeypatch.setattr("logitlab.tables.delimited.BLOCK_CHARACTERS", 200_000)
    yield
    gc.collect()


@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        ("table.csv", ""),
        ("table.csv", "experiment=study dataset.weights=n subgroups=[plan] features.curves=[age]"),
        ("table.csv", "split.folds=3 dataset.counts=n predictions=out.csv"),
        ("table.csv", "optimizer=adam trainer.max_epochs=3 split.group=n"),
        ("folder", "features=auto"),
    ],
)
def test_rows_on_disk_give_the_model_that_rows_in_memory_do(name, overrides, monkeypatch):
    frame = customers(60_000) if name == "table.csv" else subscribers(15_000)
    frame = frame.assign(n=np.arange(len(frame)) % 23, y=frame.y.mask(frame.index % 50 == 0))
    if name == "folder":
        frame.to_parquet(name, partition_cols=["plan"])
    else:
        frame.to_csv(name, index=False)
    usual = evaluate(*from_file(name, "y"), *overrides.split())
    assert not spilled()
    monkeypatch.setenv("LOGITLAB_MEMORY", "1M")
    problem = problem_for(*from_file(name, "y"), *overrides.split())
    assert spilled() and not problem.final.train.design.dense.flags.owndata
    on_disk = evaluate(*from_file(name, "y"), *overrides.split())
    assert on_disk.files == usual.files and on_disk.predictions == usual.predictions
    del problem, on_disk
    gc.collect()
    assert not spilled() and not list(Path(os.environ["TMPDIR"]).iterdir())


@pytest.mark.parametrize(
    ("typed", "size"), [("2G", 2**31), ("500 mb", 500 * 2**20), ("1.5GiB", 1.5 * 2**30)]
)
def test_the_budget_is_as_typed(typed, size, monkeypatch):
    monkeypatch.setenv("LOGITLAB_MEMORY", typed)
    assert memory.budget() == size


@pytest.mark.parametrize("typed", ["lots", "2", "-1G"])
def test_a_budget_that_is_no_size_is_refused(typed, monkeypatch):
    monkeypatch.setenv("LOGITLAB_MEMORY", typed)
    with pytest.raises(LogitlabError, match=f"LOGITLAB_MEMORY={typed} is not a size"):
        evaluate()


@pytest.mark.parametrize(("limit", "total"), [("600000000", 600_000_000), ("max", None)])
def test_by_default_it_is_a_third_of_a_containers_memory(limit, total, monkeypatch):
    Path("memory.max").write_text(f"{limit}\n")
    monkeypatch.setattr(memory, "_CONTAINER_LIMITS", ["memory.max", "absent"])
    monkeypatch.setattr(memory, "total_memory", memory.total_memory.__wrapped__)
    assert memory.budget() == (total or psutil.virtual_memory().total) / 3


def test_more_than_the_disk_holds_is_a_clear_error():
    with pytest.raises(LogitlabError, match=r"cannot be kept in .*spill.*set TMPDIR"):
        memory.empty((10**6, 10**8))


@pytest.mark.slow
def test_a_killed_run_leaves_no_rows_behind(store):
    customers(300_000).to_csv("table.csv", index=False)
    command = [*LOGITLAB, "train", *from_file("table.csv", "y")]
    with background(command, env=os.environ | {"LOGITLAB_MEMORY": "50M"}) as process:
        wait_until(lambda: spilled(process))
    assert not [path for path in Path(os.environ["TMPDIR"]).rglob("*") if path.is_file()]


def test_a_table_whose_text_is_freed_as_it_is_typed_gives_the_same_run(monkeypatch):
    frame = subscribers(2_000)
    frame.assign(y=frame.y.mask(frame.index % 50 == 0)).to_csv("table.csv", index=False)
    keys = (*from_file("table.csv", "y"), "dataset.missing=drop", "subgroups=[PLAN]")
    for more in (["features=auto"], ["split.time=age", "dataset.columns=[age,income]"]):
        usual = evaluate(*keys, *more)
        with monkeypatch.context() as patch:
            patch.setattr("logitlab.data.sources.MOST_CROSSED_ROWS", 0)
            assert evaluate(*keys, *more).results == usual.results

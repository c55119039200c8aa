"""Hydra as its users know it."""

import os
import re
import shlex
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from helpers import command, own_group, plan
from hypothesis import given, settings
from hypothesis import strategies as st

import logitlab
from logitlab import LogitlabError, compose
from logitlab.base.secrets import without_secrets
from logitlab.config.from_python import as_arguments


def test_now_and_hydra_are_resolved_without_touching_omegaconfs_globals():
    keys = (
        "tracking.name=${now:%Y}-${hydra:job.name}",
        "dataset=file",
        "dataset.path=${hydra:runtime.cwd}/a.csv",
    )
    planned = plan(*keys, "tracking.experiment=${hydra:runtime.choices.features}")
    assert planned.session.tracking.name == f"{datetime.now():%Y}-train"
    assert planned.session.tracking.experiment == "linear"
    assert planned.trials[0].config.dataset.path == f"{Path.cwd()}/a.csv"
    trials = plan("model.l2=1,2,3", "seed=${hydra:job.num}", sweep=True).trials
    assert [trial.config.seed for trial in trials] == [0, 1, 2]


def test_the_store_can_come_from_the_environment(monkeypatch):
    monkeypatch.setenv("STORE", "elsewhere")
    assert plan("tracking.uri=${oc.env:STORE}/m.db").session.tracking.uri == "elsewhere/m.db"
    monkeypatch.delenv("STORE")
    with pytest.raises(LogitlabError, match="tracking.uri: .*STORE"):
        plan("tracking.uri=${oc.env:STORE}/m.db")
    assert compose("dataset=file", r"dataset.path=\${a}.csv").dataset.path == "${a}.csv"


def test_helper_keys_and_groups_of_ones_own():
    own_group("paths", "usual", "data: ${data_dir}/raw\nlogs: ${hydra:runtime.output_dir}/logs")
    own_group(
        "dataset", "mine", "path: ${paths.data}/${.stem}.csv\nstem: ${dataset.target}\ntarget: a"
    )
    own_group("trainer", "quick", "max_epochs: 3")
    own_group("trainer", "slow", "max_epochs: 300")
    keys = ("+data_dir=here", "+paths=usual", "dataset=mine", "dataset.target=b")
    config = compose(*keys, "+trainer=quick", "logger=csv", "logger.csv.save_dir=${paths.logs}")
    assert (config.dataset.path, config.trainer.max_epochs) == ("here/raw/b.csv", 3)
    assert config.logger["csv"].arguments["save_dir"] == "${hydra:runtime.output_dir}/logs"
    trials = plan("+trainer=glob(*)", sweep=True).trials
    assert [(t.swept, t.config.trainer.max_epochs) for t in trials] == [
        ({"trainer": "quick"}, 3),
        ({"trainer": "slow"}, 300),
    ]


def test_a_main_config_of_ones_own_needs_only_what_it_changes():
    Path("conf").mkdir()
    groups = (
        "[_self_, dataset: pima, model: auto, optimizer: sgd, scheduler: step, features: linear]"
    )
    Path("conf/config.yaml").write_text(f"defaults: {groups}\ndata_dir: here\nseed: 4")
    own_group("dataset", "unchosen", "path: ${data_dir}/a.csv")
    config = compose("+loss=focal")
    assert (config.seed, config.split.group, config.loss.arguments) == (4, "auto", {"gamma": 2})


@pytest.mark.parametrize(
    ("recipe", "overrides", "message"),
    [
        ("blance: both", "", "blance is not a setting. Did you mean balance?"),
        ("learning_rate: 3", "", "learning_rate is not a setting"),
        ("max_epochs: 3", "", "max_epochs is not a setting"),
        ("trainer: {max_epoch: 3}", "", "Did you mean max_epochs?"),
        ("dataset: {taget: y}", "", "Did you mean target?"),
        ("loss: {_target_: a.b, size: '???'}", "", "loss.size has no default"),
        ("callbacks: {_target_: a.B}", "", "with its _target_ below it"),
        ("", "+data_dir=x", "data_dir is not a setting"),
        ("", "trainer={max_epoch:5}", "Did you mean max_epochs?"),
        ("", "+trainer.gradient_clip=1", "Did you mean gradient_clip_val?"),
        ("", "loss=focal loss.gama=1", "Did you mean gamma?"),
        ("", "+loss.gamma=1", "It needs a _target_"),
        ("", "callbacks=mine", "Write it in conf/callbacks/"),
        ("", "rank=auc", "Choose from: log_loss"),
        ("", "tracking.tags.mlflow.user=ada", "cannot be set"),
        ("", "hydra.job.chdir=true", "hydra.job.chdir=true is not supported"),
    ],
)
def test_slips_are_still_refused(recipe, overrides, message):
    own_group("experiment", "mine", f"# @package _global_\n{recipe}")
    with pytest.raises(LogitlabError, match=re.escape(message)):
        compose("experiment=mine", overrides.split())


def test_another_optimizer_inherits_nothing_from_adam():
    assert compose("optimizer._target_=mine.Own").tree()["optimizer"] == {"_target_": "mine.Own"}
    own_group("experiment", "mine", "# @package _global_\noptimizer: {_target_: a.B, eps: 2}")
    assert compose("experiment=mine").optimizer.arguments == {"eps": 2}


def test_null_switches_components_off():
    own_group("debug", "quiet", "# @package _global_\nlogger: null")
    assert compose("logger=csv", "+debug=quiet").logger == {}
    assert compose("logger=csv", "logger.csv=null").logger == {}


def test_a_mapping_merges():
    merged = compose("trainer={max_epochs:5}", "optimizer={lr:0.3}", "dataset={drop:[a]}")
    assert (
        merged.tree()
        == compose("trainer.max_epochs=5", "optimizer.lr=0.3", "dataset.drop=a").tree()
    )


@pytest.mark.parametrize("values", ["shuffle(1,2,3,4,5,6)", "shuffle(range(1,7))"])
def test_a_shuffled_sweep_that_uses_the_time_can_be_resumed(values, store):
    keys = ("trainer.max_epochs=1", "logger=csv", "logger.csv.name=${now:%f}")
    sweep = logitlab.train(f"model.l2={values}", "optimizer.lr=0.01", *keys, multirun=True)
    assert logitlab.train(f"resume={sweep.id}", trust=True).table.equals(sweep.table)
    order = [trial.config.model.l2 for trial in plan(f"model.l2={values}", sweep=True).trials]
    assert order != sorted(order) == [1, 2, 3, 4, 5, 6]


def test_hydras_folders_are_made_only_when_named(store):
    logitlab.train("trainer.max_epochs=1")
    assert not Path("outputs").exists()
    logitlab.train(
        "seed=3,4",
        "trainer.max_epochs=1",
        "hydra.sweep.dir=all",
        "hydra.sweep.subdir=s${seed}",
        multirun=True,
    )
    assert sorted(map(str, Path("all").rglob("*.yaml"))) == [
        f"all/s{n}/.hydra/config.yaml" for n in (3, 4)
    ]
    logitlab.train(
        "trainer.max_epochs=1", "hydra.run.dir=one", "predictions=${hydra:runtime.output_dir}/p.csv"
    )
    assert Path("one/p.csv").exists()


def test_settings_as_a_dict():
    given = {
        "dataset": "file",
        "dataset.path": Path("données (1).csv"),
        "dataset.drop": ["a, b", "${c}"],
        "dataset.positive": 1,
        "optimizer": "adam",
        "optimizer.betas": (0.8, 0.9),
        "trainer": {"max_epochs": np.int64(5), "patience": None},
        "threshold": {"false_negative": 5},
        "loss": {"_target_": logitlab.FocalLoss, "gamma": 0.5},
    }
    config = compose(given)
    assert (config.dataset.path, config.dataset.drop) == ("données (1).csv", ("a, b", "${c}"))
    assert (config.dataset.positive, config.optimizer.arguments["betas"]) == ("1", [0.8, 0.9])
    assert (config.trainer.max_epochs, config.threshold.false_negative) == (5, 5)
    assert config.loss.target_.endswith(".FocalLoss")
    with pytest.raises(LogitlabError, match="A function cannot be a setting"):
        compose({"loss._target_": lambda: 0})
    swept = {
        "optimizer": "sgd,adam",
        "model.l2": np.array([0.1, 1]),
        "seed": range(2),
        "dataset.drop": ["a", "b"],
    }
    assert len(plan(*as_arguments(swept, True), sweep=True).trials) == 8


@settings(max_examples=15)
@given(st.text("ab ,'\"\\{}[]()=*é\n", max_size=15))
def test_any_text_in_a_dict_reaches_its_function(text):
    dataset = compose({"dataset": {"_target_": "mine.load", "sql": text}}).dataset
    assert dataset.arguments == {"sql": text}


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ("postgresql://me:p@ss@db/crm", "postgresql://me:***@db/crm"),
        ("host=db password=abc port=1", "host=db password=*** port=1"),
        ("https://a/b?api_key=abc&c=1", "https://a/b?api_key=***&c=1"),
        ("PGPASSWORD='a b';PWD={a;b}", "PGPASSWORD=***;PWD=***"),
        ("Authorization: Bearer abc", "Authorization: ***"),
        (
            {"credentials": {"id": "a"}, "dbPassword": 1, "tokenizer": "b"},
            {"credentials": {"id": "***"}, "dbPassword": "***", "tokenizer": "b"},
        ),
        ("https://a:8080/b", "https://a:8080/b"),
    ],
)
def test_secrets_within_text(text, hidden):
    assert without_secrets(text) == hidden


def test_bash_completes_the_installed_command():
    script = """
    eval "$(logitlab train -sc install=bash)"
    for COMP_LINE in "logitlab train dataset=p" "logitlab tr" "logitlab predict da"; do
      words=($COMP_LINE); COMP_CWORD=$((${#words[@]} - 1)); COMP_POINT=${#COMP_LINE}
      $(complete -p logitlab | sed 's/.*-F \\([^ ]*\\).*/\\1/'); echo "${COMPREPLY[*]}"
    done
    """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-c", script], capture_output=True, text=True, env=os.environ | {"PATH": path}
    )
    assert done.stdout.splitlines() == ["dataset=pima", "train", ""]


@pytest.mark.slow
def test_the_helps_examples_work_as_printed(store):
    lines = (
        command("train", "--help").stdout.partition("Examples:\n")[2].split("\n\n")[0].splitlines()
    )
    assert len(lines) > 3
    for line in lines:
        subprocess.run(shlex.split(line), check=True, capture_output=True)

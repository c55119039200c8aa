"""Adding a setting is a schema field and a default. These add one, to a copy of the project."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest
from helpers import LOGITLAB, ROOT, children, plan

from logitlab.config.sameness import problem_key, setting_key, stack_key
from logitlab.config.schema import Dataset
from logitlab.data.sources import Origin
from logitlab.tables.cells import Reading
from logitlab.tables.roles import Roles


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new, 1))


@pytest.fixture
def upgraded():
    """The environment of a release with three more settings, each with its default elsewhere."""
    shutil.copytree(ROOT / "src", "next/src", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(ROOT / "conf", "next/conf")
    schema = "next/src/logitlab/config/schema.py"
    edit(schema, "class Model(Component):\n", "class Model(Component):\n    shrink: float\n")
    edit("next/conf/config.yaml", "\nmodel:\n", "\nmodel:\n  shrink: 1\n")
    edit(schema, "class Search(Section):\n", "class Search(Section):\n    warmup: int\n")
    edit("next/conf/search/optuna.yaml", "trials:", "warmup: 3\ntrials:")
    edit(schema, "class Split(Section):\n", "class Split(Section):\n    repeats: int = 1\n")
    return os.environ | {"PYTHONPATH": str(Path("next/src").resolve())}


def test_a_new_setting_keeps_trials_apart_and_old_identities_as_they_were(upgraded):
    code = (
        "import json, logitlab; from logitlab.config import sameness as s\n"
        "configs = [logitlab.compose(f'model.shrink={n}') for n in (1, 2)]\n"
        "keys = (s.problem_key, s.stack_key, s.trial_key)\n"
        "print(json.dumps([[key(config) for config in configs] for key in keys]))"
    )
    printed = subprocess.run([sys.executable, "-c", code], env=upgraded, capture_output=True)
    keys = json.loads(printed.stdout)
    assert all(at_default != changed for at_default, changed in keys)
    assert keys[-1][0] == plan().trials[0].key


@pytest.mark.slow
@pytest.mark.parametrize("name", ["grid", "search"])
def test_an_old_sweep_resumes_after_a_setting_is_added(upgraded, name):
    shutil.unpack_archive(ROOT / "tests/fixtures/version_1/store.tar.xz", filter="data")
    sweep = json.loads(Path("expected/ids.json").read_text())[name]
    subprocess.run([*LOGITLAB, "train", f"resume={sweep}"], env=upgraded, check=True)
    trials = [run.data for run in children() if run.data.tags["mlflow.parentRunId"] == sweep]
    assert ["model.shrink" in trial.params for trial in trials] == [False] * 2 + [True] * 4


@pytest.mark.parametrize(
    ("values", "problems", "stacks", "settings"),
    [
        ("model.l2=0.1,1", 1, 1, 2),
        ("model.l2=0,1", 2, 2, 2),
        ("threshold=0.3,f1", 1, 1, 2),
        ("model=binary,multinomial", 1, 2, 2),
        ("optimizer.eps=1e-8,1e-4", 1, 2, 2),
        ("balance=none,both", 1, 2, 2),
        ("seed=0,1", 1, 2, 1),
        ("split.seed=0,1", 2, 2, 1),
        ("features=linear,piecewise", 2, 2, 2),
        ("dataset.min_level_rows=1,9", 2, 2, 2),
    ],
)
def test_what_two_trials_share(values, problems, stacks, settings):
    configs = [trial.config for trial in plan(values, sweep=True).trials]
    assert len(set(map(problem_key, configs))) == problems
    assert len(set(map(stack_key, configs))) == stacks
    assert len({setting_key(config, "data") for config in configs}) == settings


def test_every_dataset_setting_reaches_the_code_that_reads_it():
    taken = {part.name for kind in (Origin, Reading, Roles) for part in fields(kind)}
    read_elsewhere = {"min_level_rows", "extremes", "target_"}
    assert set(Dataset.model_fields) - taken == read_elsewhere

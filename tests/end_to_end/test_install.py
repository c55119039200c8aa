import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, children, command, complaints

pytestmark = pytest.mark.slow


def test_the_wheel_works_outside_the_checkout():
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target=site", ROOT],
        check=True,
    )
    installed = {"env": os.environ | {"PYTHONPATH": str(Path("site").resolve())}}
    assert (
        str(Path("site/logitlab/conf").resolve())
        in command("train", "--info", "searchpath", **installed).stdout
    )
    command("train", "-m", "dataset=pima", "optimizer=adam,newton", **installed)
    row = command("predict", "latest", "--row", "6,148,72,35,0,33.6,0.627,50", **installed).stdout
    assert row.splitlines()[1].startswith("1,")


def test_workers_that_are_spawned_as_on_windows_and_macos(store):
    Path("spawning.py").write_text(
        "from logitlab.base import processes\n"
        "from logitlab.cli import main\n"
        "if __name__ == '__main__':\n"
        "    processes.CAN_FORK = False\n"
        "    main()\n"
    )
    arguments = ["train", "-m", "optimizer=sgd,adam", "seed=0,1", "hydra.launcher.workers=2"]
    done = subprocess.run(
        [sys.executable, "spawning.py", *arguments], capture_output=True, text=True
    )
    assert (done.returncode, complaints(done)) == (0, [])
    assert [run.info.status for run in children()] == ["FINISHED"] * 4

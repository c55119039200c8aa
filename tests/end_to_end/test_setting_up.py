"""Which torch `scripts/train` asks for. pip reads its real settings, and installs nothing."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
CPU = "--index-url https://download.pytorch.org/whl/cpu torch"


def program(path, code):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(f"#!/bin/sh\n{code}\n")
    Path(path).chmod(0o755)


def set_up(system="Linux", gpu=False, cpu_status=0, **settings):
    """What pip was asked to install, and what the user was shown."""
    program("bin/uname", f"echo {system}")
    program("bin/nvidia-smi", f"exit {0 if gpu else 9}")
    program(
        "venv/bin/python",
        f"""case "$*" in
        *"pip config"*) exec "{sys.executable}" "$@";;
        *whl/cpu*) echo "$*" >> installs; exit {cpu_status};;
        *"pip install"*) echo "$*" >> installs; echo Downloading;;
        esac""",
    )
    environment = {
        "PATH": f"{Path('bin').resolve()}{os.pathsep}{os.defpath}",
        "LOGITLAB_VENV": str(Path("venv").resolve()),
        "PIP_CONFIG_FILE": os.devnull,  # which turns all its files off
    }
    done = subprocess.run(
        [shutil.which("bash"), ROOT / "scripts/train"],
        env=environment | settings,
        capture_output=True,
        text=True,
        check=True,
    )
    return Path("installs").read_text().splitlines(), done.stderr


def test_linux_without_a_gpu_takes_the_cpu_build_once():
    (torch, rest), shown = set_up()
    assert torch.endswith(CPU) and "--no-deps" in torch and "constraints.txt" in torch
    assert "--editable" in rest and "index" not in rest and "--quiet" not in torch + rest
    assert "CPU build" in shown and "Downloading" in shown
    assert set_up() == ([torch, rest], "")


@pytest.mark.parametrize(
    "machine",
    [
        {"gpu": True},
        {"system": "Darwin"},
        {"PIP_INDEX_URL": "http://127.0.0.1:9/simple"},
        {"PIP_FIND_LINKS": "wheels"},
        {"PIP_CONFIG_FILE": "pip.conf"},
    ],
    ids=str,
)
def test_any_other_machine_takes_what_pip_would(machine):
    Path("pip.conf").write_text("[global]\nextra-index-url = http://127.0.0.1:9/simple\n")
    (only,), shown = set_up(**machine)
    assert "--editable" in only and "CPU build" not in shown and "Downloading" in shown


def test_an_environment_of_an_old_python_is_named_and_kept():
    program("venv/bin/python", "exit 1")
    done = subprocess.run(
        [shutil.which("bash"), ROOT / "scripts/train"],
        env=os.environ | {"LOGITLAB_VENV": "venv"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "venv has a Python before 3.14" in done.stderr
    assert Path("venv/bin/python").read_text().endswith("exit 1\n")


def test_if_the_cpu_build_cannot_be_had_the_user_is_told_of_the_large_one():
    installs, shown = set_up(cpu_status=1)
    assert len(installs) == 2 and "3 GB of CUDA" in shown

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RELEASED = sorted((ROOT / "tests/fixtures/version_1/examples").iterdir())
BLOCK = re.compile(r"^```(sh|python|yaml|console|output)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES + RELEASED if BLOCK.search(page.read_text())],
    ids=lambda page: f"{page.parent.name}/{page.name}",
)
def test_the_examples_run_in_order(page, store):
    shutil.copytree(ROOT / "docs/examples", ".", dirs_exist_ok=True)
    Path("train.py").write_text((ROOT / "train.py").read_text())
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    }
    printed = ""
    for language, code in BLOCK.findall(page.read_text()):
        if language == "output":  # of the block before it, with … for what is left out
            for part in re.split(r"\n|…", code):
                assert " ".join(part.split()) in " ".join(printed.split())
            continue
        if named := re.match(r"# (\S+\.(yaml|py))\n", code):
            path = Path(named[1])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(code)
            continue
        if language == "console":  # of the scripts, which would set up an environment
            code = "logitlab train " + re.search(r"\./scripts/train (.*)", code)[1]
        program = [sys.executable, "-c"] if language == "python" else ["bash", "-ec"]
        done = subprocess.run([*program, code], capture_output=True, text=True, env=environment)
        assert done.returncode == 0, code + done.stderr
        printed = done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@pytest.mark.parametrize(
    "words",
    [
        *("lasso", "ridge", "elastic net", "regularization", "confidence interval", "sensitivity"),
        *("specificity", "registry", "cross-validation", "early stopping", "class weights"),
        *("sample weights", "missing value", "imputation", "one-hot", "contribution", "decile"),
    ],
)
def test_the_manual_uses_the_fields_words(words):
    assert any(words in " ".join(page.read_text().lower().split()) for page in PAGES)

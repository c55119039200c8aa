import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, customers

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RELEASED = sorted((ROOT / "tests/fixtures/version_1/examples").iterdir())
BLOCK = re.compile(r"^```(sh|python|yaml)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES + RELEASED if BLOCK.search(page.read_text())],
    ids=lambda page: f"{page.parent.name}/{page.name}",
)
def test_the_examples_run_in_order(page, store):
    for name, seed in (("customers.csv", 0), ("next_month.csv", 1)):
        customers(seed=seed).rename(columns={"y": "Churn"}).to_csv(name, index=False)
    Path("train.py").write_text((ROOT / "train.py").read_text())
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    }
    for language, code in BLOCK.findall(page.read_text()):
        if named := re.match(r"# (\S+\.(yaml|py))\n", code):
            path = Path(named[1])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(code)
            continue
        program = ["bash", "-ec"] if language == "sh" else [sys.executable, "-c"]
        done = subprocess.run([*program, code], capture_output=True, text=True, env=environment)
        assert done.returncode == 0, code + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]

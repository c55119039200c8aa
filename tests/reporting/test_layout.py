"""Every kind of page, in a browser: on a phone, on A4 and on a laptop."""

import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import CHROMIUM, ONLY_LOOPBACK, artifacts, command, subscribers
from playwright.sync_api import expect, sync_playwright

import logitlab

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")]
FAULTS = Path(__file__).with_name("faults_of_layout.js").read_text()
VIEWS = {"phone": (390, "screen"), "A4": (688, "print"), "laptop": (1280, "screen")}
CLASS_COUNTS = (2, 7, 26)
PAGES = [
    *(f"{kind} {count}" for kind in ("report", "evaluation", "explore") for count in CLASS_COUNTS),
    *("study 2", "study 7", "auto", "ranking"),
]


def awkward(classes, rows=4_000):
    """Long names that start alike, and numbers of very different sizes."""
    rng = np.random.default_rng(classes)
    frame = pd.DataFrame(
        {
            "annual_household_income": rng.lognormal(13, 0.5, rows).round(),
            "trace_concentration": rng.gamma(2, 1e-6, rows),
            "NumberOfOpenCreditLines": rng.poisson(4, rows),
            "How did you first hear about the product?": rng.choice(
                [f"Recommended by a friend or a colleague, in region {n}" for n in range(40)], rows
            ),
            "plan": rng.choice(["Month-to-month", "One year", "Two year"], rows),
        }
    )
    score = np.log(frame.iloc[:, 0]) * 2 + frame.iloc[:, 1] * 6e5 + rng.logistic(size=rows)
    names = [f"Closed after review, reason {n}" for n in range(classes)]
    return frame.assign(y=pd.qcut(score, classes, labels=names).astype(str))


@pytest.fixture(scope="module")
def folder(tmp_path_factory, empty_store):
    with chdir(path := tmp_path_factory.mktemp("pages")):
        shutil.copy(empty_store, "mlflow.db")

        def keep(name, *settings, data):
            run = logitlab.train(*settings, data=data, target="y")
            Path(f"{name}.html").write_bytes(run.files["report.html"])

        for count in CLASS_COUNTS:
            (frame := awkward(count)).to_csv("new.csv", index=False)
            costs = ["threshold.false_negative=5"] * (count == 2)
            keep(f"report {count}", "subgroups=[plan]", *costs, data=frame)
            command("evaluate", "latest", "new.csv")
            (evaluation,) = sorted(Path().rglob("report.html"), key=lambda p: p.stat().st_mtime)[
                -1:
            ]
            shutil.copy(evaluation, f"evaluation {count}.html")
            command("explore", "new.csv", "--target=y", "-o", f"explore {count}.html")
            if count < 26:
                curve = "features.curves=[annual_household_income]"
                keep(f"study {count}", "experiment=study", curve, data=frame)
        keep("auto", "experiment=auto", data=subscribers())
        grid = ("optimizer=sgd,adam", "optimizer.lr=0.1,1e9", "model.l2=0.1,1", "seed=0,1")
        with pytest.warns(match="diverged"):
            sweep = logitlab.train("dataset=pima", "trainer.max_epochs=3", *grid, multirun=True)
        shutil.copy(artifacts(sweep.id) / "ranking.html", "ranking.html")
    return path


@pytest.fixture(scope="module")
def page():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=ONLY_LOOPBACK).new_page()


def test_no_page_is_cut_off_overprinted_or_broken(folder, page):
    found = {}
    for name in PAGES:
        page.goto((folder / f"{name}.html").as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(more => more.open = true)")
        for view, (width, media) in VIEWS.items():
            page.set_viewport_size({"width": width, "height": 900})
            page.emulate_media(media=media)
            found[name, view] = page.evaluate(FAULTS)[:5]
    assert {where: faults for where, faults in found.items() if faults} == {}

    # The check itself sees a table that is too wide.
    page.evaluate("document.querySelector('table').style.width = '2000px'")
    assert page.evaluate(FAULTS)[0].startswith("cut off")

    page.goto((folder / "report 2.html").as_uri())
    last = page.locator("section", has_text="Coefficients of").locator("tr").last
    expect(last).to_be_hidden()
    page.get_by_text("more rows").click()
    expect(last).to_be_visible()

    for media, scheme, colour in (
        ("screen", "light", "rgb(255, 255, 255)"),
        ("screen", "dark", "rgb(20, 24, 30)"),
        ("print", "dark", "rgb(255, 255, 255)"),
    ):
        page.emulate_media(media=media, color_scheme=scheme)
        expect(page.locator("body")).to_have_css("background-color", colour)
    page.goto((folder / "explore 2.html").as_uri())
    expect(page.locator(".shares span").first).to_have_css("print-color-adjust", "exact")

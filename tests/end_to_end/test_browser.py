import re
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest
from helpers import (
    CHROMIUM,
    LOGITLAB,
    ONLY_LOOPBACK,
    answers,
    background,
    client,
    command,
    free_port,
    stored_runs,
    wait_until,
)
from playwright.sync_api import expect, sync_playwright

import logitlab

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not CHROMIUM, reason="needs Chromium"),
    pytest.mark.usefixtures("store"),
]


@contextmanager
def browsing(*arguments):
    """A page of a laptop's width, and the links that `logitlab ui` prints, by their titles."""
    port = free_port()
    with (
        background([*LOGITLAB, "ui", *arguments, "--port", str(port)], "ui.log") as ui,
        sync_playwright() as playwright,
    ):
        found = wait_until(lambda: re.findall(r"(http\S+) +(.+)", Path("ui.log").read_text()))
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=ONLY_LOOPBACK)
        expect.set_options(timeout=60_000)
        yield (
            browser.new_page(viewport={"width": 1280, "height": 900}),
            {title: link for link, title in found},
        )
        ui.send_signal(signal.SIGTERM)
        assert ui.wait(30) == 0
        assert not answers(port)


def visit(page, address):
    page.goto("about:blank")
    page.goto(address)


def follow(page, name):
    """MLflow opens a description's links in a new tab."""
    with page.expect_popup() as opened:
        page.get_by_role("link", name=name, exact=True).click()
    return opened.value


def expect_names(page, *names):
    for position, name in enumerate(names):
        expect(page.locator(f'[row-index="{position}"] a').first).to_have_text(name)


def expect_columns(page, *names):
    for name in names:
        header = page.get_by_role("columnheader").filter(has_text=name).first
        expect(header).to_be_in_viewport(ratio=0.9)


def test_a_sweep_opens_ranked_and_its_page_leads_to_its_best_trial():
    keys = ("dataset=pima", "optimizer.lr=0.001,0.1,0.01,1e9", "trainer.max_epochs=20")
    with pytest.warns(match="diverged"):
        sweep = logitlab.train(*keys, multirun=True)
    with browsing(sweep.id) as (page, links):
        link = links[f"sweep {sweep.id[:8]}"]
        visit(page, link)
        expect_names(page, "lr=0.1", "lr=0.01", "lr=0.001", "lr=1e+09")
        expect_columns(page, "rank", "score", "test/roc_auc", "test/accuracy")
        visit(page, f"{link}&compareRunsMode=CHART")
        chart = page.locator(".js-plotly-plot").first
        expect(chart.locator(".scatterlayer .trace")).to_have_count(6)  # each is also smoothed

        visit(page, f"{link.split('?')[0]}/{sweep.id}")
        expect(page.get_by_text("Training diverged")).to_be_attached()
        expect(follow(page, "optimizer.lr=0.1")).to_have_url(re.compile(sweep.best.id))
        visit(page, f"{link.split('?')[0]}/{sweep.best.id}/artifacts/report.html")
        expect(page.frame_locator("iframe").first.get_by_text("Predicting Outcome")).to_be_visible()

        later = command("train", "-m", "model.l2=1,2", "trainer.max_epochs=1").stdout
        assert f"table:  {link.split('#')[0]}#" in later


def test_moving_between_experiments_and_to_a_models_page():
    pima = logitlab.train("dataset=pima")
    logitlab.train("dataset=pima", "split.folds=3", "model.l2=9")
    logitlab.train("dataset=iris")
    with browsing() as (page, links):
        assert list(links) == ["iris", "pima"]
        visit(page, links["iris"])
        expect_names(page, "iris adam")
        page.get_by_role("link", name="Experiments", exact=True).first.click()
        page.get_by_role("link", name="pima", exact=True).first.click()
        page = follow(page, "Outcome")
        expect_names(page, "pima adam", "pima adam folds=3 l2=9")
        expect_columns(page, "val_log_loss", "test/roc_auc", "test/accuracy")

        visit(page, links["pima"].partition("&")[0])
        page.get_by_text("Views", exact=True).click()
        page.get_by_text("Ranked: Outcome").click()
        expect_columns(page, "val_log_loss")

        model_id = client().get_run(pima.id).outputs.model_outputs[0].model_id
        address = f"{links['pima'].partition('/runs')[0]}/models/{model_id}"
        visit(page, address)
        for text in (
            "pima-Outcome-adam",
            "mlflow.pyfunc.load_model",
            "test/roc_auc",
            "optimizer.lr",
        ):
            expect(page.get_by_text(text).first).to_be_attached()
        client().create_registered_model("diabetes")
        client().create_model_version("diabetes", f"models:/{model_id}", model_id=model_id)
        visit(page, f"{address.partition('#')[0]}#/models/diabetes/versions/1")
        expect(page.get_by_text("Inputs (8)")).to_be_attached()


def test_a_run_in_progress_opens_on_its_curves():
    endless = (
        "dataset=pima",
        "optimizer.lr=0.01",
        "trainer.batch_size=4",
        "trainer.max_epochs=100000",
    )
    with background([*LOGITLAB, "train", *endless]) as training:
        (run,) = wait_until(lambda: [r for r in stored_runs() if r.data.metrics])
        with browsing() as (page, links):
            address = f"{links['pima'].split('?')[0]}/{run.info.run_id}"
            visit(page, f"{address}/model-metrics")
            first = page.locator(".js-plotly-plot").first
            expect(first.locator(".scatterlayer .trace").first).to_be_attached()
            expect(page.get_by_text("train_loss").first).to_be_in_viewport()
            visit(page, address)
            expect(page.get_by_text("Running", exact=True)).to_be_visible()
            training.kill()
            wait_until(lambda: stored_runs()[0].info.status == "KILLED")  # `ui` sees to that
            visit(page, address)
            expect(page.get_by_text(f"resume={run.info.run_id}")).to_be_attached()

import re
import shutil
import signal
from pathlib import Path

import pytest
from helpers import LOGITLAB, answers, background, free_port, wait_until
from playwright.sync_api import expect, sync_playwright

import logitlab

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
ONLY_LOOPBACK = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
]


@pytest.mark.slow
@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_the_printed_link_opens_a_ranked_sweep_with_its_curves(store):
    single = logitlab.train("dataset=pima")
    sweep = logitlab.train(
        "dataset=pima", "optimizer.lr=0.001,0.1,0.01", "trainer.max_epochs=20", multirun=True
    )
    port = free_port()
    with (
        background([*LOGITLAB, "ui", sweep.id, "--port", str(port)]) as ui,
        sync_playwright() as playwright,
    ):
        link = wait_until(lambda: re.search(r"http\S+", Path("background.log").read_text()))[0]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=ONLY_LOOPBACK)
        expect.set_options(timeout=60_000)

        def visit(address):
            page = browser.new_page(viewport={"width": 2400, "height": 1000})
            page.goto(address)
            return page

        page = visit(link)
        for position, rate in enumerate(["0.1", "0.01", "0.001"]):
            expect(page.locator(f'[row-index="{position}"] a').first).to_have_text(
                f"optimizer.lr={rate}"
            )
        for column in ("val/log_loss", "optimizer.lr", "test/roc_auc"):
            expect(page.get_by_role("columnheader").filter(has_text=column).first).to_be_visible()
        chart = visit(f"{link}&compareRunsMode=CHART").locator(".js-plotly-plot").first
        expect(chart.locator(".scatterlayer .trace")).to_have_count(6)  # each is also smoothed

        page = visit(link.rpartition("=")[0] + "=logitlab")
        expect(page.get_by_text("pima adam", exact=True)).to_be_visible()
        expect(page.get_by_role("columnheader").filter(has_text="model.l2").first).to_be_visible()
        page = visit(f"{link.split('?')[0]}/{single.id}/artifacts/report.html")
        expect(page.frame_locator("iframe").first.get_by_text("Predicting Outcome")).to_be_visible()

        ui.send_signal(signal.SIGTERM)
        assert ui.wait(30) == 0
        assert not answers(port)

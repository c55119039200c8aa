import io
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from helpers import artifacts, client, evaluate
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import logitlab
from logitlab.reporting import png
from logitlab.reporting.charts import number_axis
from logitlab.reporting.report import report_html
from logitlab.reporting.run_charts import confusion_chart, curve_charts, roc_chart
from logitlab.tracking.records import markdown

LABELS = ["<50K", ">50K", "猫", "$x^$", "<b>", "${seed}", "=1+1"]


class Page(HTMLParser):
    def __init__(self, data):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(data.decode())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, text):
        self.texts.append(text.strip())


def test_users_text_stays_text_everywhere(store):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"<script>${x}": rng.normal(size=140), "=cmd": rng.normal(size=140), "y": LABELS * 20}
    )
    run = logitlab.train(data=frame, target="y")
    page = Page(run.files["report.html"])
    assert set(LABELS) <= set(page.texts)
    assert not page.tags & {"script", "link", "img"}
    assert not page.attributes & {"src", "href"}
    confusion = pd.read_csv(artifacts(run.id) / "confusion_matrix.csv")
    assert set(confusion.actual) == set(LABELS) - {"=1+1"} | {"'=1+1"}
    assert not re.search(
        r'(^|,)"?=', (artifacts(run.id) / "coefficients.csv").read_text(), re.MULTILINE
    )
    assert not set("$<>") & set(client().get_run(run.id).data.tags["mlflow.note.content"])
    again = logitlab.train("dataset.columns=[<script>${x}]", data=frame, target="y")
    assert logitlab.train(replay=again.id, data=frame).model == again.model


def test_markdown_is_escaped():
    assert (
        markdown(["![a](http://x) _b_ max_epochs"])
        == "!&#91;a&#93;(http&#58;//x) &#95;b&#95; max_epochs"
    )


@pytest.mark.parametrize(
    ("recipe", "figure"), [("ads_age", "Fitted curve"), ("iris_petals", "Decision regions")]
)
def test_the_reports_sections_come_in_order(recipe, figure):
    fitted = evaluate(f"experiment={recipe}")
    text = " ".join(Page(report_html(fitted.results, fitted.model, "name", "f" * 32)).texts)
    parts = [
        "Right on",
        "Needs attention",
        "Confusion matrix",
        "What drives it",
        "Odds ratios",
        figure,
        "How far to trust it",
        "ROC, test",
        "Calibration",
        "The data",
        "Methods",
        "Loss",
        "Accuracy",
        "--from fff",
    ]
    positions = [text.index(part) for part in parts]
    assert positions == sorted(positions)


def test_a_picture_does_not_depend_on_what_was_drawn_before():
    def picture(results):
        charts = [
            *curve_charts(results.training),
            confusion_chart(results.assessment),
            roc_chart(results.assessment),
        ]
        return np.array(Image.open(io.BytesIO(png.png_of(charts))))

    first, second = (evaluate(f"dataset={name}").results for name in ("pima", "iris"))
    png._frame.cache_clear()
    png._canvas.cache_clear()
    fresh = picture(first)
    assert (picture(second) != fresh).any()
    np.testing.assert_array_equal(picture(first), fresh)
    png._frame.cache_clear()
    np.testing.assert_array_equal(picture(first), fresh)


@given(st.lists(st.floats(-1e100, 1e100), min_size=1, max_size=3))
def test_an_axis_holds_its_values(values):
    axis = number_axis("", values)
    assert 2 <= len(axis.ticks) <= 9
    assert all(-1e-3 <= axis.share(value) <= 1 + 1e-3 for value in values)

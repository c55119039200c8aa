"""A kind of term is its own class and the place that fits it: nothing else need know of it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import ALL_ROWS, config_for, customers, evaluate, table_for, terms_of

from logitlab.data import problem
from logitlab.data.terms import fit_terms
from logitlab.model import encoder
from logitlab.model.encoder import Encoder
from logitlab.model.predictor import Predictor
from logitlab.model.stored import MODEL_JSON
from logitlab.model.terms.number import Number
from logitlab.model.terms.term import Coefficient, Term
from logitlab.reporting.pictures import pictures_of
from logitlab.reporting.report import report_html


@dataclass(frozen=True)
class Step(Term):
    kind = "step in a test"
    line: Number
    at: float

    @property
    def inputs(self):
        return (self.line,)

    @property
    def width(self):
        return 1

    @property
    def knots(self):
        return self.at - 1, self.at + 1

    def encode(self, rows):
        return 1.0 * (self.line.filled(rows) > self.at)[None]

    def coefficients(self):
        product = ((self.line.column, "step"),)
        return [Coefficient(f"{self.name} > {self.at:g}", product, {product: 1.0}, self.name)]


def test_a_new_kind_trains_is_stored_explains_and_is_reported(monkeypatch):
    def with_step(*arguments):
        usual = fit_terms(*arguments)
        return Encoder((*usual.terms, Step(usual.inputs["age"], 50)))

    monkeypatch.setattr(problem, "fit_terms", with_step)
    frame = customers().dropna()[["age", "spend", "y"]]
    trained = evaluate(*ALL_ROWS, data=frame)
    design = sm.add_constant(frame[["age", "spend"]].assign(step=1.0 * (frame.age > 50)))
    theirs = sm.Logit(frame.y == "yes", design).fit(disp=0)
    ours = terms_of(trained).loc[["intercept", "age", "spend", "age > 50"]]
    np.testing.assert_allclose(ours.coefficient, theirs.params, rtol=1e-6)
    np.testing.assert_allclose(ours.std_error, theirs.bse, rtol=1e-5)
    model = MODEL_JSON.read(trained.files["model.json"])
    scored = Predictor(model).predict(frame, explain=True)
    np.testing.assert_allclose(scored.probability_yes, theirs.predict())
    assert set(scored.reason_1) == {"age", "spend"}
    assert b"<figcaption>age<" in report_html(trained.results, model, "name", "f" * 32)
    (age,) = (one for one in pictures_of(model, trained.results) if one.name == "age")
    assert {49, 51} <= set(age.curve.series[-1].x)


@pytest.mark.parametrize("rows", [1, 7, 299, 300])
def test_encoding_in_blocks_changes_nothing(rows):
    overrides = ("features=piecewise", "features.interactions=[[age,plan],[region,plan]]")
    table = table_for(*overrides, data=customers())
    terms = fit_terms(table, table.observations, config_for(*overrides))
    whole = terms.encode(table.values)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(encoder, "_BLOCK_CELLS", 0)
        patch.setattr(encoder, "_FEWEST_BLOCK_ROWS", rows)
        in_blocks = terms.encode(table.values)
    np.testing.assert_array_equal(in_blocks.dense, whole.dense)
    np.testing.assert_array_equal(in_blocks.codes, whole.codes)


@pytest.mark.parametrize("other", ["b", "x"])
def test_a_wide_pair_is_held_as_codes_and_is_the_same_model(other, monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"a": rng.integers(0, 160 if other == "x" else 15, 3_000), "b": rng.integers(0, 14, 3_000)}
    )
    frame = frame.assign(x=rng.normal(size=3_000), y=rng.integers(0, 2, 3_000))
    overrides = (
        "dataset.categorical=[a,b]",
        "dataset.reference.a=3",
        f"features.interactions=[[{other},a]]",
    )
    coded = evaluate(*overrides, data=frame)
    assert coded.model.encoder.dense_width == 1
    assert evaluate(*overrides, "features=auto", data=frame).model.encoder.terms[-1].coded
    monkeypatch.setattr("logitlab.model.terms.pair._MOST_DENSE", 10**6)
    dense = evaluate(*overrides, data=frame)
    assert dense.model.encoder.dense_width > 150
    pd.testing.assert_frame_equal(terms_of(coded), terms_of(dense), atol=1e-6)
    assert coded.results.metrics["test/log_loss"] == pytest.approx(
        dense.results.metrics["test/log_loss"]
    )

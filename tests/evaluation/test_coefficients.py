import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import ALL_ROWS, customers, evaluate, from_file, r_data, real_file, terms_of
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.special import expit
from statsmodels.datasets import spector

from logitlab.model.predictor import Predictor


def test_a_binary_fit_equals_statsmodels():
    frame = customers().dropna().assign(y=lambda f: (f.y == "yes").astype(int))
    fitted = evaluate(
        *ALL_ROWS, "dataset.reference.region=eu", "features.interactions=[[age,plan]]", data=frame
    )
    theirs = smf.logit("y ~ spend + C(region, Treatment('EU')) + age * plan", frame).fit(disp=0)
    ours = terms_of(fitted).drop(["region=EU", "plan=basic"])
    ours = ours.loc[
        ["intercept", "region=APAC", "region=NA", "plan=plus", "spend", "age", "age × plan=plus"]
    ]
    columns = ["coefficient", "std_error", "z", "p_value", "ci_low", "ci_high"]
    expected = np.column_stack(
        [theirs.params, theirs.bse, theirs.tvalues, theirs.pvalues, theirs.conf_int()]
    )
    np.testing.assert_allclose(ours[columns], expected, rtol=1e-5)
    assert ours.odds_ratio_per_sd["spend"] == pytest.approx(
        np.exp(theirs.params["spend"] * frame.spend.std(ddof=0))
    )
    assert fitted.results.coefficients.statistics == pytest.approx(
        {
            "deviance": -2 * theirs.llf,
            "null_deviance": -2 * theirs.llnull,
            "aic": theirs.aic,
            "pseudo_r2": theirs.prsquared,
            "parameters": theirs.df_model,
            "events_per_parameter": frame.y.value_counts().min() / theirs.df_model,
        }
    )


def test_a_multinomial_fit_equals_statsmodels():
    frame = customers().dropna().drop(columns="y").rename(columns={"region": "y"})
    fitted = evaluate(*ALL_ROWS, "dataset.reference.y=EU", data=frame)
    coded = frame.assign(y=frame.y.map({"EU": 0, "APAC": 1, "NA": 2}))
    theirs = smf.mnlogit("y ~ plan + age + spend", coded).fit(disp=0)
    for position, name in enumerate(["APAC", "NA"]):
        ours = (
            terms_of(fitted)
            .groupby("class")
            .get_group(name)
            .loc[["intercept", "plan=plus", "age", "spend"]]
        )
        expected = np.column_stack(
            [t.iloc[:, position] for t in (theirs.params, theirs.bse, theirs.pvalues)]
        )
        np.testing.assert_allclose(
            ours[["coefficient", "std_error", "p_value"]], expected, rtol=1e-5
        )
    assert fitted.results.metrics["fit/aic"] == pytest.approx(theirs.aic)


def test_greenes_published_table():
    """Spector and Mazzeo's data, as in Greene's Econometric Analysis."""
    fitted = evaluate(*ALL_ROWS, data=spector.load_pandas().data.rename(columns={"GRADE": "y"}))
    terms = terms_of(fitted)
    assert list(terms.coefficient) == pytest.approx([-13.021, 2.826, 0.095, 2.379], abs=5e-4)
    assert list(terms.std_error) == pytest.approx([4.931, 1.263, 0.142, 1.065], abs=5e-4)
    assert fitted.results.metrics["fit/deviance"] == pytest.approx(2 * 12.890, abs=1e-3)


def test_the_published_table_of_credit_defaults():
    """Table 4.3 of An Introduction to Statistical Learning."""
    frame = r_data("ISLR", "Default").rename(columns={"default": "y"})
    terms = terms_of(evaluate(*ALL_ROWS, data=frame.assign(income=frame.income / 1000)))
    terms = terms.loc[["intercept", "balance", "income", "student=Yes"]]
    assert list(terms.coefficient) == pytest.approx([-10.8690, 0.0057, 0.0030, -0.6468], abs=1e-4)
    assert list(terms.std_error) == pytest.approx([0.4923, 0.0002, 0.0082, 0.2362], abs=1e-4)


def test_the_published_admissions_table():
    fitted = evaluate(
        *from_file(real_file("binary.csv"), "admit"), *ALL_ROWS, "dataset.categorical=[rank]"
    )
    terms = terms_of(fitted).drop("rank=1")
    assert list(terms.coefficient) == pytest.approx(
        [-3.989979, 0.002264, 0.804038, -0.675443, -1.340204, -1.551464], abs=1e-6
    )
    assert list(terms.std_error) == pytest.approx(
        [1.139951, 0.001094, 0.331819, 0.316490, 0.345306, 0.417832], abs=1e-5
    )
    metrics = fitted.results.metrics
    assert (metrics["fit/deviance"], metrics["fit/aic"]) == pytest.approx(
        (458.52, 470.52), abs=0.005
    )
    assert "Nothing was held out" in fitted.results.warnings[0]


@pytest.mark.parametrize(
    "more",
    [
        "seed=0",
        "balance=both",
        "model=multinomial",
        "features=piecewise",
        "features.interactions=[[age,spend],[plan,age],[region,plan]]",
    ],
)
def test_a_reader_can_recompute_every_probability(more):
    frame = customers()
    frame.loc[::7, "age"] = np.nan
    fitted = evaluate(more, data=frame)
    terms = terms_of(fitted)
    filled = frame.fillna({"age": float(terms.blank_becomes["age"])})

    def factor(text):
        if piece := re.fullmatch(r"(\w+) clipped to \[(.+), (.+)\]", text):
            return filled[piece[1]].clip(float(piece[2]), float(piece[3]))
        column, _, level = text.partition("=")
        if level == "(blank)":
            return frame[column].isna()
        return filled[column] == level if level else filled.assign(intercept=1)[column]

    log_odds = sum(
        c * np.prod([factor(f) for f in term.split(" × ")], axis=0)
        for term, c in terms.coefficient.items()
    )
    np.testing.assert_allclose(
        expit(log_odds), Predictor(fitted.model).predict(frame).probability_yes, atol=1e-6
    )


@pytest.mark.parametrize(
    ("overrides", "kind"),
    [
        ("optimizer=newton model.l2=0", "Wald"),
        ("optimizer=newton", "approximate"),
        ("optimizer=adam", "approximate"),
        ("optimizer=newton model.l1=0.01", ""),
        ("optimizer=newton model.l2=0 balance=weights", ""),
        ("optimizer=newton model.l2=0 trainer.max_epochs=1", ""),
        ("optimizer=sgd model.l2=0 trainer.max_epochs=3", ""),
    ],
)
def test_only_justified_statistics_are_given(overrides, kind):
    fitted = evaluate("dataset=pima", "dataset.zero_is_blank=[]", *overrides.split())
    terms = terms_of(fitted)
    assert set(terms.interval) == {kind}
    assert set(terms.ci_low.notna()) == {bool(kind)}
    assert set(terms.p_value.notna()) == {kind == "Wald"} == {"fit/aic" in fitted.results.metrics}


def test_l1_gives_exact_zeros():
    coefficients = terms_of(
        evaluate("dataset=pima", "optimizer=newton", "model.l1=0.05")
    ).coefficient
    assert coefficients["SkinThickness"] == 0 < coefficients["Glucose"]


@pytest.mark.parametrize("optimizer", ["newton", "adam"])
def test_separation_is_named_and_gets_no_interval_or_gap(optimizer):
    frame = customers().assign(x=lambda f: ((f.y == "yes") & (f.spend < 900)).astype(int))
    fitted = evaluate(*ALL_ROWS, f"optimizer={optimizer}", data=frame)
    results, terms = fitted.results, terms_of(fitted)
    assert "predicted perfectly by x." in results.warnings[-1]
    assert results.convergence.startswith("No optimum exists")
    assert "optimality_gap" not in results.metrics
    assert pd.isna(terms.ci_low["x"])
    assert pd.notna(terms.ci_low["age"]) == (optimizer == "newton")


@given(st.integers(0, 9999), st.sampled_from([2, 8, 40]), st.sampled_from([25, 300]))
def test_separation_agrees_with_linear_programming(seed, strength, rows):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "a": rng.normal(size=rows),
            "b": rng.normal(size=rows),
            "c": rng.choice(list("pqr"), rows, p=[0.8, 0.15, 0.05]),
        }
    )
    frame["y"] = rng.logistic(size=rows) < strength * frame.a
    design = (
        pd.get_dummies(frame.drop(columns="y"), dtype=float).to_numpy()
        * np.where(frame.y, 1, -1)[:, None]
    )
    separable = -linprog(-design.sum(axis=0), -design, np.zeros(rows), bounds=(-1, 1)).fun > 1e-7
    verdict = evaluate(*ALL_ROWS, "dataset.min_level_rows=1", data=frame).results.convergence
    assert verdict.startswith("No optimum exists" if separable else "Converged")


@pytest.mark.parametrize("penalty", ["0", "auto"])
def test_redundant_terms_are_named(penalty):
    day = np.arange(300) % 7
    frame = customers().assign(
        sat=(day == 5) * 1, sun=(day == 6) * 1, weekend=(day > 4) * 1, year=2015
    )
    fitted = evaluate(*ALL_ROWS, f"model.l2={penalty}", data=frame)
    terms = terms_of(fitted)
    assert fitted.results.notes[-1].endswith("other terms: weekend.")
    assert fitted.model.columns[-1].kind == "constant"
    assert np.isfinite(Predictor(fitted.model).predict(frame).probability_yes).all()
    if penalty == "0":
        without = terms_of(evaluate(*ALL_ROWS, "dataset.drop=[weekend]", data=frame))
        columns = ["coefficient", "std_error"]
        np.testing.assert_allclose(terms.drop("weekend")[columns], without[columns], atol=1e-6)
        assert terms.coefficient["weekend"] == 0


def test_pieces_learn_a_curve_that_a_line_cannot():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=2000)}).assign(
        y=lambda f: rng.logistic(size=2000) < 3 * f.x**2 - 3
    )
    line, curve = (
        evaluate(f"features={kind}", data=frame).results.metrics["test/roc_auc"]
        for kind in ("linear", "piecewise")
    )
    assert line < 0.6 < 0.85 < curve

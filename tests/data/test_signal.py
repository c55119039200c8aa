"""A column keeps its signal, with no setting."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import ALL_ROWS, evaluate, outcome, predictor_for, r_data, terms_of
from hypothesis import given, settings
from hypothesis import strategies as st

from logitlab.data.extremes import find_extremes
from logitlab.model.predictor import Predictor
from logitlab.model.terms.number import without_extremes

SHAPES = {
    "normal": lambda rng, rows: rng.normal(170, 9, rows).round(),
    "uniform": lambda rng, rows: rng.integers(18, 90, rows).astype(float),
    "skewed": lambda rng, rows: rng.lognormal(10, 0.5, rows).round(),
    "scale of five": lambda rng, rows: rng.integers(1, 6, rows).astype(float),
}


def driven_by(values, rng):
    standard = (values - values.mean()) / values.std()
    return pd.DataFrame(
        {"v": values, "x": rng.normal(size=len(values)), "y": outcome(rng, 2 * standard)}
    )


def auc(*overrides, data):
    return evaluate(*overrides, data=data).results.metrics["test/roc_auc"]


@settings(max_examples=20)
@given(
    st.integers(0, 999),
    st.sampled_from(list(SHAPES)),
    st.floats(1e3, 1e90),
    st.sampled_from([1, -1]),
    st.integers(0, 499),
)
def test_one_wild_cell_moves_no_other_rows_risk_by_much(seed, shape, size, sign, row):
    rng = np.random.default_rng(seed)
    clean = driven_by(SHAPES[shape](rng, 500), rng)
    spoilt = clean.copy()
    spoilt.loc[row, "v"] = sign * size * clean.v.max()
    others = clean.drop(row)
    before, after = (predictor_for(data=f).predict(others).probability_1 for f in (clean, spoilt))
    assert np.abs(before - after).max() < 0.06


@pytest.mark.parametrize(
    ("shape", "code", "share"),
    [
        ("uniform", -999, 0.05),
        ("uniform", 999, 0.3),
        ("uniform", -32768, 0.2),
        ("normal", 9999.9, 0.02),
        ("skewed", -9999, 0.1),
        ("skewed", 99_999_999, 0.004),
        ("scale of five", 98, 0.1),
        ("scale of five", -9, 0.1),
    ],
)
def test_a_code_for_missing_is_read_as_missing_and_named(shape, code, share):
    rng = np.random.default_rng(0)
    frame = driven_by(SHAPES[shape](rng, 1000), rng)
    gone = rng.random(1000) < share
    coded, empty = (frame.assign(v=frame.v.mask(gone, value)) for value in (code, np.nan))
    trained = evaluate(data=coded)
    assert any(f"v ({code}; {gone.sum()} rows)" in note for note in trained.results.notes)
    np.testing.assert_allclose(trained.model.weights, evaluate(data=empty).model.weights)
    kept = evaluate("dataset.extremes=keep", data=coded)
    assert not any("Wild" in note for note in kept.results.notes)


@pytest.mark.parametrize("rows", [60, 600, 20_000])
def test_honest_heavy_tails_are_left_alone(rows):
    rng = np.random.default_rng(0)
    tails = [
        lambda: rng.lognormal(0, 3, rows),
        lambda: rng.pareto(1, rows),
        lambda: rng.standard_cauchy(rows),
        lambda: rng.pareto(1.5, rows).round() * (rng.random(rows) < 0.3),
        lambda: rng.choice([0, 0.1, 10, 1000], rows),
    ]

    assert all(np.mean([is_wild(tail()).any() for _ in range(100)]) <= 0.02 for tail in tails)


def test_one_far_row_that_is_kept_hides_no_optimum():
    rng = np.random.default_rng(0)
    frame = driven_by(SHAPES["normal"](rng, 800), rng)
    far = frame.y.argmax()
    theirs = sm.Logit(frame.y.drop(far), sm.add_constant(frame[["v", "x"]].drop(far))).fit(disp=0)
    frame.loc[far, "v"] = 1e9  # so surely an event that it says nothing of the slope
    terms = terms_of(evaluate(*ALL_ROWS, "dataset.extremes=keep", data=frame))
    np.testing.assert_allclose(terms.coefficient, theirs.params, rtol=1e-5)
    np.testing.assert_allclose(terms.std_error, theirs.bse, rtol=1e-4)


@pytest.fixture
def telling():
    rng = np.random.default_rng(0)
    gone = rng.random(1000) < 0.3
    values = np.where(gone, np.nan, rng.normal(35, 6, 1000))
    return pd.DataFrame({"v": values, "x": rng.normal(size=1000), "y": outcome(rng, 4 * gone - 2)})


def test_being_missing_is_a_term_and_makes_no_spike(telling):
    assert auc(data=telling) > 0.8
    grid = pd.DataFrame({"v": np.linspace(25, 45, 201), "x": 0})
    risks = predictor_for("features=piecewise", data=telling).predict(grid).probability_1
    assert np.ptp(risks[70:130]) < 0.05  # around the median


def test_being_missing_is_no_term_where_it_would_separate_an_unpenalised_fit(telling):
    telling.loc[telling.v.isna(), "y"] = 1
    assert evaluate(*ALL_ROWS, data=telling).results.convergence.startswith("Converged")
    assert terms_of(evaluate(data=telling)).odds_ratio["v=(blank)"] > 50


@pytest.mark.parametrize("tick", [1, "x", "Yes", True])
def test_a_tick_box_equals_zeros_and_ones(telling, tick):
    ticked = telling.v.isna()
    digits = telling.assign(v=ticked * 1)
    boxes = telling.assign(v=pd.Series(tick, telling.index, object).where(ticked))
    model = predictor_for("dataset.missing=drop", data=boxes)
    expected = predictor_for(data=digits).predict(digits).probability_1
    for rows in (boxes, digits):
        scored = model.predict(rows)
        np.testing.assert_allclose(scored.probability_1, expected)
        assert not scored.attrs["notes"]


@pytest.mark.parametrize("penalty", ["model.l1=0.03 model.l2=0", "model.l2=auto", "optimizer=adam"])
def test_a_two_valued_column_gives_one_model_however_it_is_spelt(penalty):
    births = r_data("MASS", "birthwt").rename(columns={"low": "y"}).drop(columns="bwt")
    births.loc[::12, "ht"] = np.nan
    found = []
    for spelling in ({0: 0, 1: 1}, {0: "no", 1: "yes"}, {0: 2, 1: 1}, {0: "well", 1: "ill"}):
        frame = births.assign(ht=births.ht.map(spelling))
        trained = evaluate("split.val=0", "split.test=0", *penalty.split(), data=frame)
        found.append(Predictor(trained.model).predict(frame).probability_1)
    assert np.ptp(found, axis=0).max() < 1e-8
    step = terms_of(evaluate(data=births)).loc["ht"]
    assert step.odds_ratio_per_sd == step.odds_ratio > 1


@pytest.mark.parametrize("unit", [1, 1000, 1e-3])
def test_the_difference_of_near_duplicates_is_kept(unit):
    rng = np.random.default_rng(0)
    start, length = 1.7e9 + rng.integers(0, 3e7, 2000), rng.integers(10, 600, 2000)
    frame = pd.DataFrame({"start": start * unit, "end": (start + length) * unit})
    frame["y"] = outcome(rng, (length - 300) / 100)
    theirs = sm.Logit(frame.y, sm.add_constant(np.c_[(start - 1.7e9) / 1e7, length])).fit(disp=0)
    trained = evaluate(*ALL_ROWS, data=frame)
    found = terms_of(trained).loc["end", ["coefficient", "std_error"]].to_numpy(float) * unit
    np.testing.assert_allclose(found, [theirs.params["x2"], theirs.bse["x2"]], rtol=1e-5)
    assert trained.results.metrics["fit/deviance"] == pytest.approx(-2 * theirs.llf)
    assert auc(data=frame.assign(end=frame.end.mask(rng.random(2000) < 0.05))) > 0.8


@pytest.mark.parametrize("noise", [0, 1e-5, 1e-3])
def test_removing_a_redundant_term_never_moves_a_logit(noise):
    rng = np.random.default_rng(0)
    a, b, rest = rng.normal(size=(3, 600))
    frame = pd.DataFrame(
        {"a": a, "b": b, "total": a + b + noise * rest, "y": outcome(rng, a + rest)}
    )
    trained = evaluate(*ALL_ROWS, data=frame)
    assert (terms_of(trained).note["total"] == "redundant") == (noise == 0)
    metrics = trained.results.metrics
    assert 1200 * metrics["train/log_loss"] == pytest.approx(metrics["fit/deviance"])


def test_a_column_that_varies_only_by_rounding_is_constant(telling):
    a = np.random.default_rng(0).random(1000)
    model = evaluate(*ALL_ROWS, data=telling.assign(v=0.1 + a + 0.9 - a)).model
    assert model.columns[0].kind == "constant"


def test_levels_that_cover_the_same_rows_give_one_term_their_joint_effect():
    telco = r_data("modeldata", "wa_churn").rename(columns={"churn": "y"})
    trained = evaluate(data=telco)
    terms = terms_of(trained)
    assert terms.odds_ratio_high["internet_service=No"] < 1
    twins = terms[terms.level == "No internet service"]
    assert (len(twins), set(twins.note), set(twins.coefficient)) == (6, {"redundant"}, {0})
    results = trained.results
    assert results.metrics["val/log_loss"] == pytest.approx(results.training.curves["val/loss"][-1])


def test_many_filled_values_give_no_p_values():
    pima = r_data("MASS", "Pima.tr2").rename(columns={"type": "y"})
    filled = evaluate(*ALL_ROWS, data=pima)
    terms = terms_of(filled)
    assert (set(terms.interval), terms.p_value.count()) == ({"approximate"}, 0)
    assert "dataset.missing=drop" in filled.results.notes[-1]
    complete = terms_of(evaluate(*ALL_ROWS, "dataset.missing=drop", data=pima))
    assert set(complete.interval) == {"Wald"}


def is_wild(values):
    found = find_extremes(np.sort(values))
    return np.isnan(without_extremes(values, found.bounds, found.codes))


@pytest.mark.parametrize(
    ("honest", "odd"),
    [
        (range(1, 6), [66, 77, 88, 99]),
        (range(1, 6), [-9, -8]),
        (range(18, 90), range(995, 1000)),
        (range(18, 90), [-77, -88, -99]),
        (range(18, 90), range(1940, 2000)),
        ([9, 19, 29, 99], []),
        ([99, 199, 299, 999], []),
        ([0, 5, 10] * 200 + list(range(8000, 8022)), []),
    ],
)
def test_which_values_are_wild(honest, odd):
    values = np.r_[np.resize(honest, 930), np.resize(odd, 70) if len(odd) else []].astype(float)
    np.testing.assert_array_equal(is_wild(values), np.isin(values, odd))


def test_a_near_duplicate_with_gaps_does_not_cost_its_full_twin():
    rng = np.random.default_rng(0)
    frame = driven_by(rng.normal(80, 12, 1500), rng)
    both = frame.assign(lb=(frame.v * 2.2046).round(1), v=frame.v.mask(rng.random(1500) < 0.4))
    assert auc(data=both) == pytest.approx(auc(data=frame), abs=0.01)


def test_one_stray_gap_makes_no_tick_box_of_a_constant(telling):
    model = evaluate(*ALL_ROWS, data=telling.assign(v=[None] + [2024] * 999)).model
    assert model.columns[0].kind == "constant"

"""Telling new rows from the training rows, and asking only for the columns in use."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import command, customers, evaluate, outcome, predictor_for, subscribers
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2, chi2_contingency

from logitlab.model import drift, predictor
from logitlab.model.distribution import distribution_of
from logitlab.model.predictor import Predictor
from logitlab.tracking.serving import signature_of


@pytest.fixture(scope="module", params=["linear", "auto"])
def fitted(request):
    return predictor_for(f"features={request.param}", data=subscribers(2_000))


def drift_lines(model, rows):
    notes = model.predict(rows).attrs["notes"]
    return [line for line in notes if line.startswith(("Drift", "The mean"))]


def test_shifted_columns_are_named_with_the_move_in_risk(fitted):
    rows = subscribers(400, seed=1)
    rows = rows.assign(age=rows.age + 20, income=rows.income / 12)
    columns, risk = drift_lines(fitted, rows)
    assert "age (PSI" in columns and "income (PSI" in columns and columns.count("PSI") == 2
    assert f"is {fitted.predict_proba(rows)[:, 1].mean():.1%}; in training" in risk


@pytest.mark.parametrize("change", [{"plan": "pro"}, {"age": np.nan}, {"channels": "3"}])
def test_levels_missing_values_and_choices_drift_too(fitted, change):
    assert next(iter(change)) in drift_lines(fitted, subscribers(200, seed=1).assign(**change))[0]


def test_fresh_rows_are_quiet_at_any_size_and_in_any_month(fitted):
    pool = subscribers(12_000, seed=1)
    for name in ("signup", "login", "seen"):
        pool[name] += pd.Timedelta(days=700)
    for size, times in [(1, 3), (20, 30), (100, 30), (12_000, 1)]:
        assert not any(drift_lines(fitted, pool[n * size : (n + 1) * size]) for n in range(times))
    assert not drift_lines(fitted, pool[pool.seen.dt.month == 12])


def test_a_small_training_set_is_allowed_its_own_noise():
    new = customers(20_000, seed=99)
    assert not any(drift_lines(predictor_for(data=customers(60, seed)), new) for seed in range(8))


def test_new_subjects_are_quiet_although_their_rows_repeat():
    def visits(seed):
        return (
            customers(80, seed)
            .drop(columns="id")
            .rename_axis("patient")
            .loc[np.arange(80).repeat(15)]
            .reset_index()
        )

    model = predictor_for("split.group=patient", data=visits(0))
    assert not any(drift_lines(model, visits(seed)) for seed in range(1, 8))
    assert drift_lines(model, visits(1).assign(age=99))


def test_chunks_add_up(fitted, monkeypatch):
    rows = subscribers(300, seed=1).assign(age=30)
    whole = drift_lines(fitted, rows)
    monkeypatch.setattr(predictor, "_CHUNK_CELLS", 2_000)
    assert drift_lines(fitted, rows) == whole != []


def test_the_statistics_are_the_textbooks():
    old, new = np.array([50_000, 30_000, 20_000]), np.array([20_000, 30_000, 50_000])
    assert drift.stability_index(old, new) == pytest.approx(0.6 * np.log(2.5), rel=1e-3)
    theirs = chi2_contingency([old, new], lambda_="log-likelihood").statistic
    assert drift._deviance(np.array([old, new])) == pytest.approx((theirs, 3))
    for degrees in (1, 5, 20):
        assert 1 < drift._chi_squared_limit(degrees, 1e-4) / chi2.isf(1e-4, degrees) < 1.8


@given(st.lists(st.integers(-(10**6), 10**6), min_size=1, max_size=300), st.integers(-6, 6))
def test_a_distribution_counts_every_row_and_holds_no_value(whole, exponent):
    values = np.array([*whole, *whole[:1] * 20, np.nan]) * 10.0**exponent
    found = distribution_of(values)
    assert (sum(found.rows), found.rows[-1]) == (len(values), 1)
    assert min(found.rows[:-1]) > 0
    assert not set(found.edges) & set(values)


def test_the_stored_model_has_no_rows_extreme():
    rng = np.random.default_rng(0)
    pay = rng.lognormal(10, 1, 1_000).round(2)
    stored = evaluate(
        "experiment=auto",
        data=pd.DataFrame({"pay": pay, "y": outcome(rng, np.sin(np.log(pay) * 3))}),
    ).files
    numbers = set()
    for name in ("model.json", "results.json"):
        json.loads(stored[name], parse_float=lambda text: numbers.add(float(text)))
    assert not numbers & set(pay)


def test_the_commands_say_so(tmp_path):
    predictor_for(data=customers(600)).save("model.json")
    rows = customers(300, seed=1)
    rows.to_csv("fresh.csv", index=False)
    rows.assign(age=rows.age + 20).to_csv("older.csv", index=False)
    assert "Drift" not in command("predict", "model.json", "fresh.csv").stderr
    assert "age (PSI" in command("predict", "model.json", "older.csv").stderr
    assert "age (PSI" in command("evaluate", "model.json", "older.csv").stdout


def test_a_column_that_the_lasso_dropped_is_not_asked_for():
    frame = customers(600)
    trained = evaluate("model.l1=0.03", data=frame)
    model, needed = Predictor(trained.model), ["age", "spend", "plan"]
    assert trained.model.pruned.sources == needed
    np.testing.assert_array_equal(model.predict_proba(frame[needed]), model.predict_proba(frame))
    assert signature_of(trained.model).inputs.required_input_names() == needed
    assert model.predict([[50, 100, "plus"]]).shape[0] == 1


@pytest.mark.parametrize("rows, cities", [(2_000, 300), (1_000, 200), (3_000, 100), (200, 12)])
def test_many_rare_levels_are_no_drift(rows, cities):
    def table(seed):
        city = np.random.default_rng(seed).integers(0, cities, rows)
        return customers(rows, seed + 50).assign(city=[f"c{n}" for n in city])

    model = predictor_for(data=table(0))
    assert not any(drift_lines(model, table(seed)) for seed in range(1, 6))


@pytest.mark.parametrize("column, level", [("region", "EU"), ("plan", "basic")])
def test_a_renamed_level_is_drift(column, level):
    model, rows = predictor_for(data=customers(600)), customers(300, seed=1)
    assert column in drift_lines(model, rows.replace({level: "new name"}))[0]


def test_rows_that_training_would_have_dropped_are_no_drift():
    model = predictor_for("dataset.missing=drop", data=subscribers(2_000))
    assert not drift_lines(model, subscribers(2_000, seed=1))

import numpy as np
import pandas as pd
import pytest
from helpers import customers, evaluate, problem_for, scored_test_rows, table_for
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit

from logitlab import LogitlabError
from logitlab.base import limits
from logitlab.data.balance import balanced
from logitlab.data.stratified import stratified_sample
from logitlab.model.predictor import Predictor

BALANCES = ["weights", "oversample", "undersample", "both"]


def test_the_split_is_stratified_60_20_20():
    problem = problem_for("dataset=iris")
    parts = [problem.final.train, problem.final.val, problem.test]
    assert [np.bincount(part.labels).tolist() for part in parts] == [[30] * 3, [10] * 3, [10] * 3]


@given(st.lists(st.integers(1, 30), min_size=2, max_size=5), st.integers(0, 99))
def test_every_row_is_used_once_and_every_class_trains(sizes, seed):
    labels = np.repeat(np.arange(len(sizes) + 1), [20, *sizes])
    frame = pd.DataFrame({"x": np.sin(np.arange(len(labels))), "y": labels})
    problem = problem_for(f"split.seed={seed}", data=frame)
    rows = np.concatenate([problem.final.train.rows, problem.final.val.rows, problem.test.rows])
    assert sorted(rows) == list(range(len(frame)))
    assert set(problem.final.train.labels) == set(labels)


def test_held_out_values_change_nothing_that_is_fitted():
    frame = customers()
    problem = problem_for(data=frame)
    held = np.concatenate([problem.final.val.rows, problem.test.rows])
    changed = frame.copy()
    changed.loc[held, ["age", "spend", "region"]] = [999, np.nan, "MARS"]
    first, second = (
        evaluate("features=piecewise", "balance=both", data=f).model for f in (frame, changed)
    )
    assert (first.terms, first.intercepts) == (second.terms, second.intercepts)


@pytest.mark.parametrize("balance", BALANCES[1:])
def test_resampling_happens_after_the_split_and_keeps_labels_with_their_rows(balance):
    overrides = ("dataset=churn_simulated", f"balance={balance}")
    problem, table = problem_for(*overrides), table_for(*overrides)
    fitted = balanced(problem.final, balance, 0).train
    assert len(set(np.bincount(fitted.labels))) == 1
    assert set(fitted.rows) <= set(problem.final.train.rows)
    np.testing.assert_array_equal(
        problem.test.rows, problem_for("dataset=churn_simulated").test.rows
    )
    np.testing.assert_array_equal(fitted.labels, table.labels[fitted.rows])
    # Scaled once, by the training rows before they were resampled.
    age = table.features.age.to_numpy()
    train = age[problem.final.train.rows]
    np.testing.assert_allclose(
        fitted.design.dense[:, problem.final.encoder.places["age"][0] - 1],
        (age[fitted.rows] - train.mean()) / train.std(),
    )


@pytest.mark.parametrize("balance", BALANCES)
def test_balancing_moves_the_threshold_and_keeps_probabilities_calibrated(balance):
    rng = np.random.default_rng(0)
    frame = (
        pd.DataFrame(rng.normal(size=(5000, 20)))
        .add_prefix("x")
        .assign(y=np.arange(5000) % 20 == 0)
    )
    fitted = evaluate(f"balance={balance}", data=frame)
    assert np.exp(scored_test_rows(fitted).log_probabilities[1]).mean() == pytest.approx(
        0.05, abs=0.005
    )
    assert 0.3 < scored_test_rows(fitted).predicted.mean() < 0.7


def test_balancing_many_classes():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], [3000, 300, 150])
    frame = pd.DataFrame({"x": rng.normal(labels), "y": labels})
    fitted = evaluate("balance=weights", data=frame)
    np.testing.assert_allclose(
        np.exp(scored_test_rows(fitted).log_probabilities).mean(axis=1),
        np.bincount(labels) / 3450,
        atol=0.015,
    )
    assert min(fitted.results.assessment.by_class["recall"]) > 0.2


def test_oversampled_noise_cross_validates_to_chance():
    rng = np.random.default_rng(0)

    def auc():
        frame = (
            pd.DataFrame(rng.normal(size=(200, 500)))
            .add_prefix("x")
            .assign(y=rng.random(200) < 0.3)
        )
        return evaluate(
            "balance=oversample", "split.folds=5", "optimizer=newton", data=frame
        ).results.metrics["cv/roc_auc"]

    # One table's AUC has a standard deviation near 0.07; a leak would give over 0.9.
    assert np.mean([auc() for _ in range(6)]) == pytest.approx(0.5, abs=0.08)


def test_a_large_offset_changes_no_prediction():
    frame = customers()
    moved = frame.assign(age=frame.age + 1.7e9)
    probabilities = [
        Predictor(evaluate(data=f).model).predict(f).probability_yes for f in (frame, moved)
    ]
    np.testing.assert_allclose(*probabilities, atol=1e-6)


def test_groups_stay_on_one_side():
    frame = customers().assign(clinic=np.arange(300) % 40)
    problem = problem_for("split.group=clinic", "split.folds=4", data=frame)
    assert "clinic" not in problem.final.encoder.inputs
    for train, held in [
        (problem.final.train, problem.test),
        *((f.train, f.val) for f in problem.folds()),
    ]:
        assert not set(frame.clinic[train.rows]) & set(frame.clinic[held.rows])


def test_time_tests_on_the_latest_rows():
    days = np.random.default_rng(0).integers(0, 60, 300)
    frame = customers().assign(
        day=(pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")).strftime("%d.%m.%Y")
    )
    problem = problem_for("split.time=day", "split.folds=3", data=frame)
    for train, held in [
        (problem.final.train, problem.test),
        *((f.train, f.val) for f in problem.folds()),
    ]:
        assert days[train.rows].max() < days[held.rows].min()


def test_each_fold_fits_its_own_encoder():
    frame = customers()
    problem = problem_for("split.folds=3", data=frame)
    assert sorted(np.concatenate([fold.val.rows for fold in problem.folds()])) == list(
        problem.final.train.rows
    )
    for fold in problem.folds():
        assert fold.encoder.inputs["spend"].center == pytest.approx(
            frame.spend[fold.train.rows].mean()
        )


def test_rare_levels_are_pooled_and_levels_stay_codes():
    frame = customers(1000).assign(city=["a"] * 600 + ["b"] * 390 + list("cdefghijkl"))
    fold = problem_for(data=frame).final
    assert fold.encoder.inputs["city"].levels == ("a", "b", "(other)")
    assert (fold.train.design.dense.shape, fold.train.design.codes.shape) == ((600, 4), (2, 600))


def test_too_many_encoded_columns_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "ENCODED_COLUMNS", 6)
    with pytest.raises(LogitlabError, match="has 7 columns, and the limit is 6. Drop 'region'"):
        problem_for(data=customers())


@given(
    st.lists(st.integers(2, 40), min_size=2, max_size=8), st.floats(0, 1), st.integers(0, 2**32 - 1)
)
@settings(max_examples=400)
def test_a_seed_holds_out_the_rows_that_scikit_learn_does(sizes, share, seed):
    labels = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    count = 1 + round(share * (len(labels) - len(sizes) - 1))
    kind = StratifiedShuffleSplit if count >= len(sizes) else ShuffleSplit
    _, theirs = next(kind(1, test_size=count, random_state=seed).split(labels, labels))
    ours = stratified_sample(labels, count, seed)
    emptied = (np.bincount(labels[theirs], minlength=len(sizes)) == sizes).sum()
    assert set(ours) <= set(theirs) and len(ours) == count - emptied

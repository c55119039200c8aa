import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from helpers import plan
from hypothesis import given
from hypothesis import strategies as st
from sklearn import datasets, linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import logitlab
from logitlab import LogisticRegression
from logitlab.solver import diagonal, newton
from logitlab.training.descent import descend

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def make(kind, seed, classes):
    rng = np.random.default_rng(seed)
    X = rng.normal(size={"wide": (40, 150), "tall": (30_000, 12)}.get(kind, (400, 8)))
    if kind == "rare levels":
        X = np.hstack([X, np.eye(40)[rng.zipf(1.6, len(X)) % 40]])
    strength = 30 if kind == "nearly separable" else 0.7
    y = (
        strength * X @ rng.normal(size=(X.shape[1], classes)) + rng.gumbel(size=(len(X), classes))
    ).argmax(1)
    y[:classes] = range(classes)
    if kind == "collinear":
        X = np.column_stack([X, X[:, 0] + X[:, 1], X[:, 2] + 1e-7 * X[:, 3], np.ones(len(X))])
    if kind == "badly scaled":
        X = X * 10.0 ** np.arange(-3, 5) + 50
    return X, y


def optimality_error(model, X, y, l2, l1):
    """The conditions for a minimum, from their textbook form, in standardised units."""
    residuals = (model.predict_proba(X) - np.eye(len(model.classes_))[y])[:, -len(model.coef_) :]
    slope = residuals.T @ (X - X.mean(0)) / len(y) + l2 * model.coef_
    error = np.where(
        model.coef_ == 0, (np.abs(slope) - l1).clip(0), slope + l1 * np.sign(model.coef_)
    )
    return max(np.abs(error / X.std(0).clip(1)).max(), np.abs(residuals.mean(0)).max())


@pytest.mark.parametrize("matrix_free", [False, True])
@given(
    st.sampled_from(
        ["plain", "collinear", "badly scaled", "nearly separable", "rare levels", "wide", "tall"]
    ),
    st.integers(0, 999),
    st.sampled_from([2, 4]),
    st.sampled_from([(1e-2, 0), (1e-5, 0), (0, 1e-2), (0, 1e-3), (1e-3, 1e-3)]),
)
def test_the_optimum_is_reached_on_hard_data(matrix_free, kind, seed, classes, penalties):
    X, y = make(kind, seed, classes)
    with pytest.MonkeyPatch.context() as patch:
        if matrix_free:
            patch.setattr(newton, "LARGEST_MATRIX", 0)
        model = LogisticRegression(*penalties, tol=1e-14).fit(X, y)
    assert optimality_error(model, X, y, *penalties) < 1e-6


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("ratio", [0, 0.5, 1])
def test_it_equals_scikit_learn(classes, ratio):
    X, y = make("plain", 0, classes)
    weights = np.random.default_rng(0).integers(1, 4, len(y))
    strength = 1 / (0.03 * weights.sum())
    theirs = linear_model.LogisticRegression(
        alpha=1 / 0.03, l1_ratio=ratio, solver="saga", tol=1e-11, max_iter=10_000, random_state=0
    )
    theirs.fit(X, y, weights)
    ours = LogisticRegression(l2=strength * (1 - ratio), l1=strength * ratio).fit(X, y, weights)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    np.testing.assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


def test_sparse_dense_and_shifted_input_agree():
    X = scipy.sparse.random(20_000, 60, 0.04, "csr", rng=0)
    y = X @ np.linspace(-3, 3, 60) > np.random.default_rng(0).logistic(size=20_000)
    sparse, dense, shifted = (
        LogisticRegression(tol=1e-13).fit(x, y) for x in (X, X.toarray(), X.toarray() + 1.7e9)
    )
    np.testing.assert_allclose(sparse.coef_, dense.coef_, atol=1e-5)
    np.testing.assert_allclose(shifted.coef_, dense.coef_, atol=1e-4)


def test_separable_data_without_a_penalty_warns():
    with pytest.warns(ConvergenceWarning, match="separable"):
        LogisticRegression(l2=0).fit([[0], [1], [2], [3]], [0, 0, 1, 1])


@parametrize_with_checks([LogisticRegression()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "wrong", [{"l2": -1}, {"l2": "big"}, {"l1": np.nan}, {"tol": 0}, {"max_iter": 0}, {"device": 3}]
)
def test_a_bad_parameter_is_named(wrong):
    with pytest.raises((ValueError, TypeError), match=next(iter(wrong))):
        LogisticRegression(**wrong).fit([[0], [1], [2]], [0, 1, 0])


def test_in_a_pipeline_and_a_grid_search():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    grid = {"logisticregression__l2": [0.002, 10]}
    search = GridSearchCV(make_pipeline(StandardScaler(), LogisticRegression()), grid).fit(
        pd.DataFrame(X), y
    )
    assert search.best_params_ == {"logisticregression__l2": 0.002}
    assert search.best_score_ > 0.97


def test_a_path_of_penalties_warm_starts_and_equals_cold_fits():
    configs = [
        t.config
        for t in plan("optimizer=newton", "model.l1=0.001,0.002,0.004,0.008", sweep=True).trials
    ]
    data = logitlab.DataModule(configs[0])
    warm = descend(configs, data)
    cold = [descend([config], data)[0] for config in configs]
    assert sum(fit.epoch for fit in warm) < sum(fit.epoch for fit in cold)
    for first, second in zip(warm, cold):
        np.testing.assert_allclose(first.weights, second.weights, atol=1e-6)


@pytest.mark.parametrize(
    ("scale", "others", "penalties"),
    [(1e3, 3_100, (0.0025, 0)), (1e5, 60, (0, 0.005)), (1e4, 0, (0, 0.005)), (1e3, 900, (0, 0.02))],
)
def test_the_small_difference_of_two_large_columns_is_found(scale, others, penalties):
    rng = np.random.default_rng(0)
    large, small = scale * rng.normal(size=400), rng.normal(size=400)
    rest = scipy.sparse.random_array((400, others + 1), density=0.02, rng=rng).toarray()
    X, y = np.column_stack([large, large + small, rest]), rng.logistic(size=400) < 2 * small
    model = LogisticRegression(*penalties).fit(
        scipy.sparse.csr_array(X) if others > 3_000 else X, y
    )
    # The two weights are equal and opposite, and so cost what one on `small` does, twice.
    l2, l1 = penalties
    plain = np.column_stack([small / (2 if l1 else 2**0.5), rest])
    assert model.objective_ <= LogisticRegression(l2, l1).fit(plain, y).objective_ + 1e-5
    assert model.n_iter_ < 40


@pytest.mark.parametrize("scale", [1e4, 1e5])
def test_a_fit_ends_where_rounding_hides_any_further_gain(scale):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        large, small = scale * rng.normal(size=400), rng.normal(size=400)
        X, y = np.column_stack([large, large + small]), rng.logistic(size=400) < 2 * small
        assert LogisticRegression(0, 0.005).fit(X, y).n_iter_ < 40


def test_a_warm_start_from_other_data_does_no_harm():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    warm = LogisticRegression(warm_start=True).fit(StandardScaler().fit_transform(X), y).fit(X, y)
    assert warm.objective_ == pytest.approx(LogisticRegression().fit(X, y).objective_)


@pytest.mark.parametrize("seed", range(4))
def test_thousands_of_equal_columns_are_as_good_as_one(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(200, 1))
    y = rng.logistic(size=200) < x[:, 0]
    many, one = (LogisticRegression(0, 0.01).fit(x.repeat(n, axis=1), y) for n in (3_200, 1))
    assert many.objective_ == pytest.approx(one.objective_, abs=1e-6)


@pytest.mark.parametrize("turned", [True, False])
def test_many_classes_on_alike_columns_need_few_passes(turned, monkeypatch):
    """Curves make such columns. The count guards the method, where a time would be noisy."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3_000, 4))
    X = np.hstack([x.clip(knot) for knot in np.linspace(-2, 2, 12)])
    y = (np.sin(2 * x) @ rng.normal(size=(4, 5)) + rng.gumbel(size=(3_000, 5))).argmax(1)
    exact = LogisticRegression(tol=1e-12).fit(X, y)
    monkeypatch.setattr(newton, "LARGEST_MATRIX", 0)
    if not turned:
        monkeypatch.setattr(diagonal, "_MOST_TURNED", 0)
    model = LogisticRegression(tol=1e-12, warm_start=True)
    model.coef_, model.intercept_ = np.full((5, 48), 0.01), np.zeros(5)  # no sum of zero
    model.fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), exact.predict_proba(X), atol=1e-5)
    assert model.objective_ == pytest.approx(exact.objective_, abs=1e-11)
    assert (model.n_iter_ <= 6) == turned  # of 20 steps each

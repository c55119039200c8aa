import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import linear_model

from logitlab import LogisticRegression, lasso_path

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
KINDS = [
    "wide",
    "correlated",
    "off centre",
    "copies",
    "near copies",
    "sparse",
    "by column",
    "rare events",
    "small",
]


def make(kind, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60, 400) if kind == "small" else (250, 2_400))
    if kind == "correlated":
        X = 0.3 * X + rng.normal(size=(len(X), 1))
    if kind == "copies":
        X[:, 1::2] = X[:, ::2]
    if kind == "near copies":
        X[:, 1:16:2] = X[:, :16:2] + 0.02 * X[:, 1:16:2]
    if kind in ("sparse", "by column"):
        X *= rng.random(X.shape) < 0.5 / (1 + np.arange(X.shape[1])) ** 0.5
    y = rng.logistic(size=len(X)) < X[:, :8] @ rng.normal(size=8) - 5 * (kind == "rare events")
    y[:2] = True, False
    if kind == "off centre":
        X = X * 10 ** rng.uniform(-1, 1, X.shape[1]) + 20
    wrap = {"sparse": scipy.sparse.csr_array, "by column": scipy.sparse.csc_matrix}.get(kind)
    return wrap(X) if wrap else X, y


def penalties(X, y, steps=12, share=0.02):
    return np.abs(X.T @ (y - y.mean())).max() / len(y) * np.geomspace(1, share, steps)


def objectives(X, y, l1s, l2, coefficients, intercepts):
    losses = np.logaddexp(0, np.where(y, -1, 1)[:, None] * (X @ coefficients.T + intercepts))
    sizes = l1s * np.abs(coefficients).sum(axis=1) + l2 / 2 * np.square(coefficients).sum(axis=1)
    return losses.mean(axis=0) + sizes


@settings(max_examples=24)
@given(st.sampled_from(KINDS), st.integers(0, 999), st.sampled_from([0, 0, 0.01]))
def test_each_step_is_within_a_millionth_of_the_optimum(kind, seed, l2):
    X, y = make(kind, seed)
    l1s = penalties(X, y)
    coefficients, intercepts = best = lasso_path(X, y, l1s, l2, tol=1e-14)
    residuals = expit(X @ coefficients.T + intercepts) - y[:, None]
    slopes, l1 = (X.T @ residuals).T / len(y) + l2 * coefficients, l1s[:, None]
    misses = np.where(
        coefficients == 0, (abs(slopes) - l1).clip(0), slopes + l1 * np.sign(coefficients)
    )
    assert abs(misses).max() < 1e-5 and abs(residuals.mean(axis=0)).max() < 1e-7

    usual = objectives(X, y, l1s, l2, *lasso_path(X, y, l1s, l2))
    assert (usual - objectives(X, y, l1s, l2, *best)).max() < 1e-6


@pytest.mark.parametrize("kind", ["wide", "sparse"])
def test_a_path_equals_single_fits_and_scikit_learns_in_any_order(kind):
    X, y = make(kind, 0)
    l1s = penalties(X, y, 4, 0.2)[[2, 1, 3]]
    coefficients, intercepts = lasso_path(X, np.where(y, "yes", "no"), l1s, tol=1e-13)
    for l1, own, intercept in zip(l1s, coefficients, intercepts):
        single = LogisticRegression(0, l1, tol=1e-13).fit(X, y)
        np.testing.assert_allclose(
            [intercept, *own], [*single.intercept_, *single.coef_[0]], atol=1e-5
        )
        peer = linear_model.LogisticRegression(alpha=l1 * len(y), l1_ratio=1, tol=1e-9).fit(X, y)
        np.testing.assert_allclose(own, peer.coef_[0], atol=2e-3)


def test_many_classes_on_a_working_set_equal_saga():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 600))
    y = (2 * X[:, :3] + rng.gumbel(size=(150, 3))).argmax(axis=1)
    peer = linear_model.LogisticRegression(
        alpha=0.06 * 150, l1_ratio=1, solver="saga", tol=1e-8, max_iter=10_000, random_state=0
    )
    own = LogisticRegression(0, 0.06, tol=1e-13).fit(X, y)
    np.testing.assert_allclose(own.predict_proba(X), peer.fit(X, y).predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_ridge_on_few_rows_equals_scikit_learn(classes):
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(90, 7_000)) + 1, rng.integers(0, classes, 90), rng.random(90)
    X[1] = X[0]
    peer = linear_model.LogisticRegression(solver="newton-cg", tol=1e-12).fit(X, y, weights)
    np.testing.assert_allclose(
        LogisticRegression(tol=1e-12).fit(X, y, weights).coef_, peer.coef_, atol=1e-6
    )


def test_one_long_row_leaves_a_sparse_matrix_sparse():
    X = scipy.sparse.random(20_000, 20_000, 0.0005, "csr", rng=0)
    X = scipy.sparse.vstack([X, np.ones((1, 20_000))], "csr")
    y = np.arange(20_001) % 2
    tracemalloc.start()
    LogisticRegression().fit(X, y)
    lasso_path(X, y, penalties(X, y, 3, 0.5))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * X.data.nbytes


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": [0, 1, 2, 1]}, "two classes"),
        ({"y": [1, 1, 1, 1]}, "one class"),
        ({"y": [0, 1]}, "inconsistent numbers"),
        ({"l1s": [0.1, -1]}, "from 0 up"),
        ({"l1s": 0.1}, "a list"),
        ({"l2": np.nan}, "finite"),
        ({"X": np.full((4, 300), np.nan)}, "NaN"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        lasso_path(**{"X": np.eye(4), "y": [0, 1, 0, 1], "l1s": [0.1]} | change)

import numpy as np
import pandas as pd
import pytest
from helpers import config_for, customers, evaluate, outcome
from sklearn import linear_model, metrics
from sklearn.model_selection import StratifiedKFold

import logitlab
from logitlab.base.errors import LogitlabError
from logitlab.reporting.report import report_html

AUTO = ("model.l1=auto", "split.val=0", "split.test=0")


def few_among_many(rows=400, columns=60, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    return frame.assign(y=outcome(rng, 2 * frame.x3 - 1.5 * frame.x7 + 1.5 * frame.x11))


def test_the_choice_is_that_of_the_one_standard_error_rule_on_scikit_learns_fits():
    frame = few_among_many(columns=12)
    results = evaluate(*AUTO, "model.l2=0", data=frame).results
    X, y, l1s = frame.drop(columns="y").to_numpy(), frame.y.to_numpy(), results.lasso.steps["l1"]
    X = (X - X.mean(axis=0)) / X.std(axis=0)

    def loss(l1, train, held):
        peer = linear_model.LogisticRegression(alpha=l1 * len(train), l1_ratio=1, tol=1e-7)
        return metrics.log_loss(y[held], peer.fit(X[train], y[train]).predict_proba(X[held]))

    folds = list(StratifiedKFold(10, shuffle=True, random_state=0).split(X, y))
    losses = pd.DataFrame([[loss(l1, *fold) for l1 in l1s] for fold in folds])
    np.testing.assert_allclose(results.lasso.steps["loss"], losses.mean(), atol=1e-3)
    limit = (losses.mean() + losses.sem())[losses.mean().idxmin()]
    assert (
        results.metrics["l1"]
        == l1s[(losses.mean() <= limit).idxmax()]
        > l1s[losses.mean().idxmin()]
    )


@pytest.mark.parametrize("columns", [60, 900])
def test_it_keeps_the_real_terms_counts_them_and_draws_the_path(columns):
    trained = evaluate(*AUTO, data=few_among_many(columns=columns))
    results, left = trained.results, trained.model.terms_left
    assert {"x3", "x7", "x11"} <= set(left) and len(left) == results.metrics["terms_left"] < 10
    steps = results.lasso.steps
    assert steps["terms_left"][steps["l1"].index(results.lasso.l1)] == len(left)
    assert steps["terms_left"][0] == 0 and set(list(results.lasso.weights)[:3]) == {
        "x3",
        "x7",
        "x11",
    }
    assert (
        trained.files["lasso_path.png"].startswith(b"\x89PNG")
        and "one standard error" in results.methods
    )
    assert "Lasso path" in report_html(results, trained.model, "name", "id").decode()
    fixed = evaluate(
        *AUTO[1:], f"model.l1={results.lasso.l1!r}", data=few_among_many(columns=columns)
    )
    np.testing.assert_allclose(fixed.model.weights, trained.model.weights, atol=1e-9)


def test_noise_leaves_no_term_and_held_out_rows_have_no_say():
    frame = few_among_many().assign(y=np.arange(400) % 2)
    trained = evaluate("model.l1=auto", "split.folds=3", data=frame)
    assert "leaves no term" in " ".join(trained.results.notes)
    assert trained.results.metrics["cv/roc_auc"] < 0.56
    assert "Lasso path" in report_html(trained.results, trained.model, "name", "id").decode()


@pytest.mark.parametrize(
    "overrides",
    [
        "dataset.counts=n", "dataset.weights=n balance=weights", "split.group=n", "split.time=day",
        "features=auto", "dataset.target=region",
        "+trainer.precision=64-true optimizer=newton", "balance=oversample",
    ],
)  # fmt: skip
def test_it_goes_with_other_settings(overrides):
    frame = customers(400).assign(n=1 + np.arange(400) % 7, day=np.arange(400) // 9)
    trained = evaluate("model.l1=auto", *overrides.split(), data=frame)
    assert trained.results.training.converged
    assert ("age" in trained.model.terms_left) == ("region" not in overrides)


def test_a_lightning_script_gets_the_chosen_penalty():
    frame = few_among_many()
    config = config_for(*AUTO, data=frame)
    module = logitlab.LogisticModule(config, logitlab.DataModule(config, frame))
    assert module.l1 == evaluate(*AUTO, data=frame).results.metrics["l1"]
    with pytest.raises(LogitlabError, match="too few rows or groups for model.l1=auto"):
        evaluate(*AUTO, "split.group=site", data=frame.assign(site=frame.y))


def test_a_sweep_over_the_penalty_shows_the_terms_left(store):
    sweep = logitlab.train("dataset=pima", "model.l1=0.001,0.1,1,auto", multirun=True)
    left = sweep.table.set_index("model.l1").terms_left
    assert left["1"] == 0 < left["0.1"] <= left["auto"] < left["0.001"] == 8
    assert "terms" in sweep._repr_html_()

"""features=auto: what it finds, what it leaves alone, and that the result is an ordinary model."""

import math
import re

import numpy as np
import pandas as pd
import pytest
from helpers import (
    config_for,
    customers,
    evaluate,
    outcome,
    outcomes_of,
    predictor_for,
    problem_for,
    r_data,
    real_file,
    subscribers,
    table_for,
    terms_of,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from logitlab.base.observations import Observations
from logitlab.data.auto import choice, sample
from logitlab.data.terms import fit_terms
from logitlab.model.predictor import Predictor
from logitlab.model.stored import MODEL_JSON
from logitlab.reporting.report import report_html

AUTO = ("features=auto", "split.val=0", "split.test=0")


def normal(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    return rng, pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")


def names_of(terms, kind):
    return {term.name for term in terms if term.kind == kind}


def bent(frame):
    return np.sin(2 * frame.x0) + frame.x1 * frame.x2 + 0.5 * frame.x3 - 0.5


def test_it_finds_a_curve_and_the_one_pair_and_beats_trees():
    rng, frame = normal(8_000, 8)
    labels = outcome(rng, bent(frame))
    predictor = predictor_for(*AUTO, data=frame[:4_000].assign(y=labels[:4_000]))
    assert names_of(predictor.model.encoder.terms, "surface") == {"x1 × x2"}
    new, truth = frame[4_000:], labels[4_000:]
    trees = HistGradientBoostingClassifier(random_state=0).fit(frame[:4_000], labels[:4_000])
    ours = log_loss(truth, predictor.predict_proba(new))
    assert (
        ours < log_loss(truth, expit(bent(new))) + 0.02 < log_loss(truth, trees.predict_proba(new))
    )


@pytest.mark.parametrize("rows, columns", [(300, 5), (2_000, 20), (150, 120), (200, 1_600)])
def test_noise_gets_no_pairs_and_stays_calibrated(rows, columns):
    rng, frame = normal(rows + 500, columns)
    frame["level"], labels = rng.choice(list("abcdef"), len(frame)), rng.random(rows) < 0.2
    predictor = predictor_for(*AUTO, data=frame[:rows].assign(y=labels))
    assert not names_of(predictor.model.encoder.terms, "surface")
    risks, share = predictor.predict_proba(frame[rows:])[:, 1], labels.mean()
    excess = share * np.log(share / risks) + (1 - share) * np.log((1 - share) / (1 - risks))
    assert abs(risks.mean() - share) < 0.03
    assert excess.mean() < 0.02


def test_a_categorys_ridge_is_that_of_the_marginal_likelihood():
    """By quadrature, which needs no Laplace approximation."""
    rng = np.random.default_rng(0)
    level = rng.integers(0, 100, 20_000)
    labels = outcome(rng, rng.normal(0, 0.5, 100)[level])
    frame = pd.DataFrame({"level": [f"l{n}" for n in level], "y": labels})
    (ridge,) = problem_for(*AUTO, data=frame).final.encoder.penalties
    events, rows = np.bincount(level, labels)[:, None], np.bincount(level)[:, None]
    nodes, weights = np.polynomial.hermite_e.hermegauss(150)

    def deviance(spread):
        risks = expit(logit(labels.mean()) + spread * nodes)
        return -np.log((risks**events * (1 - risks) ** (rows - events)) @ weights).sum()

    best = minimize_scalar(deviance, bounds=(0.2, 0.9)).x
    assert ridge**-0.5 == pytest.approx(best, rel=0.05)


def test_the_fit_is_the_ridge_regression_that_its_penalties_define():
    frame = subscribers(1_500)
    fold, model = problem_for(*AUTO, data=frame).final, evaluate(*AUTO, data=frame).model
    design, scales = fold.train.design, fold.encoder.penalty_scales[1:]
    columns = np.hstack([design.dense, design.sparse_levels().T.toarray()]) / scales
    theirs = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(columns, fold.train.labels)
    assert len(set(fold.encoder.penalties)) > 5
    np.testing.assert_allclose(model.weights[0, 1:], theirs.coef_[0] / scales, atol=1e-6)


def test_held_out_rows_choose_nothing():
    frame, config = subscribers(1_200), config_for("features=auto")
    changed = frame.copy()
    changed.loc[800:, ["age", "comment", "y"]] = 99.0, "refund refund refund now", "yes"
    changed.loc[800:, "seen"] += pd.Timedelta(days=400)
    a, b = (
        fit_terms(table_for(*AUTO, data=f), Observations(np.arange(800)), config)
        for f in (frame, changed)
    )
    assert a == b


def test_each_fold_chooses_anew_and_the_final_fit_has_all_rows():
    problem = problem_for("experiment=auto", data=subscribers(800))
    encoders = [fold.encoder for fold in problem.folds()]
    assert len({encoder.penalties for encoder in encoders}) == 5
    assert (len(problem.final.train), problem.test) == (800, None)


@pytest.mark.parametrize(
    "optimizer",
    [
        "optimizer=adam",
        "optimizer=sgd optimizer.lr=0.5 optimizer.momentum=0.9",
        "optimizer=lbfgs",
        "optimizer=adam +trainer.precision=64-true",
    ],
)
def test_every_optimizer_reaches_the_same_optimum(optimizer):
    frame = subscribers(500)
    exact, other = (evaluate(*AUTO, *keys, data=frame) for keys in ([], optimizer.split()))
    best = exact.results.training.best_objective
    assert other.results.training.curves["train/objective"][-1] == pytest.approx(best, abs=2e-4)


def test_a_trial_of_a_sweep_equals_its_run_alone():
    frame, keys = subscribers(500), ("features=auto", "split.folds=2")
    trials = outcomes_of(*keys, "model.l2=0.001,0.01", "model.l1=0,0.001", data=frame, sweep=True)
    alone = evaluate(*keys, "model.l2=0.01", "model.l1=0.001", data=frame)
    (same,) = (t for t in trials if t.trial.config.model == alone.trial.config.model)
    np.testing.assert_allclose(same.model.weights, alone.model.weights, atol=1e-5)


@pytest.mark.parametrize("classes", [3, 12])
def test_more_classes(classes):
    rng, frame = normal(4_000, 4)
    centres = np.linspace(-2, 2, classes)
    logits = -3 * np.square(frame.x0.abs().to_numpy()[:, None] * 2 - 2 - centres)
    frame["y"] = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    auto, linear = (evaluate(f"features={kind}", data=frame).results for kind in ("auto", "linear"))
    assert auto.metrics["test/log_loss"] < 0.7 * linear.metrics["test/log_loss"]
    assert auto.terms["term"][0] == "x0"


def test_a_table_too_wide_for_a_hessian_shares_one_ridge(monkeypatch):
    monkeypatch.setattr(choice, "_MOST_WEIGHTS", 50)
    rng, frame = normal(2_000, 200)
    frame["y"] = outcome(rng, frame.sum(axis=1) * 0.15)
    encoder = problem_for(*AUTO, data=frame).final.encoder
    (ridge,) = set(encoder.penalties)
    assert encoder.width == 201
    assert 0.5 < ridge * 0.15**2 < 2  # the variance of the true weights is 1 / ridge


def test_a_sample_keeps_a_rare_class_whole(monkeypatch):
    monkeypatch.setattr(sample, "_MOST_ROWS", 1_000)
    frame = normal(20_000, 1)[1].assign(y=np.arange(20_000) % 100 == 0)
    drawn = sample.draw_sample(table_for(*AUTO, data=frame), np.arange(20_000))
    assert drawn.outcomes.sum() == 200
    assert 900 < len(drawn) < 1_100


def test_copies_of_a_subject_are_no_evidence():
    rng, frame = normal(150, 6)
    frame = frame.assign(patient=range(150), y=rng.random(150) < 0.4).loc[np.arange(150).repeat(12)]
    trained = evaluate("features=auto", "split.group=patient", "split.folds=3", data=frame)
    assert not names_of(trained.model.encoder.terms, "surface")
    assert trained.results.metrics["cv/log_loss"] < 0.72


def test_a_spike_gets_its_own_risk_and_far_values_do_not_run_away():
    rng = np.random.default_rng(0)
    debt = np.where(rng.random(4_000) < 0.4, 0, rng.lognormal(7, 1, 4_000))
    frame = pd.DataFrame({"debt": debt, "y": outcome(rng, np.where(debt, np.log1p(debt) - 9, 1))})
    predictor = predictor_for(*AUTO, "dataset.extremes=keep", data=frame)
    none, little, most, far = predictor.predict_proba({"debt": [0, 200, debt.max(), 1e12]})[:, 1]
    assert (none, little) == pytest.approx((expit(1), expit(np.log(200) - 9)), abs=0.04)
    assert far == most


def test_coefficients_add_up_to_the_log_odds_as_their_names_say():
    frame = subscribers()[["age", "income", "plan", "y"]].dropna()
    trained, total = evaluate(*AUTO, data=frame), 0

    def factor(name):
        name = name.replace("−", "-").replace("intercept", "1")
        name = re.sub(r"(\w+) clipped to \[(.*?)\]", r"\1.clip(\2)", name)
        return eval(re.sub(r"(\w+)=(\w+)", r"(\1 == '\2')", name), dict(frame.items()))

    for name, row in terms_of(trained).iterrows():
        name = (
            f"{name} {row.level}"
            if row.level.startswith("clipped") and row.column == name
            else name
        )
        total += row.coefficient * math.prod(map(factor, name.split(" × ")))
    assert names_of(trained.model.encoder.terms, "surface") == {"age × plan"}
    np.testing.assert_allclose(
        expit(total), Predictor(trained.model).predict_proba(frame)[:, 1], 1e-7
    )


def test_no_p_values_follow_the_choosing():
    results = evaluate(*AUTO, "model.l2=0", data=customers(2_000)).results
    assert not any(results.coefficients.table["p_value"])
    assert "chosen on these same rows" in results.coefficients.note


def test_a_term_that_curves_happen_to_span_makes_no_risk_certain():
    rows = table_for(
        "dataset=file",
        f"dataset.path={real_file('car_insurance_claim.csv')}",
        "dataset.target=CLAIM_FLAG",
    )
    frame = rows.features.drop(columns="CLM_AMT").assign(y=rows.labels)
    for part in range(3):
        is_held = np.arange(len(frame)) % 3 == part
        risks = predictor_for(*AUTO, data=frame[~is_held]).predict_proba(frame[is_held])
        assert risks.min() > 1e-4


@pytest.mark.parametrize(
    "package, name, target, catboost",
    [("modeldata", "mlc_churn", "churn", 0.9242), ("modeldata", "credit_data", "Status", 0.8475)],
)
def test_public_tables_score_as_with_catboost(package, name, target, catboost):
    """Its scores are from scripts/benchmark_auto.py, and other folds move them by about 0.005."""
    frame = r_data(package, name).rename(columns={target: "y"})
    results = evaluate("experiment=auto", "split.folds=3", data=frame).results
    assert results.metrics["cv/roc_auc"] > catboost - 0.01


COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "tiny": lambda rng, n: rng.normal(size=n) * 1e-40,
    "offset": lambda rng, n: 1.7e12 + rng.integers(0, 50, n) * 0.5,
    "heavy": lambda rng, n: rng.standard_cauchy(n) ** 3,
    "nearly constant": lambda rng, n: np.where(np.arange(n) < 2, rng.normal(size=n), 3.0),
    "counts": lambda rng, n: rng.poisson(0.3, n),
    "mostly missing": lambda rng, n: np.where(rng.random(n) < 0.9, np.nan, rng.normal(size=n)),
    "levels": lambda rng, n: rng.choice([*"abc", None], n),
    "flag": lambda rng, n: rng.choice(["yes", "no"], n),
    "two dates": lambda rng, n: rng.choice(["2024-01-01", "2024-03-01", None], n),
    "times": lambda rng, n: pd.to_datetime(rng.integers(0, 10**9, n), unit="s"),
    "text": lambda rng, n: [" ".join(rng.choice([*"abcdefghijklm"], 6)) for _ in range(n)],
}


@settings(max_examples=30)
@given(
    st.lists(st.sampled_from(list(COLUMNS)), max_size=4, unique=True),
    st.sampled_from([12, 40, 400]),
    st.integers(2, 3),
    st.integers(0, 99),
)
def test_any_table_gives_a_model_that_is_stored_and_reported(kinds, rows, classes, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({kind: COLUMNS[kind](rng, rows) for kind in kinds})
    frame = frame.assign(x=rng.normal(size=rows), y=rng.permutation(rows) % classes)
    trained = evaluate(*AUTO, data=frame)
    model = MODEL_JSON.read(trained.files["model.json"])
    scored = Predictor(model).predict(frame, explain=True)
    assert model == trained.model
    assert trained.results.training.converged
    assert not [note for note in scored.attrs["notes"] if "Drift" in note]
    assert set(scored.reason_1) <= set(trained.results.terms["term"])
    assert log_loss(
        frame.y, Predictor(model).predict_proba(frame)[:, np.argsort(model.classes)]
    ) == (pytest.approx(trained.results.metrics["train/log_loss"]))
    assert b"nan" not in report_html(trained.results, model, "name", "f" * 32)


def test_a_number_of_two_values_goes_no_further():
    rng = np.random.default_rng(0)
    claims = rng.integers(0, 2, 500)
    predictor = predictor_for(
        *AUTO, data=pd.DataFrame({"claims": claims, "y": outcome(rng, claims)})
    )
    scored = predictor.predict({"claims": [1, 9]})
    assert scored.probability_1.nunique() == 1
    assert "claims (1)" in scored.attrs["notes"][0]


def test_no_knot_is_a_rare_value_even_among_round_ones():
    rng = np.random.default_rng(0)
    weight = rng.normal(70, 10, 300).round(1)
    frame = pd.DataFrame({"weight": weight, "y": outcome(rng, np.abs(weight - 70) / 4 - 2)})
    knots = {
        knot for term in evaluate(*AUTO, data=frame).model.encoder.terms for knot in term.knots
    }
    assert len(knots) > 5
    assert not knots & set(frame.weight[frame.groupby("weight").y.transform("size") < 5])


def test_a_column_may_have_the_name_of_a_pair():
    rng, frame = normal(2_000, 4)
    frame = frame.assign(y=outcome(rng, bent(frame)), **{"x1 × x2": rng.normal(size=2_000)})
    trained = evaluate(*AUTO, data=frame)
    assert len(Predictor(trained.model).predict(frame, explain=True)) == 2_000


def test_a_near_duplicate_has_the_coefficient_of_its_difference():
    rng = np.random.default_rng(0)
    start, length = rng.normal(0, 1e4, 4_000), rng.normal(size=4_000)
    frame = pd.DataFrame({"start": start, "end": start + length, "y": outcome(rng, length)})
    table = terms_of(evaluate(*AUTO, data=frame))
    assert table.filter(like="end − ", axis=0).coefficient.item() == pytest.approx(1, abs=0.1)
    assert abs(table.coefficient["start"]) < 1e-4


@pytest.mark.parametrize("sides", [["rural", "urban"], [0, 1], ["", "x"], ["a", "b", "c"]], ids=str)
def test_a_pair_with_any_kind_of_side_is_stored_and_read_again(sides):
    rng = np.random.default_rng(0)
    x, side = rng.normal(size=3_000), rng.integers(0, len(sides), 3_000)
    frame = pd.DataFrame({"x": x, "g": np.take(sides, side), "y": outcome(rng, x * (4 * side - 2))})
    trained = evaluate("features=auto", data=frame)
    assert {"g × x", "x × g"} & trained.model.effects.keys()
    assert MODEL_JSON.read(trained.files["model.json"]) == trained.model

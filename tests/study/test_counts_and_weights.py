"""Counts equal repeats, equal weights change nothing, and a row for each group is no grouping."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import STUDY, config_for, customers, evaluate, problem_for, r_data, table_for, terms_of
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from logitlab.base.errors import LogitlabError
from logitlab.data.splits import split_rows
from logitlab.evaluation.paired import differences, in_common, unpack
from logitlab.model.predictor import Predictor

NOTHING_HELD_OUT = ("split.val=0", "split.test=0")


def counted(seed=0, rows=120, classes=2):
    frame, rng = customers(rows, seed).drop(columns="id"), np.random.default_rng(seed)
    if classes > 2:
        frame.loc[rng.random(rows) < 0.3, "y"] = "maybe"
    frame.loc[5, "spend"], frame.loc[[6, 7], "region"] = 1e9, ["Oz", "Mu"]
    return frame.assign(n=rng.geometric(0.3, rows) - 1)


def repeated(frame):
    return frame.loc[frame.index.repeat(frame.n)].drop(columns="n").reset_index(drop=True)


def assert_same(a, b, tolerance=1e-6):
    if isinstance(a, dict):
        assert a.keys() == b.keys()
        a, b = list(a.values()), [b[key] for key in a]
    if isinstance(a, list | tuple):
        assert len(a) == len(b)
        for first, second in zip(a, b):
            assert_same(first, second, tolerance)
    else:
        assert a == (pytest.approx(b, rel=tolerance, abs=tolerance) if isinstance(b, float) else b)


SET_UPS = [
    (),
    ("features=piecewise", "features.pieces=3", "features.interactions=[[age,plan]]"),
    ("balance=weights", "model.l1=0.01"),
    ("features=auto",),
    (STUDY, "dataset.drop=[region,spend]", "features.curves=[age]", "subgroups=[plan]"),
]


@pytest.mark.parametrize("overrides", SET_UPS)
@settings(max_examples=4)
@given(seed=st.integers(0, 999), classes=st.sampled_from([2, 3]))
def test_counts_equal_repeated_rows(overrides, seed, classes):
    frame = counted(seed, classes=classes)
    a = evaluate(*overrides, *NOTHING_HELD_OUT, "dataset.counts=n", data=frame).results
    b = evaluate(*overrides, *NOTHING_HELD_OUT, data=repeated(frame)).results
    for name in ("terms", "bands", "paper"):
        assert_same(getattr(a, name), getattr(b, name), 2e-4)
    assert_same(a.coefficients.table, b.coefficients.table, 1e-5)
    assert_same(a.coefficients.statistics, b.coefficients.statistics)
    untied = {"roc": 0, "precision_recall": 0}  # rounding may part the copies of a row
    assert_same(vars(a.assessment) | untied, vars(b.assessment) | untied, 2e-4)
    assert a.facts.class_rows == b.facts.class_rows


def test_counts_equal_repeated_rows_under_groups_weights_and_firth():
    frame = counted().drop(columns=["region", "spend"])
    frame = frame.assign(site=np.arange(120) % 30, w=np.random.default_rng(0).gamma(2, size=120))
    for overrides in (
        ["split.group=site", "dataset.weights=w"],
        ["dataset.weights=w"],
        ["model.firth=true"],
    ):
        a = evaluate(STUDY, *overrides, "dataset.counts=n", data=frame).results
        b = evaluate(STUDY, *overrides, data=repeated(frame)).results
        assert a.coefficients.is_tested
        assert_same([a.coefficients.table, a.terms], [b.coefficients.table, b.terms], 1e-5)


def test_counts_equal_repeated_rows_in_a_split_by_time_with_a_tuned_threshold():
    frame = counted(rows=400).assign(day=np.arange(400) // 3)
    overrides = "split.time=day", "threshold=f1"
    a = evaluate(*overrides, "dataset.counts=n", data=frame).results
    b = evaluate(*overrides, data=repeated(frame)).results
    assert_same(a.metrics, b.metrics)


def test_a_split_of_counts_is_distributed_as_one_of_repeated_rows():
    frame = pd.DataFrame({"x": [*"abcabc"], "y": [0, 0, 0, 1, 1, 1], "n": [30, 8, 2, 5, 10, 5]})
    table, held = table_for("dataset.counts=n", data=frame), []
    split = config_for("split.folds=3").split
    for seed in range(1500):
        parts = split_rows(table, split.model_copy(update={"seed": seed}))
        each = [parts.test, *(val for _, val in parts.folds)]
        held.append([some.count(some.rows, 6) for some in each])
    held = np.array(held)
    assert (held.sum(axis=1) == frame.n.to_numpy()).all()
    assert (held[:, 0, :3].sum(axis=1) == 8).all() and (held[:, 1:].sum(axis=2) == 16).all()
    seen = np.bincount(held[:, 0, 1].clip(max=4))
    expected = np.append(stats.hypergeom.pmf(range(4), 40, 8, 8), stats.hypergeom.sf(3, 40, 8, 8))
    assert stats.chisquare(seen, 1500 * expected).pvalue > 0.001


def test_a_count_of_millions_makes_no_more_rows():
    frame = r_data("datasets", "UCBAdmissions").rename(columns={"Admit": "y"})
    vast = frame.assign(Freq=frame.Freq * 10**6)
    problem = problem_for("dataset.counts=Freq", data=vast)
    assert len(problem.final.train) == len(problem.test) == 24
    assert problem.facts.split_rows["test"] == pytest.approx(0.2 * 4526e6, rel=1e-3)
    small, large = (
        evaluate(STUDY, "dataset.counts=Freq", "split.bootstrap=5", data=f) for f in (frame, vast)
    )
    np.testing.assert_allclose(terms_of(large).coefficient, terms_of(small).coefficient, atol=1e-9)
    np.testing.assert_allclose(1000 * terms_of(large).std_error, terms_of(small).std_error)
    scores = large.results.metrics
    assert scores["bootstrap/roc_auc"] == pytest.approx(scores["train/roc_auc"], abs=1e-4)


@pytest.mark.parametrize("overrides", [(), ("features=piecewise", "threshold=youden"), (STUDY,)])
def test_equal_weights_change_no_estimate(overrides):
    frame = customers()
    a, b = (
        evaluate(*overrides, data=frame),
        evaluate(*overrides, "dataset.weights=w", data=frame.assign(w=0.1)),
    )
    np.testing.assert_allclose(terms_of(a).coefficient, terms_of(b).coefficient, atol=1e-10)
    assert_same(a.results.assessment.scores, b.results.assessment.scores)
    for name in ("roc_auc", "log_loss", "sensitivity"):
        assert_same(
            a.results.assessment.intervals.get(name), b.results.assessment.intervals.get(name)
        )


def test_whole_weights_give_the_estimates_of_repeats_and_any_scale_the_same_errors():
    frame = counted().dropna().drop(columns=["region", "spend"])
    weighted, scaled = (
        terms_of(evaluate(STUDY, "dataset.weights=n", data=frame.assign(n=frame.n * scale)))
        for scale in (1, 1e-7)
    )
    pd.testing.assert_frame_equal(weighted, scaled)
    repeats = terms_of(evaluate(STUDY, data=repeated(frame)))
    np.testing.assert_allclose(weighted.coefficient, repeats.coefficient, atol=1e-9)
    assert (weighted.std_error > repeats.std_error).sum() == 3


def test_a_row_for_each_group_gives_the_ordinary_sandwich():
    frame = customers().dropna().assign(y=lambda f: (f.y == "yes").astype(int), w=1)
    columns = "dataset.columns=[age,plan]"
    peer = smf.logit("y ~ age + plan", frame).fit(disp=0, cov_type="HC0")
    expected = peer.bse[["Intercept", "age", "plan[T.plus]"]] * np.sqrt(288 / 287)
    for setting in ("split.group=id", "dataset.weights=w"):
        errors = terms_of(evaluate(STUDY, columns, setting, data=frame)).std_error.dropna()
        np.testing.assert_allclose(errors, expected, rtol=1e-6)


def test_weights_are_in_the_terms_and_in_every_score():
    frame = customers(600).assign(w=lambda f: np.where(f.age.fillna(70) > 60, 9.0, 1.0))
    fitted = evaluate("dataset.weights=w", "predictions=out.csv", data=frame)
    train = frame.iloc[problem_for("dataset.weights=w", data=frame).final.train.rows].dropna()
    median = np.quantile(train.age, 0.5, weights=train.w, method="inverted_cdf")
    assert (
        fitted.model.encoder.inputs["age"].fill
        == pytest.approx(median, abs=0.5)
        != train.age.median()
    )

    rows, scores = fitted.predictions.to_pandas(), fitted.results.assessment.scores
    y, risk, flagged = rows.actual == "yes", rows.probability_yes, rows.prediction == "yes"
    peers = {
        "roc_auc": (metrics.roc_auc_score, risk),
        "log_loss": (metrics.log_loss, risk),
        "brier": (metrics.brier_score_loss, risk),
        "average_precision": (metrics.average_precision_score, risk),
        "accuracy": (metrics.accuracy_score, flagged),
        "balanced_accuracy": (metrics.balanced_accuracy_score, flagged),
        "f1": (metrics.f1_score, flagged),
        "sensitivity": (metrics.recall_score, flagged),
        "precision": (metrics.precision_score, flagged),
    }
    for name, (peer, predicted) in peers.items():
        assert scores[name] == pytest.approx(peer(y, predicted, sample_weight=rows.weight)), name
    assert scores["observed_to_expected"] == pytest.approx(y @ rows.weight / (risk @ rows.weight))


@pytest.mark.parametrize(
    "overrides",
    [["optimizer=adam"], ["optimizer=lbfgs", "loss=label_smoothing", "loss.label_smoothing=0"]],
)
def test_gradient_optimizers_and_the_plain_module_reach_the_weighted_optimum(overrides):
    frame = customers().assign(w=np.random.default_rng(0).gamma(1, size=300))
    exact, other = (evaluate("dataset.weights=w", *more, data=frame) for more in ([], overrides))
    np.testing.assert_allclose(other.model.weights, exact.model.weights, atol=0.02)
    assert (
        np.abs(evaluate("dataset.drop=[w]", data=frame).model.weights - exact.model.weights).max()
        > 0.1
    )


@pytest.mark.parametrize("held_out", [(), ("split.test=0", "split.folds=3")])
def test_counted_runs_can_be_compared(held_out):
    frame = counted(rows=400)
    a, b = (
        evaluate("dataset.counts=n", *held_out, f"model.l2={l2}", data=frame) for l2 in (0.001, 9)
    )
    pair = in_common(*(unpack(run.files["test_scores.npz"]) for run in (a, b)))
    assert pair[0].observations.size == round(frame.n.sum() * (1 if held_out else 0.2))
    assert differences(*pair)["log_loss"].winner == "A"


@pytest.mark.parametrize(
    ("setting", "value", "message"),
    [
        ("weights", -1, "Row 8, column 'n': the weight is negative"),
        ("weights", np.nan, "Row 8, column 'n': the weight is missing"),
        ("weights", "heavy", "Row 8, column 'n': the weight is not a number"),
        ("counts", 1.5, "Row 8, column 'n': the count is not a whole number"),
        ("counts", 1e16, "add up to over 10¹⁵"),
    ],
)
def test_a_bad_weight_is_named_by_its_row_and_column(setting, value, message):
    frame = counted().astype({"n": object})
    frame.loc[7, "n"] = value
    with pytest.raises(LogitlabError, match=message):
        table_for(f"dataset.{setting}=n", data=frame)
    with pytest.raises(LogitlabError, match="Row 1, column 'n' is 0, and so are all"):
        table_for(f"dataset.{setting}=n", data=frame.assign(n=0))


@pytest.mark.parametrize(
    ("package", "name", "target"),
    [
        ("datasets", "UCBAdmissions", "Admit"),
        ("datasets", "Titanic", "Survived"),
        ("MASS", "housing", "Sat"),
    ],
)
def test_a_cross_table_stops_and_asks_for_its_counts(package, name, target):
    frame = r_data(package, name).rename(columns={target: "y"})
    spellings = [
        frame.reset_index(names="rownames"),
        frame.rename(columns={"Freq": "people"}),
        frame[frame.Freq > 8].assign(share=frame.Freq / frame.Freq.sum()),
    ]
    for spelt in spellings:
        with pytest.raises(LogitlabError, match=r"cross-table.*dataset.counts=(Freq|people)"):
            table_for(data=spelt)
    with pytest.raises(LogitlabError, match="cross-table"):
        table_for("dataset.drop=[Freq]", data=frame)
    assert "Freq" in table_for("dataset.numeric=[Freq]", data=frame).features
    assert "dataset.counts=Freq" in table_for("dataset.weights=Freq", data=frame).warnings[0]


def test_matched_pairs_are_no_cross_table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"set": np.arange(80) // 2, "cups": rng.poisson(3, 80), "y": [0, 1] * 40})
    assert "cups" in table_for(data=frame).features


def test_a_level_with_few_counted_rows_is_no_identifier():
    towns = [f"town {letter}" for letter in "abcdefghijklmnopqrst"]
    frame = pd.DataFrame({"town": towns + towns[:15], "y": [0] * 20 + [1] * 15, "n": 40})
    assert list(table_for("dataset.counts=n", data=frame).features) == ["town"]


def test_a_heavy_row_has_its_say_where_rows_are_thinned():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(30_000, 10))).add_prefix("x").assign(n=1)
    frame["y"] = (rng.logistic(size=30_000) < frame.x0).astype(int)
    frame.loc[1, ["x0", "y", "n"]] = 4, 1, 10**6
    fitted = evaluate("dataset.counts=n", "dataset.positive=1", *NOTHING_HELD_OUT, data=frame)
    risks = Predictor(fitted.model).predict_proba(frame)[:, 1]
    own = terms_of(fitted).loc["x0"]
    expected = own.coefficient * np.average(risks * (1 - risks), weights=frame.n)
    assert own.marginal_effect == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("overrides", [(), ("dataset.counts=n",)])
def test_a_table_without_labels_is_refused_for_that(overrides):
    with pytest.raises(LogitlabError, match="has no labels"):
        table_for(*overrides, data=counted().assign(y=None))

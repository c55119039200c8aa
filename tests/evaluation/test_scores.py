import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import customers, evaluate, problem_for, scored_test_rows
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from logitlab.base.observations import Observations
from logitlab.config.schema import Costs
from logitlab.data.bundled import bundled_source
from logitlab.evaluation.assessment import assess, scores_of
from logitlab.evaluation.intervals import interval
from logitlab.evaluation.paired import differences
from logitlab.evaluation.scores import Scored
from logitlab.training.thresholds import choose_threshold


def draw(rng, rows, classes=2, strength=1.5):
    logits = strength * rng.normal(size=(classes, rows))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=0)
    return Scored(labels, logits, logits.argmax(axis=0))


@given(st.integers(0, 9999), st.integers(2, 5), st.booleans())
def test_scores_equal_scikit_learns(seed, classes, ties):
    scored = draw(np.random.default_rng(seed), 150, classes)
    if ties:
        repeated = scored.logits[:, np.arange(150) % 20]
        scored = Scored(scored.labels, repeated, repeated.argmax(axis=0))
    y, predicted, probabilities = scored.labels, scored.predicted, softmax(scored.logits.T, axis=1)
    two = classes == 2
    found = assess("test", scored, list("abcde"[:classes]), np.bincount(y))
    of_the_event = two and {
        "sensitivity": metrics.recall_score(y, predicted),
        "specificity": metrics.recall_score(y, predicted, pos_label=0),
        "precision": metrics.precision_score(y, predicted),
        "average_precision": metrics.average_precision_score(y, probabilities[:, 1]),
    }
    assert scores_of(scored) == pytest.approx(
        (of_the_event or {})
        | {
            "accuracy": metrics.accuracy_score(y, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, predicted),
            "roc_auc": metrics.roc_auc_score(
                y, probabilities[:, 1] if two else probabilities, multi_class="ovr"
            ),
            "f1": metrics.f1_score(y, predicted, average="binary" if two else "macro"),
            "log_loss": metrics.log_loss(y, probabilities),
            "brier": metrics.brier_score_loss(y, probabilities[:, 1] if two else probabilities),
        }
    )
    assert found.confusion == metrics.confusion_matrix(y, predicted).tolist()
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        y, predicted, average=None, zero_division=0
    )
    for name, expected in {"precision": precision, "recall": recall, "f1": f1}.items():
        assert [value or 0 for value in found.by_class[name]] == pytest.approx(expected)


def test_curves_lift_and_calibration():
    scored = draw(np.random.default_rng(0), 200)
    y, log_odds = scored.labels, scored.log_odds[1]
    found = assess("test", scored, ["a", "b"], np.bincount(y))
    false, true, _ = metrics.roc_curve(y, log_odds, drop_intermediate=False)
    np.testing.assert_allclose(found.roc["b"], [false, true], atol=1e-4)
    precision, recall, _ = metrics.precision_recall_curve(y, log_odds)
    np.testing.assert_allclose(
        found.precision_recall["b"], [recall[-2::-1], precision[-2::-1]], atol=1e-4
    )
    assert found.lift["events"] == y[np.argsort(-log_odds)].reshape(10, 20).sum(axis=1).tolist()
    assert found.calibration[1] == pytest.approx(
        y[np.argsort(log_odds)].reshape(10, 20).mean(axis=1)
    )
    assert found.scores["calibration_slope"] == pytest.approx(
        sm.Logit(y, sm.add_constant(log_odds)).fit(disp=0).params[1]
    )


def test_the_calibration_slope_of_an_overconfident_model():
    scored = draw(np.random.default_rng(0), 5000)
    bold = Scored(scored.labels, 20 * scored.logits, scored.predicted)
    assert assess("test", bold, ["a", "b"], np.ones(2)).scores[
        "calibration_slope"
    ] == pytest.approx(0.05, rel=0.1)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("start", [20, 800])
def test_saturated_logits_keep_their_order(classes, start):
    logits = np.zeros((classes, 4))
    logits[1] = start + np.arange(4)
    assert Scored(np.array([0, 0, 1, 1]), logits, logits.argmax(axis=0)).rankings[1].auc.value == 1


def coverage(samples, name, truth):
    """The shares of samples whose interval covers the truth, and that decline to give one."""
    bounds = [interval(found[name], some) for found, some in samples if name in found]
    covers = [low <= truth <= high for low, high in filter(None, bounds)]
    return sum(covers) / len(bounds), 1 - len(covers) / len(bounds)


@pytest.mark.parametrize(
    ("rows", "classes", "strength"), [(30, 2, 1), (30, 3, 3), (150, 2, 1.5), (600, 4, 1.5)]
)
def test_intervals_cover_the_truth_about_95_times_in_100(rows, classes, strength):
    rng = np.random.default_rng(0)
    truth = scores_of(draw(rng, 400_000, classes, strength))
    samples = [draw(rng, rows, classes, strength) for _ in range(600)]
    samples = [(sample.estimates, sample.observations) for sample in samples]
    for name, value in truth.items():
        covered, declined = coverage(samples, name, value)
        assert covered + declined >= 0.92, name
        assert rows < 100 or (covered <= 0.975 and not declined), name
        assert name not in ("accuracy", "roc_auc") or not declined


@pytest.mark.parametrize(
    ("rows", "base", "spread"), [(200, -5.1, 1), (1000, -5.1, 1), (30, 0, 10), (300, 0, 14)]
)
def test_on_few_events_or_errors_an_interval_covers_or_is_declined(rows, base, spread):
    rng = np.random.default_rng(0)

    def rare(count):
        log_odds = base + spread * rng.normal(size=count)
        labels = (rng.logistic(size=count) < log_odds).astype(int)
        return Scored(labels, np.vstack([0 * log_odds, log_odds]), (log_odds > 0).astype(int))

    samples = [((sample := rare(rows)).estimates, sample.observations) for _ in range(600)]
    for name, value in scores_of(rare(1_000_000)).items():
        assert name == "f1" or sum(coverage(samples, name, value)) >= 0.92, name


@pytest.mark.parametrize(
    ("events", "others", "swaps", "least"), [(40, 40, 1, 0.9), (550, 1510, 5, 0.995)]
)
def test_the_interval_of_a_near_perfect_auc_is_narrow(events, others, swaps, least):
    labels = np.repeat([0, 1, 0, 1], [others - swaps, swaps, swaps, events - swaps])
    logits = np.vstack([np.zeros(len(labels)), np.arange(len(labels)) - others])
    scored = Scored(labels, logits, logits.argmax(axis=0))
    assert (
        least < interval(auc := scored.estimates["roc_auc"], scored.observations)[0] < auc.value < 1
    )


def test_on_rare_events_a_comparison_hardly_ever_picks_the_worse_model():
    rng = np.random.default_rng(0)

    def winner():
        log_odds = rng.normal(-5.1, 1, 200)
        labels = (rng.logistic(size=200) < log_odds).astype(int)
        right, too_low = (np.vstack([0 * log_odds, log_odds - by]) for by in (0, 2))
        pair = (Scored(labels, logits, logits.argmax(axis=0)) for logits in (right, too_low))
        return differences(*pair)["log_loss"].winner

    assert [winner() for _ in range(300)].count("B") <= 7


def test_intervals_count_a_group_once():
    scored = draw(np.random.default_rng(0), 100)
    groups = np.arange(100).repeat(10)
    copies, some = scored.take(groups), Observations(groups, groups=groups)
    for name, estimate in scored.estimates.items():
        assert interval(copies.estimates[name], some) == pytest.approx(
            interval(estimate, scored.observations), abs=1e-4
        )


def test_a_paired_comparison_finds_real_differences_and_few_false_ones():
    rng = np.random.default_rng(0)

    def winner(first_noise, second_noise):
        scored = draw(rng, 300)
        noisy = (
            scored.logits + noise * rng.normal(size=(2, 300))
            for noise in (first_noise, second_noise)
        )
        pair = (Scored(scored.labels, logits, logits.argmax(axis=0)) for logits in noisy)
        return [d.winner for d in differences(*pair).values()]

    assert np.not_equal([winner(0.5, 0.5) for _ in range(400)], None).mean(axis=0).max() < 0.08
    assert set(winner(3, 0)) == {"B"}


@pytest.mark.parametrize("rule", ["f1", "youden", Costs(false_negative=5)])
def test_a_threshold_is_the_best_of_all_cuts(rule):
    scored = draw(np.random.default_rng(0), 120)
    y, probabilities = scored.labels, expit(scored.log_odds[1])

    def merit(threshold):
        predicted = probabilities > threshold
        if isinstance(rule, Costs):
            return -(predicted & (y == 0)).sum() - 5 * (~predicted & (y == 1)).sum()
        return (metrics.f1_score if rule == "f1" else metrics.balanced_accuracy_score)(y, predicted)

    assert merit(choose_threshold(rule, y, scored.log_odds[1])) == pytest.approx(
        max(map(merit, [0, *probabilities]))
    )


@pytest.mark.parametrize("split", ["split.val=0.2", "split.folds=3"])
def test_test_rows_play_no_part_in_a_threshold(split):
    frame = customers()
    changed = frame.copy()
    changed.loc[problem_for(split, data=frame).test.rows, "age"] = 20
    first, second = (
        evaluate(split, "threshold.false_negative=4", data=f).model.threshold
        for f in (frame, changed)
    )
    assert first == second < 0.5


def test_the_cost_of_errors_is_given_beside_that_of_no_model():
    fitted = evaluate("dataset=pima", "threshold.false_negative=5")
    (_, false_alarms), (missed, _) = metrics.confusion_matrix(
        scored_test_rows(fitted).labels, scored_test_rows(fitted).predicted
    )
    expected = f"cost {false_alarms + 5 * missed}, against 270 for flagging no row and 100 for"
    assert expected in fitted.results.verdict[0]


def test_a_given_threshold_wins_over_balancing():
    assert evaluate("dataset=pima", "balance=weights", "threshold=0.7").model.threshold == 0.7


def test_cross_validation_equals_scikit_learns():
    frame = bundled_source("blobs", None).rename(columns={"blob": "y"})
    folds = [
        (fold.train.rows, fold.val.rows)
        for fold in problem_for("split.folds=5", data=frame).folds()
    ]
    pipeline = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-10))
    losses = -cross_val_score(
        pipeline, frame[["x1", "x2"]], frame.y, cv=folds, scoring="neg_log_loss"
    )
    found = evaluate("split.folds=5", "optimizer=newton", data=frame).results.metrics
    assert (found["cv/log_loss"], found["cv/log_loss_std"]) == pytest.approx(
        (losses.mean(), losses.std(ddof=1)), abs=1e-6
    )
    assert not any(name.startswith("val/") for name in found)


@pytest.mark.parametrize("split", ["split.val=0.2", "split.folds=5"])
def test_a_class_of_one_row_trains_and_is_named(split):
    labels = np.repeat(["a", "b", "lone"], [100, 100, 1])
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(labels == "a"), "y": labels})
    results = evaluate(split, data=frame).results
    assert results.metrics["data/rows"] == 201
    assert results.assessment.by_class["roc_auc"][2] is None
    assert (
        "No test row has the class lone, so its recall and AUC are undefined"
        in results.warnings[-1]
    )


def test_an_auc_needs_both_classes():
    frame = pd.DataFrame({"day": range(100), "x": np.sin(range(100)), "y": [0, 1] * 30 + [0] * 40})
    results = evaluate("split.time=day", data=frame).results
    assert not {"test/roc_auc", "val/roc_auc"} & set(results.metrics)
    assert "ROC AUC undefined" in results.verdict[0]

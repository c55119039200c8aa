"""terms.csv, the pictures of terms, and comparing runs on out-of-fold rows."""

import io
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import ALL_ROWS, command, customers, evaluate, from_file, outcome, subscribers
from scipy.special import logit
from sklearn.metrics import log_loss

import logitlab
from logitlab.model.predictor import Predictor
from logitlab.reporting.pictures import pictures_of
from logitlab.reporting.report import report_html


def table_of(trained):
    return pd.read_csv(io.BytesIO(trained.files["terms.csv"]), index_col="term")


def pictures(trained):
    return {one.name: one for one in pictures_of(trained.model, trained.results)}


@pytest.mark.parametrize("kind", ["binary", "multinomial"])
def test_importance_freedom_and_bands_are_those_of_statsmodels(kind):
    frame = customers(500).dropna().drop(columns="id")
    trained = evaluate(*ALL_ROWS, f"model={kind}", data=frame)
    theirs = smf.logit(
        "event ~ age + spend + region + plan", frame.assign(event=1 * (frame.y == "yes"))
    ).fit(disp=0)
    design = pd.DataFrame(theirs.model.exog, columns=theirs.params.index)
    design -= design.mean()
    table = table_of(trained)
    assert list(table.index) == ["age", "spend", "region", "plan"]
    for name, row in table.iterrows():
        own = design.filter(like=name)
        importance = (own @ theirs.params[own.columns]).abs().mean()
        assert (row.importance, row.df) == pytest.approx((importance, own.shape[1]), abs=1e-5)
    ages, errors = trained.results.bands["age"]
    np.testing.assert_allclose(
        errors, 1.96 * abs(ages - frame.age.mean()) * theirs.bse["age"], atol=1e-4
    )
    regions = design.filter(like="region").groupby(frame.region.to_numpy()).first()
    covariance = theirs.cov_params().loc[regions.columns, regions.columns]
    errors = np.sqrt(np.diag(regions @ covariance @ regions.T))
    np.testing.assert_allclose(trained.results.bands["region"][1], 1.96 * errors, atol=1e-4)


def test_a_curves_band_covers_the_truth():
    covered = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x = rng.uniform(-2, 2, 1_000)
        frame = pd.DataFrame({"x": x, "y": outcome(rng, np.sin(2 * x))})
        trained = evaluate("features=auto", "split.val=0", "split.test=0", data=frame)
        line, (grid, errors) = pictures(trained)["x"].curve.series[-1], trained.results.bands["x"]
        truth = np.sin(2 * np.array(grid)) - np.sin(2 * x).mean()
        covered += list(abs(line.y - truth) < errors)
    assert 0.9 < np.mean(covered) < 0.999


def test_each_kind_has_its_picture_and_one_name_everywhere():
    frame = subscribers().rename(columns={"plan": "<i>plan"})
    trained = evaluate("features=auto", "split.val=0", "split.test=0", data=frame)
    drawn = pictures(trained)
    assert list(drawn) == list(table_of(trained).index)
    levels = {level.name: level.rows for level in drawn["<i>plan"].dots.levels}
    assert levels == frame["<i>plan"].value_counts().to_dict()
    words = {level.name: level.effects[0] for level in drawn["comment"].dots.levels}
    assert set(list(words)[:3]) == {"cancel", "terrible", "refund"}
    said = frame[frame.comment.str.count("refund") == 1]
    unsaid = said.assign(comment=said.comment.str.replace("refund", ""))
    with_it, without = (
        logit(Predictor(trained.model).predict_proba(f)[:, 1]) for f in (said, unsaid)
    )
    assert words["refund"] == pytest.approx(np.mean(with_it - without), rel=0.4)
    heat = drawn["age × <i>plan"].heat
    assert heat.across[0] == "basic" and heat.effects[0][0] > 0 > heat.effects[-1][0]
    reasons = Predictor(trained.model).predict(frame, explain=True).filter(like="reason_")
    assert {"age × <i>plan", "seen (month)"} < set(reasons.stack()) <= set(drawn)
    page = report_html(trained.results, trained.model, "name", "f" * 32).decode()
    assert "clipped to" not in page and "<i>plan" not in page


def test_the_suggested_command_runs_and_compare_pairs_the_rows_that_both_held_out(store):
    subscribers(1_000).to_csv("my table.csv", index=False)
    plain = (*from_file("my table.csv", "y"), "dataset.drop=[signup]")
    suggestion = command("train", *plain, "predictions=plain.csv").stdout.splitlines()[-1]
    first = logitlab.train(*plain)
    arguments = shlex.split(suggestion)[1:]
    assert arguments == ["train", "experiment=auto", *plain]
    assert "experiment=auto" not in command(*arguments, "predictions=auto.csv").stdout

    def loss(path, rows):
        scored = pd.read_csv(path, index_col="row").loc[rows]
        return f"{log_loss(scored.actual, scored.probability_yes):.4f}"

    tested, printed = pd.read_csv("plain.csv").row, command("compare", first.id, "latest").stdout
    line = next(line for line in printed.splitlines() if line.startswith("  log loss"))
    assert line.split()[2:4] == [loss("plain.csv", tested), loss("auto.csv", tested)]
    assert "same 200 held-out rows, B is better" in printed

    folded = logitlab.train(*plain, "split.folds=3", "split.test=0", "split.seed=4")
    auto = logitlab.train("experiment=auto", data=pd.read_csv("my table.csv"), target="y")
    assert auto.terms.importance.is_monotonic_decreasing
    auto = logitlab.train("experiment=auto", *plain)
    assert "same 1,000 out-of-fold rows" in command("compare", folded.id, auto.id).stdout
    Path("my table.csv").write_text(subscribers(1_000, seed=1).to_csv(index=False))
    other = logitlab.train(*plain)
    assert "cannot be paired" in command("compare", other.id, auto.id, status=1).stderr

"""Calibration, decision curves and subgroups, in training runs and in `evaluate`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import STUDY, birthwt, command, customers, evaluate, outcome, predictor_for, r_data
from scipy.special import logit
from sklearn import metrics

from logitlab.base.errors import LogitlabError
from logitlab.evaluation.frozen import Labelling, evaluate_frozen
from logitlab.reporting.paper import paper_markdown
from logitlab.tables.cells import Reading


def patients(rows, seed, shift=0.0, slope=1.0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=rows), "sex": rng.choice(["f", "m"], rows)})
    return frame.assign(y=outcome(rng, slope * frame.x - 1 + shift))


def validated(model, frame, **labelling):
    return evaluate_frozen(model, frame, Reading(), Labelling(**labelling))


@pytest.fixture(scope="module")
def model():
    return predictor_for(STUDY, "subgroups=[sex]", data=patients(20_000, 0))


def test_calibration_and_the_decision_curve_equal_their_definitions(model):
    frame = patients(500, 1, shift=-1)
    found, risks = validated(model, frame).assessment, model.predict_proba(frame)[:, 1]
    assert found.events == pytest.approx((frame.y.sum(), risks.sum()))
    binomial = sm.families.Binomial()
    peers = {
        "calibration_intercept": sm.GLM(frame.y, np.ones(500), binomial, offset=logit(risks)),
        "calibration_slope": sm.GLM(frame.y, sm.add_constant(logit(risks)), binomial),
    }
    for name, peer in ((name, peer.fit()) for name, peer in peers.items()):
        assert found.scores[name] == pytest.approx(peer.params.iloc[-1], rel=1e-6)
        assert found.intervals[name] == pytest.approx(list(peer.conf_int().iloc[-1]), rel=1e-4)
    for threshold, own, of_all in zip(*found.decision_curve.values()):
        gains = np.where(frame.y, 1, -threshold / (1 - threshold))
        assert (own, of_all) == pytest.approx(
            (gains @ (risks > threshold) / 500, gains.mean()), abs=1e-7
        )


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"shift": -1}, "Risks are too high: "),
        ({"shift": 1}, "Risks are too low: "),
        ({"slope": 0.4, "shift": 0.15}, "Probabilities are too extreme"),
        ({}, "There were "),
    ],
)
def test_the_verdict_names_what_is_wrong_with_the_risks(model, change, said):
    verdict = validated(model, patients(2_000, 2, **change)).verdict
    assert sum(line.startswith(said) for line in verdict) == 1
    assert sum(" too " in line for line in verdict) == bool(change)


def test_a_training_run_says_so_too():
    frame = pd.concat([patients(1600, 0), patients(400, 1, shift=-1.5)], ignore_index=True)
    results = evaluate("split.time=day", data=frame.assign(day=range(2000))).results
    assert results.verdict[-1].startswith("Risks are too high")
    assert results.metrics["test/observed_events"] == frame.y[1600:].sum()


def test_calibration_on_the_training_rows_is_no_finding():
    frame = birthwt()
    frame.loc[3, "age"] = np.nan
    trained = evaluate(STUDY, "subgroups=[race]", data=frame)
    again = validated(predictor_for(STUDY, data=frame), frame.sample(frac=1, random_state=0))
    assert "the rows that the model was fitted to" in again.verdict[1]
    for shown in (trained.results.metrics, trained.results.assessment.subgroups, again.metrics):
        assert not [name for name in shown if "calibration" in name or "expected" in name]
    relabelled = frame.assign(y=np.roll(frame.y, 30))
    assert (
        "test/calibration_slope" in validated(predictor_for(STUDY, data=frame), relabelled).metrics
    )


def test_a_subgroup_has_the_scores_of_its_rows_alone(model):
    frame = patients(900, 3)
    frame.loc[:49, "sex"] = None
    table = pd.DataFrame(validated(model, frame).assessment.subgroups).set_index("level")
    assert list(table.rows.items()) == [
        *frame.sex.value_counts().sort_index().items(),
        ("(blank)", 50),
    ]
    men = frame[frame.sex == "m"]
    alone = validated(model, men, subgroups=()).assessment
    assert table.events["m"] == men.y.sum() and not alone.subgroups
    assert table.roc_auc["m"] == pytest.approx(metrics.roc_auc_score(men.y, men.x))
    for name, value in alone.scores.items():
        own = table.loc["m", [name, f"{name}_low", f"{name}_high"]]
        assert list(own) == pytest.approx([value, *alone.intervals[name]])


def test_subgroups_of_a_run_need_not_be_fitted_and_do_not_change_it():
    frame = customers()
    plain, by_region = (
        evaluate("dataset.drop=[region]", "split.test=0", "split.folds=3", *more, data=frame)
        for more in ([], ["subgroups=[region]"])
    )
    assert plain.results.metrics == by_region.results.metrics
    table = by_region.results.assessment.subgroups
    assert dict(zip(table["level"], table["rows"])) == frame.region.value_counts().to_dict()
    with pytest.raises(LogitlabError, match="'spend' has 300 values, and the limit is 100"):
        evaluate("subgroups=[spend]", data=frame)


def test_evaluate_takes_counts_and_groups_as_training_did():
    table = r_data("datasets", "UCBAdmissions").rename(columns={"Admit": "y"})
    later = table.assign(Freq=table.Freq[::-1].to_numpy())
    people = later.loc[later.index.repeat(later.Freq)].drop(columns="Freq")
    model = predictor_for(STUDY, "dataset.counts=Freq", data=table)
    assert validated(model, later).metrics == pytest.approx(validated(model, people).metrics)

    assert not [note for note in validated(model, table).notes if "rift" in note]
    assert validated(model, later).notes[:-1] == validated(model, people).notes

    uncounted = predictor_for(STUDY, data=people)
    with pytest.raises(LogitlabError, match="cross-table.*--counts=Freq"):
        validated(uncounted, table)
    assert validated(uncounted, table, counts="Freq").metrics["data/rows"] == 4526

    frame = patients(200, 0).assign(who=range(200))
    model = predictor_for(STUDY, "split.group=who", data=frame)
    new = patients(200, 1).assign(who=range(200))
    once, thrice = (validated(model, pd.concat([new] * n)).assessment for n in (1, 3))
    for name in ("roc_auc", "calibration_slope", "observed_to_expected"):
        assert thrice.intervals[name] == pytest.approx(once.intervals[name], rel=1e-3)


def test_the_methods_say_what_was_done():
    frame = customers().assign(w=np.arange(300) % 3 + 1)
    study = evaluate(
        STUDY, "dataset.weights=w", "features.curves=[age]", data=frame
    ).results.methods
    usual = evaluate("dataset.drop=[w]", "threshold=f1", data=frame).results.methods
    of_study = [
        "left out 12 rows",
        "weights in w",
        "cubic spline for age",
        "sandwich",
        "Wald test",
        "apparent",
    ]
    of_usual = ["We filled missing values", "ridge penalty of 0.00556", "60 test rows", "was tuned"]
    assert all(words in study and words not in usual for words in of_study)
    assert all(words in usual and words not in study for words in of_usual)


def test_users_text_stays_text_in_markdown():
    frame = birthwt().replace({"race": {"black": "<b>|*x*", "other": "[a](b)"}})
    text = paper_markdown(evaluate(STUDY, data=frame).results).decode()
    assert r"| &emsp;\<b>\|\*x\* | 26 | 11 (42.3%) | 1 (reference) |" in text
    assert r"\[a\](b)" in text


def test_from_a_file_to_a_paper_and_its_validation(store):
    birthwt().to_csv("births.csv", index=False)
    birthwt().assign(y=lambda f: f.y * (f.index % 3 == 0)).to_csv("later.csv", index=False)
    shown = command(
        "train", STUDY, "dataset=file", "dataset.path=births.csv", "dataset.target=y"
    ).stdout
    assert "odds ratio" in shown and "0.0199" in shown and "'births study y newton'" in shown
    command("export", "latest", "paper")
    table = Path("paper/table.md").read_text()
    assert "| &emsp;1 | 74 | 30 (40.5%) | 2.02 (1.08 to 3.78) | 2.79 (1.29 to 6.05) |" in table
    assert "8.4 events for each parameter" in table and "## Methods" in table

    shown = command("evaluate", "latest", "later.csv", "subgroups=[race]").stdout
    assert "Risks are too high: 19 events where 59 were expected" in shown and "race=white" in shown
    (listed,) = json.loads(command("runs", "--evaluations", "--json").stdout)
    assert listed["test/observed_to_expected"] == pytest.approx(19 / 59)
    assert listed["run_id"][:8] in command("runs").stdout
    command("report", listed["run_id"], "-o", "later.html")
    page = Path("later.html").read_text()
    assert all(words in page for words in ("Risks are too high", "Decision curve", "race=white"))


def test_a_file_of_several_blocks_is_validated_whole(model, monkeypatch):
    frame = patients(150_000, 4).assign(
        n=np.arange(150_000) % 3, y=lambda f: f.y.mask(f.index % 9 == 0)
    )
    frame.to_csv("large.csv", index=False)
    monkeypatch.setattr("logitlab.tables.delimited.BLOCK_CHARACTERS", 500_000)
    for labelling in ({"subgroups": ()}, {"counts": "n"}):
        in_blocks, whole = (validated(model, rows, **labelling) for rows in ("large.csv", frame))
        assert in_blocks.metrics == pytest.approx(whole.metrics)
    assert whole.metrics["data/rows"] == frame.dropna().n.sum()

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, customers, evaluate
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit

import logitlab
from logitlab import LogitlabError
from logitlab.config.stored import from_yaml
from logitlab.evaluation.results import RESULTS_JSON
from logitlab.model.predictor import Predictor
from logitlab.model.stored import MODEL_JSON
from logitlab.reporting.report import report_html

FIXTURES = ROOT / "tests/fixtures/version_1"


@pytest.fixture(scope="module")
def predictor():
    return Predictor(evaluate(data=customers()).model)


def test_a_version_1_model_scores_as_it_always_has():
    scored = logitlab.load(FIXTURES / "model.json").predict(FIXTURES / "table.csv")
    expected = pd.read_csv(FIXTURES / "scored.csv")
    np.testing.assert_allclose(scored.probability_yes, expected.probability_yes, atol=1e-12)
    assert list(scored.prediction) == list(expected.prediction)


def test_a_version_1_config_that_no_mended_fault_touches_replays_to_the_same_model(store):
    with pytest.warns(UserWarning, match="those of logitlab 0.1.0"):
        again = logitlab.train(replay=FIXTURES / "iris/config.yaml").model.model
    np.testing.assert_allclose(again.weights, logitlab.load(FIXTURES / "iris").model.weights)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_version_1_config_keeps_its_split_and_notices_changed_data(store):
    table = pd.read_csv(FIXTURES / "table.csv", dtype=str, keep_default_na=False)
    table.to_csv("table.csv", index=False)
    released = RESULTS_JSON.read((FIXTURES / "results.json").read_bytes()).facts
    facts = logitlab.train(replay=FIXTURES / "config.yaml").results.facts
    assert (facts.data_hash, facts.test_hash) == (released.data_hash, released.test_hash)
    table[1:].to_csv("table.csv", index=False)
    with pytest.raises(LogitlabError, match="data has changed"):
        logitlab.train(replay=FIXTURES / "config.yaml")


def test_version_1_results_still_make_a_report():
    results = RESULTS_JSON.read((FIXTURES / "results.json").read_bytes())
    model = MODEL_JSON.read((FIXTURES / "model.json").read_bytes())
    assert b"<figcaption>age<" in report_html(results, model, "old", "0" * 32)


def test_a_cut_off_model_is_refused(predictor):
    data = MODEL_JSON.write(predictor.model)
    assert MODEL_JSON.read(data) == predictor.model
    with pytest.raises(LogitlabError, match="cut off"):
        MODEL_JSON.read(data[:-20])


def test_a_newer_version_of_any_file_is_refused(store):
    files = logitlab.train().files
    for name, read in {
        "model.json": MODEL_JSON.read,
        "results.json": RESULTS_JSON.read,
        "config.yaml": lambda data: from_yaml(data, "config.yaml"),
    }.items():
        newer, changes = re.subn(rb'(format_version"?: ?)2', rb"\g<1>3", files[name])
        assert changes == 1
        with pytest.raises(LogitlabError, match=f"{name} has format version 3.*Upgrade"):
            read(newer)


@pytest.mark.parametrize("version", [1, 2])
@given(
    st.data(),
    st.sampled_from(
        [None, -1, 0, 10**30, 1e308, 1e-320, float("nan"), "", "age", [], {}, [[]], True]
    ),
)
def test_any_edit_gives_sound_scores_or_a_named_error(version, data, value):
    saved = (FIXTURES / "model.json").read_bytes()
    node = tree = json.loads(saved if version == 1 else MODEL_JSON.write(MODEL_JSON.read(saved)))
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if (
            not node[key]
            or not isinstance(node[key], dict | list)
            or not data.draw(st.integers(0, 4))
        ):
            break
        node = node[key]
    node[key] = value
    try:
        scored = Predictor(MODEL_JSON.read(json.dumps(tree).encode())).predict(
            customers(20), explain=True
        )
        assert scored.filter(like="probability").sum(axis=1).to_numpy() == pytest.approx(1)
    except LogitlabError as error:
        assert str(error)


def test_the_shape_of_the_input_does_not_matter(predictor):
    frame = customers(40, seed=1)
    expected = predictor.predict(frame)
    reshaped = frame.drop(columns="y").iloc[:, ::-1].assign(extra="x").rename(columns=str.upper)
    np.testing.assert_array_equal(
        predictor.predict(reshaped).probability_yes, expected.probability_yes
    )
    for row in range(6):
        frame[row : row + 1].to_csv("one.csv", index=False)
        assert predictor.predict("one.csv").probability_yes[0] == pytest.approx(
            expected.probability_yes[row]
        )
    with pytest.raises(LogitlabError, match="lacks: 'spend'"):
        predictor.predict(frame.drop(columns="spend"))


def test_unseen_levels_and_blanks_follow_the_rule_and_are_counted(predictor):
    encoder = predictor.model.encoder
    region = encoder.inputs["region"]
    commonest = region.levels[np.argmax(region.rows)]
    rows = pd.DataFrame(
        {
            "age": [None, encoder.inputs["age"].fill],
            "spend": 41.5,
            "region": ["MARS", commonest],
            "plan": "PLUS ",
        },
        index=[7, 9],
    )
    scored = predictor.predict(rows)
    assert scored.probability_yes[7] == scored.probability_yes[9]
    assert [note.rpartition(": ")[2] for note in scored.attrs["notes"]] == [
        "age (1).",
        "region (1).",
    ]


def test_spelling_belongs_to_a_file_and_not_to_the_model(predictor):
    for name, text in (
        ("de.csv", "age;spend;region;plan\n40;1.234,5;NA;plus\n"),
        ("us.csv", 'age,spend,region,plan\n40,"1,234.5",NA,plus\n'),
    ):
        Path(name).write_text(text)
    plain = predictor.predict({"age": 40, "spend": 1234.5, "region": "NA", "plan": "plus"})
    assert predictor.predict("de.csv").equals(plain) and predictor.predict("us.csv").equals(plain)


def test_contributions_add_up_to_the_log_odds():
    frame = customers().drop(columns="region")
    scored = Predictor(evaluate("split.val=0", "split.test=0", data=frame).model).predict(
        frame, explain=True
    )
    pushes, log_odds = scored.filter(like="push_"), logit(scored.probability_yes)
    np.testing.assert_allclose(pushes.sum(axis=1), log_odds - log_odds.mean(), atol=1e-3)
    assert list(scored.value_1[scored.reason_1 == "plan"]) == list(
        frame.plan[scored.reason_1 == "plan"]
    )
    assert (pushes.push_1.abs() >= pushes.push_2.abs()).all()


def test_the_classic_pima_row():
    scored = Predictor(evaluate("dataset=pima").model).predict(
        [[6, 148, 72, 35, 0, 33.6, 0.627, 50]]
    )
    assert (scored.prediction[0], scored.probability_1[0]) == ("1", pytest.approx(0.7, abs=0.07))


def test_values_in_other_units_are_pointed_out(predictor):
    scored = predictor.predict(customers(3).assign(age=lambda frame: 100 * frame.age))
    assert scored.attrs["notes"][0].endswith("check the units: age (3).")

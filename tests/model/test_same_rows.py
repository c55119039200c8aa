"""The same rows score the same, whatever their container, spelling, batch or route."""

import io
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import command, evaluate, from_file, outcome, predictor_for
from hypothesis import given
from hypothesis import strategies as st

import logitlab
from logitlab.base.errors import LogitlabError
from logitlab.evaluation.frozen import Labelling, evaluate_frozen
from logitlab.tables.cells import Reading


def risks(model, rows):
    return model.predict(rows).filter(like="probability").iloc[:, -1].to_numpy()


def trained_on(name):
    return predictor_for(*from_file(name, "y"))


@pytest.fixture
def percent():
    rng = np.random.default_rng(0)
    share = rng.integers(0, 101, 300)
    frame = pd.DataFrame({"used": share / 100, "y": outcome(rng, (share - 50) / 10)})
    frame.assign(used=[f"{value} %" for value in share]).to_csv("signs.csv", index=False)
    frame.assign(used=share).to_csv("points.csv", index=False)
    frame.to_excel("book.xlsx", index=False)  # a percent cell holds its fraction
    return frame


def test_percentages_score_alike_in_text_and_workbooks(percent):
    expected = risks(trained_on("book.xlsx"), "book.xlsx")
    for trained, scored in (
        ("signs.csv", "book.xlsx"),
        ("book.xlsx", "signs.csv"),
        ("points.csv", "signs.csv"),
    ):
        np.testing.assert_allclose(risks(trained_on(trained), scored), expected, atol=1e-9)
    with pytest.raises(LogitlabError, match=r"no percent sign.*Write 85% or 0.85"):
        trained_on("signs.csv").predict({"used": 85})


FLAGS = [(0, 1), (False, True), ("no", "YES"), ("F", "T"), ("0.0", "1.0")]


@pytest.mark.parametrize("spelling", FLAGS)
def test_a_flag_scores_alike_in_any_spelling(spelling):
    rng = np.random.default_rng(0)
    on = rng.integers(0, 2, 200)
    y = outcome(rng, 3 * on - 1)

    def spelt(words):
        return pd.DataFrame({"member": np.array(words)[on], "y": y})

    model = predictor_for(data=spelt(spelling))
    expected = risks(predictor_for(data=spelt((0, 1))), spelt((0, 1)))
    for words in FLAGS:
        np.testing.assert_allclose(risks(model, spelt(words)), expected)


@pytest.fixture(scope="module", params=["point", "comma"])
def mixed(request):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "w": rng.integers(1000, 9999, 300),
            "gene": rng.choice(["AA", "Aa", "aa", "NA", "007"], 300),
        }
    )
    frame["y"] = outcome(rng, (frame.w - 5500) / 2000 + (frame.gene == "Aa"))
    mark = "," if request.param == "point" else "."
    frame["w"] = [f"{value:,}".replace(",", mark) for value in frame.w]
    return predictor_for(f"dataset.decimal={request.param}", data=frame), mark


CELLS = st.tuples(
    st.sampled_from(
        [
            "8.500",
            "900.000",
            "900,000",
            "1,234",
            "12,5",
            "0.5",
            "1.234,5",
            "2,000.25",
            "4000",
            "",
            "7%",
            "<5",
        ]
    ),
    st.sampled_from(["AA", "Aa", "aa", "aA", "NA", "EU", "007", "7", "-", "+", "", "aa."]),
)


@given(st.lists(CELLS, min_size=2, max_size=4))
def test_a_rows_score_never_depends_on_its_batch(mixed, rows):
    def scores(batch):
        try:
            return risks(mixed[0], pd.DataFrame(batch, columns=["w", "gene"]))
        except LogitlabError as error:
            assert "decimal=point or decimal=comma" in str(error)
            return np.full(len(batch), np.nan)

    together, alone = scores(rows), np.concatenate([scores([row]) for row in rows])
    assert not (np.abs(together - alone) > 1e-12).any()


def test_an_ambiguous_cell_follows_training_unless_its_file_disagrees(mixed):
    model, mark = mixed
    cell = f"8{mark}500"
    assert risks(model, {"w": cell, "gene": "AA"}) == risks(model, {"w": 8500, "gene": "AA"})
    with pytest.raises(LogitlabError, match="could have a decimal mark"):
        model.predict(pd.DataFrame({"w": [cell, f"12{mark}5"], "gene": "AA"}))


def test_thousands_points_in_a_semicolon_file_do_not_pass_for_decimals():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"spend": rng.gamma(2, 900, 200).round(), "dose": rng.gamma(2, 1, 200)})
    model = predictor_for(data=frame.assign(y=outcome(rng, frame.spend / 900 - frame.dose)))
    Path("new.csv").write_text("spend;dose\n836;2\n1.554;1\n")
    with pytest.raises(LogitlabError, match="Line 3, column 'spend': '1.554' could have"):
        model.predict("new.csv")
    Path("new.csv").write_text("spend;dose\n1554;1.554\n")  # no dose is in the thousands
    assert risks(model, "new.csv") == risks(model, {"spend": 1554, "dose": 1.554})


def test_codes_that_lost_their_zeros_are_found():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"zip": rng.choice(["01234", "00501", "90210"], 200)})
    model = predictor_for(data=frame.assign(y=outcome(rng, 2.0 * (frame.zip == "00501"))))
    np.testing.assert_array_equal(risks(model, frame.astype(int)), risks(model, frame))


def test_empty_rows_keep_their_place(percent):
    trained_on("signs.csv").save("model.json")
    Path("one.csv").write_text("used\n\n30%\n\n70%\n")
    scored = logitlab.load("model.json").predict("one.csv")
    assert (len(scored), scored.attrs["notes"][0][-9:]) == (4, "used (2).")
    Path("two.csv").write_text("used,other\n30%,a\n\n,\n70%,b\n\n")
    done = command("predict", "model.json", "two.csv", "--top", 2)
    assert list(pd.read_csv(io.StringIO(done.stdout)).row) == [4, 1]
    assert "Skipped 2 empty rows." in done.stderr


def test_a_full_stop_makes_no_other_class(percent):
    words = percent.assign(y=np.array(["low", "high"])[percent.y])
    dotted = words.assign(y=words.y + ".")
    assert set(evaluate(data=pd.concat([words, dotted[:50]])).model.classes) == {"low", "high"}
    model = predictor_for(data=words)
    first, second = (
        evaluate_frozen(model, rows, Reading(), Labelling()) for rows in (words, dotted)
    )
    assert first.metrics == second.metrics


def test_a_wide_model_scores_in_chunks(monkeypatch):
    monkeypatch.setattr("logitlab.model.terms.pair._MOST_DENSE", 10**6)
    rng = np.random.default_rng(0)

    def rows(count):
        return pd.DataFrame(rng.integers(0, 50, (count, 2)), columns=["a", "b"]).map("k{}".format)

    overrides = ("features.interactions=[[a,b]]", "trainer.max_epochs=1", "optimizer=adam")
    model = predictor_for(*overrides, data=rows(600).assign(y=[0, 1] * 300))
    many = rows(30_000)
    tracemalloc.start()
    scored = model.predict(many)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(scored) == 30_000
    assert peak < 8 * 30_000 * model.model.encoder.dense_width / 2


def test_a_tick_box_of_one_long_number_is_read_again():
    frame = pd.DataFrame({"tick": np.resize([0.8825389674564839, np.nan], 40)})
    frame["y"] = np.resize([1, 0, 1, 0, 0], 40)
    assert predictor_for(data=frame).predict(frame).attrs["notes"] == []

"""Dates, free text and multi-select answers under features=auto."""

import numpy as np
import pandas as pd
import pytest
from helpers import evaluate, outcome, predictor_for, r_data, read_table, subscribers, table_for
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline

from logitlab import LogitlabError
from logitlab.model.predictor import Predictor, Tally
from logitlab.tables.cells import Reading
from logitlab.tables.derived import date_text

AUTO = ("features=auto", "split.val=0", "split.test=0")
SPELLINGS = [
    "%Y-%m-%d",
    "%d/%m/%Y",
    "%m/%d/%y",
    "%d.%m.%Y",
    "%d-%b-%y",
    "%B %d, %Y",
    "%Y/%m/%d",
    "%A, %B %d, %Y",
]


@pytest.fixture(scope="module")
def trained():
    return evaluate("features=auto", data=subscribers(5_000))


def dated(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    days = rng.integers(0, 900, rows)
    when = pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D")
    return pd.DataFrame({"when": when, "y": outcome(rng, days / 200 - 2)})


def dates_in(*texts, settings=()):
    lines = "".join(f'"{text}",{n % 2}\n' for n, text in enumerate(texts * 2))
    years = read_table("when,y\n" + lines, "features=auto", *settings).values["when"]
    return [date_text(value) if value == value else None for value in years[: len(texts)]]


def test_what_helps_becomes_a_term_and_the_rest_is_not_asked_for(trained):
    wanted = {"seen (month)", "seen (weekday)", "seen (hour)", "days from login to seen"}
    assert wanted | {"comment", "channels has 3", "age × plan"} <= set(
        trained.results.terms["term"][:10]
    )
    assert "signup" not in trained.model.sources
    new = subscribers(50, seed=1).drop(columns="signup")
    assert len(Predictor(trained.model).predict(new)) == 50
    linear = evaluate(data=subscribers(5_000)).results.metrics["test/roc_auc"]
    assert trained.results.metrics["test/roc_auc"] > linear + 0.15


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_spelling_of_dates_belongs_to_the_file(spelling):
    typed = dated()
    spelt = typed.assign(when=typed.when.dt.strftime(spelling))
    expected = predictor_for(*AUTO, data=typed).predict_proba(typed)
    for learnt, new in [(spelt, typed), (typed, spelt), (spelt, spelt[:1])]:
        found = predictor_for(*AUTO, data=learnt).predict_proba(new)
        np.testing.assert_allclose(found, expected[: len(new)])


def test_an_unclear_order_is_refused_until_something_settles_it():
    with pytest.raises(LogitlabError, match=r"Line 2.*01/02/2024.*dataset.day_first"):
        dates_in("01/02/2024", "01/03/2024", "01/04/2024")
    told = dates_in("01/02/2024", "01/03/2024", "", settings=["dataset.day_first=true"])
    assert told == ["2024-02-01", "2024-03-01", None]
    predictor, row = predictor_for(*AUTO, data=dated()), pd.DataFrame({"when": ["01/12/2021"]})
    with pytest.raises(LogitlabError, match="day_first"):
        predictor.predict(row)
    (scored,) = predictor.score(row, Reading(day_first=True), Tally())
    assert (
        scored["probability_1"][0].as_py() == predictor.predict_proba({"when": "2021-12-01"})[0, 1]
    )


def test_short_years_stay_in_order_whatever_today_is():
    assert dates_in("16-Mar-39", "5-Jan-70", "1-Feb-83") == [
        "1939-03-16",
        "1970-01-05",
        "1983-02-01",
    ]
    assert dates_in("31/12/95", "31/12/05", "31/12/99") == [
        "1995-12-31",
        "2005-12-31",
        "1999-12-31",
    ]


@pytest.mark.parametrize("cell", ["today", "now", "10:30", "2021-02-30", "44197"])
def test_what_is_no_date_is_named(cell):
    with pytest.raises(LogitlabError, match=f"Row 2, column 'when': '{cell}' is not a date"):
        predictor_for(*AUTO, data=dated()).predict({"when": ["2021-05-05", cell]})


def test_dates_beyond_the_training_range_score_as_its_edge():
    frame = dated()
    when = ["1800-01-01", "2020-12-31", "2023-07-01", "2999-01-01"]
    scored = predictor_for(*AUTO, data=frame).predict({"when": when * 10})
    long_ago, first, last, far_ahead = scored.probability_1[:4]
    assert 0.05 < long_ago == first < 0.3 and 0.8 < last == far_ahead < 0.97
    assert scored.attrs["notes"] == []


def test_the_column_that_orders_the_rows_still_gives_its_gap():
    model = evaluate("features=auto", "split.time=seen", data=subscribers()).model
    assert "days from login to seen" in model.effects


@pytest.mark.parametrize(
    "table, text, is_event",
    [
        (("modeldata", "training_data"), "review", lambda rows: rows.score == "great"),
        (("dslabs", "trump_tweets"), "text", lambda rows: rows.source == "Twitter for Android"),
    ],
)
def test_text_alone_does_as_well_as_tf_idf(table, text, is_event):
    rows = r_data(*table).sample(2_400, random_state=0)
    texts, labels = rows[text], is_event(rows).astype(int)
    peer = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts[:1_600], labels[:1_600])
    predictor = predictor_for(*AUTO, data=pd.DataFrame({"t": texts, "y": labels})[:1_600])
    ours = predictor.predict_proba({"t": texts[1_600:]})[:, 1]
    theirs, truth = peer.predict_proba(texts[1_600:])[:, 1], labels[1_600:]
    assert roc_auc_score(truth, ours) > roc_auc_score(truth, theirs)
    assert log_loss(truth, ours) < log_loss(truth, theirs)


def test_words_are_encoded_as_scikit_learn_does(trained):
    term = trained.model.encoder.inputs["comment"]
    texts = ["The APP was great, great!", "refund my account", "", "the the the"]
    peer = TfidfVectorizer(vocabulary=term.words, ngram_range=(1, 2), sublinear_tf=True).fit(texts)
    peer.idf_ = 1 + np.log(term.texts_seen / np.array(term.rows))
    codes, values = term.encode({"comment": pd.Categorical(texts)})
    ours = [np.bincount(c, v, term.width) for c, v in zip(codes.T, values.T)]
    np.testing.assert_allclose(ours, peer.transform(texts).toarray())


def test_rare_words_and_choices_are_in_no_stored_file():
    frame = subscribers(600)
    frame.loc[:3, "comment"] += " zachariah"
    frame.loc[4:40, "comment"] = "call wilhelmina about the refund"  # many rows, but one text
    frame["channels"] = frame.channels.str.replace(",", ";").str.replace("1", "post")
    frame.loc[:2, "channels"] += ";bartholomew"
    trained = evaluate(*AUTO, data=frame)
    stored = b"".join(trained.files.values())
    assert b"refund" in stored and b"channels has post" in stored
    assert not [word for word in (b"zachariah", b"wilhelmina", b"bartholomew") if word in stored]


def test_a_text_is_scored_alone_as_among_others(trained):
    predictor, rows = Predictor(trained.model), subscribers(6, seed=2)
    rows["comment"] = [None, "?!", "猫 ünknown", "refund " * 5_000, "NULL", rows.comment[0]]
    alone = [predictor.predict_proba(rows[n : n + 1])[0] for n in range(6)]
    np.testing.assert_allclose(predictor.predict_proba(rows), alone)


def test_choices_in_any_order_and_a_new_combination(trained):
    rows = (
        subscribers(1, seed=3).loc[[0] * 5].assign(channels=["1,3", "3, 1", "1,3,9", "1", "1,13"])
    )
    risks = Predictor(trained.model).predict_proba(rows)[:, 1]
    assert risks[0] == risks[1] == risks[2] > risks[3] == risks[4]


def test_levels_with_commas_are_not_choices():
    places = np.resize(["Paris, France", "Lyon, France", "Rome, Italy", "Austin, Texas"], 200)
    table = table_for(*AUTO, data=pd.DataFrame({"place": places, "y": np.arange(200) % 3 == 0}))
    assert list(table.values) == ["place"]


def test_a_linear_run_with_nothing_to_fit_points_to_auto():
    with pytest.raises(LogitlabError, match="experiment=auto fits dates and text"):
        evaluate(data=dated())


def test_a_new_file_keeps_the_trained_order_unless_it_clearly_shows_the_other():
    typed = dated()
    predictor = predictor_for(*AUTO, data=typed.assign(when=typed.when.dt.strftime("%m.%d.%Y")))

    def first_risk(*texts):
        return predictor.predict_proba({"when": texts})[0, 1]

    assert first_risk("01.12.2022") == first_risk("2022-01-12")
    assert first_risk("01.12.2022", "13.12.2022", "14.12.2022", "15.12.2022") == first_risk(
        "2022-12-01"
    )
    with pytest.raises(LogitlabError, match="Row 1.*day_first"):
        first_risk("01.12.2022", "25.01.2022")


def test_dates_that_stand_for_none_or_never_are_missing():
    found = dates_in("9999-12-31", "0001-01-01", "1900-01-01 00:00", "1900-01-02", "2999-01-01")
    assert found == [None, None, None, "1900-01-02", "2999-01-01"]


def test_one_date_column_settles_the_order_of_another():
    lines = "".join(f"01/0{n}/2024,2{n}/03/2024,{n % 2}\n" for n in range(2, 8))
    table = read_table("start,end,y\n" + lines, "features=auto")
    assert date_text(table.values["start"][0]) == "2024-02-01"


@pytest.mark.parametrize("seed", range(4))
def test_a_gap_is_kept_rather_than_the_two_times_that_add_up_to_it(seed):
    rng = np.random.default_rng(seed)
    frame, gap = dated(1_000, seed), rng.integers(0, 300, 1_000)
    frame = frame.assign(end=frame.when + pd.to_timedelta(gap, "D"), y=outcome(rng, 1 - gap / 130))
    assert evaluate(*AUTO, data=frame).results.terms["term"][0] == "days from when to end"


def test_write_ins_do_not_hide_the_choices():
    frame = subscribers(600)
    frame["channels"] = frame.channels.str.replace(",", ";") + ";"
    frame.loc[::4, "channels"] += [f"my own {n};" for n in range(150)]
    assert "channels has 3" in evaluate(*AUTO, data=frame).model.effects


def test_a_subjects_name_is_not_stored_however_many_notes_have_it():
    frame = subscribers(480).assign(patient=np.arange(480) // 8)
    frame["comment"] += frame.patient.map(lambda n: f" {n}surname{n}")
    trained = evaluate("features=auto", "split.group=patient", data=frame)
    assert (
        b"refund" in trained.files["model.json"] and b"surname" not in trained.files["model.json"]
    )


def test_a_choice_needs_its_rows_among_the_training_rows():
    frame = subscribers(600)
    frame.loc[:19, "channels"] += ",7"
    assert "channels has 7" in evaluate(*AUTO, data=frame).model.effects
    assert (
        "channels has 7"
        not in evaluate(*AUTO, "dataset.min_level_rows=21", data=frame).model.effects
    )


def test_routes_keep_their_direction():
    ports = ["LHR", "JFK", "CDG", "SIN", "SYD"]
    routes = np.resize([f"{a},{b}" for a in ports for b in ports if a != b], 400)
    table = table_for(*AUTO, data=pd.DataFrame({"route": routes, "y": np.arange(400) % 3 == 0}))
    assert list(table.values) == ["route"]


def test_answers_without_a_known_choice_are_counted(trained):
    rows = subscribers(4, seed=3).assign(channels=["1;3", "9", None, "1,9"])
    notes = Predictor(trained.model).predict(rows).attrs["notes"]
    assert "Answers with no known choice, scored as empty: channels (2)." in notes


def test_text_is_no_side_of_a_pair():
    with pytest.raises(LogitlabError, match="'comment' is text"):
        evaluate(*AUTO, "features.interactions=[[comment,age]]", data=subscribers(200))


def test_pairs_of_words_stay_only_where_their_order_tells():
    def has_pairs(frame):
        return any(" " in word for word in evaluate(*AUTO, data=frame).model.terms[0].term.words)

    shuffled = subscribers(1_500)[["comment", "y"]]
    ordered = shuffled.comment + np.where(shuffled.y == "yes", " dog bites man", " man bites dog")
    assert not has_pairs(shuffled) and has_pairs(shuffled.assign(comment=ordered))


def test_the_date_of_an_export_gives_days_since_whatever_month_it_is():
    frame = dated().assign(exported=pd.Timestamp("2023-07-01"))
    predictor = predictor_for(*AUTO, data=frame)
    later = frame[["when", "exported"]] + pd.Timedelta(days=1_000)
    np.testing.assert_allclose(predictor.predict_proba(later), predictor.predict_proba(frame))

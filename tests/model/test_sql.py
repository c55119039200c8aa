"""model.sql equals `predict`, in three real databases."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest
from helpers import (
    ROOT,
    command,
    customers,
    free_port,
    from_file,
    outcome,
    predictor_for,
    subscribers,
)
from hypothesis import given, settings
from hypothesis import strategies as st

import logitlab
from logitlab.model.sql import model_sql
from logitlab.model.sql_derived import derived_sql, seconds_sql
from logitlab.tables.dates import DateHabits
from logitlab.tables.derived import Derived

_TYPES = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN", "M": "TIMESTAMP", "O": "TEXT"}


@pytest.fixture(scope="session")
def postgres():
    programs = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    if programs[-1] is None:
        pytest.skip("PostgreSQL is not installed")
    initdb, port = Path(programs[-1]), free_port()
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(*arguments):
            subprocess.run(arguments, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)

        run(initdb, "data", "--username=test", "--auth=trust", "--locale=C.UTF-8", "--no-sync")
        control = [initdb.with_name("pg_ctl"), "--pgdata=data", "--log=log"]
        run(*control, "start", f"--options=-h 127.0.0.1 -p {port} -k {folder}")
        yield f"host=127.0.0.1 port={port} user=test dbname=postgres"
        run(*control, "stop", "--mode=immediate")


@pytest.fixture(params=["sqlite", "duckdb", pytest.param("postgres", marks=pytest.mark.slow)])
def database(request):
    """A function that runs a query over a frame, as the table input_rows."""
    kind = request.param
    address = request.getfixturevalue("postgres") if kind == "postgres" else ":memory:"
    connect = {"sqlite": sqlite3, "duckdb": duckdb, "postgres": psycopg}[kind].connect

    def query(sql, frame):
        names = ['"' + name.replace('"', '""') + '"' for name in frame]
        columns = ", ".join(f"{n} {_TYPES[t.kind]}" for n, t in zip(names, frame.dtypes))
        cells = frame.astype(object).where(frame.notna(), None)
        cells = cells.map(lambda cell: str(cell) if isinstance(cell, pd.Timestamp) else cell)
        rows = cells.astype(object).where(frame.notna(), None).to_numpy().tolist()
        marks = ", ".join(["%s" if kind == "postgres" else "?"] * len(names))
        with closing(connect(address)) as connection:
            cursor = connection.cursor()
            cursor.execute(f"CREATE TEMPORARY TABLE input_rows ({columns})")
            cursor.executemany(f"INSERT INTO input_rows VALUES ({marks})", rows)
            cursor.execute(sql)
            return pd.DataFrame(cursor.fetchall(), columns=[c[0] for c in cursor.description])

    return query


def check(database, predictor, rows):
    ours, theirs = predictor.predict(rows), database(model_sql(predictor.model), rows)
    assert list(theirs.prediction) == list(ours.prediction)
    for name in ours.filter(like="probability_"):
        np.testing.assert_allclose(theirs[name].astype(float), ours[name], rtol=0, atol=1e-9)
    return theirs


def kinds_in(predictor):
    return {fitted.term.kind for fitted in predictor.model.terms}


@pytest.fixture(scope="module")
def automatic():
    return predictor_for(
        "experiment=auto", "split.folds=0", data=subscribers().drop(columns="comment")
    )


def test_curves_surfaces_dates_and_choices(database, automatic):
    assert kinds_in(automatic) == {"number", "missing", "curve", "levels", "flag", "surface"}
    assert {made.part for made in automatic.model.derived} >= {"month", "weekday", "hour", "gap"}
    rows = subscribers(300, seed=1)
    rows.loc[:3, "seen"] = pd.to_datetime(["1950-02-28", "2000-02-29", "2100-03-01", None])
    rows.loc[10, "login"] = pd.Timestamp("1900-01-01")
    rows.loc[4:7, "channels"] = ["3, 1", None, "13", "9,3"]
    rows.loc[8:9, "age"] = [-1e9, np.nan]
    assert list(check(database, automatic, rows).comment) == list(rows.comment)


@pytest.mark.parametrize(
    "settings",
    [
        "features.curves=[age]",
        "features=piecewise features.interactions=[[age,plan],[region,age],[plan,region]]",
        "model=multinomial threshold=0.3",
        "dataset.target=region dataset.drop=[y] balance=weights",
        "model.l1=0.05 dataset.blanks=[41,EU] dataset.zero_is_blank=[spend]",
    ],
)
def test_each_kind_of_model(database, settings):
    frame = customers(600)
    frame["later"] = frame.spend + np.random.default_rng(0).normal(0, 0.5, 600)
    frame["active"], frame["zip"] = frame.age > 40, np.resize(["01234", "02000", "30000"], 600)
    frame.loc[::30, ["plan", "region"]] = None
    predictor = predictor_for(*settings.split(), data=frame)
    assert "difference" in kinds_in(predictor)
    rows = frame[:200].drop(columns="y")
    rows.loc[:5, "region"] = ["eu", " APAC ", "Mars", "", "n/a", "NA"]
    rows.loc[6:8, "plan"] = ["PLUS", "gold", "?"]
    rows.loc[9:12, "spend"] = [0, 1e30, np.nan, -1e5]
    check(database, predictor, rows.assign(zip=rows.zip.astype(int)))
    check(database, predictor, rows)


def test_names_levels_and_classes_stay_text(database):
    rng = np.random.default_rng(0)
    levels = ["O'Brien", "'); DROP TABLE input_rows; --", "Größe", "a\\", "100%", "猫", '"', "ÉTÉ"]
    names = ['say "hi"', "select", "a'b -- c", "%s ?", "value_1", "logit_1"]
    frame = pd.DataFrame(rng.normal(size=(400, 6)), columns=names)
    frame[names[0]], frame["gene"] = rng.choice(levels, 400), rng.choice(["AA", "Aa", "aa"], 400)
    frame["y"] = rng.choice(["it's", '<"50K">', "/* c"], 400)
    predictor = predictor_for(data=frame)
    assert predictor.model.encoder.inputs["gene"].width == 3
    check(database, predictor, frame)


def test_vast_logits_neither_overflow_nor_underflow(database):
    frame = pd.DataFrame({"x": np.arange(-50.0, 50) / 7, "y": np.arange(100) > 50})
    predictor = predictor_for("dataset.extremes=keep", data=frame)
    check(database, predictor, pd.DataFrame({"x": [1e90, -1e90, 4e3, 0]}))


def test_hundreds_of_terms_do_not_nest_too_deeply(database):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 700))).add_prefix("x")
    check(database, predictor_for(data=frame.assign(y=outcome(rng, frame.x0))), frame[:3])


def test_a_missing_column_is_an_error(database, automatic):
    with pytest.raises(Exception, match="income"):
        database(model_sql(automatic.model), subscribers(5).drop(columns="income"))


def test_a_model_of_the_first_release(database):
    predictor = logitlab.load(ROOT / "tests/fixtures/version_1/model.json")
    check(database, predictor, customers(50))


@settings(max_examples=5)
@given(st.lists(st.integers(-11 * 10**9, 7 * 10**9), min_size=30, max_size=60))
def test_the_calendar_is_that_of_pandas(database, seconds):
    times = pd.Series(pd.to_datetime(np.array(seconds).astype("datetime64[s]")))
    expected = {
        "month": times.dt.strftime("%b"),
        "weekday": times.dt.strftime("%a"),
        "hour": times.dt.hour,
    }
    for part, theirs in expected.items():
        made = Derived("made", part, ("t",), (DateHabits(),))
        assert list(made.values({"t": np.array(seconds, float)})) == list(theirs)
        inner = f"SELECT {seconds_sql('t', ())} AS s FROM input_rows"
        sql = f"SELECT s, {derived_sql(made, {'t': 's'})} AS made FROM ({inner}) AS seconds"
        found = database(sql, times.to_frame("t"))
        assert (list(found.s), list(found.made)) == (seconds, list(theirs))


def test_export_writes_the_query_or_names_what_stands_in_its_way(store):
    subscribers(600).to_csv("t.csv", index=False)
    quick = (*from_file("t.csv", "y"), "features=auto")
    logitlab.train(*quick)
    assert "SQL cannot express comment" in command("export", "latest", "worded").stdout
    assert {"model.json", "terms.csv", "MLmodel"} <= {
        path.name for path in Path("worded").iterdir()
    }
    assert not Path("worded/model.sql").exists()

    run = logitlab.train(*quick, "dataset.drop=[comment]")
    command("export", "latest", "plain")
    query = Path("plain/model.sql").read_text(encoding="utf-8")
    scored = duckdb.sql(f"CREATE VIEW input_rows AS FROM 't.csv'; {query}").df()
    np.testing.assert_allclose(scored.probability_yes, run.model.predict("t.csv").probability_yes)


def test_choices_as_people_write_them(database):
    rng = np.random.default_rng(0)
    choices = ["Don’t know", "Wi–Fi", "Straße", "Électricité", "e mail", "email", "5%_", "1.0"]
    answers = [
        "; ".join(rng.choice(choices, rng.integers(1, 4), replace=False)) for _ in range(400)
    ]
    frame = pd.DataFrame({"uses": answers, "logitlab_row": rng.normal(size=400)})
    predictor = predictor_for("features=auto", data=frame.assign(y=rng.random(400) < 0.5))
    assert "uses has Don’t know" in predictor.model.effects
    check(database, predictor, frame)
    check(database, predictor, frame[:3].assign(uses=["1", "EMAIL ;Wi–Fi\t", "e  "]))


def test_a_time_zone_is_applied_and_another_spelling_is_an_error(database, automatic):
    rows = subscribers(6, seed=1)
    clocks = ["T05:30:00+09:00", " 23:30:00.25-03:30", " 23:30-08", "T01:02:03Z", " 07:00", ""]
    check(database, automatic, rows.assign(seen=[f"2023-12-01{clock}" for clock in clocks]))
    with pytest.raises((sqlite3.Error, duckdb.Error, psycopg.Error)):
        database(model_sql(automatic.model), rows.assign(seen="31/12/2024 10:00"))


def test_numbers_that_were_loaded_as_text_are_read_or_refused(database):
    predictor, rows = predictor_for(data=customers()), customers(4)
    check(database, predictor, rows.assign(spend=["120.5", "", "NA", " 1e3"]))
    with pytest.raises((sqlite3.Error, duckdb.Error, psycopg.Error)):
        database(model_sql(predictor.model), rows.assign(spend="$1,200"))

"""No score flatters: repeats stay on one side, and no row judges a choice that it made."""

import json

import mlflow
import numpy as np
import pandas as pd
import pytest
from helpers import (
    client,
    customers,
    evaluate,
    from_file,
    outcome,
    plan,
    problem_for,
    r_data,
    real_file,
    table_for,
)
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GroupShuffleSplit

import logitlab
from logitlab.base.errors import LogitlabError
from logitlab.cli import compare, runs
from logitlab.runs.ranking import Entry, rank


def visits(rng, people, each, noise=0.05):
    """Random labels, and columns that recognise a person."""
    person = np.arange(people).repeat(each)
    values = rng.normal(size=(people, 40))[person] + rng.normal(0, noise, (len(person), 40))
    frame = pd.DataFrame(values.round(3)).add_prefix("v")
    return frame.assign(y=(rng.permutation(people) % 2)[person]), person


REPEATS = {
    "patient_id": lambda person: [f"P{n:04}" for n in person],
    "Subject": lambda person: person + 1,
    "customerID": lambda person: person * 7919,
    "SEQN": lambda person: 83_000 + person * 3,
    "who": lambda person: [f"Ada {n}" for n in person],
}


@pytest.mark.parametrize("name", [*REPEATS, "copies", "numbered copies", "dropped"])
def test_on_random_labels_the_held_out_auc_is_near_chance_under_any_repeats(name):
    rng = np.random.default_rng(0)

    def aucs():
        frame, person = visits(rng, 60, rng.integers(2, 9, 60), 0 if "copies" in name else 0.05)
        more = []
        if name == "numbered copies":
            frame["row"] = range(len(frame))
        elif name == "dropped":
            frame["id"], more = person, ["dataset.drop=[id]"]
        elif name in REPEATS:
            frame[name] = REPEATS[name](person)
        frame = frame.sample(frac=1, random_state=0)
        found = evaluate("split.folds=4", *more, data=frame).results
        assert found.notes[0].startswith("Kept on one side")
        ungrouped = evaluate("split.group=null", *more, data=frame).results
        return (
            found.metrics["test/roc_auc"],
            found.metrics["cv/roc_auc"],
            ungrouped.metrics["test/roc_auc"],
        )

    test, folds, flattered = np.mean([aucs() for _ in range(4)], axis=0)
    assert max(test, folds) < 0.68 < 0.8 < flattered


@pytest.mark.parametrize(
    ("package", "name", "target"),
    [
        ("carData", "TitanicSurvival", "survived"),
        ("vcdExtra", "Titanicp", "survived"),
        ("causaldata", "titanic", "survived"),
        ("modeldata", "wa_churn", "churn"),
        ("modeldata", "mlc_churn", "churn"),
    ],
)
def test_rows_that_merely_coincide_are_not_grouped(package, name, target):
    assert (
        table_for(data=r_data(package, name).rename(columns={target: "y"})).observations.groups
        is None
    )


def test_school_subjects_and_profiles_with_their_own_doses_are_no_repeats():
    rng = np.random.default_rng(0)
    frame, _ = visits(rng, 40, 20, noise=0)
    frame = frame.assign(subject=rng.choice(list("abcdefghijklmno"), 800), dose=rng.random(800))
    assert table_for(data=frame.assign(y=outcome(rng, frame.dose))).observations.groups is None


def test_named_groups_of_similar_size_are_scikit_learns_draw():
    frame = customers(420).assign(site=np.arange(420) % 7)
    splitter = GroupShuffleSplit(1, test_size=1, random_state=0)
    expected = next(splitter.split(frame, groups=frame.site))[1]
    np.testing.assert_array_equal(problem_for("split.group=site", data=frame).test.rows, expected)


def test_a_shared_ticket_is_no_subject():
    assert table_for(*from_file(real_file("titanic.csv"), "Survived")).observations.groups is None


@given(st.integers(0, 99), st.sampled_from(["auto", "patient"]))
def test_shares_are_of_rows_however_unequal_the_groups(seed, group):
    rng = np.random.default_rng(seed)
    person = np.arange(83).repeat([1300, 400, 300, *rng.integers(1, 50, 80)])
    frame = pd.DataFrame({"patient": person, "x": rng.normal(size=len(person))})
    problem = problem_for(
        f"split.group={group}", f"split.seed={seed}", data=frame.assign(y=outcome(rng, frame.x))
    )
    parts = problem.final.train, problem.final.val, problem.test
    assert [len(part) / len(frame) for part in parts] == pytest.approx([0.6, 0.2, 0.2], abs=0.1)
    assert sum(len(set(person[part.rows])) for part in parts) == 83


def test_under_time_only_a_named_group_holds_and_it_goes_with_its_first_row():
    frame, person = visits(np.random.default_rng(0), 50, 4)
    frame = frame.assign(patient=person, day=person + np.tile([0, 9, 20, 40], 50))
    assert table_for("split.time=day", data=frame).observations.groups is None
    problem = problem_for("split.time=day", "split.group=patient", data=frame)
    assert set(person[problem.test.rows]) == set(range(40, 50))
    assert len(problem.test) == 40


def test_a_sweep_that_selects_keeps_one_test_set_for_all_its_seeds():
    def test_sets(*keys):
        configs = [trial.config for trial in plan("dataset=pima", *keys, sweep=True).trials]
        problems = [logitlab.DataModule(config).problem for config in configs]
        assert len({problem.final.val.rows.tobytes() for problem in problems}) == 3
        return len({problem.facts.test_hash for problem in problems})

    assert test_sets("split.seed=4,5,6", "model.l2=0.1,1") == 1
    assert test_sets("seed=4,5,6", "split.seed=${seed}", "model.l2=0.1,1") == 1
    assert test_sets("split.seed=4,5,6") == 3


def test_a_tuned_threshold_is_scored_on_rows_that_did_not_tune_it():
    rng = np.random.default_rng(0)

    def balanced_accuracy():
        frame = pd.DataFrame({"x": rng.normal(size=200), "y": np.arange(200) % 2})
        return evaluate("threshold=youden", data=frame).results.metrics["val/balanced_accuracy"]

    assert np.mean([balanced_accuracy() for _ in range(25)]) < 0.55  # on its own rows, 0.6


def test_folds_without_an_event_leave_one_cross_validated_auc(store):
    x = np.random.default_rng(0).normal(size=200)
    frame = pd.DataFrame({"x": x, "y": np.isin(x.argsort().argsort(), [150, 190, 199])})
    run = logitlab.train("split.folds=5", "split.test=0", data=frame, target="y")
    assert f"ROC AUC {run.metrics['cv/roc_auc']:.3f} on the" in run.results.verdict[1]
    page = run.files["report.html"].decode()
    assert f"{run.metrics['cv/roc_auc']:.3f}</td>" in page and "± over folds" in page


def test_compare_refuses_unrelated_files_and_takes_one_with_another_column(store):
    rng = np.random.default_rng(0)
    first, second = (pd.DataFrame({"x": rng.normal(size=100), "y": [0, 1] * 50}) for _ in "ab")
    frames = first, second, first.assign(more=second.x)
    a, b, wider = (logitlab.train(data=frame, target="y").id for frame in frames)
    compare.run([a, wider])
    with pytest.raises(LogitlabError, match="different test rows"):
        compare.run([a, b])


def entries(*rows):
    for number, (setting, seed, loss) in enumerate(rows):
        tags = {"logitlab.data": "d", "logitlab.held_out": "r", "logitlab.setting": setting}
        failure = {} if loss else {"logitlab.error": "It diverged."}
        metrics = {"val/log_loss": loss} if loss else {}
        yield Entry(str(number), tags | failure, {"k": setting, "split.seed": str(seed)}, metrics)


def test_a_failure_counts_only_until_its_seed_succeeds():
    found = entries(("a", 0, None), ("a", 0, 0.5), ("a", 1, 0.7), ("b", 0, 0.1), ("b", 1, None))
    (ranking,) = rank(list(found), "log_loss")
    assert [(s.keys["k"], s.rank, s.score) for s in ranking] == [("a", 1, 0.6), ("b", None, None)]


@pytest.mark.slow
def test_runs_finds_the_best_mean_among_many(store, capsys):
    store = client()
    experiment = store.create_experiment("many")
    # The best setting has no lucky seed: all 320 other runs with seed 0 beat both of its own.
    rows = [(f"s{n}", seed, 0.1 + seed) for n in range(320) for seed in (0, 1)]
    for entry in entries(*rows, ("best", 0, 0.5), ("best", 1, 0.5)):
        run_id = store.create_run(experiment, tags=entry.tags).info.run_id
        params = [mlflow.entities.Param(*item) for item in entry.keys.items()]
        store.log_batch(
            run_id,
            [mlflow.entities.Metric("val/log_loss", entry.metrics["val/log_loss"], 0, 0)],
            params,
        )
        store.set_terminated(run_id)
    runs.run(["--experiment", "many", "--json", "--top", "2"])
    assert json.loads(capsys.readouterr().out)[0]["k"] == "best"


def test_a_measurement_that_others_follow_names_no_subject():
    penguins = r_data("palmerpenguins", "penguins").rename(columns={"species": "y"})
    assert table_for(data=penguins).observations.groups is None
    assert table_for(data=penguins.dropna()).observations.groups is None

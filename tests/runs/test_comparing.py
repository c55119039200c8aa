"""Comparing optimizers, and what runs and sweeps show in a notebook."""

import numpy as np
import pytest
from helpers import artifacts, customers, evaluate

import logitlab
from logitlab.runs.ties import tie_sentence

pytestmark = pytest.mark.usefixtures("store")
OPTIMIZERS = ("dataset=pima", "optimizer=sgd,adam,lbfgs,newton")


def test_the_epochs_to_converge_are_the_fewest_that_do():
    epochs = int(evaluate("dataset=pima").results.metrics["epochs_to_converge"])
    enough, too_few = (
        evaluate("dataset=pima", f"trainer.max_epochs={n}").results for n in (epochs, epochs - 1)
    )
    assert enough.training.converged and not too_few.training.converged
    assert "epochs_to_converge" not in too_few.metrics


def test_ranking_by_epochs_needs_no_validation_rows():
    sweep = logitlab.train(
        *OPTIMIZERS, "rank=epochs", "split.val=0", "trainer.max_epochs=100", multirun=True
    )
    assert list(sweep.table.optimizer) == ["newton", "lbfgs", "adam", "sgd"]
    assert sweep.table["rank"].isna().tolist() == [False, False, False, True]
    assert tie_sentence(sweep.rankings[0]) is None
    assert (artifacts(sweep.id) / "gap_curves.png").exists()


def test_no_exact_fit_counts_its_epochs_from_a_head_start():
    keys = ("dataset=pima", "optimizer=newton")
    table = logitlab.train(*keys, "model.l2=0.001,0.0011", "rank=epochs", multirun=True).table
    assert (
        list(table.score)
        == [evaluate(*keys, "model.l2=0.001").results.metrics["epochs_to_converge"]] * 2
    )


def test_ranking_by_the_gap():
    table = logitlab.train(
        *OPTIMIZERS, "rank=optimality_gap", "trainer.max_epochs=2", multirun=True
    ).table
    assert table.optimizer[0] == "newton" and table.optimality_gap.is_monotonic_increasing


@pytest.mark.parametrize(
    ("keys", "sentence"),
    [
        (
            "optimizer=sgd,adam,newton",
            "The first 3 cannot be told apart: they reach the same optimum",
        ),
        ("optimizer=adam,newton rank=optimality_gap", "they have all converged"),
        (
            "optimizer=newton model.l2=0.001,0.002,10 split.seed=range(4)",
            "The first 2 cannot be told apart: their diff",
        ),
        ("optimizer=sgd optimizer.lr=1,3,5 scheduler=step", "Ranks 2 to 3 cannot be told apart"),
        ("optimizer=newton model.l2=0.001,10", None),
        ("optimizer.lr=0.001,0.1 trainer.max_epochs=5", None),
    ],
)
def test_leaders_that_cannot_be_told_apart(keys, sentence):
    (ranking,) = logitlab.train("dataset=pima", *keys.split(), multirun=True).rankings
    assert sentence in tie_sentence(ranking) if sentence else tie_sentence(ranking) is None


def test_a_notebook_shows_text_as_text():
    frame = customers().rename(columns={"age": "<b>$age$"}).replace({"yes": "<script>"})
    sweep = logitlab.train({"model.l2": [0.01, 0.1]}, data=frame, target="y", multirun=True)
    run, model = sweep.best, sweep.best.model
    pages = [shown._repr_html_() for shown in (sweep, run, model)]
    assert not any("<script" in page or "$age$" in page for page in pages)
    assert f"{sweep.table.score[0]:.4f}" in pages[0]
    assert f"{run.metrics['test/roc_auc']:.3f}" in pages[1] and "data:image/png" in pages[1]
    assert (
        f"{run.coefficients.set_index('term').odds_ratio['<b>$age$'] ** 10:.2f}" in pages[2]
    )  # per 10
    assert len(repr(model)) < 200
    probabilities = model.predict_proba(frame)
    np.testing.assert_array_equal(
        probabilities[:, 1], model.predict(frame)[f"probability_{model.classes[1]}"]
    )
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)

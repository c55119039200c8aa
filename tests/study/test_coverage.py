"""Each interval holds the truth about 95 times in 100."""

import numpy as np
import pandas as pd
import pytest
from helpers import STUDY, config_for, outcome

import logitlab
from logitlab.base.observations import Observations
from logitlab.evaluation.assessment import assess
from logitlab.evaluation.scores import Scored
from logitlab.solver.exact import solve
from logitlab.training.inference import infer
from logitlab.training.study import with_study
from logitlab.training.values import Optimum

SLOPE = 0.8


def plain(rng, rows):
    x = rng.normal(size=rows)
    return pd.DataFrame({"x": x, "y": outcome(rng, SLOPE * x - 1)})


def surveyed(rng, rows):
    """Events are drawn three times as often as others, and so are large values."""
    frame = plain(rng, 4 * rows)
    chance = np.where(frame.y, 0.3, 0.1) * np.where(frame.x > 0.5, 3, 1)
    return frame.assign(w=1 / chance)[rng.random(4 * rows) < chance]


def clustered(rng, rows):
    """Five rows share much of their value and luck. Each alone is as in `plain`."""
    who = np.arange(rows) // 5
    x = (rng.normal(size=rows // 5)[who] + rng.normal(size=rows)) / np.sqrt(2)
    luck = np.where(
        rng.random(rows) < 0.7, rng.logistic(size=rows // 5)[who], rng.logistic(size=rows)
    )
    return pd.DataFrame({"x": x, "who": who, "y": (luck < SLOPE * x - 1).astype(int)})


def scored(frame, shift):
    log_odds = 1.3 * SLOPE * frame.x.to_numpy() - 1 + shift
    weights, groups = (frame[c].to_numpy() if c in frame else None for c in ("w", "who"))
    some = Observations(np.arange(len(frame)), None, weights, groups)
    logits = np.vstack([0 * log_odds, log_odds])
    return Scored(frame.y.to_numpy(), logits, (log_odds > -0.5).astype(int), some)


def assessed(frame):
    return assess("test", scored(frame, 0.4), ["0", "1"], np.ones(2))


@pytest.mark.parametrize("draw", [plain, surveyed, clustered])
def test_intervals_of_scores(draw):
    rng = np.random.default_rng(0)
    truth = assessed(plain(rng, 1_000_000)).scores
    samples = [assessed(draw(rng, 400)).intervals for _ in range(600)]
    for name, value in truth.items():
        covered = np.mean([sample[name][0] <= value <= sample[name][1] for sample in samples])
        assert 0.92 <= covered <= 0.99, name


def inferred(config, frame):
    data = logitlab.DataModule(config, frame)
    found = solve(data.objective_of(config))
    optimum = Optimum(found.weights.numpy(), found.value, found.converged)
    return with_study(*infer(config, data, optimum), config, data, optimum)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("draw", "rows", "setting"),
    [
        (surveyed, 300, "dataset.weights=w"),
        (clustered, 200, "split.group=who"),
    ],
)
def test_intervals_of_coefficients_and_tests_of_terms(draw, rows, setting):
    rng = np.random.default_rng(0)
    config = config_for(STUDY, setting, "dataset.positive=1", data=True)
    covered, rejected = [], []
    for _ in range(400):
        frame = draw(rng, rows)
        units = frame.get("who", np.arange(len(frame)))
        inference = inferred(config, frame.assign(noise=rng.choice([*"abc"], len(frame))[units]))
        low, high, _ = inference.limits(inference.values)
        covered.append(low[0, 1] <= SLOPE <= high[0, 1])
        rejected.append(inference.tests.whole["noise"] < 0.05)
    assert 0.92 <= np.mean(covered) <= 0.98 and 0.02 <= np.mean(rejected) <= 0.085


@pytest.mark.slow
def test_profile_intervals_on_a_few_rows():
    rng = np.random.default_rng(0)
    config = config_for(STUDY, "model.firth=true", "dataset.positive=1", data=True)
    covered = []
    for _ in range(200):
        inference = inferred(config, plain(rng, 30))
        covered.append(inference.profile.low[0, 1] <= SLOPE <= inference.profile.high[0, 1])
    assert 0.92 <= np.mean(covered) <= 0.99


@pytest.mark.slow
def test_the_band_of_a_curve_and_its_test():
    rng = np.random.default_rng(0)
    config = config_for(STUDY, "features.curves=[x]", data=True)
    covered, rejected = [], []
    for _ in range(400):
        frame = plain(rng, 250)
        inference = inferred(config, frame)
        encoder = logitlab.DataModule(config, frame).fold.encoder
        at = encoder.encode({"x": np.array([1.5])}).dense[0]
        miss = at @ inference.weights[0, 1:] - SLOPE * (1.5 - frame.x.mean())
        covered.append(abs(miss) <= 1.96 * np.sqrt(at @ inference.covariances["x"] @ at))
        rejected.append(inference.tests.nonlinear["x"] < 0.05)
    assert 0.92 <= np.mean(covered) <= 0.98 and 0.02 <= np.mean(rejected) <= 0.085

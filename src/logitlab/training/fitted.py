"""From trained weights to a model whose probabilities are calibrated."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from ..config.schema import Config
from ..data.problem import Fold, Part
from ..evaluation.results import Facts
from ..scoring.encoder import Floats
from ..scoring.model import Model, for_each_class, log_probabilities


def make_model(weights: Floats, config: Config, fold: Fold, facts: Facts) -> Model:
    """After balancing, the intercepts return to the real class shares; the decision does not."""
    shifts = np.zeros(len(facts.classes))
    if config.balance != "none":
        shifts = _intercept_shifts(weights, fold.train)
        weights = weights.copy()
        weights[:, 0] += shifts[-len(weights) :]
    two = len(facts.classes) == 2
    threshold = config.threshold if isinstance(config.threshold, float) else float(expit(shifts[1]))
    return Model(
        target=facts.target,
        classes=facts.classes,
        threshold=threshold if two else None,
        offsets=(0.0, 0.0) if two else tuple((0 - shifts).tolist()),
        columns=facts.columns,
        blanks=config.dataset.blanks,
        encoder=fold.encoder,
        weights=tuple(map(tuple, weights.tolist())),
    )


def _intercept_shifts(weights: Floats, train: Part) -> Floats:
    """Refitted, since the offset that the class shares suggest is right only for a perfect fit."""
    logits = train.design.times(for_each_class(weights))
    shares = np.bincount(train.labels) / len(train)

    def loss(free: Floats) -> tuple[float, Floats]:
        log_chances = log_probabilities(logits + np.append(0, free)[:, None])
        own = log_chances[train.labels, np.arange(len(train))]
        return -own.mean(), (np.exp(log_chances).mean(axis=1) - shares)[1:]

    start = np.log(shares[1:] / shares[0])
    return np.append(0, minimize(loss, start, jac=True, method="BFGS", tol=1e-8).x)

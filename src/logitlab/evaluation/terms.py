"""A model's terms as wholes: how much each matters, and how sure its picture is."""

import numpy as np

from ..base.arrays import Floats
from ..base.batching import thinned
from ..base.types import Columns
from ..model.design import Design
from ..model.fitted import Effect, FittedTerm, Model, against_the_rest
from ..training.values import Inference
from .results import DRAWN_TERMS, Line

_MEASURED_ROWS, _MEASURED_CELLS = 10_000, 20_000_000


def term_table(model: Model, train: Design, inference: Inference) -> Columns:
    """The most important first. Importance is the mean size of a row's contribution."""
    rows = min(_MEASURED_ROWS, max(200, _MEASURED_CELLS // (1 + train.dense.shape[1])))
    design = train.take(np.arange(len(train))[thinned(len(train), rows)])
    first_level, coded = 1 + design.dense.shape[1], design.sparse_levels()
    importances = {}
    for name, places in model.encoder.places.items():
        dense, levels = places[places < first_level], places[places >= first_level]
        logits = model.weights[:, dense] @ design.dense[:, dense - 1].T
        if len(levels):
            logits += model.weights[:, levels] @ coded[levels - first_level]
        logits -= logits.mean(axis=1, keepdims=True)
        contributions = against_the_rest(logits) if len(logits) > 1 else logits
        importances[name] = float(np.abs(contributions).mean())
    names = sorted(importances, key=lambda name: -importances[name])
    freedoms: list[float | None] = [None] * len(names)
    if (each := inference.freedoms) is not None:
        freedoms = [round(float(each[model.encoder.places[name]].sum()), 2) for name in names]
    return {"term": names, "importance": [round(importances[n], 6) for n in names], "df": freedoms}


def bands(model: Model, terms: Columns, inference: Inference) -> dict[str, Line]:
    """Each drawn effect's standard errors along its axis, where levels stand at 0, 1, 2..."""
    found = {}
    for name in terms["term"][:DRAWN_TERMS]:
        if name in inference.covariances and len((effect := model.effects[name]).axes) == 1:
            grid = effect.grid(model.training.distributions)
            modes = _modes(effect, inference.covariances[name])
            errors = np.linalg.norm(modes.logits_along(grid), axis=0)
            along = np.arange(len(errors), dtype=float) if grid.labels else grid.values
            found[name] = along.tolist(), errors.round(4).tolist()
    return found


def _modes(effect: Effect, covariance: Floats) -> Effect:
    """Its outputs are the independent ways in which the effect may err, at one standard error."""
    variances, directions = np.linalg.eigh(covariance)
    roots = (directions * np.sqrt(variances.clip(0))).T
    terms = effect.encoder.terms
    blocks = np.split(roots, np.cumsum([term.width for term in terms])[:-1], axis=1)
    return Effect.of([FittedTerm(term, block.tolist()) for term, block in zip(terms, blocks)])

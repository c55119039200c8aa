"""A model's terms as wholes: how much each matters, and how sure its picture is."""

import numpy as np

from ..base.arrays import Floats
from ..base.types import Columns
from ..data.problem import Part
from ..model.fitted import Effect, FittedTerm, Model, against_the_rest
from ..training.values import Inference
from .marginal import Effects
from .results import DRAWN_TERMS, PER_UNIT, Line

_MEASURED_ROWS, _MEASURED_CELLS = 10_000, 20_000_000


def term_table(
    model: Model, train: Part, inference: Inference, effects: Effects, is_tested: bool
) -> Columns:
    """The most important first, but in a fit with p-values as the table has its columns."""
    importances = _importances(model, train)
    tests = inference.tests if is_tested else None
    names = list(importances) if tests else sorted(importances, key=lambda n: -importances[n])
    freedoms: list[float | None] = [None] * len(names)
    if (each := inference.freedoms) is not None:
        freedoms = [round(float(each[model.encoder.places[name]].sum()), 2) for name in names]
    idle = {name for name, df in zip(names, freedoms) if df == 0}  # being redundant
    strongest = [_strongest(model, n, {} if n in idle else effects.get(n, {})) for n in names]
    return {
        "term": names,
        "importance": [round(importances[name], 6) for name in names],
        "df": freedoms,
        "p_value": [tests and tests.whole.get(name) for name in names],
        "marginal_effect": [effect for effect, _ in strongest],
        "change": [change for _, change in strongest],
        "p_nonlinear": [tests and tests.nonlinear.get(name) for name in names],
    }


def _strongest(model: Model, column: str, effects: dict[str, float]) -> tuple[float | None, str]:
    """A column's largest marginal effect, and the change that it is of."""
    if not effects:
        return None, ""
    level = max(effects, key=lambda level: abs(effects[level]))
    if not level:
        return effects[level], PER_UNIT
    grid = model.encoder.inputs[column].grid(None)
    return effects[level], f"{level} against {grid.labels[grid.reference]}"


def _importances(model: Model, train: Part) -> dict[str, float]:
    """The mean size of a row's contribution."""
    rows = min(_MEASURED_ROWS, max(200, _MEASURED_CELLS // (1 + train.design.dense.shape[1])))
    at, some = train.observations.thinned(rows)
    design = train.design.take(at)
    first_level, coded = 1 + design.dense.shape[1], design.sparse_levels()
    importances = {}
    for name, places in model.encoder.places.items():
        dense, levels = places[places < first_level], places[places >= first_level]
        logits = model.weights[:, dense] @ design.dense[:, dense - 1].T
        if len(levels):
            logits += model.weights[:, levels] @ coded[levels - first_level]
        logits -= some.mean(logits)[:, None]
        contributions = against_the_rest(logits) if len(logits) > 1 else logits
        importances[name] = float(some.mean(np.abs(contributions)).mean())
    return importances


def drawn_terms(terms: Columns) -> list[str]:
    """The names of the most important, in the order of the table."""
    most = np.argsort(-np.array(terms["importance"]), kind="stable")[:DRAWN_TERMS]
    return [terms["term"][at] for at in sorted(most)]


def bands(model: Model, terms: Columns, inference: Inference) -> dict[str, Line]:
    """Half of each drawn effect's 95% interval along its axis, where levels stand at 0, 1, 2..."""
    found = {}
    for name in drawn_terms(terms):
        if name in inference.covariances and len((effect := model.effects[name]).axes) == 1:
            grid = effect.grid(model.training.distributions)
            modes = modes_of(effect, inference.covariances[name])
            errors = np.linalg.norm(modes.logits_along(grid), axis=0) * inference.quantile
            along = np.arange(len(errors), dtype=float) if grid.labels else grid.values
            found[name] = along.tolist(), errors.round(4).tolist()
    return found


def modes_of(effect: Effect, covariance: Floats) -> Effect:
    """Its outputs are the independent ways in which the effect may err, at one standard error."""
    variances, directions = np.linalg.eigh(covariance)
    roots = (directions * np.sqrt(variances.clip(0))).T
    terms = effect.encoder.terms
    blocks = np.split(roots, np.cumsum([term.width for term in terms])[:-1], axis=1)
    return Effect.of([FittedTerm(term, block.tolist()) for term, block in zip(terms, blocks)])

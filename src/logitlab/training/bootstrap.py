"""The whole fit again, terms and all, on each draw of the bootstrap."""

from collections.abc import Iterator
from dataclasses import replace

from ..base.errors import LogitlabError
from ..config.schema import Config
from ..data.problem import Fold, Problem
from ..model.fitted import Model
from ..solver.exact import solve
from .datamodule import DataModule
from .finalize import untuned_model

# As in R's glm. More digits would only push the weights of a separated draw further out.
_TOLERANCE = 1e-8


def refits(config: Config, problem: Problem) -> Iterator[tuple[Model, Fold]]:
    """One at a time, as each is the size of the table. Draws that cannot be fitted are left out."""
    for number in range(config.split.bootstrap):
        assert problem.redraw is not None
        try:
            fold = problem.redraw(number)
        except LogitlabError:
            continue
        data = DataModule(config, problem, replace(fold, val=None))
        weights = solve(data.objective_of(config), tolerance=_TOLERANCE).weights.numpy()
        yield untuned_model(weights, config, fold, problem.facts), fold

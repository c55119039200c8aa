"""What a paper needs beside a fit's own errors: tests of its terms, and crude odds ratios."""

from dataclasses import replace

from ..base.arrays import Floats
from ..config.schema import Config
from ..data.problem import Fold
from ..solver.exact import solve
from ..solver.firth import FirthObjective
from ..solver.objective import Objective
from .datamodule import DataModule
from .inference import infer
from .profile import profile_limits
from .term_tests import likelihood_ratio, tests_of, wald
from .values import MOST_FILLED, MOST_TABULATED, Inference, Optimum

# In cells read, of which a core manages about this many in a second or two. Beyond it Wald's
# statistics stand in for refits: with so many rows the two agree.
_MOST_WORK = 3e8
_PROFILING = 10  # times as much may go to the intervals that Firth's correction is chosen for


def with_study(
    inference: Inference,
    covariance: Floats | None,
    config: Config,
    data: DataModule,
    optimum: Optimum,
) -> Inference:
    """Only a fit by the likelihood, of terms that were fixed in advance, has p-values."""
    is_likeliest = not config.model.penalised and config.balance == "none"
    is_fixed = config.features.kind != "auto" and data.problem.filled_share <= MOST_FILLED
    if not (is_likeliest and is_fixed) or covariance is None or inference.redundancy is None:
        return inference
    objective = data.objective_of(config)
    encoder = data.fold.encoder
    some = data.fold.train.observations
    reference = data.problem.reference_class
    is_cheap = len(encoder.places) * _work_of_a_fit(objective) <= _MOST_WORK
    if some.is_simple and is_cheap:
        kind = "penalised likelihood-ratio" if config.model.firth else "likelihood-ratio"
        test = likelihood_ratio(objective, optimum, inference, some.size, reference)
    else:
        kind, test = "Wald", wald(covariance, inference, reference)
    fits_a_page = inference.values.size <= MOST_TABULATED
    alone = [name for name in encoder.places if name in encoder.inputs and fits_a_page]
    tests = tests_of(encoder, inference.redundancy, kind, test)
    inference = _profiled(inference, objective)
    return replace(
        inference,
        tests=tests,
        crude={
            name: _crude(name, config, data) if len(encoder.places) > 1 else inference
            for name in alone
        },
    )


def _work_of_a_fit(objective: Objective) -> float:
    rows, count = objective.rows, objective.penalty.l2.numel()
    one_pass = len(rows) * rows.matrix.row_cells * objective.family.outputs
    if isinstance(objective, FirthObjective):  # each pass makes a Hessian and uses its factor
        return one_pass + len(rows) * count**2 / 10
    return one_pass + min(len(rows), 25 * count) * count**2 / 200 + count**3 / 100


def _profiled(inference: Inference, objective: Objective) -> Inference:
    if not isinstance(objective, FirthObjective):
        return inference
    fits = 15 * len(objective.kept)
    if fits * _work_of_a_fit(objective) > _PROFILING * _MOST_WORK:
        return inference
    return replace(inference, profile=profile_limits(objective, inference))


def _crude(name: str, config: Config, data: DataModule) -> Inference:
    train = data.fold.train
    encoder, design = data.fold.encoder.alone(name, train.design)
    alone = DataModule(config, data.problem, Fold(encoder, replace(train, design=design), None))
    found = solve(objective := alone.objective_of(config))
    optimum = Optimum(found.weights.numpy(), found.value, found.converged)
    return _profiled(infer(config, alone, optimum)[0], objective)

"""The methods paragraph. Every sentence comes from what the run did."""

import re
from collections.abc import Iterator

from ..base.version import __version__
from ..base.wording import counted, listing
from ..config.schema import Config
from ..data.problem import Problem
from ..model.fitted import Model
from ..tables.columns import GROUPS_ROWS
from ..training.values import Fit, Inference
from .results import Coefficients, Training


def methods_paragraph(
    model: Model,
    config: Config,
    problem: Problem,
    training: Training,
    fit: Fit,
    coefficients: Coefficients,
    draws: int,
) -> str:
    sentences = [
        *_data(model, problem),
        *_terms(model, config, problem),
        *_fit(config, problem, training, fit),
        *_uncertainty(fit.inference, coefficients),
        *_validation(model, config, problem, draws),
        f"The analysis used logitlab {__version__}.",
    ]
    return " ".join(sentences)


def _data(model: Model, problem: Problem) -> Iterator[str]:
    facts, train = problem.facts, problem.final.train
    sizes = train.observations.count(train.labels)
    reference = model.classes[problem.reference_class]
    rows, columns = counted(train.observations.size, "row"), listing(model.sources, 40, 200)
    if len(model.classes) == 2:
        yield (
            f"We fitted a logistic regression of {model.target} ({model.classes[1]} against "
            f"{reference}) on {columns}, using {rows} with {counted(int(sizes[1]), 'event')}."
        )
    else:
        yield (
            f"We fitted a multinomial logistic regression of {model.target} ({len(sizes)} classes, "
            f"each against {reference}) on {columns}, using {rows}."
        )
    if facts.left_out:
        dropped = (f"{counted(count, 'row')} {why}" for why, count in facts.left_out.items())
        yield f"We left out {' and '.join(dropped)}."
    for column in facts.columns:
        if column.kind == "counts":
            yield f"Each line of the table counted as {column.name} rows."
        elif column.kind == "weights":
            yield f"The fit and all scores were weighted by the sampling weights in {column.name}."


def _terms(model: Model, config: Config, problem: Problem) -> Iterator[str]:
    for treatment in problem.facts.treatments:  # a note may leave out its subject
        yield re.sub(r"^\w+ed\b", lambda verb: f"We {verb[0].lower()}", _without_advice(treatment))
    terms = model.encoder.terms
    if config.features.kind == "auto":
        yield "Curves, interactions and each term's penalty were chosen by marginal likelihood."
        return
    if config.features.pieces and (bent := [term.name for term in terms if term.only_drawn]):
        yield f"We fitted piecewise-linear curves, knotted at quantiles, for {listing(bent, 40)}."
    if pairs := [term.name for term in terms if len(term.inputs) == 2 and term.axes]:
        yield f"The model includes the interaction of {listing(pairs, 40)}."


def _fit(config: Config, problem: Problem, training: Training, fit: Fit) -> Iterator[str]:
    strengths = {
        "ridge": config.model.ridge(problem.final.train.observations.size),
        "lasso": fit.lasso.l1 if fit.lasso else config.model.l1,
    }
    penalties = " and ".join(f"a {kind} penalty of {s:.3g}" for kind, s in strengths.items() if s)
    if config.has_own_objective:
        how = f"minimising the loss of {config.loss.target_ or config.model.target_}"
    else:
        how = "Firth's penalised likelihood" if config.model.firth else "maximum likelihood"
        how = f"penalised {how}" if penalties else how
    if penalties:
        how += f", with {penalties} on the mean loss over standardised columns"
    exact = "Newton or quasi-Newton steps"  # the solver chooses by what a Hessian costs
    optimizer = exact if config.optimizer.exact else config.choices.get("optimizer")
    yield f"Coefficients were estimated by {how}, using {optimizer}."
    if fit.lasso:
        yield (
            f"The lasso penalty was the strongest within one standard error of the least loss, "
            f"over {fit.lasso.folds} folds of the training rows."
        )
    if fit.inference.separated is not None:
        yield "The classes were separated, so some coefficients have no finite estimate."
    elif not training.converged:
        yield f"Training was stopped short of convergence, at epoch {training.epoch:,}."
    if config.balance != "none":
        way = "class weights" if config.balance == "weights" else "resampling"
        yield f"The classes were balanced by {way}, and the intercept was then refitted."


def _uncertainty(inference: Inference, coefficients: Coefficients) -> Iterator[str]:
    if redundant := [inference.coefficients.rows[row].name for row in inference.redundant]:
        yield f"We left out {listing(redundant)}, which the other terms determine."
    yield _without_advice(coefficients.note)
    if inference.tests and coefficients.is_tested:
        also = ", and each curve against a straight line," if inference.tests.nonlinear else ""
        yield f"Each term{also} was tested by a {inference.tests.kind} test."
        if inference.crude:
            yield "Crude odds ratios come from a model of each column alone, on the same rows."


def _validation(model: Model, config: Config, problem: Problem, draws: int) -> Iterator[str]:
    split, sizes = config.split, problem.facts.split_rows
    grouped = [column.name for column in model.columns if column.reason == GROUPS_ROWS]
    is_grouped = problem.final.train.observations.groups is not None
    whole = f"whole groups{f' of {grouped[0]}' if grouped else ''}"
    by = f"by {split.time}, the latest last" if split.time else "at random, stratified by class"
    by = f"at random, as {whole}" if is_grouped and not split.time else by
    held = [f"{sizes[name]:,} {name} rows" for name in ("validation", "test") if sizes[name]]
    if held:
        yield f"Another {' and '.join(held)} were held out {by}."
    if split.folds:
        yield f"The whole fit was cross-validated over {split.folds} folds, made {by}."
    if draws:
        samples = counted(draws, "bootstrap sample") + (f" of {whole}" if is_grouped else "")
        yield f"Optimism was estimated by repeating the whole fit on {samples}."
    elif not (held or split.folds):
        yield "Scores are apparent: they were measured on the rows that the model was fitted to."
    if model.threshold is not None:
        tuned = ", which was tuned on held-out rows" if config.threshold_rule else ""
        yield f"Rows were classified at a probability of {model.threshold:.3g}{tuned}."


def _without_advice(note: str) -> str:
    """A note's last sentence may name a setting to change."""
    statement, _, last = note.rpartition(". ")
    return f"{statement}." if statement and re.search(r"\b(dataset|model)\.\w+=", last) else note

"""Pairs of settings that cannot be used together, and why. docs/study.md lists the same."""

from ..base.errors import LogitlabError
from .schema import Config

_FIRTH, _BOOTSTRAP = "model.firth=true", "split.bootstrap"
_COUNTS, _WEIGHTS, _CURVES = "dataset.counts", "dataset.weights", "features.curves"


def refuse_unsupported(config: Config) -> None:
    dataset, model, split = config.dataset, config.model, config.split
    is_auto = config.features.kind == "auto"
    is_resampled = config.balance not in ("none", "weights")
    gradients = not config.optimizer.exact
    optimizer, balance = f"optimizer={config.choices.get('optimizer')}", f"balance={config.balance}"
    needs_newton = "Choose optimizer=newton, and leave out what only a gradient optimizer takes."
    is_own_penalty = "Firth's correction is a penalty itself."
    is_for_simple_samples = "Its intervals hold only for independent rows of equal weight."
    for_any_sample = [
        (is_resampled, balance, "Choose balance=weights."),
        (config.metrics, "metrics of your own", "Those are given only labels and probabilities."),
    ]
    clashes = {
        _FIRTH: model.firth and [
            (gradients, optimizer, needs_newton),
            (model.ridge(1), "model.l2", is_own_penalty),
            (model.l1, "model.l1", is_own_penalty),
            (is_auto, "features=auto", is_own_penalty),
            (model.kind == "multinomial", "model=multinomial", "It is for two classes."),
            (dataset.weights, _WEIGHTS, is_for_simple_samples),
            (split.group not in (None, "auto"), "split.group", is_for_simple_samples),
            (config.balance != "none", balance, is_for_simple_samples),
        ],
        _BOOTSTRAP: split.bootstrap and [
            (gradients, optimizer, needs_newton),
            (config.threshold_rule, "a tuned threshold", "Give the threshold as a number."),
        ],
        _COUNTS: dataset.counts and for_any_sample,
        _WEIGHTS: dataset.weights and [
            *for_any_sample,
            (is_auto, "features=auto", "Name the columns to bend in features.curves."),
        ],
        _CURVES: config.features.curves and [
            (is_auto, "features=auto", "That chooses the curves itself."),
        ],
    }  # fmt: skip
    for setting, others in clashes.items():
        for is_set, other, remedy in others or ():
            if is_set:
                raise LogitlabError(f"{setting} is not supported with {other}. {remedy}")

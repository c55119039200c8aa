"""Losses. Each takes logits (rows x classes) and class indices, and gives their mean."""

from collections.abc import Callable
from contextlib import suppress

import torch
from torch import Tensor
from torch.nn import functional

from ..base.errors import LogitlabError
from ..config.own_code import function_for, own_code
from ..config.schema import Config

type Criterion = Callable[[Tensor, Tensor], Tensor]
_FEW_WEIGHTS = 8


class FocalLoss(torch.nn.Module):
    """Cross-entropy, times (1 - the probability of the true class) ** gamma."""

    def __init__(self, gamma: float = 2.0) -> None:
        super().__init__()
        if gamma < 0:
            raise ValueError(f"gamma must be 0 or more, and is {gamma}")
        self.gamma = gamma

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        losses = functional.cross_entropy(logits, labels, reduction="none")
        # At exactly 0, a power below 1 has an infinite slope.
        doubt = -torch.expm1(-losses).clamp(max=-1e-12)
        return (doubt**self.gamma * losses).mean()


def criterion_for(config: Config) -> Criterion:
    if config.loss.target_ is None:
        return functional.cross_entropy
    with own_code(config):
        criterion = function_for(config.loss, config.folder)
    return criterion.double() if isinstance(criterion, torch.nn.Module) else criterion


def weighted_mean(
    loss: Criterion, logits: Tensor, labels: Tensor, sample_weights: Tensor | None
) -> Tensor:
    """`loss` gives a value for each row, or their mean."""
    value = loss(logits, labels)
    if sample_weights is None:
        return value.mean()
    if value.shape == sample_weights.shape:
        return (value * sample_weights).mean()
    each = _row_by_row(loss, logits, labels, sample_weights)
    tolerance = torch.finfo(value.dtype).eps ** 0.5
    if value.isfinite() and not torch.isclose(each.mean(), value, tolerance):
        raise LogitlabError(
            "balance=weights, dataset.counts and dataset.weights need a loss that is a plain mean "
            "over rows, or that gives a value for each row. This one compares or weighs rows "
            "itself. To balance the classes, use balance=oversample."
        )
    return (each * sample_weights).mean()


def _row_by_row(loss: Criterion, logits: Tensor, labels: Tensor, sample_weights: Tensor) -> Tensor:
    """A mean, taken apart. Rows of equal weight may go through the loss together."""
    weights = sample_weights.unique()
    if len(weights) > _FEW_WEIGHTS:
        with suppress(RuntimeError):  # vmap refuses a loss that branches on its values
            return torch.vmap(loss)(logits[:, None], labels[:, None])
    each = logits.new_empty(len(labels))
    for rows in (sample_weights == weight for weight in weights):
        each[rows] = loss(logits[rows], labels[rows]).to(each)
    return each


class RunningMeans:
    """Scores of minibatches, averaged over their rows."""

    def __init__(self) -> None:
        self.sums: dict[str, Tensor] = {}
        self.rows = 0

    def add(self, scores: dict[str, Tensor], rows: int) -> None:
        for name, value in scores.items():
            self.sums[name] = self.sums.get(name, 0) + rows * value.detach()
        self.rows += rows

    def take(self) -> tuple[dict[str, Tensor], int]:
        """The means and their rows. It then starts anew."""
        sums, rows, self.sums, self.rows = self.sums, self.rows, {}, 0
        return {name: total / rows for name, total in sums.items()}, rows

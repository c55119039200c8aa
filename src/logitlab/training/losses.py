"""Losses. Each takes logits (rows x classes) and class indices, and gives their mean."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from ..base.errors import LogitlabError
from ..config.own_code import function_for, own_code
from ..config.schema import Config

Criterion = Callable[[Tensor, Tensor], Tensor]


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
    # A mean can be taken apart: rows of equal weight go through the loss together.
    weights, counts = sample_weights.unique(return_counts=True)
    alike = (sample_weights == weight for weight in weights)
    parts = torch.stack([loss(logits[rows], labels[rows]) for rows in alike]) * counts / len(labels)
    if value.isfinite() and not torch.isclose(
        parts.sum(), value, torch.finfo(value.dtype).eps ** 0.5
    ):
        raise LogitlabError(
            "balance=weights needs a loss that is a plain mean over rows, or that gives a value "
            "for each row. This one compares or weighs rows itself: use balance=oversample."
        )
    return parts @ weights.to(parts)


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

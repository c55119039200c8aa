"""Losses. Each takes logits (rows x classes) and class indices, and gives their mean."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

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
        return function_for(config.loss, config.folder)


def weighted_mean(
    loss: Criterion, logits: Tensor, labels: Tensor, sample_weights: Tensor | None
) -> Tensor:
    """A loss knows no sample weights, so rows of equal weight go through it together."""
    if sample_weights is None:
        return loss(logits, labels).mean()
    alike = [(weight, sample_weights == weight) for weight in sample_weights.unique()]
    sums = [weight * rows.sum() * loss(logits[rows], labels[rows]).mean() for weight, rows in alike]
    return torch.stack(sums).sum() / len(labels)

"""Mean cross-entropy + l2/2 |w|^2 + l1 |w|_1, with the intercept unpenalised.

Weights are (trials * outputs) x width, and logits (trials * outputs) x rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from .matrix import product
from .rows import Rows


@dataclass(frozen=True)
class Binary:
    """One logit and a sigmoid."""

    outputs: int = 1
    classes: int = 2

    def losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        return torch.nn.functional.logsigmoid(
            torch.addcmul(-logits, logits, labels, value=2)
        ).neg_()

    def hits(self, logits: Tensor, labels: Tensor) -> Tensor:
        return torch.eq(logits > 0, labels, out=torch.empty_like(logits))

    def residuals(self, logits: Tensor, labels: Tensor) -> Tensor:
        """The loss's derivative by each logit. This overwrites the logits."""
        return logits.sigmoid_().sub_(labels)

    def curvature_diagonal(self, logits: Tensor) -> Tensor:
        return logits.sigmoid().mul_(logits.neg().sigmoid_())

    def add_hessian(self, hessian: Tensor, rows: Rows, logits: Tensor) -> None:
        rows.matrix.add_gram(hessian, rows.weighted(self.curvature_diagonal(logits)[0]))

    def null_intercepts(self, shares: Tensor) -> Tensor:
        return shares.log().diff()


@dataclass(frozen=True)
class Multinomial:
    """A logit for each class and a softmax."""

    classes: int

    @property
    def outputs(self) -> int:
        return self.classes

    def losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        return self._own(self._by_trial(logits).log_softmax(1), labels).neg_()

    def hits(self, logits: Tensor, labels: Tensor) -> Tensor:
        by_trial = self._by_trial(logits)
        best = by_trial.amax(1)
        return ((self._own(by_trial, labels) == best) & (by_trial.amin(1) < best)).to(logits.dtype)

    def residuals(self, logits: Tensor, labels: Tensor) -> Tensor:
        probabilities = self._by_trial(logits).softmax(1)
        own = labels.long().expand(len(probabilities), 1, -1)
        return probabilities.scatter_add_(
            1, own, probabilities.new_full((), -1).expand(own.shape)
        ).flatten(0, 1)

    def curvature_diagonal(self, logits: Tensor) -> Tensor:
        probabilities = logits.softmax(0)
        return probabilities * (1 - probabilities)

    def add_hessian(self, hessian: Tensor, rows: Rows, logits: Tensor) -> None:
        """Each row adds (diag(p) - p p') (x) x x'."""
        full, width = rows.matrix.full(), rows.matrix.width
        if rows.sample_weights is not None:
            full = full * rows.sample_weights.sqrt()[:, None]
        spread = (logits.softmax(0).T[:, :, None] * full[:, None]).reshape(len(full), -1)
        outer = product(spread.T, spread).view(self.classes, width, self.classes, width)
        # The probabilities sum to 1, so a diagonal block is the sum of the others in its row.
        diagonal = outer.diagonal(dim1=0, dim2=2).zero_()
        diagonal -= outer.sum(2).permute(1, 2, 0)
        hessian -= outer.view_as(hessian)

    def null_intercepts(self, shares: Tensor) -> Tensor:
        return shares.log() - shares.log().mean()

    def _by_trial(self, logits: Tensor) -> Tensor:
        return logits.view(-1, self.classes, logits.shape[1])

    def _own(self, by_trial: Tensor, labels: Tensor) -> Tensor:
        return by_trial.gather(1, labels.long().expand(len(by_trial), 1, -1))[:, 0]


type Family = Binary | Multinomial


def family_for(kind: str, classes: int) -> Family:
    return Binary() if classes == 2 and kind != "multinomial" else Multinomial(classes)


@dataclass(frozen=True)
class Penalty:
    """A strength for every weight; the intercepts' are zero."""

    l2: Tensor
    l1: Tensor
    trials: int

    @cached_property
    def has_l1(self) -> bool:
        return bool(self.l1.any())

    def value(self, weights: Tensor) -> Tensor:
        terms = (self.l2 * weights).mul_(weights).mul_(0.5)
        if self.has_l1:
            terms.addcmul_(self.l1, weights.abs())
        return terms.view(self.trials, -1).sum(1)


def penalty_for(objectives: Sequence[Objective]) -> Penalty:
    """Of trials that share their family and rows, one below the other."""
    family, matrix = objectives[0].family, objectives[0].rows.matrix
    strengths = objectives[0].rows.labels.new_tensor([(trial.l2, trial.l1) for trial in objectives])
    by_output = strengths.repeat_interleave(family.outputs, 0)
    l2, l1 = by_output.T[:, :, None].repeat(1, 1, matrix.width)
    l2[:, 0] = l1[:, 0] = 0
    if (scales := objectives[0].scales) is not None:
        l2, l1 = l2 * scales.to(l2).square(), l1 * scales.to(l1)
    return Penalty(l2, l1, len(objectives))


def loss_and_accuracy(family: Family, rows: Rows, weights: Tensor) -> Tensor:
    """2 x trials"""

    def measure(chunk: Rows) -> Tensor:
        logits = chunk.matrix.times(weights)
        both = [family.losses(logits, chunk.labels), family.hits(logits, chunk.labels)]
        return chunk.weighted(torch.stack(both)).sum(2)

    return rows.total(measure, len(weights)).div_(len(rows))


def summed_gradient(family: Family, weights: Tensor, rows: Rows) -> Tensor:
    residuals = family.residuals(rows.matrix.times(weights), rows.labels)
    return rows.matrix.transposed_times(rows.weighted(residuals))


@dataclass(frozen=True)
class Objective:
    """One trial's problem."""

    family: Family
    rows: Rows
    l2: float
    l1: float
    scales: Tensor | None = None  # each column's weights are penalised at this multiple

    @property
    def unpenalised(self) -> bool:
        return not (self.l2 or self.l1)

    @cached_property
    def penalty(self) -> Penalty:
        return penalty_for([self])

    def evaluate(self, weights: Tensor) -> tuple[float, Tensor]:
        """The value, and the gradient of all but the L1 term, in one pass over the rows."""

        def measure(chunk: Rows) -> Tensor:
            logits = chunk.matrix.times(weights)
            loss = chunk.weighted(self.family.losses(logits, chunk.labels)).sum(1)
            residuals = chunk.weighted(self.family.residuals(logits, chunk.labels))
            return torch.cat([loss, chunk.matrix.transposed_times(residuals).view(-1)])

        means = self.rows.total(measure, len(weights)) / len(self.rows)
        gradient = torch.addcmul(means[1:].view_as(weights), self.penalty.l2, weights)
        return float(means[0] + self.penalty.value(weights)), gradient

    def null_weights(self) -> Tensor:
        """The best model that ignores the columns."""
        rows, family = self.rows, self.family
        sizes = torch.bincount(rows.labels.long(), rows.sample_weights, family.classes).double()
        weights = torch.zeros_like(self.penalty.l2)
        weights[:, 0] = family.null_intercepts(sizes.clamp(min=1e-12) / sizes.sum())
        return weights

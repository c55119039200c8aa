"""Scores, each with every row's influence on it, from which come intervals and paired tests."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING

import numpy as np

from ..base.arrays import Floats, Ints, Mask
from ..base.observations import Observations
from ..model.design import log_softmax, row_losses
from ..model.fitted import Model
from .intervals import Estimate

if TYPE_CHECKING:
    from ..data.problem import Part


@dataclass(frozen=True)
class SortedRows:
    """Rows from the highest score down, with their running totals at each distinct score."""

    is_event: Mask
    places: Ints  # of each row's score
    scores: Floats
    events: Floats
    others: Floats
    sizes: Ints  # the observations of the others, and of the events

    @classmethod
    def of(cls, scores: Floats, is_event: Mask, some: Observations) -> SortedRows:
        order = np.argsort(-scores)
        is_new = np.diff(ordered := scores[order], prepend=np.inf) != 0
        places = np.empty(len(order), np.int32)
        places[order] = is_new.cumsum() - 1
        others, events = some.total(2 * places + is_event, 2 * int(is_new.sum())).reshape(-1, 2).T
        sizes = some.count(is_event, 2)
        return cls(is_event, places, ordered[is_new], events.cumsum(), others.cumsum(), sizes)

    @property
    def auc(self) -> Estimate:
        """With DeLong's influences; a tie counts half."""
        events, others = self.events[-1], self.others[-1]

        def beaten() -> Floats:
            return 1 - (self.others - np.diff(self.others, prepend=0) / 2) / others

        def influence() -> Floats:
            beaten_by = (self.events - np.diff(self.events, prepend=0) / 2) / events
            return self._of_rows((beaten() - value) / events, (beaten_by - value) / others)

        value = float(np.diff(self.events, prepend=0) @ beaten() / events)
        fewest = int(self.sizes.min())
        return Estimate(min(value, 1.0), influence, fewest, 2 * fewest)

    @property
    def average_precision(self) -> Estimate:
        def influence() -> Floats:
            """A row moves its own precision, and that of every event that it is ranked above."""
            precisions = self.events / (flagged := self.events + self.others)
            shares = np.diff(self.events, prepend=0) / events / flagged
            loss = (shares * precisions)[::-1].cumsum()[::-1]
            gain = shares[::-1].cumsum()[::-1] - loss
            return self._of_rows((precisions - value) / events + gain, -loss)

        events, rows = self.events[-1], int(self.sizes[1])
        value = float(
            np.diff(self.events, prepend=0) @ (self.events / (self.events + self.others)) / events
        )
        return Estimate(min(value, 1.0), influence, rows, evidence=rows)

    def _of_rows(self, of_events: Floats, of_others: Floats) -> Floats:
        """Influences, from a score's slope in the mass at each distinct score."""
        slopes = np.where(self.is_event, of_events[self.places], of_others[self.places])
        return slopes * (self.events[-1] + self.others[-1])


@dataclass(frozen=True)
class Scored:
    """What a model made of some labelled rows."""

    labels: Ints
    logits: Floats  # classes x rows
    predicted: Ints
    observed: Observations | None = None  # by default, each row once

    @classmethod
    def joined(cls, parts: Sequence[Scored]) -> Scored:
        if len(parts) == 1:
            return parts[0]
        return cls(
            np.concatenate([part.labels for part in parts]),
            np.hstack([part.logits for part in parts]),
            np.concatenate([part.predicted for part in parts]),
            Observations.joined([part.observations for part in parts]),
        )

    def take(self, at: Ints | Mask | slice) -> Scored:
        some = self.observations.take(at)
        return Scored(self.labels[at], self.logits[:, at], self.predicted[at], some)

    @cached_property
    def observations(self) -> Observations:
        return self.observed or Observations(np.arange(len(self.labels)))

    @cached_property
    def sizes(self) -> Ints:
        """The observations of each class."""
        return self.observations.count(self.labels, len(self.logits))

    @cached_property
    def log_probabilities(self) -> Floats:
        return log_softmax(self.logits)

    @property
    def losses(self) -> Floats:
        """The log loss of each row."""
        return row_losses(self.log_probabilities, self.labels)

    @cached_property
    def confusion(self) -> Floats:
        """actual x predicted, by mass"""
        count = len(self.logits)
        pairs = self.labels.astype(np.intp) * count + self.predicted
        return self.observations.total(pairs, count**2).reshape(count, count)

    @cached_property
    def log_odds(self) -> Floats:
        """Of each class against the rest. These keep their order where probabilities round to 1."""
        if len(self.logits) == 2:
            return self.logits - self.logits[::-1]
        top = self.logits == self.logits.max(axis=0)
        top &= top.sum(axis=0) == 1
        rest = np.where(top, -np.inf, self.log_probabilities)
        second = rest.max(axis=0)
        all_but_top = second + np.log(np.exp(rest - second).sum(axis=0))
        return self.log_probabilities - np.where(top, all_but_top, np.log1p(-np.exp(rest)))

    @cached_property
    def rankings(self) -> dict[int, SortedRows]:
        """For the event, or for each of more than two classes, where an AUC is defined."""
        classes = [1] if len(self.sizes) == 2 else range(len(self.sizes))
        return {
            label: SortedRows.of(self.log_odds[label], self.labels == label, self.observations)
            for label in classes
            if 0 < self.sizes[label] < self.observations.size
        }

    @property
    def estimates(self) -> dict[str, Estimate]:
        losses = self.losses
        squares = sum(np.exp(2 * of_class) for of_class in self.log_probabilities)
        brier = (squares - 2 * np.exp(-losses) + 1).clip(0) / (2 if len(self.logits) == 2 else 1)
        # Most of a loss comes from the few rows that surprise the model.
        errors = int(self.observations.count(self.logits.argmax(axis=0) != self.labels, 2)[1])
        is_right = self.predicted == self.labels
        estimates = {
            "accuracy": replace(self._mean(is_right), fewest=self.observations.size),
            "balanced_accuracy": self._balanced_accuracy(),
            "roc_auc": self._roc_auc(),
            "f1": self._f1(),
            "log_loss": replace(self._mean(losses), evidence=errors),
            "brier": replace(self._mean(brier), evidence=errors),
        }
        if len(self.logits) == 2:
            estimates |= {
                "sensitivity": self._share(is_right, self.labels == 1),
                "specificity": self._share(is_right, self.labels == 0),
                "precision": self._share(is_right, self.predicted == 1),
                "average_precision": self.rankings[1].average_precision if self.rankings else None,
            }
        return {name: estimate for name, estimate in estimates.items() if estimate}

    def _mean(self, values: Floats | Mask) -> Estimate:
        mean = float(self.observations.mean(values))
        return Estimate(mean, lambda: np.subtract(values, mean, dtype=float))

    def _share(self, holds: Mask, among: Mask) -> Estimate | None:
        some = self.observations
        if not (rows := int(some.count(among, 2)[1])):
            return None
        value = min(1.0, float(some.mean(holds & among) / (size := some.mean(among))))
        return Estimate(value, lambda: among * (holds - value) / size, rows)

    def _roc_auc(self) -> Estimate | None:
        aucs = [ranking.auc for ranking in self.rankings.values()]
        if not aucs:
            return None
        fewest = sum(auc.fewest for auc in aucs)
        value = sum(auc.value for auc in aucs) / len(aucs)

        def influence() -> Floats:
            return reduce(np.add, (auc.influence() for auc in aucs)) / len(aucs)

        return Estimate(value, influence, fewest, 2 * fewest if len(aucs) == 1 else fewest)

    def _balanced_accuracy(self) -> Estimate:
        sizes, present = self.sizes, self.sizes > 0
        totals = np.where(present, self.confusion.sum(axis=1), 1)
        recalls = self.confusion.diagonal() / totals
        scale = self.observations.size / present.sum() / totals

        def influence() -> Floats:
            return ((self.predicted == self.labels) - recalls[self.labels]) * scale[self.labels]

        # A small class whose rows are all missed, or all found, shows no variance at all.
        smallest = sizes.min() if len(sizes) == 2 else sizes[present].min()
        evidence = smallest if sizes.max() > 4 * smallest else math.inf
        fewest = present.sum() ** 2 / (1 / sizes[present]).sum()
        return Estimate(
            float(recalls[present].mean()), influence, round(fewest), evidence=float(evidence)
        )

    def _f1(self) -> Estimate | None:
        """Of the event, or the mean over the classes that occur."""
        sizes = self.sizes
        counted = sizes > 0 if len(sizes) > 2 else np.array([False, sizes[1] > 0])
        if not counted.any():
            return None
        mentions = np.where(counted, self.confusion.sum(axis=0) + self.confusion.sum(axis=1), 1)
        f1 = 2 * self.confusion.diagonal() / mentions
        scale = counted * self.observations.size / counted.sum() / mentions

        def influence() -> Floats:
            own = (2 * (self.predicted == self.labels) - f1[self.labels]) * scale[self.labels]
            return own - (f1 * scale)[self.predicted]

        return Estimate(float(f1[counted].mean()), influence, int(sizes[counted].sum()))


def score(model: Model, part: Part) -> Scored:
    logits = model.logits(part.design)
    return Scored(part.labels, logits, model.decide(logits), part.observations)

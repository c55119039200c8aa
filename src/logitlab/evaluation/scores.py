"""Scores, each with every row's influence on it, from which come intervals and paired tests."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from ..base.arrays import Floats, Ints
from ..model.design import Design, log_softmax
from ..model.fitted import Model

ENOUGH_EVIDENCE = 10


@dataclass(frozen=True)
class Estimate:
    value: float
    influence: Floats  # the error of `value` is about the mean of these
    fewest: int = 0  # for a share: the rows behind it, to size an interval when no row differs
    surest: int = 0  # for an AUC: the rows of a share that is as sure as it is near 1
    evidence: float = math.inf  # the events or errors on which its variance rests


@dataclass(frozen=True)
class SortedRows:
    """Rows from the highest score down, with the counts at each distinct score."""

    order: Ints
    is_event: NDArray[np.bool_]
    scores: Floats
    events: Floats
    others: Floats

    @classmethod
    def of(cls, scores: Floats, is_event: NDArray[np.bool_]) -> "SortedRows":
        order = np.argsort(-scores)
        ends = np.append(np.flatnonzero(np.diff(scores[order])), len(order) - 1)
        events = is_event[order].cumsum()[ends].astype(float)
        return cls(order, is_event, scores[order[ends]], events, ends + 1 - events)

    @cached_property
    def auc(self) -> Estimate:
        """With DeLong's influences; a tie counts half."""
        events, others = self.events[-1], self.others[-1]
        new_events, new_others = np.diff(self.events, prepend=0), np.diff(self.others, prepend=0)
        beaten = 1 - (self.others - new_others / 2) / others
        beaten_by = (self.events - new_events / 2) / events
        value = float(new_events @ beaten / events)
        tie = np.repeat(np.arange(len(beaten)), (new_events + new_others).astype(int))
        influence = np.empty(len(tie))
        influence[self.order] = len(tie) * np.where(
            self.is_event[self.order],
            (beaten - value)[tie] / events,
            (beaten_by - value)[tie] / others,
        )
        fewest = int(min(events, others))
        return Estimate(min(value, 1.0), influence, fewest, 2 * fewest)


@dataclass(frozen=True)
class Scored:
    """What a model made of some labelled rows."""

    labels: Ints
    logits: Floats  # classes x rows
    predicted: Ints

    @classmethod
    def joined(cls, parts: Sequence["Scored"]) -> "Scored":
        return cls(
            np.concatenate([part.labels for part in parts]),
            np.hstack([part.logits for part in parts]),
            np.concatenate([part.predicted for part in parts]),
        )

    @cached_property
    def log_probabilities(self) -> Floats:
        return log_softmax(self.logits)

    @cached_property
    def confusion(self) -> Ints:
        """actual x predicted"""
        count = len(self.logits)
        pairs = self.labels.astype(np.intp) * count + self.predicted
        return np.bincount(pairs, minlength=count**2).reshape(count, count)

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
        sizes = self.confusion.sum(axis=1)
        classes = [1] if len(sizes) == 2 else range(len(sizes))
        return {
            label: SortedRows.of(self.log_odds[label], self.labels == label)
            for label in classes
            if 0 < sizes[label] < len(self.labels)
        }

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        rows = len(self.labels)
        own = self.log_probabilities[self.labels, np.arange(rows)]
        squared_error = np.exp(2 * self.log_probabilities).sum(axis=0) - 2 * np.exp(own) + 1
        brier = squared_error.clip(0) / (2 if len(self.logits) == 2 else 1)
        # Most of a loss comes from the few rows that surprise the model.
        errors = int((self.logits.argmax(axis=0) != self.labels).sum())
        estimates = {
            "accuracy": _mean(self.predicted == self.labels, fewest=rows),
            "balanced_accuracy": self._balanced_accuracy(),
            "roc_auc": self._roc_auc(),
            "f1": self._f1(),
            "log_loss": replace(_mean(0 - own), evidence=errors),
            "brier": replace(_mean(brier), evidence=errors),
        }
        return {name: estimate for name, estimate in estimates.items() if estimate}

    def _roc_auc(self) -> Estimate | None:
        aucs = [ranking.auc for ranking in self.rankings.values()]
        if not aucs:
            return None
        fewest = sum(auc.fewest for auc in aucs)
        value = sum(auc.value for auc in aucs) / len(aucs)
        influence = np.mean([auc.influence for auc in aucs], axis=0)
        return Estimate(value, influence, fewest, 2 * fewest if len(aucs) == 1 else fewest)

    def _balanced_accuracy(self) -> Estimate:
        sizes = self.confusion.sum(axis=1)
        present = sizes > 0
        recalls = self.confusion.diagonal() / sizes.clip(1)
        scale = len(self.labels) / present.sum() / sizes.clip(1)
        influence = ((self.predicted == self.labels) - recalls[self.labels]) * scale[self.labels]
        # A small class whose rows are all missed, or all found, shows no variance at all.
        smallest = sizes.min() if len(sizes) == 2 else sizes[present].min()
        evidence = smallest if sizes.max() > 4 * smallest else math.inf
        fewest = present.sum() ** 2 / (1 / sizes[present]).sum()
        return Estimate(
            float(recalls[present].mean()), influence, round(fewest), evidence=float(evidence)
        )

    def _f1(self) -> Estimate | None:
        """Of the event, or the mean over the classes that occur."""
        sizes = self.confusion.sum(axis=1)
        counted = sizes > 0 if len(sizes) > 2 else np.array([False, sizes[1] > 0])
        if not counted.any():
            return None
        mentions = (sizes + self.confusion.sum(axis=0)).clip(1)
        f1 = 2 * self.confusion.diagonal() / mentions
        scale = counted * len(self.labels) / counted.sum() / mentions
        influence = (2 * (self.predicted == self.labels) - f1[self.labels]) * scale[self.labels]
        influence -= (f1 * scale)[self.predicted]
        return Estimate(float(f1[counted].mean()), influence, int(sizes[counted].sum()))


def score(model: Model, design: Design, labels: Ints) -> Scored:
    logits = model.logits(design)
    return Scored(labels, logits, model.decide(logits))


def _mean(values: NDArray[np.generic], fewest: int = 0) -> Estimate:
    numbers = values.astype(float)
    return Estimate(float(numbers.mean()), numbers - numbers.mean(), fewest)


def margin(influence: Floats, groups: Ints | None) -> tuple[float, float, int]:
    """A standard error, its 95% multiplier, and the independent units: rows, or else groups."""
    totals = (
        influence
        if groups is None
        else np.bincount(np.unique(groups, return_inverse=True)[1], influence)
    )
    units = len(totals)
    if units < 2:
        return np.inf, 1.0, units
    error = np.sqrt((totals**2).sum() * units / (units - 1)) / len(influence)
    return float(error), float(stdtrit(units - 1, 0.975)), units


def interval(estimate: Estimate, groups: Ints | None = None) -> tuple[float, float] | None:
    """95%. Wilson's for a share, at the sample size that its variance implies; else in logs."""
    value = estimate.value
    error, quantile, units = margin(estimate.influence, groups)
    if units < 2 or estimate.evidence < ENOUGH_EVIDENCE:
        return None
    if not estimate.fewest:
        factor = np.exp(min(quantile * error / value, 50)) if value > 0 else 1
        return float(value / factor), float(value * factor)
    spread = value * (1 - value)
    fewest = estimate.fewest * units / len(estimate.influence)
    size = surest = (estimate.surest or estimate.fewest) * units / len(estimate.influence)
    if error > 1e-12 and spread > 1e-12:
        # Few rows that happen to agree show too little variance, so half a row's worth is added.
        size = spread / (error**2 + 0.25 / fewest**2)
        if estimate.surest:  # near 1, that would swamp an AUC's own variance
            size = max(size, min(surest, spread / error**2))
    pull = quantile**2 / size
    center = (value + pull / 2) / (1 + pull)
    half = np.sqrt(pull * spread + pull**2 / 4) / (1 + pull)
    return max(0.0, min(value, float(center - half))), min(1.0, max(value, float(center + half)))

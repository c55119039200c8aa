"""The table for a paper: rows and events by level, with crude and adjusted odds ratios."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..base.arrays import Floats
from ..base.observations import Ranked
from ..base.types import Columns, Tree
from ..data.problem import Problem
from ..model.encoder import Encoder
from ..model.fitted import Effect, Model, fitted_terms
from ..model.odds import readable_step
from ..model.terms.term import Coefficient, Grid, Input
from ..training.values import Inference
from .terms import modes_of

_FIELDS = (
    "class", "term", "level", "rows", "events", "crude", "crude_low", "crude_high",
    "adjusted", "adjusted_low", "adjusted_high", "p_value", "note",
)  # fmt: skip
CURVED, INTERACTING, REFERENCE = "a curve", "in an interaction", "reference"  # notes


def paper_table(model: Model, problem: Problem, inference: Inference) -> Columns:
    """A row without a level stands for its whole term. Each class but the reference has its own."""
    if not (inference.crude and inference.tests):
        return {}
    others = [label for label in range(len(model.classes)) if label != problem.reference_class]
    records = [
        {"class": model.classes[label], "term": name} | record
        for output, label in enumerate(others)
        for name in model.effects
        for record in _Term(model, problem, inference, name, output, label).records()
    ]
    return {field: [record.get(field) for record in records] for field in _FIELDS}


class _Term:
    """One term's rows of the table, for one class against the reference."""

    def __init__(
        self,
        model: Model,
        problem: Problem,
        inference: Inference,
        name: str,
        output: int,
        label: int,
    ) -> None:
        assert inference.tests is not None
        self.model, self.name, self.output = model, name, output
        self.train, self.probes = problem.final.train, problem.probes
        self.is_event, self.tests = self.train.labels == label, inference.tests
        self.adjusted = inference
        self.fits = {"crude": inference.crude.get(name), "adjusted": inference}
        self.terms = model.effects[name].encoder.terms

    def records(self) -> Iterator[Tree]:
        encoder = self.model.encoder
        whole: Tree = {"p_value": self.tests.whole.get(self.name)}
        others = (name for name in encoder.readers.get(self.name, ()) if name != self.name)
        if any(self.model.effects[name].axes for name in others):
            whole["note"] = INTERACTING
        own = [row for term in self.terms if not term.only_drawn for row in term.coefficients()]
        if self.name not in encoder.inputs:
            yield whole
            for row in own:
                yield {
                    "level": ", ".join(filter(None, [row.name, self._step(row)[1]]))
                } | self._ratios(row)
            return
        line = encoder.inputs[self.name]
        grid, rest = line.grid(None), own[len(line.coefficients()) :]
        if grid.labels:
            yield whole
            yield from self._levels(line, grid)
        elif any(term.bends for term in self.terms):
            yield whole | self._counts() | {"note": CURVED}
            yield from self._quartiles()
        else:
            named = {"term": f"{self.name}, {self._step(own[0])[1]}"}
            yield self._ratios(own[0]) | self._counts() | whole | named
        yield from ({"level": row.level} | self._ratios(row) for row in rest)

    def _levels(self, line: Input, grid: Grid) -> Iterator[Tree]:
        """A number of two values has one coefficient for its step, and a category one a level."""
        rows = {row.level: row for row in line.coefficients()}
        places = self.model.encoder.levels_in(self.name, self.train.design)
        for at, level in enumerate(grid.labels):
            record = {"level": level} | self._counts(places == at)
            if at == grid.reference:
                yield record | {"note": REFERENCE}
            else:
                yield record | self._ratios(rows.get(level) or rows[""])

    def _counts(self, among: Any = True) -> Tree:
        others, events = self.train.observations.count(among * (1 + self.is_event), 3)[1:].tolist()
        return {"rows": others + events, "events": events}

    def _place(self, row: Coefficient, fit: Inference) -> tuple[int, int]:
        return self.output, [own.product for own in fit.coefficients.rows].index(row.product)

    def _step(self, row: Coefficient) -> tuple[float, str]:
        return readable_step(row, self.adjusted.values[self._place(row, self.adjusted)])

    def _ratios(self, row: Coefficient) -> Tree:
        record: Tree = {}
        step = self._step(row)[0]
        for title, fit in self.fits.items():
            if fit is None:
                continue
            at = self._place(row, fit)
            low, high, p_values = fit.limits(fit.values)
            record |= _odds(title, step * np.array([fit.values[at], low[at], high[at]]))
            record["p_value"] = None if math.isnan(p_values[at]) else float(p_values[at])
        return record

    def _quartiles(self) -> Iterator[Tree]:
        """A curve has no one odds ratio, so this gives that between two quantiles."""
        values = self.model.encoder.inputs[self.name].ranks(self.probes.columns)
        assert values is not None
        ranked = Ranked(values, self.probes.observations)
        pairs = (ranked.nearest([tail, 1 - tail]) for tail in (0.25, 0.1, 0.05, 0.01))
        if (ends := next((pair for pair in pairs if pair[0] < pair[1]), None)) is None:
            return
        record: Tree = {"level": f"{ends[1]:,.12g} against {ends[0]:,.12g}"}
        for title, fit in self.fits.items():
            if fit and self.name in fit.covariances:
                encoder = self.model.encoder if title == "adjusted" else Encoder(self.terms)
                fitted = fitted_terms(encoder, fit.weights)
                effect = Effect.of([one for one in fitted if one.term.name == self.name])
                value = np.diff(np.diff(effect.logits({self.name: ends}), axis=0))[0, 0]
                modes = modes_of(effect, fit.covariances[self.name]).logits({self.name: ends})
                half = fit.quantile * np.linalg.norm(np.diff(modes))
                record |= _odds(title, np.array([value, value - half, value + half]))
        if len(record) > 1:
            yield record


def _odds(title: str, log_odds: Floats) -> Tree:
    """A coefficient without limits is not determined by the data, so it is not shown."""
    with np.errstate(over="ignore"):
        ratios = np.exp(log_odds)
    names = title, f"{title}_low", f"{title}_high"
    return dict(zip(names, ratios.tolist())) if np.isfinite(ratios).all() else {}

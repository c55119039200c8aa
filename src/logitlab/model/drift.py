"""Whether new rows are like the training rows, by the population stability index (PSI)."""

import math

import numpy as np

from ..base.arrays import Floats, Ints
from ..base.observations import Observations
from ..base.wording import listing
from .fitted import Model
from .terms.term import ByColumn

_LEAST_INDEX = 0.1  # by convention, less is no real change
_FALSE_ALARMS = 1e-3  # for a whole table
_FEWEST_ROWS = 20
_COUNTED_ROWS = 10_000  # of a chunk


class Drift:
    """Counts the rows that a model scores, chunk by chunk, in the bins of its training rows."""

    def __init__(self, model: Model) -> None:
        self.model, self.rows = model, 0
        self.probabilities = np.zeros(len(model.classes))
        moving = {name for name, made in model.made.items() if made.moves_with_time}
        self.counts = {
            name: np.zeros(len(distribution.rows), int)
            for name, distribution in model.training.distributions.items()
            if name in model.encoder.inputs and name not in moving
        }

    def add(self, rows: ByColumn, probabilities: Floats, counts: Ints | None = None) -> None:
        """`counts` say how often each row was observed."""
        some = Observations(np.arange(probabilities.shape[1]), counts)
        if not some.size:
            return
        self.rows += some.size
        self.probabilities += some.mean(probabilities) * some.size
        picked = some.sampled(_COUNTED_ROWS)
        rows = {name: values[picked] for name, values in rows.items()}
        inputs, compared = self.model.encoder.inputs, np.ones(len(picked), bool)
        if self.model.training.only_complete:
            compared = self.model.encoder.is_complete(rows)
        for name, bins in self.counts.items():
            if (ranks := inputs[name].ranks(rows)) is not None:
                bins += self.model.training.distributions[name].count(ranks[compared])

    def shifted(self) -> dict[str, float]:
        """The index of each column that has moved by much and beyond chance, the largest first."""
        trained, found = self.model.training.distributions, {}
        for name, new in self.counts.items():
            if new.sum() < _FEWEST_ROWS:
                continue
            old, effect = np.array(trained[name].rows), trained[name].design_effect
            if (index := stability_index(old, new)) <= _LEAST_INDEX:
                continue
            deviance, bins = _deviance(np.array([old, new]))
            limit = _chi_squared_limit(bins - 1, _FALSE_ALARMS / len(self.counts))
            by_chance = (bins - 1) * (1 / old.sum() + 1 / new.sum()) * effect
            if deviance / effect > limit and index - by_chance > _LEAST_INDEX:
                found[name] = index
        return dict(sorted(found.items(), key=lambda item: -item[1]))

    def lines(self) -> list[str]:
        if not (shifted := self.shifted()):
            return []
        names = listing((f"{name} (PSI {index:.2f})" for name, index in shifted.items()), 8, 70)
        lines = [f"Drift: these columns differ from the training rows: {names}."]
        if before := self.model.training.mean_probabilities:
            now = self.probabilities / self.rows
            label = 1 if len(now) == 2 else int(np.abs(now - before).argmax())
            lines.append(
                f"The mean probability of {self.model.outcome(label)} is {now[label]:.1%}; in "
                f"training it was {before[label]:.1%}."
            )
        return lines


def stability_index(old: Ints, new: Ints) -> float:
    """Both get a little of the pooled shares, or an empty bin would make it infinite."""
    pooled = (old / old.sum() + new / new.sum()) / 2
    was, now = ((rows + 2 * pooled)[pooled > 0] / (rows.sum() + 2) for rows in (old, new))
    return float((now - was) @ np.log(now / was))


def _deviance(table: Ints) -> tuple[float, int]:
    """The G statistic of samples x bins, and the bins that hold rows."""
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    seen = table > 0
    return float(2 * table[seen] @ np.log(table[seen] / expected[seen])), int(seen.any(0).sum())


def _chi_squared_limit(degrees: int, chance: float) -> float:
    """Laurent and Massart's bound on the quantile, which spares `predict` importing scipy."""
    rarity = -math.log(chance)
    return degrees + 2 * math.sqrt(degrees * rarity) + 2 * rarity

"""What a model keeps of its training rows, to tell when new ones differ."""

from dataclasses import replace

from ..base.observations import Observations
from ..model.distribution import distribution_of
from ..model.encoder import Encoder
from ..model.fitted import TrainingRows
from ..tables.table import Table
from .clustering import intraclass_correlation, mean_partners

_DESCRIBED_ROWS = 50_000


def training_rows(
    table: Table, encoder: Encoder, some: Observations, only_complete: bool
) -> TrainingRows:
    """Without sample weights, which new rows do not come with."""
    rows = some.sampled(_DESCRIBED_ROWS)
    distributions = {}
    for name, term in encoder.inputs.items():
        ranks = term.ranks({name: table.values[name][rows]})
        if ranks is not None and (distribution := distribution_of(ranks)):
            distributions[name] = distribution
            if table.observations.groups is not None:
                groups = table.observations.groups[rows]
                effect = 1 + mean_partners(groups) * intraclass_correlation(ranks, groups)
                distributions[name] = replace(distribution, design_effect=round(effect, 2))
    return TrainingRows(distributions, only_complete=only_complete)

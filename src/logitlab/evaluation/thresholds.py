"""Choosing the probability above which the event is called."""

import numpy as np
from scipy.special import expit

from ..config.schema import Costs
from ..errors import LogitlabError
from .scores import Scored


def choose_threshold(rule: str | Costs, scored: Scored) -> float:
    """The best cut on these rows, midway between the two scores beside it."""
    if 1 not in scored.rankings:
        raise LogitlabError(
            "A threshold cannot be tuned: the validation rows hold only one class. "
            "Raise split.val, or give the threshold as a number."
        )
    ranking = scored.rankings[1]
    caught, false_alarms = np.append(0, ranking.events), np.append(0, ranking.others)
    if isinstance(rule, Costs):
        merit = rule.false_negative * caught - rule.false_positive * false_alarms
    elif rule == "f1":
        merit = caught / (caught[-1] + caught + false_alarms)
    else:
        merit = caught / caught[-1] - false_alarms / false_alarms[-1]
    edges = np.concatenate([[1], expit(ranking.scores), [0]])
    best = int(merit.argmax())
    return float(edges[best : best + 2].mean())

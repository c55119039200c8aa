"""Choosing the probability above which the event is predicted."""

import numpy as np
from scipy.special import expit

from ..base.arrays import Floats, Ints
from ..base.errors import LogitlabError
from ..config.schema import Costs


def choose_threshold(
    rule: str | Costs, labels: Ints, log_odds: Floats, mass: Floats | None = None
) -> float:
    """The best cut on these rows, midway between the two probabilities beside it."""
    from sklearn.metrics import confusion_matrix_at_thresholds  # slow to import

    if labels.min() == labels.max():
        raise LogitlabError(
            "A threshold cannot be tuned: the validation rows hold only one class. "
            "Raise split.val, or give the threshold as a number."
        )
    _, false_positives, _, true_positives, cuts = confusion_matrix_at_thresholds(
        labels, log_odds, sample_weight=mass
    )
    caught, false_alarms = np.append(0, true_positives), np.append(0, false_positives)
    if isinstance(rule, Costs):
        merit = rule.false_negative * caught - rule.false_positive * false_alarms
    elif rule == "f1":
        merit = caught / (caught[-1] + caught + false_alarms)
    else:
        merit = caught / caught[-1] - false_alarms / false_alarms[-1]
    edges = np.concatenate([[1], expit(cuts), [0]])
    best = int(merit.argmax())
    return float(edges[best : best + 2].mean())

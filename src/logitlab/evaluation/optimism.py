"""Scores on the training rows, less the optimism that the bootstrap finds in them."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

from ..base.errors import LogitlabError
from ..data.problem import Fold
from ..model.fitted import Model
from .assessment import scores_of
from .calibration import calibration_of
from .scores import Scored, score


def corrected_scores(apparent: Scored, refits: Iterable[tuple[Model, Fold]]) -> dict[str, float]:
    """With `draws`, their number. A draw's optimism is its model's lead on its own rows."""
    leads, draws = defaultdict(list), 0
    for model, fold in refits:
        assert fold.val is not None
        own, original = _scores(score(model, fold.train)), _scores(score(model, fold.val))
        draws += 1
        for name in own.keys() & original.keys():
            leads[name].append(own[name] - original[name])
    if not draws:
        raise LogitlabError("No draw of split.bootstrap could be fitted: a class has too few rows.")
    # A score that most draws lack, as separated ones lack a slope, would be corrected by the rest.
    known = {
        name: value for name, value in _scores(apparent).items() if len(leads[name]) > draws / 2
    }
    return {name: value - fmean(leads[name]) for name, value in known.items()} | {"draws": draws}


def _scores(scored: Scored) -> dict[str, float]:
    return scores_of(scored) | calibration_of(scored).scores

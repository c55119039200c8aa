"""A model's scores and curves on one set of rows."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from ..base.arrays import Floats, Ints
from ..base.types import Columns
from .results import Assessment, Line
from .scores import Scored, SortedRows, interval

_CURVE_POINTS = 200


def scores_of(scored: Scored) -> dict[str, float]:
    return {name: estimate.value for name, estimate in scored.estimates.items()}


def assess(
    rows: str, scored: Scored, classes: Sequence[str], sizes: Ints, groups: Ints | None = None
) -> Assessment:
    """`sizes` are the class sizes that the baseline may know. Only unseen rows get intervals."""
    count = len(scored.labels)
    prior = np.log(sizes.clip(1e-9) / sizes.sum())[:, None].repeat(count, axis=1)
    guess = Scored(scored.labels, prior, np.full(count, sizes.argmax()))
    bounds = {name: interval(estimate, groups) for name, estimate in scored.estimates.items()}
    if len(classes) == 2:
        log_odds, happened = scored.log_odds[1], scored.labels == 1
    else:  # with more classes: is the likeliest one right as often as it says?
        log_odds, happened = (
            scored.log_odds.max(axis=0),
            scored.logits.argmax(axis=0) == scored.labels,
        )
    ranking = scored.rankings.get(1) if len(classes) == 2 else None
    points = max(20, _CURVE_POINTS // max(1, len(classes) // 10))
    return Assessment(
        rows=rows,
        scores=scores_of(scored),
        intervals={name: b for name, b in bounds.items() if b and rows in ("test", "new")},
        commonest=classes[int(sizes.argmax())],
        baseline=scores_of(guess),
        confusion=scored.confusion.tolist(),
        by_class=_by_class(scored, classes),
        roc={classes[label]: _roc(ranked, points) for label, ranked in scored.rankings.items()},
        precision_recall={
            classes[label]: _precision_recall(ranked, points)
            for label, ranked in scored.rankings.items()
        },
        calibration=_calibration(log_odds, happened),
        calibration_slope=_calibration_slope(log_odds, happened),
        lift=_lift(ranking) if ranking else {},
    )


def _by_class(scored: Scored, classes: Sequence[str]) -> Columns:
    def ratios(tops: Ints, bottoms: Ints) -> list[float | None]:
        return [
            top / bottom if bottom else None for top, bottom in zip(tops.tolist(), bottoms.tolist())
        ]

    right = scored.confusion.diagonal()
    actual, predicted = scored.confusion.sum(axis=1), scored.confusion.sum(axis=0)
    rankings = [scored.rankings.get(1 if len(classes) == 2 else k) for k in range(len(classes))]
    return {
        "class": list(classes),
        "precision": ratios(right, predicted),
        "recall": ratios(right, actual),
        "f1": ratios(2 * right, (actual + predicted) * (actual > 0)),
        "roc_auc": [ranking.auc.value if ranking else None for ranking in rankings],
        "rows": actual.tolist(),
    }


def _thinned(x: Floats, y: Floats, ranking: SortedRows, points: int) -> Line:
    """Points evenly spaced along the ROC curve."""
    if len(x) > points:
        along = ranking.events / ranking.events[-1] + ranking.others / ranking.others[-1]
        kept = np.unique(np.searchsorted(along, np.linspace(0, 2, points)))
        x, y = x[kept], y[kept]
    return x.round(4).tolist(), y.round(4).tolist()


def _roc(ranking: SortedRows, points: int) -> Line:
    x, y = _thinned(
        ranking.others / ranking.others[-1], ranking.events / ranking.events[-1], ranking, points
    )
    return [0, *x], [0, *y]


def _precision_recall(ranking: SortedRows, points: int) -> Line:
    precision = ranking.events / (ranking.events + ranking.others)
    return _thinned(ranking.events / ranking.events[-1], precision, ranking, points)


def _calibration(log_odds: Floats, happened: np.ndarray) -> Line:
    """Predicted and observed shares in up to ten groups of equal size."""
    count = min(10, max(2, len(log_odds) // 15))
    group = np.searchsorted(np.quantile(log_odds, np.arange(1, count) / count), log_odds)
    sizes = np.bincount(group)
    predicted, observed = (
        np.bincount(group, values)[sizes > 0] / sizes[sizes > 0]
        for values in (expit(log_odds), happened)
    )
    return predicted.tolist(), observed.tolist()


def _calibration_slope(log_odds: Floats, happened: np.ndarray) -> float | None:
    """The slope of a logistic regression of the outcome on the log odds; 1 is perfect."""
    yes, no = log_odds[happened], log_odds[~happened]
    if not (len(yes) and len(no) and yes.min() < no.max() and no.min() < yes.max()):
        return None
    # Two parameters do not repay importing torch, which `evaluate` otherwise does without.
    design = np.vstack([np.ones(len(log_odds)), log_odds])
    weights = np.zeros(2)
    for _ in range(50):
        fitted = expit(weights @ design)
        curvature = (design * fitted * (1 - fitted)) @ design.T
        step = np.linalg.lstsq(curvature, design @ (happened - fitted), rcond=None)[0]
        weights += step
        if abs(step[1]) < 1e-5 * abs(weights[1]):
            return float(weights[1])
    return None


def _lift(ranking: SortedRows) -> Columns:
    """By deciles of the rows, likeliest first. Tied rows share their events evenly."""
    reached = np.append(0, ranking.events + ranking.others)
    ends = np.unique(np.ceil(reached[-1] * np.arange(1, 11) / 10))
    caught = np.interp(ends, reached, np.append(0, ranking.events))
    rows, events = np.diff(ends, prepend=0), np.diff(caught, prepend=0)
    return {
        "decile": list(range(1, len(ends) + 1)),
        "rows": rows.astype(int).tolist(),
        "events": events.tolist(),
        "event_rate": (events / rows).tolist(),
        "lift": (events / rows / (caught[-1] / reached[-1])).tolist(),
        "share_of_events_so_far": (caught / caught[-1]).tolist(),
    }

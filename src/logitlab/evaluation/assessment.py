"""A model's scores and curves on one set of rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..base.arrays import Floats
from ..base.observations import Observations
from ..base.types import Columns
from .calibration import Measured, calibration_curve, calibration_of, decision_curve
from .intervals import interval
from .results import UNSEEN_ROWS, Assessment, Line
from .scores import Scored, SortedRows

_CURVE_POINTS = 200


def scores_of(scored: Scored) -> dict[str, float]:
    return {name: estimate.value for name, estimate in scored.estimates.items()}


def _with_intervals(rows: str, scored: Scored, wanted: bool) -> Measured:
    """All scores. Those of calibration always get their intervals."""
    calibration, estimates = _calibration(rows, scored), scored.estimates
    found = {name: interval(one, scored.observations) for name, one in estimates.items() if wanted}
    return replace(
        calibration,
        scores={name: one.value for name, one in estimates.items()} | calibration.scores,
        intervals={name: bounds for name, bounds in found.items() if bounds}
        | calibration.intervals,
    )


def _calibration(rows: str, scored: Scored) -> Measured:
    """On its own training rows a fit is calibrated by construction, which is no finding."""
    return Measured() if rows == "training" else calibration_of(scored)


def assess(
    rows: str,
    scored: Scored,
    classes: Sequence[str],
    sizes: Floats,
    subgroups: Mapping[str, pd.Categorical] | None = None,
) -> Assessment:
    """`sizes` are the class sizes that the baseline may know. `subgroups` cover the table."""
    found = _with_intervals(rows, scored, rows in UNSEEN_ROWS)
    ranking = scored.rankings.get(1) if len(classes) == 2 else None
    points = max(20, _CURVE_POINTS // max(1, len(classes) // 10))
    return Assessment(
        rows=rows,
        scores=found.scores,
        intervals=found.intervals,
        commonest=classes[int(sizes.argmax())],
        baseline=scores_of(_guess(scored, sizes)),
        confusion=scored.confusion.round().astype(np.int64).tolist(),
        by_class=_by_class(scored, classes),
        roc={classes[label]: _roc(ranked, points) for label, ranked in scored.rankings.items()},
        precision_recall={
            classes[label]: _precision_recall(ranked, points)
            for label, ranked in scored.rankings.items()
        },
        calibration=calibration_curve(scored),
        lift=_lift(ranking) if ranking else {},
        events=found.events,
        is_weighted=scored.observations.sample_weights is not None,
        decision_curve=decision_curve(ranking) if ranking else {},
        subgroups=_by_subgroup(rows, scored, subgroups or {}),
    )


def _guess(scored: Scored, sizes: Floats) -> Scored:
    """It treats all rows alike, so one for each class stands for them."""
    labels = np.flatnonzero(totals := scored.confusion.sum(axis=1))
    prior = np.log(sizes.clip(1e-9) / sizes.sum())[:, None].repeat(len(labels), axis=1)
    some = Observations(labels, sample_weights=totals[labels])
    return Scored(labels, prior, np.full(len(labels), sizes.argmax()), some)


def _by_subgroup(rows: str, scored: Scored, subgroups: Mapping[str, pd.Categorical]) -> Columns:
    records: list[dict[str, object]] = []
    for column, levels in subgroups.items():
        codes = levels.codes[scored.observations.rows]
        for code in np.unique(codes):
            own = scored.take(codes == code)
            record = {"column": column, "level": levels.categories[code]}
            record["rows"] = own.observations.size
            if len(own.sizes) == 2:
                record["events"] = int(own.sizes[1])
            found = _with_intervals(rows, own, True)
            for name, value in found.scores.items():
                low, high = found.intervals.get(name, (None, None))
                record |= {name: value, f"{name}_low": low, f"{name}_high": high}
            records.append(record)
    keys = dict.fromkeys(key for record in sorted(records, key=len)[::-1] for key in record)
    return {key: [record.get(key) for record in records] for key in keys}


def _by_class(scored: Scored, classes: Sequence[str]) -> Columns:
    def ratios(tops: Floats, bottoms: Floats) -> list[float | None]:
        return [
            top / bottom if bottom else None for top, bottom in zip(tops.tolist(), bottoms.tolist())
        ]

    right = scored.confusion.diagonal()
    actual, predicted = scored.confusion.sum(axis=1), scored.confusion.sum(axis=0)
    aucs = {label: ranking.auc.value for label, ranking in scored.rankings.items()}
    return {
        "class": list(classes),
        "precision": ratios(right, predicted),
        "recall": ratios(right, actual),
        "f1": ratios(2 * right, (actual + predicted) * (actual > 0)),
        "roc_auc": [aucs.get(1 if len(classes) == 2 else k) for k in range(len(classes))],
        "rows": scored.sizes.tolist(),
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


def _lift(ranking: SortedRows) -> Columns:
    """By deciles of the rows, likeliest first. Tied rows share their events evenly."""
    reached = np.append(0, ranking.events + ranking.others)
    ends = np.unique(np.ceil(reached[-1].round() * np.arange(1, 11) / 10))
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

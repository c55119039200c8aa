"""The charts of one run's training and scores."""

import math
from dataclasses import replace

import numpy as np

from ..base.arrays import Floats
from ..base.types import LassoPath
from ..base.wording import shorten_apart
from ..evaluation.results import Assessment, Line, Training
from .charts import COLOURS, GREY, Chart, Series, by_epoch, colour, named_axis, number_axis

_DIAGONAL = Series([0, 1], [0, 1], colour=GREY, style="dashed")
_NAMED_CLASSES = _NAMED_TERMS = 4


def curve_charts(training: Training) -> list[Chart]:
    """The loss, and the accuracy."""
    curves = training.curves
    count = len(curves["train/loss"])
    epochs = number_axis("iteration" if training.is_exact else "epoch", [0, count], whole=True)

    def lines(*named: tuple[str, str]) -> list[Series]:
        return [
            Series(
                *by_epoch(curves[key]), label, colour(position), "marked" if count < 16 else "line"
            )
            for position, (key, label) in enumerate(named)
            if key in curves
        ]

    losses = lines(
        ("train/loss", "training"), ("val/loss", "validation"), ("train/objective", "objective")
    )
    if (best := training.best_objective) is not None:
        losses.append(
            Series([0, epochs.high], [best, best], "best objective", COLOURS[2], "dashed")
        )
    accuracies = lines(("train/accuracy", "training"), ("val/accuracy", "validation"))
    charts = []
    for title, series, spans in (("Loss", losses, ()), ("Accuracy", accuracies, (1,))):
        values = number_axis(title.lower(), [*spans, *(y for line in series for y in line.y)])
        if training.epoch < count:
            series.append(
                Series([training.epoch] * 2, [values.low, values.high], "", GREY, "dashed")
            )
        caption = f"model from {epochs.label} {training.epoch}" if title == "Loss" else ""
        charts.append(Chart(title, epochs, values, series, caption))
    return charts


def confusion_chart(assessment: Assessment) -> Chart:
    names = shorten_apart(assessment.by_class["class"], 18)
    actual = named_axis("actual", names, 26)
    upside_down = replace(actual, low=actual.high, high=actual.low)
    title = f"Confusion matrix, {assessment.rows} rows"
    return Chart(
        title, named_axis("predicted", names, 26), upside_down, counts=assessment.confusion
    )


def _by_class(lines: dict[str, Line]) -> list[Series]:
    if len(lines) > _NAMED_CLASSES:
        return [
            Series(x, y, "" if n else "each class against the rest", style="thin")
            for n, (x, y) in enumerate(lines.values())
        ]
    names = shorten_apart(list(lines), 56 // len(lines)) if len(lines) > 1 else [""]
    return [Series(x, y, names[n], colour(n)) for n, (x, y) in enumerate(lines.values())]


def _unit_chart(title: str, x: str, y: str, series: list[Series], caption: str = "") -> Chart:
    return Chart(title, number_axis(x, [0, 1]), number_axis(y, [0, 1]), series, caption)


def roc_chart(assessment: Assessment) -> Chart:
    auc = assessment.scores.get("roc_auc")
    caption = "undefined with one class" if auc is None else f"AUC {auc:.3f}"
    series = [_DIAGONAL, *_by_class(assessment.roc)]
    return _unit_chart(
        f"ROC, {assessment.rows} rows", "false positive rate", "true positive rate", series, caption
    )


def precision_recall_chart(assessment: Assessment) -> Chart:
    return _unit_chart(
        "Precision and recall", "recall", "precision", _by_class(assessment.precision_recall)
    )


def calibration_chart(assessment: Assessment) -> Chart:
    slope, two = assessment.scores.get("calibration_slope"), len(assessment.confusion) == 2
    # Rare events would huddle in a corner of the unit square.
    top = min(1, 1.2 * max(*map(max, assessment.calibration), 1e-4))
    x = number_axis("predicted probability" + ("" if two else " of the likeliest class"), [0, top])
    y = replace(x, label="observed share" if two else "share that was right")
    diagonal = replace(_DIAGONAL, x=[0, x.high], y=[0, x.high])
    caption = "" if slope is None else f"slope {slope:.2f}; 1 is ideal"
    series = [diagonal, Series(*assessment.calibration, style="marked")]
    return Chart("Calibration", x, y, series, caption)


def gains_chart(assessment: Assessment) -> Chart:
    """From the ROC curve, which has finer steps than the deciles. The model's cut is marked."""
    (_, false_alarms), (_, caught) = assessment.confusion
    others, events = map(sum, assessment.confusion)
    ((flagged_others, found),) = assessment.roc.values()
    reached = np.average([flagged_others, found], axis=0, weights=[others, events])
    series = [replace(_DIAGONAL, label="at random"), Series(reached.tolist(), found, "the model")]
    if assessment.flagged and events:
        x, y = (false_alarms + caught) / (others + events), caught / events
        cut = f"its cut: flag {x:.0%}, reach {y:.0%}"
        series.append(Series([x, x, 0], [0, y, y], "", colour(3), "dashed"))
        series.append(Series([x], [y], cut, colour(3), "marked"))
    return _unit_chart("Gains", "share of rows, likeliest first", "share of events found", series)


def decision_chart(assessment: Assessment) -> Chart:
    """Up to where the model flags next to no row, and only a little way below zero."""
    thresholds, own, of_all = (np.array(values) for values in assessment.decision_curve.values())
    top = max(own[0], of_all[0])
    useful = thresholds[own > top / 50]
    x = number_axis("threshold probability", [0, min(1, 1.1 * useful.max(initial=0.05))])
    y = number_axis("net benefit", [-top / 10, top])

    def line(values: Floats, label: str, shade: str) -> Series:
        within = np.logical_and.accumulate((thresholds <= x.high) & (values >= y.low))
        ends = within.sum() + (not within.all() and thresholds[within.sum()] <= x.high)
        return Series(thresholds[:ends].tolist(), values[:ends].clip(y.low).tolist(), label, shade)

    nobody = Series([0, x.high], [0, 0], "flag none", GREY, "dashed")
    series = [nobody, line(of_all, "flag all", colour(1)), line(own, "the model", colour(0))]
    return Chart("Decision curve", x, y, series)


def assessment_charts(assessment: Assessment) -> list[Chart]:
    charts = [roc_chart, precision_recall_chart, calibration_chart]
    charts += [decision_chart] if assessment.decision_curve else []
    return [chart(assessment) for chart in charts]


def lasso_charts(path: LassoPath | None) -> list[Chart]:
    if path is None:
        return []
    x, chosen = np.log10(path.steps["l1"]).tolist(), math.log10(path.l1)
    loss, error = np.array(path.steps["loss"]), np.array(path.steps["std_error"])
    band = [Series(x, (loss + side * error).tolist(), style="thin") for side in (-1, 1)]
    names = shorten_apart(list(path.weights)[:_NAMED_TERMS], 14)
    lines = [
        Series(x, y, names[at], colour(at)) if at < _NAMED_TERMS else Series(x, y, "", GREY, "thin")
        for at, y in enumerate(path.weights.values())
    ]

    def chart(title: str, what: str, series: list[Series], caption: str = "") -> Chart:
        y = number_axis(what, [v for one in series for v in one.y] or [0], what == "terms")
        mark = Series([chosen] * 2, [y.low, y.high], "", GREY, "dashed")
        return Chart(title, number_axis("log10 of model.l1", x), y, [*series, mark], caption)

    folds = [*band, Series(x, loss.tolist(), style="marked")]
    return [
        chart(
            f"Loss over {path.folds} folds", "loss ± standard error", folds, f"chose {path.l1:.3g}"
        ),
        chart(
            "Lasso path", "a term's leading weight", [*lines[_NAMED_TERMS:], *lines[:_NAMED_TERMS]]
        ),
        chart("Terms left", "terms", [Series(x, path.steps["terms_left"], style="marked")]),
    ]

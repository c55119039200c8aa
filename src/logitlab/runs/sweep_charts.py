"""The pictures in a sweep's parent run."""

import math
from collections.abc import Callable, Sequence

from ..base.types import CONVERGED_GAP, Curves, Files
from ..base.wording import shorten, shorten_apart
from ..reporting.charts import GREY, Axis, Chart, Series, by_epoch, colour, named_axis, number_axis
from .naming import brief
from .ranking import Ranking, Standing, differing_keys

_OVERLAID = 60
_GAPS_DRAWN = 24
_MOST_CHARTS = 24
_NAMED_LINES = 4
_SMALLEST_GAP = 1e-10


def chart_files(
    rankings: Sequence[Ranking], read_curves: Callable[[dict[str, str]], Curves]
) -> Files:
    """`read_curves` gives, for each run, the curve that is named."""
    from ..reporting.png import png_of

    by_key, losses, gaps = [], [], []
    for peers in rankings:
        scored = [standing for standing in peers if standing.score is not None]
        by_key += [_key_chart(key, scored) for key in differing_keys(scored)]
    for peers in rankings[:_MOST_CHARTS]:
        loss = "val/loss" if "val/log_loss" in peers[0].means else "train/loss"
        drawn = _picked(peers, _OVERLAID)
        losses.append(_overlay(drawn, read_curves({s.run_id: loss for s in drawn})))
        if drawn := _picked([s for s in peers if "optimality_gap" in s.means], _GAPS_DRAWN):
            objectives = read_curves({s.run_id: "train/objective" for s in drawn})
            gaps.append(_gap_chart(drawn, objectives))
    sheets = {"score_by_key.png": by_key, "loss_curves.png": losses, "gap_curves.png": gaps}
    return {name: png_of(charts[:_MOST_CHARTS]) for name, charts in sheets.items() if charts}


def _picked(peers: Ranking, most: int) -> Ranking:
    """The leaders, and an even pick of the rest."""
    return peers[:3] + peers[3 :: 1 + len(peers) // most]


def _is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def _key_chart(key: str, standings: Sequence[Standing]) -> Chart:
    having = [standing for standing in standings if key in standing.keys]
    texts, scores = [s.keys[key] for s in having], [s.score or 0 for s in having]
    distinct = sorted(
        set(texts), key=lambda text: (float(text), "") if _is_number(text) else (-math.inf, text)
    )
    if len(distinct) > 8 and all(map(_is_number, distinct)):
        low, high = float(distinct[0]), float(distinct[-1])
        in_logs = low > 0 and high > 30 * low
        positions = [math.log10(float(text)) if in_logs else float(text) for text in texts]
        axis = number_axis(f"log10 of {key}" if in_logs else key, positions)
    else:
        axis = named_axis(key, shorten_apart([brief(text) for text in distinct], 16), 20)
        places = {text: float(place) for place, text in enumerate(distinct)}
        positions = [places[text] for text in texts]
    series = [
        Series(positions, scores, "a trial", style="points"),
        Series(positions[:1], scores[:1], "the best", colour(3), "marked"),
    ]
    return Chart(shorten(having[0].data, 50), axis, number_axis(having[0].metric, scores), series)


def _overlay(standings: Sequence[Standing], curves: Curves) -> Chart:
    drawn = [curves[standing.run_id] for standing in standings if curves.get(standing.run_id)]
    # One wild trial must not flatten the others.
    ceiling = 1.5 * sorted(max(curve) for curve in drawn)[len(drawn) // 2]
    lines = [by_epoch([min(value, ceiling) for value in curve]) for curve in drawn]
    series = [
        Series(x, y, "" if n else "others", GREY, "thin") for n, (x, y) in enumerate(lines[3:])
    ]
    series += reversed(
        [
            Series(x, y, f"rank {n + 1}", colour(n), "line" if len(x) > 15 else "marked")
            for n, (x, y) in enumerate(lines[:3])
        ]
    )
    what = "validation loss" if "val/log_loss" in standings[0].means else "training loss"
    epochs = number_axis("epoch", [0, max(map(len, drawn))], whole=True)
    losses = number_axis(what, [value for _, y in lines for value in y])
    return Chart(shorten(standings[0].data, 50), epochs, losses, series)


def _gap_chart(standings: Sequence[Standing], objectives: Curves) -> Chart:
    """Coloured by the first setting that has few values. Each colour's best is bold."""
    values = {key: {s.keys.get(key) for s in standings} for key in differing_keys(standings)}
    key = next((key for key, found in values.items() if len(found) <= _NAMED_LINES), None)
    groups: dict[str, int] = {}
    series = []
    names = [brief(s.keys.get(key, "none")) if key else "the best" for s in standings]
    for standing, name in zip(standings, shorten_apart(names, 12)):
        curve, metrics = objectives[standing.run_id], standing.trials[0].metrics
        optimum = curve[int(metrics["epoch"]) - 1] - metrics["optimality_gap"]
        x, y = by_epoch([math.log10(max(value - optimum, _SMALLEST_GAP)) for value in curve])
        is_first = name not in groups
        shade = colour(groups.setdefault(name, len(groups)))
        series.append(Series(x, y, name, shade) if is_first else Series(x, y, "", shade, "thin"))
    epochs = number_axis("epoch", [0, max(line.x[-1] for line in series)], whole=True)
    converged = math.log10(CONVERGED_GAP)
    series.append(Series([0, epochs.high], [converged] * 2, "converged", GREY, "dashed"))
    powers = number_axis("", [value for line in series for value in line.y], whole=True)
    ticks = tuple((power, f"1e{power:.0f}") for power, _ in powers.ticks)
    gaps = Axis("optimality gap", powers.low, powers.high, ticks)
    return Chart(shorten(standings[0].data, 50), epochs, gaps, series)

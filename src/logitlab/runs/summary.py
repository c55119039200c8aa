"""Showing a ranking: in the terminal, and in the parent run's files."""

import math
from collections.abc import Sequence

from ..base.types import Curves, Files
from ..base.wording import shorten
from ..reporting.charts import Chart, Series, by_epoch, colour, named_axis, number_axis
from ..reporting.terminal import table
from .naming import brief
from .ranking import SHOWN_SCORES, Ranking, Standing, as_rows, differing_keys

_OVERLAID = 60
_MOST_CHARTS = 24


def ranking_lines(rankings: Sequence[Ranking], top: int) -> list[str]:
    lines = []
    for peers in rankings:
        best, shown = peers[0], peers[:top]
        keys = differing_keys(peers)
        seeds = any(standing.seeds > 1 for standing in shown)
        rows = [
            [
                str(s.rank or "-"),
                *(shorten(brief(s.keys.get(key, "")), 28) for key in keys),
                _score_text(s) + ("" if s.metric == best.metric else f" ({s.metric})"),
                *([str(s.seeds)] if seeds else []),
                *(f"{s.means[name]:.3f}" if name in s.means else "" for name in SHOWN_SCORES),
                s.run_id[:8],
            ]
            for s in shown
        ]
        header = ["#", *keys, best.metric, *(["seeds"] if seeds else []), *SHOWN_SCORES, "run"]
        order = (
            "not ranked: no validation score" if best.score is None else f"ranked by {best.metric}"
        )
        lines += [f"{best.data}; {order}", *table(header, rows, range(1, len(keys) + 1)), ""]
    return lines


def _score_text(standing: Standing) -> str:
    if standing.score is None:
        return "none"
    return f"{standing.score:.4f}" + (
        "" if standing.spread is None else f" ± {standing.spread:.4f}"
    )


def _is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def sweep_files(rankings: Sequence[Ranking], curves: Curves) -> Files:
    """`curves` holds a loss curve for each of the leading runs."""
    from ..reporting.pages import render
    from ..reporting.png import png_of
    from ..tables.writer import csv_bytes

    rows = as_rows(rankings)
    files = {
        "ranking.csv": csv_bytes({name: [row[name] for row in rows] for name in rows[0]}),
        "ranking.html": render("ranking.html", title="Ranking", rows=rows),
    }
    by_key, overlays = [], []
    for peers in rankings:
        scored = [standing for standing in peers if standing.score is not None]
        by_key += [_key_chart(key, scored) for key in differing_keys(scored)]
        overlays.append(_overlay(peers, curves))
    if by_key:
        files["score_by_key.png"] = png_of(by_key[:_MOST_CHARTS])
    return files | {"loss_curves.png": png_of(overlays[:_MOST_CHARTS])}


def overlaid_curves(rankings: Sequence[Ranking]) -> dict[str, str]:
    """The loss to draw, by run: for the leaders of each ranking, and an even pick of the rest."""
    return {
        standing.run_id: "val/loss" if "val/log_loss" in standing.means else "train/loss"
        for peers in rankings
        for standing in peers[:3] + peers[3 :: 1 + len(peers) // _OVERLAID]
    }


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
        axis = named_axis(key, [shorten(brief(text), 16) for text in distinct], 20)
        places = {text: float(place) for place, text in enumerate(distinct)}
        positions = [places[text] for text in texts]
    series = [
        Series(positions, scores, "a trial", style="points"),
        Series(positions[:1], scores[:1], "the best", colour(3), "marked"),
    ]
    return Chart(shorten(having[0].data, 50), axis, number_axis(having[0].metric, scores), series)


def _overlay(standings: Sequence[Standing], curves: Curves) -> Chart:
    drawn = [curves[standing.run_id] for standing in standings if standing.run_id in curves]
    # One wild trial must not flatten the others.
    ceiling = 1.5 * sorted(max(curve) for curve in drawn)[len(drawn) // 2]
    lines = [by_epoch([min(value, ceiling) for value in curve]) for curve in drawn]
    series = [
        Series(x, y, "" if n else "others", "#777777", "thin") for n, (x, y) in enumerate(lines[3:])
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

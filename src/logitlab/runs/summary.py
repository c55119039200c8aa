"""Showing a ranking: in the terminal, and in the parent run's files."""

from collections.abc import Sequence

from ..base import limits
from ..base.types import Files
from ..base.wording import shorten_apart
from ..config.schema import EFFORTS, SCORES
from ..evaluation.results import TERMS_LEFT
from ..reporting.terminal import table
from ..reporting.text_table import TextTable
from .naming import brief, describe_keys
from .ranking import (
    SHOWN_SCORES,
    Entry,
    Ranking,
    Standing,
    as_rows,
    differing_keys,
    shows_terms_left,
)
from .ties import compares_optimizers, tie_sentence


def ranking_lines(rankings: Sequence[Ranking], top: int) -> list[str]:
    lines = []
    for peers in rankings:
        header, rows, keys = _table(peers, top)
        lines += [_title(peers), *table(header, rows, range(1, len(keys) + 1))]
        lines += [*filter(None, [tie_sentence(peers)]), ""]
    return lines


def _title(peers: Ranking) -> str:
    best = peers[0]
    if best.score is None:
        validates = {"val/log_loss", "cv/log_loss"} & best.means.keys()
        is_effort = best.metric in EFFORTS.values()
        lacking = f"value of {best.metric}" if validates or is_effort else "validation score"
        return f"{best.data}; not ranked: no {lacking}"
    is_own = best.metric.rpartition("/")[2].removeprefix("model_") not in (
        *SCORES,
        *EFFORTS.values(),
    )
    direction = f", {'lowest' if best.ascending else 'highest'} first" if is_own else ""
    return f"{best.data}; ranked by {best.metric}{direction}"


def _table(peers: Ranking, top: int) -> tuple[list[str], list[list[str]], list[str]]:
    """Its header, its rows, and the settings that it shows after the rank."""
    best, shown, keys = peers[0], peers[:top], differing_keys(peers)
    seeds = any(standing.seeds > 1 for standing in shown)
    also = {name: name for name in SHOWN_SCORES}
    if shows_terms_left(peers):
        also = {"terms": TERMS_LEFT} | also
    if compares_optimizers(peers):
        efforts = {"epochs": EFFORTS["epochs"], "gap": EFFORTS["optimality_gap"]}
        also = {title: name for title, name in efforts.items() if name != best.metric} | also
    values = [shorten_apart([brief(s.keys.get(key, "")) for s in shown], 28) for key in keys]
    rows = [
        [
            str(s.rank or "-"),
            *(of_key[at] for of_key in values),
            _score_text(s) + ("" if s.metric == best.metric else f" ({s.metric})"),
            *([str(s.seeds)] if seeds else []),
            *(_number(name, s.means[name], 3) if name in s.means else "" for name in also.values()),
            s.run_id[:8],
        ]
        for at, s in enumerate(shown)
    ]
    return ["#", *keys, best.metric, *(["seeds"] if seeds else []), *also, "run"], rows, keys


def _number(metric: str, value: float, digits: int) -> str:
    if metric == EFFORTS["epochs"]:
        return f"{value:,.0f}"
    if metric == TERMS_LEFT:
        return f"{value:,.1f}".removesuffix(".0")
    if metric == EFFORTS["optimality_gap"]:
        return f"{value:.1e}" if value else "0"
    return f"{value:.{digits}f}"


def _score_text(standing: Standing) -> str:
    if standing.score is None:
        return "none"
    figures = (value for value in (standing.score, standing.spread) if value is not None)
    return " ± ".join(_number(standing.metric, value, 4) for value in figures)


def ranking_tables(rankings: Sequence[Ranking], top: int) -> list[TextTable]:
    tables = []
    for peers in rankings:
        header, rows, keys = _table(peers, top)
        # The score comes before the settings, of which there may be more than fit.
        order = [0, len(keys) + 1, *range(1, len(keys) + 1), *range(len(keys) + 2, len(header))]
        cells = [[row[position] for position in order] for row in (header, *rows)]
        texts = [0, *range(2, len(keys) + 2)]
        tables.append(TextTable(_title(peers), cells, texts, tie_sentence(peers) or ""))
    return tables


def ranking_files(
    rankings: Sequence[Ranking], failures: Sequence[Entry], leaks: Sequence[str]
) -> Files:
    from ..reporting.pages import render
    from ..tables.writer import csv_bytes

    tables = ranking_tables(rankings, limits.TRIALS)
    reasons = [[describe_keys(entry.keys), entry.error or ""] for entry in failures]
    failed = TextTable("Failed trials", [["trial", "reason"], *reasons], (0, 1))
    page = render("ranking.html", title="Ranking", leaks=leaks, tables=tables, failed=failed)
    files = {"ranking.html": page}
    if records := as_rows(rankings):
        files["ranking.csv"] = csv_bytes({name: [r[name] for r in records] for name in records[0]})
    return files

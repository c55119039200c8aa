"""The tables of a model: its terms as wholes, and its coefficients."""

from collections.abc import Sequence
from dataclasses import replace

from ..base.types import Tree, records
from ..base.wording import amount, listing
from ..evaluation.odds_ratios import OddsRatio
from ..evaluation.results import PER_UNIT, REPORTED_TERMS, Results
from ..model.fitted import Model
from .text_table import TextTable, number, table_of

_LISTED_TERMS = 200


def term_table(results: Results, model: Model) -> TextTable:
    every = records(results.terms)
    rows = sorted(every, key=lambda row: -row["importance"])[:_LISTED_TERMS]
    rows = every if len(rows) == len(every) else rows
    columns = {
        "term": [row["term"] for row in rows],
        "importance": [f"{row['importance']:.3f}" for row in rows],
        "df": ["" if row["df"] is None else f"{round(row['df'], 1):g}" for row in rows],
        "p": [_p_text(row["p_value"]) for row in rows],
        "p of its curve": [_p_text(row["p_nonlinear"]) for row in rows],
        "marginal effect": [_marginal_text(row, model) for row in rows],
        "change": [_change(row, model)[1] for row in rows],
    }
    notes = ["Importance is how far a term moves a training row's log odds, on average."]
    if any(columns["change"]):
        notes.append(
            f"A marginal effect is the average slope of the probability of {model.outcome()}, in "
            "percentage points for that change; of a category, the largest is shown."
        )
    if len(rows) < len(every):
        notes.append(f"These are the top {len(rows)} of {len(every):,}; terms.csv has all.")
    greatest = max((row["importance"] for row in rows), default=0) or 1
    table = table_of("Terms", columns, ["change"], " ".join(notes))
    shares = [row["importance"] / greatest for row in rows]
    # In the file's order, a later row may matter most.
    return replace(table, bars={1: shares}, fold=None if results.coefficients.is_tested else 15)


def _change(row: Tree, model: Model) -> tuple[float, str]:
    """terms.csv has a number's effect per unit, which may be too small a step to read."""
    if row["change"] != PER_UNIT:
        return 1, row["change"]
    step = model.encoder.inputs[row["term"]].coefficients()[0].step
    return step, f"per {amount(step)}"


def _marginal_text(row: Tree, model: Model) -> str:
    effect = row["marginal_effect"]
    return "" if effect is None else f"{100 * effect * _change(row, model)[0]:+z.2f}"


def coefficient_table(results: Results, model: Model, ratios: Sequence[OddsRatio]) -> TextTable:
    against, is_binary = results.coefficients.table["against"][0], len(model.classes) == 2
    interval = " (95% CI)" if any(ratio.limits for ratio in ratios) else ""
    columns = {
        "term": [ratio.name for ratio in ratios],
        "coefficient": [number(ratio.coefficient, 6) for ratio in ratios],
        "std error": [number(ratio.std_error, 6) for ratio in ratios],
        "p": [_p_text(ratio.p_value) for ratio in ratios],
        f"odds ratio{interval}": [ratio.text for ratio in ratios],
        "comparison": [ratio.comparison if ratio.text else "" for ratio in ratios],
        "note": [ratio.note for ratio in ratios],
    }
    whose = model.outcome() if is_binary else f"each class against {against}"
    notes = ["A coefficient is per unit of its column."]
    if drawn := dict.fromkeys(term.name for term in model.encoder.terms if term.only_drawn):
        notes.append(f"Those of {listing(drawn, 8)} mean little one by one, and are left out.")
    if results.coefficients.is_cut:
        notes.append(f"Only the strongest {REPORTED_TERMS:,} are listed.")
    notes += ["coefficients.csv has all."] if len(notes) > 1 else []
    return table_of(f"Coefficients of {whose}", columns, ["comparison", "note"], " ".join(notes))


def _p_text(p_value: float | None) -> str:
    return "<1e-300" if p_value is not None and p_value < 1e-300 else number(p_value, 4)

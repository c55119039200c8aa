"""The coefficient table as it is shown: each odds ratio for a readable step."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..base.types import Columns, records
from ..model.fitted import Model
from ..model.odds import ratio_text, readable_step
from ..model.terms.term import Coefficient

_WITHOUT_A_VALUE = ("redundant", "separation")  # notes


@dataclass(frozen=True)
class OddsRatio:
    name: str
    label: str  # the class whose odds these are
    comparison: str  # such as "per 10" or "against No"
    log_odds: float | None  # None for the intercept, and where the data gives no value
    limits: tuple[float, float] | None
    stands_alone: bool  # its column is in no curve and no pair, so this is all that it does
    coefficient: float | None  # per unit, as is its error
    std_error: float | None
    p_value: float | None
    note: str

    @property
    def text(self) -> str:
        return "" if self.log_odds is None else ratio_text(self.log_odds, self.limits)

    @property
    def clarity(self) -> float:
        """Its size, in widths of its interval if it has one: rare levels are mostly noise."""
        width = self.limits[1] - self.limits[0] if self.limits else 1
        return abs(self.log_odds or 0) / (width or 1)


def odds_ratios(model: Model, table: Columns) -> list[OddsRatio]:
    """The rows of `table`, but for reference levels and what only a picture describes."""
    terms = model.encoder.terms
    drawn = {term.name for term in terms if term.only_drawn}
    bent = set(bent_columns(model))
    rows = {
        row.name: row for term in terms if term.name not in drawn for row in term.coefficients()
    }
    found = []
    for record in records(table):
        if record["column"] in drawn or record["note"] == "reference level":
            continue
        row, value = rows.get(record["term"], Coefficient("", (), {})), record["coefficient"]
        has_ratio = row.name and value is not None and record["note"] not in _WITHOUT_A_VALUE
        step, comparison = readable_step(row, value if has_ratio else 0)
        ends = record["ci_low"], record["ci_high"]
        found.append(
            OddsRatio(
                name=record["term"],
                label=record["class"],
                comparison=comparison,
                log_odds=step * value if has_ratio else None,
                limits=None if None in ends else (step * ends[0], step * ends[1]),
                stands_alone=row.column in model.encoder.inputs and row.column not in bent,
                coefficient=value,
                std_error=record["std_error"],
                p_value=record["p_value"],
                note=record["note"],
            )
        )
    return found


def bent_columns(model: Model) -> list[str]:
    """Those in a curve or a pair, which have no single odds ratio."""
    terms = (term for term in model.encoder.terms if term.bends)
    return list(dict.fromkeys(part.column for term in terms for part in term.inputs))


def clearest(ratios: Sequence[OddsRatio]) -> list[OddsRatio]:
    """Those that stand alone and are not 1, the clearest first."""
    alone = (ratio for ratio in ratios if ratio.stands_alone and ratio.log_odds)
    return sorted(alone, key=lambda ratio: (ratio.limits is None, -ratio.clarity))

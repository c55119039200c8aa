"""The coefficient table as it is shown: each odds ratio for a readable step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..base.types import Tree, records
from ..base.wording import listing
from ..model.fitted import Model
from ..model.odds import ratio_text, readable_step
from ..model.terms.term import Coefficient
from .results import REDUNDANT, REFERENCE_LEVEL, SEPARATION, Coefficients


@dataclass(frozen=True)
class OddsRatio:
    name: str  # with its class, if there are more than two
    coefficient: float | None  # per unit, as is its error
    std_error: float | None
    p_value: float | None
    note: str
    # The intercept has none of these, nor has a coefficient to which the data gives no value.
    comparison: str = ""  # such as "per 10" or "against No"
    log_odds: float | None = None
    limits: tuple[float, float] | None = None
    stands_alone: bool = False  # this is all that its column does

    @property
    def text(self) -> str:
        return "" if self.log_odds is None else ratio_text(self.log_odds, self.limits)

    @property
    def clarity(self) -> float:
        """Its size, in widths of its interval if it has one: rare levels are mostly noise."""
        width = self.limits[1] - self.limits[0] if self.limits else 1
        return abs(self.log_odds or 0) / (width or 1)


def odds_ratios(model: Model, coefficients: Coefficients) -> list[OddsRatio]:
    """The table's rows, but for reference levels and what only a picture describes."""
    drawn = {term.name for term in model.encoder.terms if term.only_drawn}
    listed = (term for term in model.encoder.terms if term.name not in drawn)
    rows = {(row.column, row.name): row for term in listed for row in term.coefficients()}
    alone = model.encoder.inputs.keys() - _bent_columns(model)
    found = []
    for record in records(coefficients.table):
        if record["column"] in drawn or record["note"] == REFERENCE_LEVEL:
            continue
        name = record["term"] if len(model.classes) == 2 else "{class}: {term}".format(**record)
        figures = record["coefficient"], record["std_error"], record["p_value"]
        ratio = OddsRatio(name, *figures, record["note"])
        row = rows.get((record["column"], record["term"]))
        if row and ratio.coefficient is not None and ratio.note not in (REDUNDANT, SEPARATION):
            ratio = replace(_for_a_step(ratio, row, record), stands_alone=row.column in alone)
        found.append(ratio)
    return found


def _for_a_step(ratio: OddsRatio, row: Coefficient, record: Tree) -> OddsRatio:
    value, low, high = record["coefficient"], record["ci_low"], record["ci_high"]
    step, comparison = readable_step(row, value)
    limits = None if None in (low, high) else (step * low, step * high)
    return replace(ratio, comparison=comparison, log_odds=step * value, limits=limits)


def clearest(ratios: Sequence[OddsRatio]) -> list[OddsRatio]:
    """Those that stand alone and are not 1, the clearest first."""
    alone = (ratio for ratio in ratios if ratio.stands_alone and ratio.log_odds)
    return sorted(alone, key=lambda ratio: (ratio.limits is None, -ratio.clarity))


def left_out(
    shown: int, ratios: Sequence[OddsRatio], model: Model, coefficients: Coefficients
) -> Iterator[str]:
    """What to say, if only so many of the clearest are shown."""
    if shown < (count := len(clearest(ratios))):
        total = "many more" if coefficients.is_cut else f"{count:,}"
        yield f"These are the clearest {shown} of {total}."
    if bent := _bent_columns(model):
        yield (
            f"No single odds ratio describes {listing(bent, 20)}, whose effect bends or depends "
            "on another column."
        )
    if separated := [ratio.name for ratio in ratios if ratio.note == SEPARATION]:
        yield f"Separation leaves no finite value for {listing(separated, 6)}."


def _bent_columns(model: Model) -> list[str]:
    terms = (term for term in model.encoder.terms if term.bends)
    return list(dict.fromkeys(part.column for term in terms for part in term.inputs))

"""Sentences about the data that the terminal and the report share."""

from collections.abc import Mapping, Sequence

from ..base.wording import counted, listing
from ..data.facts import Facts
from ..tables.columns import Column


def data_line(facts: Facts) -> str:
    total = sum(facts.class_rows)
    parts = ", ".join(f"{count:,} {name}" for name, count in facts.split_rows.items() if count)
    what = f"{len(facts.classes)} classes"
    if len(facts.classes) == 2:
        what = f"the event is {facts.classes[1]}, {facts.class_rows[1] / total:.1%} of rows"
    return f"{counted(total, 'row')} ({parts}). Target: {facts.target}; {what}."


def column_lines(columns: Sequence[Column], most: int = 8) -> list[str]:
    def named(kind: str) -> list[str]:
        used = (c for c in columns if c.kind == kind and not is_left_out(c))
        return [f"{c.name} ({c.reason})" if c.reason else c.name for c in used]

    def is_left_out(column: Column) -> bool:
        return (
            column.kind not in ("number", "category", "target", "counts", "weights")
            and not column.fitted
        )

    left_out = [
        c.name + ("" if c.kind == "unused" else f" ({c.kind}: {c.reason})")
        for c in sorted(filter(is_left_out, columns), key=lambda column: column.kind == "unused")
    ]
    kinds = {"Numbers": "number", "Categories": "category", "Dates": "date", "Text": "text"}
    kinds |= {"Counts": "counts", "Sample weights": "weights"}
    groups = {title: named(kind) for title, kind in kinds.items()} | {"Left out": left_out}
    return [f"{title}: {listing(names, most, 90)}." for title, names in groups.items() if names]


def fit_sentence(statistics: Mapping[str, float]) -> str:
    """A weighted fit has no deviance, and a run of format version 1 no count of its parameters."""
    phrases = {
        "deviance": "deviance {:.2f}",
        "null_deviance": "null deviance {:.2f}",
        "aic": "AIC {:.2f}",
        "pseudo_r2": "McFadden's pseudo R² {:.4f}",
        "events_per_parameter": "{:,.1f} events for each parameter",
    }
    text = ", ".join(
        p.format(statistics[name]) for name, p in phrases.items() if name in statistics
    )
    return f"{text[:1].upper()}{text[1:]}."

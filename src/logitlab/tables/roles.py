"""What the user says the columns are for, and the type that each of them then gets."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from ..base.errors import LogitlabError
from ..base.memory import kept
from ..base.threads import by_column
from ..base.wording import listing
from .cells import Cells, find_columns
from .columns import MOSTLY_DISTINCT, ORDERS_ROWS, Column, Kind
from .kinds import ID_NAME, Values, read_column
from .numbers import Habits, Numbers


@dataclass(frozen=True)
class Roles:
    """The user's word on what the columns are for, under the names of the settings."""

    target: str | None
    positive: str | None
    columns: tuple[str, ...]
    drop: tuple[str, ...]
    categorical: tuple[str, ...]
    numeric: tuple[str, ...]
    identifiers: tuple[str, ...]
    counts: str | None
    weights: str | None
    reference: dict[str, str]
    missing: str
    zero_is_blank: tuple[str, ...]
    group: str | None  # or auto
    time: str | None
    subgroups: tuple[str, ...]
    needs_independence: bool  # as p-values do, so repeated subjects are worth a warning
    enriched: bool  # dates, texts and multi-select answers are fitted too


def find_target(typed: str | None, names: Sequence[str], setting: str = "dataset.target") -> str:
    if typed is None:
        raise LogitlabError(
            f"Name the column to predict with {setting}=, one of: {listing(names, 30)}."
        )
    if typed in ("first", "last") and typed not in names and names:
        return names[0 if typed == "first" else -1]
    return find_columns([typed], names, setting)[0]


def type_columns(
    cells: Cells,
    roles: Roles,
    target: str | None,
    aside: Mapping[str, Column],
    time: str | None,
    spare: Container[str] = (),
) -> tuple[tuple[Column, ...], dict[str, Any], dict[str, Habits]]:
    """The decision about each column, and the values and habits of those in the fit.

    `aside` has those that describe the rows, and are never fitted. The cells of the `spare`
    columns are freed once they have values.
    """

    def named(key: str) -> list[str]:
        names = find_columns(getattr(roles, key), cells.names, f"dataset.{key}")
        if target in names and key in ("columns", "drop", "numeric", "identifiers"):
            raise LogitlabError(f"dataset.{key} holds the target, {target!r}. Take it out.")
        return names

    forced: dict[str, Kind] = dict.fromkeys(named("numeric"), "number")
    forced |= dict.fromkeys(named("categorical"), "category")
    forced |= dict.fromkeys(named("identifiers"), "identifier")
    chosen, dropped = set(named("columns")), set(named("drop"))

    def read(name: str) -> tuple[Column, Values]:
        if name == target:
            return Column(name, "target"), None
        if name in aside:
            return aside[name], None
        if name == time and name not in chosen:
            is_wanted = roles.enriched and not chosen and name not in dropped
            if is_wanted and read_column(cells, name, None)[0].kind == "date":
                return Column(name, "date"), None
            return Column(name, "date", ORDERS_ROWS), None
        if forced.get(name) != "identifier" and (
            name in dropped or (chosen and name not in chosen)
        ):
            return Column(name, "unused", "as configured"), None
        column, values = read_column(cells, name, forced.get(name))
        if roles.counts and column.reason == MOSTLY_DISTINCT and not ID_NAME.search(name):
            levels = read_column(cells, name, "category")[1]
            if _repeats(levels):  # a few counted rows are all that a level needs
                column, values = Column(name, "category"), levels
        unfitted = ("identifier",) if roles.enriched else ("identifier", "text", "date")
        if name in chosen and column.kind in unfitted and name not in forced:
            raise LogitlabError(
                f"dataset.columns names {name!r}, which would be left out ({column.reason}). "
                "Add it to dataset.numeric or dataset.categorical to use it"
                + ("." if column.kind == "identifier" else ", or choose features=auto.")
            )
        if values is not None and name in spare:
            cells.forget(name)
        return column, _kept(values)

    typed = by_column(read, cells.names, cells.table.num_rows, row_bytes=40)
    used = {column.name: read for column, read in typed if read is not None}
    habits = {name: read.habits for name, read in used.items() if isinstance(read, Numbers)}
    values = {
        name: read.values if isinstance(read, Numbers) else read for name, read in used.items()
    }
    return tuple(column for column, _ in typed), values, habits


def _repeats(values: Values) -> bool:
    return isinstance(values, pd.Categorical) and len(values.categories) < len(values)


def _kept(values: Values) -> Values:
    if isinstance(values, Numbers):
        return replace(values, values=kept(values.values), strays=values.strays[:0].copy())
    return None if values is None else kept_levels(values)


def kept_levels(levels: pd.Categorical) -> pd.Categorical:
    return pd.Categorical.from_codes(kept(levels.codes), dtype=levels.dtype, validate=False)

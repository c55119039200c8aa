"""From a config to its table.

Each step sees only the settings that it is given, so those say when its result can be reused.
"""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from pathlib import Path

import pandas as pd

from ..base.batching import grouped
from ..base.errors import LogitlabError
from ..base.memory import release_unused
from ..base.types import Tree
from ..config.own_code import maker, own_code
from ..config.schema import Config
from ..tables.cells import Cells, Reading, match_names
from ..tables.columns import Column
from ..tables.reader import read_cells
from ..tables.roles import Roles
from ..tables.sampling import MOST_CROSSED_ROWS, cross_table_counts
from ..tables.table import Table, build_table
from .bundled import bundled_source


@dataclass(frozen=True)
class Origin:
    """Where a data set's cells come from."""

    source: str
    path: str | None
    rows: int | None


def settings_for[T: (Origin, Reading, Roles)](kind: type[T], config: Config) -> T:
    """The `dataset.` and `split.` settings that `kind` has fields for."""
    given: Tree = vars(config.dataset) | vars(config.split)  # not a data function's arguments
    given |= {"expected": (config.dataset.target or "",), "group": config.split.grouping}
    given |= {"enriched": config.features.kind == "auto", "subgroups": config.subgroups}
    given["needs_independence"] = not (config.model.penalised or config.split.grouping)
    return kind(**{part.name: given[part.name] for part in fields(kind) if part.name in given})


def load_cells(origin: Origin, reading: Reading, frame: pd.DataFrame | None = None) -> Cells:
    """`frame` stands in for any origin."""
    if frame is not None:
        return read_cells(frame, reading)
    if origin.source != "file":
        return read_cells(bundled_source(origin.source, origin.rows), reading)
    if origin.path is None:
        raise LogitlabError("dataset=file needs dataset.path=FILE and dataset.target=COLUMN.")
    if origin.path != "-" and not (path := Path(origin.path).expanduser()).exists():
        raise LogitlabError(f"There is no file {path.absolute()}. Set dataset.path to where it is.")
    return read_cells(origin.path, reading)


class Tables:
    """The tables of a command. A file is read once, and typed once for each use of its columns."""

    def __init__(self, frame: pd.DataFrame | None = None) -> None:
        self.frame = frame
        self.loaded: dict[str, Table] = {}

    @property
    def hashes(self) -> list[str]:
        return sorted({table.hash for table in self.loaded.values()})

    @property
    def most_cells(self) -> int:
        return max(table.features.size for table in self.loaded.values())

    def load(self, configs: Iterable[Config]) -> None:
        unread = {_table_key(config): config for config in configs}
        unread = {key: config for key, config in unread.items() if key not in self.loaded}
        for sharing in grouped(unread.values(), _cells_key):
            origin, reading, _ = _cells_key(sharing[0])
            has_function = self.frame is None and sharing[0].dataset.target_
            cells = load_cells(origin, reading, _call(sharing[0]) if has_function else self.frame)
            for config in sharing:
                use_up = config is sharing[-1] and not _may_be_crossed(cells)
                table = build_table(cells, settings_for(Roles, config), use_up)
                self.loaded[_table_key(config)] = _unless_cross_table(cells, table, config)
            del cells
            release_unused()

    def clear(self) -> None:
        self.loaded.clear()
        release_unused()

    def __getitem__(self, config: Config) -> Table:
        if (key := _table_key(config)) not in self.loaded:
            self.load([config])
        return self.loaded[key]


def _may_be_crossed(cells: Cells) -> bool:
    return len(cells.places) <= MOST_CROSSED_ROWS


def _unless_cross_table(cells: Cells, table: Table, config: Config) -> Table:
    """Without its counts, a cross-table gives a fit that looks right and is not."""
    dataset = config.dataset
    if dataset.counts or not _may_be_crossed(cells):
        return table
    fitted = match_names([*dataset.numeric, *dataset.categorical], cells.names).values()
    if len(table.labels) < cells.table.num_rows:
        cells = cells.take(table.source_rows)
    if not (name := cross_table_counts(cells, table.target, table.labels, set(fitted))):
        return table
    finding = (
        f"This is a cross-table: each combination comes once with each class of {table.target}, "
        f"and {name} seems to count its cases. Set {shlex.quote(f'dataset.counts={name}')}"
    )
    if Column(name, "weights") in table.columns:
        warning = f"{finding}: under dataset.weights the intervals take a row for one case."
        return replace(table, warnings=(*table.warnings, warning))
    raise LogitlabError(
        f"{finding}. If it is no count, set {shlex.quote(f'dataset.numeric=[{name}]')}."
    )


def _call(config: Config) -> pd.DataFrame:
    """The user's data function. `path` and `rows` mean nothing else here, so they are its too."""
    dataset = config.dataset
    given = {key: value for key in ("path", "rows") if (value := getattr(dataset, key)) is not None}
    with own_code(config):
        frame = maker(dataset, config.folder)(**given)
    if not isinstance(frame, pd.DataFrame):
        raise LogitlabError(
            f"{dataset.target_} must return a pandas DataFrame, and gave a {type(frame).__name__}."
        )
    return frame


def _cells_key(config: Config) -> tuple[Origin, Reading, str]:
    call = repr((config.dataset.target_, config.dataset.arguments))
    return settings_for(Origin, config), settings_for(Reading, config), call


def _table_key(config: Config) -> str:
    return repr((_cells_key(config), settings_for(Roles, config)))

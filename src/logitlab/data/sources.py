"""From a config to its table.

Each step sees only the settings that it is given, so those say when its result can be reused.
"""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TypeVar

import pandas as pd
import pyarrow as pa

from ..base.batching import grouped
from ..base.errors import LogitlabError
from ..base.types import Tree
from ..config.own_code import maker, own_code
from ..config.schema import Config
from ..tables.cells import Cells, Reading
from ..tables.reader import read_cells
from ..tables.table import Roles, Table, build_table
from .bundled import bundled_source

T = TypeVar("T", "Origin", Reading, Roles)


@dataclass(frozen=True)
class Origin:
    """Where a data set's cells come from."""

    source: str
    path: str | None
    rows: int | None


def settings_for(kind: type[T], config: Config) -> T:
    """The `dataset.` and `split.` settings that `kind` has fields for."""
    given: Tree = vars(config.dataset) | vars(config.split)  # not a data function's arguments
    given |= {"expected": (config.dataset.target or "",), "group": config.split.grouping}
    given["enriched"] = config.features.kind == "auto"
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
                self.loaded[_table_key(config)] = build_table(cells, settings_for(Roles, config))
            del cells
            pa.default_memory_pool().release_unused()

    def __getitem__(self, config: Config) -> Table:
        if (key := _table_key(config)) not in self.loaded:
            self.load([config])
        return self.loaded[key]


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

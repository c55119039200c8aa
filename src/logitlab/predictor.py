"""Scoring raw rows with a fitted model: in `predict`, in Python and behind MLflow."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from . import limits
from .errors import LogitlabError, counted, listing
from .scoring.encoder import Category, Design, Floats, Ints
from .scoring.model import Model, model_from_json, probabilities
from .tables.cells import NO_HEADER, Cells, Reading, as_text, find_columns, match_names
from .tables.labels import read_levels
from .tables.numbers import read_numbers, refuse_strays
from .tables.reader import Source, read_chunks

REASONS = 3
FAR = 20


@dataclass
class Tally:
    """What was met while scoring that the user should hear of."""

    rows: int = 0
    events: int = 0
    notes: dict[str, None] = field(default_factory=dict)
    blanks: Counter[str] = field(default_factory=Counter)
    unseen: Counter[str] = field(default_factory=Counter)

    far: Counter[str] = field(default_factory=Counter)

    def lines(self) -> list[str]:
        lines = list(self.notes)
        for counts, what in (
            (self.blanks, "Blanks, filled as in training"),
            (self.far, f"Over {FAR} standard deviations from the training mean; check the units"),
            (self.unseen, "Unseen levels, scored as the pooled level or else the commonest"),
        ):
            if found := [f"{name} ({count:,})" for name, count in counts.items() if count]:
                lines.append(f"{what}: {listing(found)}.")
        return lines


@dataclass(frozen=True)
class Predictor:
    model: Model

    @property
    def classes(self) -> tuple[str, ...]:
        return self.model.classes

    def predict(self, data: Any, explain: bool = False) -> pd.DataFrame:
        """Score a DataFrame, a file, or anything that `pd.DataFrame` takes. The index is kept.

        The result's `attrs["notes"]` counts the blanks and unseen levels.
        """
        source = data if isinstance(data, str | Path | pd.DataFrame) else _as_frame(data)
        tally = Tally()
        tables = self.score(source, Reading(flag=""), tally, explain=explain)
        scored = pa.concat_tables(tables).to_pandas()
        if isinstance(source, pd.DataFrame):
            scored.index = source.index
        scored.attrs["notes"] = tally.lines()
        return scored

    def save(self, path: str | Path) -> None:
        from .files import replacing

        with replacing(Path(path)) as draft:
            draft.write_bytes(self.model.to_json())

    def score(
        self,
        source: Source,
        reading: Reading,
        tally: Tally,
        keep: Sequence[str] = (),
        explain: bool = False,
    ) -> Iterator[pa.Table]:
        """Chunks of the input's identifiers and kept columns, with their predictions."""
        identifiers = [column.name for column in self.model.columns if column.kind == "identifier"]
        for cells, design in self.encode(source, reading, tally):
            kept = (
                cells.names if list(keep) == ["all"] else find_columns(keep, cells.names, "--keep")
            )
            carried = [*match_names(identifiers, cells.names).values(), *kept]
            logits = self.model.logits(design)
            called = self.model.decide(logits)
            tally.events += int((called == 1).sum())
            columns = prediction_columns(self.classes, logits, called)
            if explain:
                columns |= self._reasons(cells, design, called)
            yield with_carried({name: cells.table[name] for name in carried}, columns)

    def encode(
        self, source: Source, reading: Reading, tally: Tally
    ) -> Iterator[tuple[Cells, Design]]:
        encoder = self.model.encoder
        reading = replace(
            reading, blanks=self.model.blanks + reading.blanks, expected=tuple(encoder.inputs)
        )
        for chunk in read_chunks(source, reading):
            cells = self._named(chunk, tally)
            found = match_names(list(encoder.inputs), cells.names)
            if missing := [repr(name) for name in encoder.inputs if name not in found]:
                raise LogitlabError(
                    f"The model needs {counted(len(missing), 'column')} that the table lacks: "
                    f"{listing(missing)}. The table has {listing(cells.names)}."
                )
            values = {}
            for name, rule in encoder.inputs.items():
                if isinstance(rule, Category):
                    values[name] = levels = read_levels(cells, found[name], rule.known)
                    tally.blanks[name] += int((levels.codes < 0).sum())
                    tally.unseen[name] += rule.unseen(levels)
                else:
                    values[name] = refuse_strays(
                        cells, found[name], read_numbers(cells, found[name])
                    )
                    blank = rule.blanks(values[name])
                    far = np.abs(values[name] - rule.center) > FAR * rule.scale
                    tally.blanks[name] += int(blank.sum())
                    tally.far[name] += int((far & ~blank).sum())
            tally.rows += cells.table.num_rows
            limits.check_memory(
                8 * cells.table.num_rows * (encoder.width - encoder.levels), "Scoring"
            )
            yield cells, encoder.encode(pd.DataFrame(values, copy=False))

    def _named(self, cells: Cells, tally: Tally) -> Cells:
        """Give a table without a header the training table's names, where their count is clear."""
        tally.notes |= dict.fromkeys(note for note in cells.notes if note != NO_HEADER)
        if not cells.unnamed.issuperset(cells.names):
            return cells
        columns = self.model.columns
        layouts = [
            [column.name for column in columns],
            [column.name for column in columns if column.kind != "target"],
            [column.name for column in columns if column.name in self.model.encoder.inputs],
        ]
        for names in layouts:
            if len(names) == len(cells.names):
                tally.notes[f"No header: the values are read as {listing(names)}."] = None
                return replace(cells, table=cells.table.rename_columns(names))
        raise LogitlabError(
            f"There is no header, and a row has {counted(len(cells.names), 'value')}. The model "
            f"needs {len(layouts[-1])}, in this order: {listing(layouts[-1], 40)}."
        )

    def _reasons(self, cells: Cells, design: Design, called: Ints) -> dict[str, Any]:
        pushes = self.model.pushes(
            design, np.ones_like(called) if len(self.classes) == 2 else called
        )
        names, sizes = pa.array(list(pushes)), np.array(list(pushes.values()))
        found = match_names(list(pushes), cells.names)  # an interaction has no one value
        values = [
            as_text(cells.table[found[name]]).cast(pa.string())
            if name in found
            else pa.scalar(None, pa.string())
            for name in pushes
        ]
        columns = {}
        for rank, strongest in enumerate(np.argsort(-np.abs(sizes), axis=0)[:REASONS], 1):
            columns[f"reason_{rank}"] = names.take(strongest)
            columns[f"value_{rank}"] = pc.choose(strongest, *values)
            columns[f"push_{rank}"] = np.take_along_axis(sizes, strongest[None], 0)[0].round(4)
        return columns


def _as_frame(data: Any) -> pd.DataFrame:
    is_row = isinstance(data, dict) and all(np.ndim(value) == 0 for value in data.values())
    frame = pd.DataFrame([data] if is_row else data)
    if isinstance(frame.columns, pd.RangeIndex):
        frame.columns = [""] * frame.shape[1]
    return frame


def prediction_columns(classes: Sequence[str], logits: Floats, called: Ints) -> dict[str, Any]:
    chances = {f"probability_{name}": row for name, row in zip(classes, probabilities(logits))}
    return {"prediction": pa.array(classes).take(called), **chances}


def with_carried(carried: dict[str, pa.ChunkedArray], columns: dict[str, Any]) -> pa.Table:
    """Put the input's columns first, under other names where the output has taken theirs."""
    table: dict[str, Any] = {}
    for name, column in carried.items():
        while name in columns or name in table:
            name += "_input"
        is_plain = pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type)
        table[name] = column if is_plain else as_text(column)
    return pa.table(table | columns)


def top_rows(tables: Iterator[pa.Table], count: int, by: str) -> pa.Table:
    """The rows with the largest values, each with its position in the input; ties keep order."""
    best, done = None, 0
    for table in tables:
        rows = pa.array(np.arange(done, done := done + table.num_rows) + 1)
        table = table.add_column(0, "input_row" if "row" in table.column_names else "row", rows)
        best = table if best is None else pa.concat_tables([best, table])
        best = best.take(pc.sort_indices(best, [(by, "descending")])[:count])
    return best


def load_file(path: str | Path) -> Predictor:
    path = Path(path).expanduser()
    path = path / "model.json" if path.is_dir() else path
    if not path.is_file():
        raise LogitlabError(f"There is no file {path}.")
    if path.stat().st_size > limits.MODEL_BYTES:
        raise LogitlabError(
            f"{path} is over {limits.MODEL_BYTES // 10**6} MB, the limit for a model."
        )
    return Predictor(model_from_json(path.read_bytes(), path))


_load_pyfunc = load_file  # the name that MLflow calls

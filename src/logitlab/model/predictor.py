"""Scoring raw rows with a fitted model: in `predict`, in Python and behind MLflow."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..base import limits
from ..base.arrays import Floats
from ..base.errors import LogitlabError
from ..base.files import replacing
from ..base.wording import counted, listing
from ..tables.cells import (
    NO_HEADER,
    Cells,
    Reading,
    empty_rows_note,
    find_columns,
    match_names,
)
from ..tables.derived import read_derived, unknown_answers
from ..tables.reader import Source, read_chunks
from ..tables.sampling import rough_counts
from .design import softmax
from .display import model_html, model_sentence
from .drift import Drift
from .fitted import Model
from .outputs import prediction_columns, reason_columns, with_carried
from .stored import MODEL_JSON
from .terms.term import ByColumn

_CHUNK_CELLS = 1 << 23  # a row takes one for each encoded column, and a few for each class


@dataclass
class Tally:
    """What was met while scoring that the user should hear of."""

    rows: int = 0
    events: int = 0
    last_position: int = 0
    notes: dict[str, None] = field(default_factory=dict)
    surprises: dict[str, Counter[str]] = field(default_factory=dict)  # rows by why and by column
    drift: Drift | None = None

    def count(self, column: str, surprises: dict[str, int]) -> None:
        for why, rows in surprises.items():
            self.surprises.setdefault(why, Counter())[column] += rows

    def lines(self) -> list[str]:
        lines = [*self.notes, *empty_rows_note(self.rows, self.last_position)]
        for why, counts in self.surprises.items():
            if found := [f"{column} ({rows:,})" for column, rows in counts.items() if rows]:
                lines.append(f"{why}: {listing(found)}.")
        return lines + (self.drift.lines() if self.drift else [])


@dataclass(frozen=True, repr=False)
class Predictor:
    """What `logitlab.load` gives."""

    model: Model

    @property
    def classes(self) -> tuple[str, ...]:
        return self.model.classes

    def predict(self, data: Any, explain: bool = False) -> pd.DataFrame:
        """Score a DataFrame, a file, or anything that `pd.DataFrame` takes. The index is kept.

        The result's `attrs["notes"]` counts the missing values and unseen levels, and names drift.
        """
        source = data if isinstance(data, str | Path | pd.DataFrame) else _as_frame(data)
        tally = Tally()
        tables = self.score(source, Reading(flag=""), tally, explain=explain)
        scored = pa.concat_tables(tables).to_pandas()
        if isinstance(source, pd.DataFrame):
            scored.index = source.index
        scored.attrs["notes"] = tally.lines()
        return scored

    def predict_proba(self, data: Any) -> Floats:
        """rows x classes, in the order of `classes`. It takes what `predict` takes."""
        return self.predict(data)[[f"probability_{name}" for name in self.classes]].to_numpy()

    def __repr__(self) -> str:
        return model_sentence(self.model)

    def _repr_html_(self) -> str:
        return model_html(self.model)

    def save(self, path: str | Path) -> None:
        with replacing(Path(path)) as draft:
            draft.write_bytes(MODEL_JSON.write(self.model))

    def score(
        self,
        source: Source,
        reading: Reading,
        tally: Tally,
        keep: Sequence[str] = (),
        explain: bool = False,
        numbered: bool = False,
    ) -> Iterator[pa.Table]:
        """Chunks of the input's identifiers and kept columns, with their predictions."""
        identifiers = [column.name for column in self.model.columns if column.kind == "identifier"]
        for cells, rows, logits in self.read(source, reading, tally):
            kept = (
                cells.names if list(keep) == ["all"] else find_columns(keep, cells.names, "--keep")
            )
            carried = [*match_names(identifiers, cells.names).values(), *kept]
            predicted = self.model.decide(logits)
            tally.events += int((predicted == 1).sum())
            columns = prediction_columns(self.classes, logits, predicted)
            if explain:
                columns |= reason_columns(self.model.pruned, cells, rows, predicted)
            table = with_carried({name: cells.table[name] for name in carried}, columns)
            if numbered:
                name = "input_row" if "row" in table.column_names else "row"
                table = table.add_column(0, name, pa.array(cells.positions))
            yield table

    def read(
        self, source: Source, reading: Reading, tally: Tally, counts: str | None = None
    ) -> Iterator[tuple[Cells, ByColumn, Floats]]:
        """Chunks of the source, each with the values that the model needs and their logits.

        Drift goes by the column `counts`, or else by the training table's, if the source has it.
        """
        counting = (
            [counts] if counts else [c.name for c in self.model.columns if c.kind == "counts"]
        )
        model = self.model.pruned
        encoder, tally.drift = model.encoder, Drift(model)
        reading = replace(
            reading, blanks=model.blanks + reading.blanks, expected=tuple(model.sources)
        )
        row_cells = encoder.dense_width + 2 * encoder.slots + 4 * len(self.classes)
        size = max(1, _CHUNK_CELLS // row_cells)
        for chunk in read_chunks(source, reading):
            cells = self._named(chunk, tally)
            values = _values_in(cells, model)
            for name, term in encoder.inputs.items():
                tally.count(name, term.surprises(values))
            for name, count in unknown_answers(model.derived, values).items():
                tally.count(name, {"Answers with no known choice, scored as empty": count})
            tally.rows += cells.table.num_rows
            tally.last_position = int(cells.positions[-1])
            name = next(iter(match_names(counting, cells.names).values()), "")
            cases = rough_counts(cells, name) if name else None
            for start in range(0, cells.table.num_rows, size):
                span = slice(start, start + size)
                rows = {name: column[span] for name, column in values.items()}
                logits = model.logits(encoder.encode(rows))
                tally.drift.add(rows, softmax(logits), None if cases is None else cases[span])
                yield cells.keep(span), rows, logits

    def _named(self, cells: Cells, tally: Tally) -> Cells:
        """Give a table without a header the training table's names, where their count is clear."""
        tally.notes |= dict.fromkeys(note for note in cells.notes if note != NO_HEADER)
        if not cells.unnamed.issuperset(cells.names):
            return cells
        columns = self.model.columns
        layouts = [
            [column.name for column in columns],
            [column.name for column in columns if column.kind != "target"],
            [column.name for column in columns if column.name in self.model.sources],
            [column.name for column in columns if column.name in self.model.pruned.sources],
        ]
        for names in layouts:
            if len(names) == len(cells.names):
                tally.notes[f"No header: the values are read as {listing(names)}."] = None
                return replace(cells, table=cells.table.rename_columns(names))
        raise LogitlabError(
            f"There is no header, and a row has {counted(len(cells.names), 'value')}. The model "
            f"needs {len(layouts[-1])}, in this order: {listing(layouts[-1], 40)}."
        )


def _values_in(cells: Cells, model: Model) -> dict[str, Any]:
    found = match_names(model.sources, cells.names)
    if missing := [repr(name) for name in model.sources if name not in found]:
        raise LogitlabError(
            f"The model needs {counted(len(missing), 'column')} that the table lacks: "
            f"{listing(missing)}. The table has {listing(cells.names)}."
        )
    values = read_derived(list(model.made.values()), cells, found)
    inputs = model.encoder.inputs
    own = (name for name in inputs if name not in model.made)
    return values | {name: inputs[name].read(cells, found[name]) for name in own}


def _as_frame(data: Any) -> pd.DataFrame:
    is_row = isinstance(data, dict) and all(np.ndim(value) == 0 for value in data.values())
    frame = pd.DataFrame([data] if is_row else data)
    if isinstance(frame.columns, pd.RangeIndex):
        frame.columns = [""] * frame.shape[1]
    return frame


def load_file(path: str | Path) -> Predictor:
    path = Path(path).expanduser()
    path = path / "model.json" if path.is_dir() else path
    if not path.is_file():
        raise LogitlabError(f"There is no file {path}.")
    if path.stat().st_size > limits.MODEL_BYTES:
        raise LogitlabError(
            f"{path} is over {limits.MODEL_BYTES // 10**6} MB, the limit for a model."
        )
    return Predictor(MODEL_JSON.read(path.read_bytes(), path))

"""A finished run, as the Python interface gives it."""

import io
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from ..base.types import Files
from ..config.stored import CONFIG_YAML
from ..evaluation.results import COEFFICIENTS_CSV, RESULTS_JSON, SUMMARY_PNG, Results
from ..model.predictor import Predictor
from ..model.stored import MODEL_JSON
from ..reporting.notebook import run_html

_TEXT_COLUMNS = ("term", "class", "against", "column", "level", "blank_becomes", "interval", "note")


@dataclass(frozen=True, repr=False)
class Run:
    id: str
    name: str
    model: Predictor
    results: Results
    files: Files

    @property
    def metrics(self) -> dict[str, float]:
        return self.results.metrics

    @property
    def coefficients(self) -> pd.DataFrame:
        texts = dict.fromkeys(_TEXT_COLUMNS, str)
        return pd.read_csv(io.BytesIO(self.files[COEFFICIENTS_CSV]), converters=texts)

    @property
    def terms(self) -> pd.DataFrame:
        return pd.DataFrame(self.results.terms)

    def report(self) -> bytes:
        from ..reporting.report import report_html

        return report_html(self.results, self.model.model, self.name, self.id)

    def _repr_html_(self) -> str:
        return run_html(
            f"Run {self.id[:8]}: {self.name}", self.results, self.files.get(SUMMARY_PNG)
        )

    def __repr__(self) -> str:
        return "\n".join([f"Run {self.id[:8]}: {self.name}", *self.results.summary])


def read_run(run_id: str, name: str, read_file: Callable[[str, str], bytes]) -> Run:
    """From the store, through a function that reads a run's file."""
    names = (RESULTS_JSON.name, MODEL_JSON.name, CONFIG_YAML, COEFFICIENTS_CSV, SUMMARY_PNG)
    files = {file: read_file(run_id, file) for file in names}
    model = Predictor(MODEL_JSON.read(files[MODEL_JSON.name]))
    return Run(run_id, name, model, RESULTS_JSON.read(files[RESULTS_JSON.name]), files)

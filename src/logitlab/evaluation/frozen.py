"""Scoring a frozen model on a new labelled table."""

import hashlib
from dataclasses import dataclass

import numpy as np

from ..base import limits
from ..base.arrays import Ints
from ..base.errors import LogitlabError
from ..base.wording import counted, listing
from ..model.predictor import Predictor, Tally
from ..tables.cells import Cells, Reading
from ..tables.labels import LevelIndex, find_level, read_new_levels
from ..tables.reader import Source
from ..tables.table import find_target
from .assessment import assess
from .results import Assessment, metrics_of
from .scores import Scored
from .verdict import score_sentence


@dataclass(frozen=True)
class FrozenEvaluation:
    assessment: Assessment
    verdict: tuple[str, ...]  # how good the model is here, and then what was met
    metrics: dict[str, float]
    data_hash: str


def evaluate_frozen(
    predictor: Predictor, source: Source, reading: Reading, target: str | None
) -> FrozenEvaluation:
    """`target` names the column of labels, if that is not as in training."""
    model, tally, digest = predictor.model, Tally(), hashlib.sha256()
    chunks = []
    for cells, _, logits in predictor.read(source, reading, tally):
        limits.check_memory(40 * tally.rows * len(model.classes), "Evaluating all rows at once")
        column = find_target(target or model.target, cells.names, "--target")
        labels = _labels(cells, column, model.classes)
        known = logits[:, labels >= 0]
        chunks.append(Scored(labels[labels >= 0], known, model.decide(known)))
        for part in (labels, logits):
            digest.update(part.tobytes())
    scored = Scored.joined(chunks)
    if not (count := len(scored.labels)):
        raise LogitlabError("No row has a label. To score unlabelled rows, use predict.")
    sizes = np.bincount(scored.labels, minlength=len(model.classes))
    assessment = assess("new", scored, model.classes, sizes)

    notes = tally.lines()
    if unlabelled := tally.rows - count:
        notes.append(f"Left out {counted(unlabelled, 'row')} without a label.")
    if absent := [name for name, size in zip(model.classes, sizes) if not size]:
        notes.append(
            f"No row has the class {listing(absent)}, so its recall and AUC are undefined."
        )
    if assessment.calibration_slope is not None:
        notes.append(f"The calibration slope is {assessment.calibration_slope:.2f}; 1 is ideal.")
    metrics = metrics_of(assessment, "test") | {"data/rows": count}
    verdict = (score_sentence(assessment), *notes)
    return FrozenEvaluation(assessment, verdict, metrics, digest.hexdigest())


def _labels(cells: Cells, target: str, classes: tuple[str, ...]) -> Ints:
    levels = read_new_levels(cells, target, LevelIndex(classes))
    first_rows = dict(zip(*np.unique(levels.codes, return_index=True)))
    positions = [
        find_level(
            name, classes, f"{cells.place(first_rows[code], target)}, among the model's classes"
        )
        for code, name in enumerate(levels.categories)
    ]
    return np.array([*positions, -1])[levels.codes]

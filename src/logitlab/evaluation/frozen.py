"""Scoring a frozen model on a new labelled table."""

import hashlib

import numpy as np

from ..errors import LogitlabError, counted, listing
from ..predictor import Predictor, Tally
from ..scoring.encoder import Ints, level_key
from ..tables.cells import Cells, Reading
from ..tables.labels import find_level, read_levels
from ..tables.reader import Source
from ..tables.table import find_target
from .assessment import assess
from .results import Assessment
from .scores import Scored


def evaluate_frozen(
    predictor: Predictor, source: Source, reading: Reading, target: str | None
) -> tuple[Assessment, list[str], str]:
    """The assessment, notes on what was met, and a hash of the rows."""
    model, tally, digest = predictor.model, Tally(), hashlib.sha256()
    all_labels, all_logits = [], []
    for cells, design in predictor.encode(source, reading, tally):
        labels = _labels(
            cells, find_target(target or model.target, cells.names, "--target"), model.classes
        )
        all_labels.append(labels[labels >= 0])
        all_logits.append(model.logits(design)[:, labels >= 0])
        for part in (labels, design.dense, design.codes):
            digest.update(part.tobytes())
    labels, logits = np.concatenate(all_labels), np.hstack(all_logits)
    if not len(labels):
        raise LogitlabError("No row has a label. To score unlabelled rows, use predict.")
    notes = tally.lines()
    if unlabelled := tally.rows - len(labels):
        notes.append(f"Left out {counted(unlabelled, 'row')} without a label.")
    sizes = np.bincount(labels, minlength=len(model.classes))
    if absent := [name for name, size in zip(model.classes, sizes) if not size]:
        notes.append(
            f"No row has the class {listing(absent)}, so its recall and AUC are undefined."
        )
    return (
        assess("new", Scored(labels, logits, model.decide(logits)), model.classes, sizes),
        notes,
        digest.hexdigest(),
    )


def _labels(cells: Cells, target: str, classes: tuple[str, ...]) -> Ints:
    levels = read_levels(cells, target, {level_key(name) for name in classes})
    positions = [
        find_level(
            name,
            classes,
            f"{cells.place(int((levels.codes == code).argmax()), target)}, among the model's "
            f"classes",
        )
        for code, name in enumerate(levels.categories)
    ]
    return np.array([*positions, -1])[levels.codes]

"""Scoring a frozen model on a new labelled table."""

import hashlib
import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ..base import limits
from ..base.arrays import Floats, Ints
from ..base.errors import LogitlabError
from ..base.wording import counted, listing
from ..model.fitted import Model
from ..model.predictor import Predictor, Tally
from ..tables.cells import Cells, Reading, find_columns, match_names
from ..tables.columns import GROUPS_ROWS
from ..tables.labels import LevelIndex, find_level, read_new_levels
from ..tables.reader import Source
from ..tables.repeats import groups_of
from ..tables.roles import find_target
from ..tables.sampling import (
    MOST_CROSSED_ROWS,
    cross_table_counts,
    read_observations,
    read_subgroups,
)
from .answer import purpose_of, score_sentences
from .assessment import assess
from .results import Assessment, metrics_of
from .scores import Scored
from .verdict import calibration_sentences

_USES = {
    "counts": "Each row counts as often as {} says.",
    "weights": "Rows are weighted by {}.",
    "group": "Intervals allow for the rows of each value of {} being alike.",
}


@dataclass(frozen=True)
class Labelling:
    """The columns that describe the new rows. By default, those of the training table."""

    target: str | None = None
    counts: str | None = None
    weights: str | None = None
    group: str | None = None
    subgroups: tuple[str, ...] | None = None


@dataclass(frozen=True)
class FrozenEvaluation:
    assessment: Assessment
    verdict: tuple[str, ...]  # how good the model is here
    notes: tuple[str, ...]  # what was met
    metrics: dict[str, float]
    data_hash: str


def evaluate_frozen(
    predictor: Predictor, source: Source, reading: Reading, labelling: Labelling
) -> FrozenEvaluation:
    model, tally, digest = predictor.model, Tally(), hashlib.sha256()
    chunks, kept, complete = [], [], []
    for cells, values, logits in predictor.read(source, reading, tally, labelling.counts):
        limits.check_memory(40 * tally.rows * len(model.classes), "Evaluating all rows at once")
        target = find_target(labelling.target or model.target, cells.names, "--target")
        described, subgroups = _describing_columns(model, labelling, cells.names)
        labels = _labels(cells, target, model.classes)
        known = logits[:, labels >= 0]
        chunks.append(Scored(labels[labels >= 0], known, model.decide(known)))
        complete.append(model.pruned.encoder.is_complete(values)[labels >= 0])
        # A small table is kept whole, since it may be a cross-table.
        is_small = tally.rows <= MOST_CROSSED_ROWS
        needed = cells.names if is_small else [target, *described.values(), *subgroups]
        table = cells.table.select(list(dict.fromkeys(needed)))
        kept.append(replace(cells, table=table).keep(labels >= 0))
        for part in (labels, logits):
            digest.update(part.tobytes())
    scored, cells = Scored.joined(chunks), _joined(kept)
    if not (labelled := len(scored.labels)):
        raise LogitlabError("No row has a label. To score unlabelled rows, use predict.")
    some, has_say = read_observations(cells, described.get("counts"), described.get("weights"))
    if "group" in described:
        some = replace(some, groups=groups_of(cells, described["group"]))
    if some.mass is not None:
        digest.update(some.mass.tobytes())
    elif not labelling.counts:
        _refuse_cross_table(cells, target, scored.labels, model)
    scored = replace(scored, observed=some)
    could_train = has_say & np.concatenate(complete) if model.training.only_complete else has_say
    is_training = _are_training_rows(model, scored.take(could_train))
    scored = scored.take(has_say)
    sizes, by_subgroup = scored.confusion.sum(axis=1), read_subgroups(cells, subgroups)
    assessment = assess(
        "training" if is_training else "new", scored, model.classes, sizes, by_subgroup
    )

    notes = [*tally.lines(), *_notes(model, described, sizes, tally.rows - labelled)]
    purpose = purpose_of(model, assessment)
    verdict = (
        *score_sentences(purpose, model, assessment),
        *calibration_sentences(assessment, even_if_fine=True),
    )
    if is_training:
        verdict += ("These are the rows that the model was fitted to, so its scores flatter it.",)
    metrics = metrics_of(assessment, "test") | {"data/rows": scored.observations.size}
    return FrozenEvaluation(assessment, verdict, tuple(notes), metrics, digest.hexdigest())


def _are_training_rows(model: Model, scored: Scored) -> bool:
    if model.training.log_loss is None or not len(scored.labels):
        return False
    loss = replace(scored.observations, sample_weights=None).mean(scored.losses)
    return math.isclose(loss, model.training.log_loss, rel_tol=1e-10)


def _trained_with(model: Model) -> dict[str, str]:
    uses = {c.name: "group" if c.reason == GROUPS_ROWS else c.kind for c in model.columns}
    return {use: name for name, use in uses.items() if use in _USES}


def _describing_columns(
    model: Model, labelling: Labelling, names: Sequence[str]
) -> tuple[dict[str, str], list[str]]:
    """Each use's column, and the subgroups. What is asked for must be there; the rest may be."""
    trained = _trained_with(model)
    present = match_names([*trained.values(), *model.subgroups], names)
    described = {use: present[name] for use, name in trained.items() if name in present}
    for use in _USES:
        if (typed := getattr(labelling, use)) == "null":
            described.pop(use, None)
        elif typed:
            (described[use],) = find_columns([typed], names, f"--{use}")
    if labelling.subgroups is None:
        return described, [present[name] for name in model.subgroups if name in present]
    asked = [name for name in labelling.subgroups if name != "null"]
    return described, find_columns(asked, names, "--subgroups")


def _joined(chunks: Sequence[Cells]) -> Cells:
    """In the columns that all have."""
    names = chunks[-1].names
    return replace(
        chunks[0],
        table=pa.concat_tables(cells.table.select(names) for cells in chunks),
        places=np.concatenate([cells.places for cells in chunks]),
        positions=np.concatenate([cells.positions for cells in chunks]),
    )


def _refuse_cross_table(cells: Cells, target: str, labels: Ints, model: Model) -> None:
    fitted = set(match_names(model.sources, cells.names).values())
    if name := cross_table_counts(cells, target, labels, fitted):
        raise LogitlabError(
            f"This is a cross-table, and {name} seems to count its cases. Add "
            f"{shlex.quote(f'--counts={name}')}, or else --counts=null."
        )


def _notes(
    model: Model, described: dict[str, str], sizes: Floats, unlabelled: int
) -> Iterator[str]:
    yield from (_USES[use].format(name) for use, name in described.items())
    if (weights := _trained_with(model).get("weights")) and "weights" not in described:
        yield f"The model was fitted with the weights in {weights}; here every row counts alike."
    if unlabelled:
        yield f"Left out {counted(unlabelled, 'row')} without a label."
    if absent := [name for name, size in zip(model.classes, sizes) if not size]:
        yield f"No row has the class {listing(absent)}, so its recall and AUC are undefined."


def _labels(cells: Cells, target: str, classes: tuple[str, ...]) -> Ints:
    levels = read_new_levels(cells, target, LevelIndex(classes))
    first_rows = dict(np.transpose(np.unique(levels.codes, return_index=True)).tolist())
    positions = [
        find_level(
            name, classes, f"{cells.place(first_rows[code], target)}, among the model's classes"
        )
        for code, name in enumerate(levels.categories)
    ]
    return np.array([*positions, -1])[levels.codes]

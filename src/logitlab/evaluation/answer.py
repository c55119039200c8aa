"""What a run was for, and its answer in plain words."""

import math
from collections.abc import Iterator
from statistics import fmean

from ..base.types import Columns, records
from ..base.wording import amount, counted, listing
from ..config.schema import Config, Costs
from ..model.fitted import Model
from .odds_ratios import clearest, left_out, odds_ratios
from .results import APPROXIMATE, Assessment, Coefficients, Purpose

_RARE = 0.2  # of the rows; with fewer events, accuracy hardly tells a model from a guess
_NAMED_RATIOS = 3


def purpose_of(model: Model, assessment: Assessment) -> Purpose:
    """As far as the model and its rows show."""
    if model.threshold not in (None, 0.5):
        return "decision"
    is_rare = assessment.lift and _event_share(assessment) < _RARE
    return "ranking" if is_rare else "accuracy"


def purpose_of_run(
    model: Model, assessment: Assessment, coefficients: Coefficients, config: Config
) -> Purpose:
    if config.threshold is not None:
        return "decision"
    is_all_for_tests = coefficients.is_tested and assessment.rows == "training"
    is_study = is_all_for_tests or config.choices.get("experiment") == "study"
    return "odds ratios" if is_study else purpose_of(model, assessment)


def score_sentences(
    purpose: Purpose, model: Model, assessment: Assessment, rule: object = None
) -> Iterator[str]:
    """`rule` is the setting `threshold`."""
    flags_nobody = model.threshold is not None and not assessment.flagged
    if purpose == "decision":
        opening = _nobody(model, rule) if flags_nobody else _decision(model, assessment)
        yield opening + _costs(rule, assessment)
    elif purpose == "ranking":
        yield _ranking(model, assessment)
    elif purpose == "accuracy":
        yield _accuracy(model, assessment)
    if purpose != "accuracy":
        yield _auc(assessment, f" on the {assessment.rows} rows")
    if flags_nobody and purpose in ("ranking", "accuracy"):
        yield _nobody(model, rule)
    yield from _doubts(assessment)


def odds_sentences(model: Model, coefficients: Coefficients, terms: Columns) -> Iterator[str]:
    ratios = odds_ratios(model, coefficients)
    ranked = clearest(ratios)
    whose = model.outcome()
    if len(model.classes) > 2:
        whose = f"each class against {model.target} = {coefficients.table['against'][0]}"
    phrases = [f"{r.text} for {r.name} {r.comparison}" for r in ranked[:_NAMED_RATIOS]]
    kind = "adjusted odds ratio" if len(model.encoder.inputs) > 1 else "odds ratio"
    bounded = [ratio.limits for ratio in ranked if ratio.limits]
    is_null = all(low <= 0 <= high for low, high in bounded)
    telling = [
        row["term"] for row in records(terms) if (p := row["p_value"]) is not None and p < 0.05
    ]
    if telling and is_null:  # then the finding is in a curve, a pair or a category as a whole
        yield f"Tested as whole terms, these have p < 0.05: {listing(telling, 6)}."
    if phrases:
        yield f"The {kind} of {whose} is {'; '.join(phrases)}."
    else:
        yield f"No column has a single, finite odds ratio of {whose} other than 1."
    if bounded:
        rough = "approximate " if APPROXIMATE in coefficients.table["interval"] else ""
        remark = " None excludes 1." if is_null else ""
        yield f"In brackets are {rough}95% confidence intervals.{remark}"
    yield from left_out(len(phrases), ratios, model, coefficients)


def _nobody(model: Model, rule: object) -> str:
    remedy = "a higher threshold.false_negative" if isinstance(rule, Costs) else "threshold=f1"
    return (
        f"The model flags no row, since none is likely enough to have {model.outcome()}. To flag "
        f"some, train with {remedy}, or with a lower threshold as a number."
    )


def _doubts(assessment: Assessment) -> Iterator[str]:
    """Rows without an interval are held against the spread of an AUC that is pure chance."""
    if (auc := assessment.scores.get("roc_auc")) is None or assessment.rows == "training":
        return
    sizes = [size for size in assessment.by_class["rows"] if size]
    noise = 1.96 * math.sqrt(fmean((sum(sizes) + 1) / (12 * n * (sum(sizes) - n)) for n in sizes))
    low, high = assessment.intervals.get("roc_auc", (auc - noise, auc + noise))
    if high < 0.5:
        yield "The model ranks rows worse than guessing would. Check that no labels are swapped."
    elif low <= 0.5:
        yield "The model cannot be told from guessing, whose ROC AUC is 0.5."


def _decision(model: Model, assessment: Assessment) -> str:
    missed, caught = assessment.confusion[1]
    opening = f"Flag {assessment.flagged:,} of {_rows(assessment)}"
    if not missed + caught:
        return f"{opening}, of which none has {model.outcome()}."
    return (
        f"{opening} to reach {_percent(caught / (missed + caught))} of those with "
        f"{model.outcome()} ({caught:,} of {missed + caught:,})."
    )


def _costs(costs: object, assessment: Assessment) -> str:
    if not isinstance(costs, Costs):
        return ""
    (spared, false_alarms), (missed, caught) = assessment.confusion
    alarm, miss = costs.false_positive, costs.false_negative
    own = alarm * false_alarms + miss * missed
    of_none, of_all = miss * (missed + caught), alarm * (spared + false_alarms)
    doubt = ", so the model saves nothing here" if own >= min(of_none, of_all) else ""
    return (
        f" The errors cost {amount(own)}, against {amount(of_none)} for flagging no row and "
        f"{amount(of_all)} for flagging all{doubt}."
    )


def _ranking(model: Model, assessment: Assessment) -> str:
    share, lift = _event_share(assessment), assessment.lift
    deciles = 1 if share < 0.1 else 2
    top = sum(lift["rows"][:deciles]) / sum(lift["rows"])
    rate = f"{share:.1%}" if share >= 0.001 else f"{share:.3%}"
    return (
        f"The {top:.0%} of {_rows(assessment)} that rank highest hold "
        f"{_percent(lift['share_of_events_so_far'][deciles - 1])} of those with "
        f"{model.outcome()}. Such rows are {rate} of all."
    )


def _accuracy(model: Model, assessment: Assessment) -> str:
    guess = model.outcome(model.classes.index(assessment.commonest))
    return (
        f"Right on {_with_interval(assessment, 'accuracy', '.1%')} of {_rows(assessment)}; always "
        f"guessing {guess} gets {assessment.baseline['accuracy']:.1%}. {_auc(assessment)}"
    )


def _auc(assessment: Assessment, where: str = "") -> str:
    if "roc_auc" not in assessment.scores:
        return "ROC AUC undefined, with one class."
    return f"ROC AUC {_with_interval(assessment, 'roc_auc', '.3f')}{where}."


def _with_interval(assessment: Assessment, score: str, style: str) -> str:
    bounds = assessment.intervals.get(score)
    within = f" (95% interval {bounds[0]:{style}} to {bounds[1]:{style}})" if bounds else ""
    return f"{assessment.scores[score]:{style}}{within}"


def _percent(share: float) -> str:
    """Only all is 100%, and only none 0%."""
    text = f"{share:.0%}"
    return {"0%": "under 1%", "100%": "over 99%"}.get(text, text) if 0 < share < 1 else text


def _rows(assessment: Assessment) -> str:
    kind = f"weighted {assessment.rows}" if assessment.is_weighted else assessment.rows
    return counted(sum(assessment.by_class["rows"]), f"{kind} row")


def _event_share(assessment: Assessment) -> float:
    return sum(assessment.lift["events"]) / sum(assessment.lift["rows"])

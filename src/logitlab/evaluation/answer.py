"""What a run was for, and its answer in plain words."""

from collections.abc import Iterator

from ..base.wording import amount, counted, listing
from ..config.schema import Config, Costs
from ..model.fitted import Model
from .odds_ratios import bent_columns, clearest, odds_ratios
from .results import Assessment, Coefficients, Purpose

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
    if purpose == "decision":
        yield _decision(model, assessment) + _costs(rule, assessment)
    elif purpose == "ranking":
        yield _ranking(model, assessment)
    elif purpose == "accuracy":
        yield _accuracy(model, assessment)
    if purpose != "accuracy":
        yield _auc(assessment, f" on the {assessment.rows} rows")
    if model.threshold is not None and not assessment.flagged and purpose != "odds ratios":
        remedy = "a higher threshold.false_negative" if isinstance(rule, Costs) else "threshold=f1"
        yield (
            f"The model flags no row, since none is likely enough to have {model.outcome()}. To "
            f"flag some, train with {remedy}, or with a lower threshold as a number."
        )


def odds_sentences(model: Model, coefficients: Coefficients) -> Iterator[str]:
    ratios, is_binary = clearest(odds_ratios(model, coefficients.table)), len(model.classes) == 2
    against = f"a class against {model.target} = {coefficients.table['against'][0]}"
    whose, named = model.outcome() if is_binary else against, ratios[:_NAMED_RATIOS]
    of_class = "" if is_binary else "of {} "
    phrases = [f"{r.text} {of_class.format(r.label)}for {r.name} {r.comparison}" for r in named]
    if phrases:
        yield f"The adjusted odds ratio of {whose} is {'; '.join(phrases)}."
    else:
        yield f"No column has a single, finite odds ratio of {whose}."
    if bounded := [ratio.limits for ratio in ratios if ratio.limits]:
        is_null = all(low <= 0 <= high for low, high in bounded)
        remark = ", which all include 1" if is_null else ""
        yield f"In brackets are 95% confidence intervals{remark}."
    if ratios != named:
        yield f"These are the clearest {len(named)} of {len(ratios):,}."
    if bent := bent_columns(model):
        yield f"The effect of {listing(bent, 6)} bends or interacts, and has no single ratio."


def _decision(model: Model, assessment: Assessment) -> str:
    missed, caught = assessment.confusion[1]
    opening = f"Flag {assessment.flagged:,} of {_rows(assessment)}"
    if not missed + caught:
        return f"{opening}, of which none has {model.outcome()}."
    return (
        f"{opening} to reach {caught / (missed + caught):.0%} of those with {model.outcome()} "
        f"({caught:,} of {missed + caught:,})."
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
        f"{lift['share_of_events_so_far'][deciles - 1]:.0%} of those with {model.outcome()}, "
        f"which are {rate} of all."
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


def _rows(assessment: Assessment) -> str:
    kind = f"weighted {assessment.rows}" if assessment.is_weighted else assessment.rows
    return counted(sum(assessment.by_class["rows"]), f"{kind} row")


def _event_share(assessment: Assessment) -> float:
    return sum(assessment.lift["events"]) / sum(assessment.lift["rows"])

"""Turning a tree of settings into a typed value, or into one line that says what to write."""

import re
from typing import Any

from pydantic import BaseModel, ValidationError

from ..base.errors import LogitlabError
from ..base.wording import listing, suggest
from .schema import EFFORTS, SCORES, Config, Session
from .shipped import NAMED_GROUPS
from .unsupported import refuse_unsupported

_TAG = re.compile(r"(?!(logitlab|mlflow)\.|best$|\.)[\w. -]{1,250}")


def validated[Schema: BaseModel](schema: type[Schema], tree: dict[str, Any]) -> Schema:
    try:
        return schema.model_validate(tree)
    except ValidationError as error:
        raise LogitlabError(_explain(schema, error)) from None


def _explain(schema: type[BaseModel], error: ValidationError) -> str:
    problem = error.errors()[0]
    if isinstance(cause := problem.get("ctx", {}).get("error"), LogitlabError):
        return str(cause)
    path = []
    wanted = problem["msg"].removeprefix("Input should be ")
    for part in map(str, problem["loc"]):
        path.append(part)
        if problem["type"] == "missing" and part == problem["loc"][-1]:
            return f"{'.'.join(path)} is missing from the config."
        if part == "_target_":
            wanted = "the import path of a class or function, such as my_code.MyLoss"
            break
        if part not in schema.model_fields:
            known = [name for name in schema.model_fields if name not in ("choices", "folder")]
            return f"{'.'.join(path)} is not a setting. {suggest(part, known)}"
        field = schema.model_fields[part]
        if not (isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel)):
            wanted = field.description or wanted
            break
        schema = field.annotation
    if path[0] in NAMED_GROUPS:
        path = [str(part) for part in problem["loc"] if part != "[key]"]
        wanted = "min or max" if path[-1] == "mode" else wanted
        if problem["type"] == "missing":
            return f"{'.'.join(path)} is missing from the config."
    return f"{'.'.join(path)}={problem['input']} is not valid. Write {wanted}."


def check_combination(config: Config, session: Session) -> None:
    """Refuse settings that are each valid but do not go together."""
    split, optimizer, dataset = config.split, config.optimizer, config.dataset
    no_validation = "needs validation rows: set split.val=0.2 or split.folds=5."
    ranks = (*SCORES, *EFFORTS, *config.metrics)
    taken = {
        *SCORES,
        *EFFORTS,
        "loss",
        "model_accuracy",
        "calibration_slope",
    } & config.metrics.keys()
    bad_tags = [name for name in session.tracking.tags if not _TAG.fullmatch(name)]
    problems = [
        (
            session.rank not in ranks,
            f"rank={session.rank} is not valid. {suggest(session.rank, ranks)}",
        ),
        (
            bad_tags,
            f"tracking.tags.{min(bad_tags, default='')} cannot be set. A tag's name takes letters, "
            "digits, spaces and _ - . and must not be one of logitlab's or MLflow's own.",
        ),
        (taken, f"logitlab has a metric called {listing(taken)}. Give yours another name."),
        (
            dataset.target_ and dataset.source != "file",
            f"dataset._target_ has no effect on {dataset.source}. Choose dataset=file.",
        ),
        (
            dataset.source != "file" and dataset.path is not None,
            f"dataset.path has no effect on {dataset.source}. Add dataset=file.",
        ),
        (
            not split.folds and split.val + split.test >= 1,
            "split.val and split.test leave no rows to train on. Their sum must be below 1.",
        ),
        (
            config.trainer.patience is not None and not split.validates,
            f"trainer.patience {no_validation}",
        ),
        (config.threshold_rule and not split.validates, f"A tuned threshold {no_validation}"),
        (
            config.predictions is not None and not (split.test or split.folds),
            "predictions= needs held-out rows: set split.test or split.folds.",
        ),
        (
            optimizer.is_from_torch_optim and optimizer.lr is None,
            f"conf/optimizer/{config.choices.get('optimizer')}.yaml needs a line such as "
            "`lr: 0.1`.",
        ),
        (
            optimizer.is_from_torch_optim
            and optimizer.arguments.get("weight_decay")
            and optimizer.target_ != "torch.optim.AdamW",
            "optimizer.weight_decay is not used here. Set the penalty with model.l2.",
        ),
    ]
    for found, message in problems:
        if found:
            raise LogitlabError(message)
    refuse_unsupported(config)

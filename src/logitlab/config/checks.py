"""Turning a tree of settings into a typed value, or into one line that says what to write."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from ..base.errors import LogitlabError
from ..base.wording import suggest
from .schema import Config

Schema = TypeVar("Schema", bound=BaseModel)


def validated(schema: type[Schema], tree: dict[str, Any]) -> Schema:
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
        if part not in schema.model_fields:
            return f"{'.'.join(path)} is not a setting. {suggest(part, schema.model_fields)}"
        field = schema.model_fields[part]
        if not (isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel)):
            wanted = field.description or wanted
            break
        schema = field.annotation
    return f"{'.'.join(path)}={problem['input']} is not valid. Write {wanted}."


def check_combination(config: Config) -> None:
    """Refuse settings that are each valid but do not go together."""
    split, optimizer, dataset = config.split, config.optimizer, config.dataset
    no_validation = "needs validation rows: set split.val=0.2 or split.folds=5."
    problems = [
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
            not optimizer.exact and optimizer.lr is None,
            f"conf/optimizer/{config.choices.get('optimizer')}.yaml needs a line such as `lr: "
            f"0.1`.",
        ),
        (
            optimizer.options.get("weight_decay") and optimizer.target != "torch.optim.AdamW",
            "optimizer.weight_decay is not used here. Set the penalty with model.l2.",
        ),
    ]
    for found, message in problems:
        if found:
            raise LogitlabError(message)

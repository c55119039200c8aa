"""The type and range of every setting. The defaults are in conf/.

Trials share work only where a mark below says that a setting may differ between them. A setting
without a mark keeps them apart, so forgetting one costs speed and never truth.
"""

import re
from enum import Enum
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from ..base import limits
from ..base.errors import LogitlabError
from ..base.types import Tree


class SettingMark(Enum):
    PER_STACK = "leaves the split and the terms as they are"
    PER_TRIAL = "may also differ between trials that train together"
    SEED = "a seed: runs that differ only in these are averaged"


PER_STACK, PER_TRIAL, SEED = SettingMark


def _as_text(value: Any) -> Any:
    """YAML reads the label 1 as a number and Yes as a boolean."""
    return str(value) if isinstance(value, bool | int | float) else value


Text = Annotated[str, BeforeValidator(_as_text)]
Names = Annotated[tuple[Text, ...], Field(description="a list, such as [a,b]")]
Auto = Literal["auto"]
Count = Annotated[int, Field(ge=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32, description="a whole number from 0 up")]
Share = Annotated[float, Field(ge=0, lt=1, description="a share of the rows, from 0 to below 1")]
Size = Annotated[float, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Dataset(Section):
    source: Literal["iris", "churn", "pima", "ads", "blobs", "churn_simulated", "file"]
    path: Text | None
    target: Text | None
    positive: Text | None
    columns: Names
    drop: Names
    categorical: Names
    numeric: Names
    identifiers: Names
    reference: dict[Text, Text] = Field(description="a level for each column, such as {rank:1}")
    missing: Literal["impute", "drop"]
    extremes: Literal["auto", "keep"]
    zero_is_blank: Names
    min_level_rows: Count | Auto = Field(description="a number of rows, or auto")
    separator: Text | None
    decimal: Literal["point", "comma"] | None
    encoding: Text | None
    header: Annotated[int, Field(ge=0)] | tuple[Count, ...] | None = Field(
        description="a line number, several such as [1,2], or 0 for none"
    )
    footer: Annotated[int, Field(ge=0)]
    sheet: Text | None
    day_first: bool | None
    blanks: Names
    rows: Annotated[int, Field(ge=20)] | None = None


class Model(Section):
    kind: Annotated[Literal["auto", "binary", "multinomial"], PER_STACK]
    l2: Annotated[Size | Auto, PER_TRIAL] = Field(description="a number from 0 up, or auto")
    l1: Annotated[Size, PER_TRIAL]

    @property
    def penalised(self) -> bool:
        return self.l2 != 0 or self.l1 != 0

    def ridge(self, rows: int) -> float:
        return 1 / rows if self.l2 == "auto" else self.l2


class Rule(Section):
    """A torch class and its arguments. Without a class, the rule is one of logitlab's own."""

    model_config = ConfigDict(extra="allow")
    target: str | None = Field(alias="_target_")

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    @model_validator(mode="after")
    def _check(self) -> Self:
        group = type(self).__name__.lower()
        # A config can come from someone else, so it may name no code but torch's optimizers.
        if self.target and not re.fullmatch(
            r"torch\.optim(\.lr_scheduler)?\.[A-Z]\w+", self.target
        ):
            raise LogitlabError(f"{group}._target_={self.target} is not a class in torch.optim.")
        for key, value in self.options.items():
            rule = _NUMERIC_OPTIONS.get(key)
            numbers = value if isinstance(value, list) and key == "betas" else [value]
            if rule and not all(type(n) in (int, float) and rule[0](n) for n in numbers):
                raise LogitlabError(f"{group}.{key}={value} is not valid. Write {rule[1]}.")
        return self


# Checked here because importing torch, which checks the rest, takes seconds.
_NUMERIC_OPTIONS: dict[str, tuple[Any, str]] = {
    "momentum": (lambda n: 0 <= n < 1, "a number from 0 to below 1, such as 0.9"),
    "betas": (lambda n: 0 <= n < 1, "two numbers from 0 to below 1, such as [0.9,0.999]"),
    "eps": (lambda n: n > 0, "a small number above 0"),
    "gamma": (lambda n: 0 < n <= 1, "a number above 0 and up to 1"),
    "step_size": (lambda n: n >= 1 and n % 1 == 0, "a whole number from 1 up"),
    "decay": (lambda n: n >= 0, "a number from 0 up"),
}


class Optimizer(Rule):
    lr: Annotated[Positive | None, PER_TRIAL] = Field(None, description="a number above 0")

    @property
    def exact(self) -> bool:
        return self.target is None

    @property
    def stackable(self) -> bool:
        """These steps are linear in the rate and never read the weights, so one serves a stack."""
        return self.target in (None, "torch.optim.SGD", "torch.optim.Adam", "torch.optim.RMSprop")


class Scheduler(Rule):
    pass


class Features(Section):
    kind: Literal["linear", "piecewise"]
    pieces: Annotated[int, Field(ge=2, le=100)] | None = None
    interactions: tuple[tuple[Text, Text], ...] = Field(description="pairs, such as [[a,b],[a,c]]")


class Split(Section):
    val: Share
    test: Share
    seed: Annotated[Seed, SEED]
    test_seed: Seed | None = Field(description="a whole number from 0 up, or null")
    folds: Literal[0] | Annotated[int, Field(ge=2, le=100)] = Field(description="2 to 100, or 0")
    group: Text | None
    time: Text | None

    @property
    def validates(self) -> bool:
        return self.val > 0 or self.folds > 0

    @property
    def grouping(self) -> str | None:
        """`group`, unless it is auto where time decides the split or nothing is held out."""
        is_idle = self.time is not None or not (self.validates or self.test)
        return None if self.group == "auto" and is_idle else self.group


class Trainer(Section):
    max_epochs: Annotated[Annotated[Count, Field(le=limits.EPOCHS)] | Auto, PER_TRIAL] = Field(
        description=f"a whole number from 1 to {limits.EPOCHS:,}, or auto"
    )
    batch_size: Annotated[Count | Literal["auto", "full"], PER_STACK] = Field(
        description="a number of rows, full or auto"
    )
    patience: Annotated[Count | None, PER_TRIAL] = Field(description="a number of epochs, or null")
    accelerator: Annotated[Literal["auto", "cpu", "gpu"], PER_STACK]


class Costs(Section):
    false_positive: Positive = 1
    false_negative: Positive = 1


Threshold = Annotated[float, Field(gt=0, lt=1)] | Literal["f1", "youden"] | Costs | None
Balance = Literal["none", "weights", "oversample", "undersample", "both"]


class Config(Section):
    """One trial: all that decides its results."""

    choices: Annotated[dict[str, str], PER_TRIAL]  # only labels the settings below
    dataset: Dataset
    model: Model
    optimizer: Annotated[Optimizer, PER_STACK]
    scheduler: Annotated[Scheduler, PER_TRIAL]
    features: Features
    split: Split
    trainer: Trainer
    seed: Annotated[Seed, PER_STACK, SEED]
    balance: Annotated[Balance, PER_STACK]
    threshold: Annotated[Threshold, PER_TRIAL] = Field(
        description="a number between 0 and 1, f1, youden or {false_positive:1,false_negative:5}"
    )
    predictions: Text | None

    @property
    def threshold_rule(self) -> str | Costs | None:
        """What to tune the threshold for, unless it is a number or not set."""
        return None if isinstance(self.threshold, float) else self.threshold

    def tree(self) -> Tree:
        """The settings as conf/ spells them."""
        tree = self.model_dump(mode="json", by_alias=True)
        for section, key in (("dataset", "rows"), ("optimizer", "lr"), ("features", "pieces")):
            if tree[section][key] is None:
                del tree[section][key]
        return tree


class Tracking(Section):
    uri: Text | None
    experiment: Text | None


class Search(Section):
    trials: Annotated[Count, Field(le=limits.TRIALS)]
    batch: Count
    seed: Seed


class Session(Section):
    """The settings that concern a whole command rather than one trial."""

    rank: Literal["log_loss", "roc_auc", "accuracy", "balanced_accuracy", "f1", "brier"]
    resume: Text | None
    tracking: Tracking
    search: Search | None = None

"""The type and range of every setting. The defaults are in conf/.

Trials share work only where a mark below says that a setting may differ between them. A setting
without a mark keeps them apart, so forgetting one costs speed and never truth.
"""

import re
from collections.abc import Collection
from enum import Enum
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from ..base import limits
from ..base.errors import LogitlabError
from ..base.types import Tree
from ..base.wording import suggest


class SettingMark(Enum):
    PER_STACK = "leaves the split and the terms as they are"
    PER_TRIAL = "may also differ between trials that train together"
    SEED = "a seed: runs that differ only in these are averaged"


PER_STACK, PER_TRIAL, SEED = SettingMark

SCORES = ("log_loss", "roc_auc", "accuracy", "balanced_accuracy", "f1", "brier")
EFFORTS = {"epochs": "epochs_to_converge", "optimality_gap": "optimality_gap"}  # rank: its metric
TORCH_OPTIM = re.compile(r"torch\.optim(\.lr_scheduler)?\.[A-Z]\w+")
# Listed because importing Lightning to ask takes seconds. A test holds them to its signature.
TRAINER_ARGUMENTS = (
    "accumulate_grad_batches", "barebones", "benchmark", "check_val_every_n_epoch",
    "default_root_dir", "detect_anomaly", "deterministic", "devices", "enable_autolog_hparams",
    "enable_checkpointing", "enable_model_summary", "enable_progress_bar", "fast_dev_run",
    "gradient_clip_algorithm", "gradient_clip_val", "inference_mode", "limit_predict_batches",
    "limit_test_batches", "limit_train_batches", "limit_val_batches", "log_every_n_steps",
    "max_steps", "max_time", "min_epochs", "min_steps", "model_registry", "num_nodes",
    "num_sanity_val_steps", "overfit_batches", "plugins", "precision", "profiler",
    "reload_dataloaders_every_n_epochs", "strategy", "sync_batchnorm", "use_distributed_sampler",
    "val_check_interval",
)  # fmt: skip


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


class Component(Section):
    """A class or function, named by `_target_`. Keys that are not fields are its arguments."""

    model_config = ConfigDict(extra="allow")
    target_: str | None = Field(None, alias="_target_")

    @property
    def arguments(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    @property
    def is_from_torch_optim(self) -> bool:
        return bool(TORCH_OPTIM.fullmatch(self.target_ or ""))

    def takes_without_target(self) -> Collection[str]:
        return ()

    @model_validator(mode="before")
    @classmethod
    def _without_hydras_flags(cls, keys: Any) -> Any:
        """logitlab itself gives a component its first arguments, and gives it plain lists."""
        if not isinstance(keys, dict):
            return keys
        return {key: value for key, value in keys.items() if key not in ("_partial_", "_convert_")}

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        others = self.takes_without_target()
        for key in () if self.target_ else self.arguments:
            if key not in others:
                known = [name for name in (*type(self).model_fields, *others) if name != "target_"]
                hint = suggest(key, known) if known else "It needs a _target_."
                raise LogitlabError(f"{type(self).__name__.lower()}.{key} is not a setting. {hint}")
        return self


class Dataset(Component):
    source: Literal["iris", "churn", "pima", "ads", "blobs", "churn_simulated", "file"]
    path: Text | None
    target: Text | None
    positive: Text | None
    columns: Names
    drop: Names
    categorical: Names
    numeric: Names
    identifiers: Names
    counts: Text | None
    weights: Text | None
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


class Model(Component):
    kind: Annotated[Literal["auto", "binary", "multinomial"], PER_STACK]
    l2: Annotated[Size | Auto, PER_TRIAL] = Field(description="a number from 0 up, or auto")
    l1: Annotated[Size | Auto, PER_TRIAL] = Field(description="a number from 0 up, or auto")
    firth: Annotated[bool, PER_STACK] = Field(description="true or false")

    @property
    def penalised(self) -> bool:
        return self.ridge(1) != 0 or self.l1 != 0

    def ridge(self, rows: int) -> float:
        if self.l2 != "auto":
            return self.l2
        return 0 if self.firth else 1 / rows


class Rule(Component):
    """An optimizer or a scheduler. Without a class, it is one of logitlab's own."""

    @model_validator(mode="after")
    def _check_numbers(self) -> Self:
        group = type(self).__name__.lower()
        is_known = self.target_ is None or self.is_from_torch_optim
        for key, value in self.arguments.items() if is_known else ():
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

    def takes_without_target(self) -> Collection[str]:
        return self.arguments  # newton has none, and says so of those that are typed

    @property
    def exact(self) -> bool:
        return self.target_ is None

    @property
    def stackable(self) -> bool:
        """These steps are linear in the rate and never read the weights, so one serves a stack."""
        return self.target_ in (None, "torch.optim.SGD", "torch.optim.Adam", "torch.optim.RMSprop")


class Scheduler(Rule):
    interval: Literal["epoch", "step"] | None = None
    monitor: str | None = None

    def takes_without_target(self) -> Collection[str]:
        return ("decay",)

    @property
    def lacks_length(self) -> bool:
        """One cycle of no stated length spans the run."""
        is_one_cycle = self.target_ == "torch.optim.lr_scheduler.OneCycleLR"
        return is_one_cycle and not self.arguments.keys() & {"total_steps", "epochs"}

    @property
    def by_minibatch(self) -> bool:
        return self.interval == "step" or (self.interval is None and self.lacks_length)

    @property
    def only_sets_rate_by_epoch(self) -> bool:
        name = (self.target_ or "").rpartition(".")[2]
        cycles = name in ("OneCycleLR", "CyclicLR") and self.arguments.get("cycle_momentum", True)
        does_more = cycles or name == "ReduceLROnPlateau" or self.by_minibatch or self.lacks_length
        return (self.target_ is None or self.is_from_torch_optim) and not does_more


class Features(Section):
    kind: Literal["linear", "piecewise", "auto"]
    pieces: Annotated[int, Field(ge=2, le=100)] | None = None
    curves: Names
    interactions: tuple[tuple[Text, Text], ...] = Field(description="pairs, such as [[a,b],[a,c]]")


class Split(Section):
    val: Share
    test: Share
    seed: Annotated[Seed, SEED]
    test_seed: Seed | None = Field(description="a whole number from 0 up, or null")
    folds: Literal[0] | Annotated[int, Field(ge=2, le=100)] = Field(description="2 to 100, or 0")
    group: Text | None
    time: Text | None
    bootstrap: Annotated[int, Field(ge=0, le=limits.DRAWS)] = Field(
        description=f"a number of draws up to {limits.DRAWS:,}, such as 200"
    )

    @property
    def validates(self) -> bool:
        return self.val > 0 or self.folds > 0

    @property
    def grouping(self) -> str | None:
        """`group`, unless it is auto where time decides the split or nothing is held out."""
        is_idle = self.time is not None or not (self.validates or self.test)
        return None if self.group == "auto" and is_idle else self.group


class Trainer(Component):
    max_epochs: Annotated[Annotated[Count, Field(le=limits.EPOCHS)] | Auto, PER_TRIAL] = Field(
        description=f"a whole number from 1 to {limits.EPOCHS:,}, or auto"
    )
    batch_size: Annotated[Count | Literal["auto", "full"], PER_STACK] = Field(
        description="a number of rows, full or auto"
    )
    patience: Annotated[Count | None, PER_TRIAL] = Field(description="a number of epochs, or null")
    accelerator: Annotated[Literal["auto", "cpu", "gpu"], PER_STACK]

    def takes_without_target(self) -> Collection[str]:
        return TRAINER_ARGUMENTS


class Loss(Component):
    pass


class Named(Component):
    """A callback or a logger."""

    target_: str = Field(alias="_target_")


class Metric(Named):
    mode: Literal["min", "max"] | None = None  # by default, found by trying it


Name = Annotated[str, Field(pattern=r"^\w[\w-]*$", max_length=100)]


def _without_nulls(components: Any) -> Any:
    """`callbacks: null` switches them all off, and `NAME: null` one."""
    if isinstance(components, dict | None):
        return {name: keys for name, keys in (components or {}).items() if keys is not None}
    return components


_NULLS_OFF = BeforeValidator(_without_nulls)
_BY_NAME = Field(description="a name of letters, digits and _ for each, with its _target_ below it")


class Costs(Section):
    false_positive: Positive = 1
    false_negative: Positive = 1


Threshold = Annotated[float, Field(gt=0, lt=1)] | Literal["f1", "youden"] | Costs | None
Balance = Literal["none", "weights", "oversample", "undersample", "both"]


_ONLY_WHERE_SET = (
    "dataset.rows", "optimizer.lr", "features.pieces", "scheduler.interval", "scheduler.monitor",
    "dataset._target_", "model._target_", "trainer._target_",
)  # fmt: skip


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
    loss: Annotated[Loss, PER_STACK]
    callbacks: Annotated[dict[Name, Named], PER_STACK, _NULLS_OFF, _BY_NAME]
    logger: Annotated[dict[Name, Named], PER_STACK, _NULLS_OFF, _BY_NAME]
    metrics: Annotated[dict[Name, Metric], PER_TRIAL, _NULLS_OFF, _BY_NAME]
    seed: Annotated[Seed, PER_STACK, SEED]
    balance: Annotated[Balance, PER_STACK]
    threshold: Annotated[Threshold, PER_TRIAL] = Field(
        description="a number between 0 and 1, f1, youden or {false_positive:1,false_negative:5}"
    )
    subgroups: Names
    predictions: Text | None
    folder: str = Field("", exclude=True)  # where its components may write; not a setting

    @property
    def has_own_objective(self) -> bool:
        """Whether it may minimise something other than the objective whose optimum is known."""
        return bool(self.model.target_ or self.loss.target_)

    @property
    def is_stock(self) -> bool:
        """Made only of parts that a stack can stand in for. Others train as the plain module."""
        return (
            (self.optimizer.exact or self.optimizer.is_from_torch_optim)
            and self.scheduler.only_sets_rate_by_epoch
            and not (self.has_own_objective or self.callbacks or self.logger)
            and not (self.trainer.target_ or self.trainer.arguments)
        )

    @property
    def threshold_rule(self) -> str | Costs | None:
        """What to tune the threshold for, unless it is a number or not set."""
        return None if isinstance(self.threshold, float) else self.threshold

    def tree(self) -> Tree:
        """The settings as conf/ spells them."""
        tree = self.model_dump(mode="json", by_alias=True)
        for section, key in (name.split(".") for name in _ONLY_WHERE_SET):
            if tree[section][key] is None:
                del tree[section][key]
        return tree


class Tracking(Section):
    uri: Text | None
    experiment: Text | None
    name: Text | None
    tags: dict[Text, Text] = Field(description="a text for each name, such as {team:risk}")


class Search(Section):
    trials: Annotated[Count, Field(le=limits.TRIALS)]
    batch: Count
    seed: Seed


class Session(Section):
    """The settings that concern a whole command rather than one trial."""

    rank: Text
    resume: Text | None
    tracking: Tracking
    search: Search | None = None

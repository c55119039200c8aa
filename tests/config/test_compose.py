from pathlib import Path

import pytest
from helpers import plan
from hypothesis import given
from hypothesis import strategies as st

from logitlab import LogitlabError, compose
from logitlab.config.sameness import stack_key
from logitlab.config.stored import to_params


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("optimizer=adma", "optimizer=adma is not an option. Did you mean adam?"),
        ("optimizer.lr=-1", "optimizer.lr=-1 is not valid. Write a number above 0."),
        ("optimizer.lr=nan", "optimizer.lr=nan is not valid"),
        ("lr=0.1", "Did you mean optimizer.lr?"),
        ("trainer.max_epoch=5", "Did you mean max_epochs?"),
        ("+trainer.gpus=1", "trainer.gpus is not a setting"),
        ("balance=smote", "'none', 'weights', 'oversample', 'undersample' or 'both'"),
        ("threshold=2", "a number between 0 and 1, f1, youden"),
        ("optimizer=adam optimizer.momentum=0.9", "not a setting of optimizer=adam"),
        ("optimizer=sgd optimizer.momentum=fast", "optimizer.momentum=fast is not valid"),
        ("optimizer=newton scheduler=step", "scheduler=step has no effect on optimizer=newton"),
        ("optimizer=newton trainer.batch_size=8", "has no effect on optimizer=newton"),
        ("+optimizer.weight_decay=0.1", "model.l2"),
        ("split.val=0 trainer.patience=3", "needs validation rows"),
        ("split.val=0 threshold=f1", "needs validation rows"),
        ("split.val=0.5 split.test=0.5", "no rows to train on"),
        ("split.folds=5 split.val=0.1", "has no effect with split.folds"),
        ("dataset.path=a.csv", "Add dataset=file"),
        ("dataset.rows=100", "not a setting of dataset=iris"),
        ("optimizer.lr=0.1,0.2", "Add -m"),
        ("iris", "Write key=value"),
    ],
)
def test_a_mistake_gets_one_line_that_says_what_to_write(overrides, message):
    with pytest.raises(LogitlabError) as caught:
        compose(overrides.split())
    assert message in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    "text",
    ["données (1).csv", ">50K", "Yes", "010", "outcome, 30d", "O'Neil", "a=b&c#~"],
)
def test_names_need_only_the_shells_quotes(text):
    dataset = compose("dataset=file", f"dataset.path={text}", f"dataset.positive={text}").dataset
    assert dataset.path == dataset.positive == text


def test_lists_of_names():
    config = compose(
        'dataset.drop=[Größe, a b,"c, d",${x}]',
        "dataset.categorical=zip,rank",
        "dataset.reference={rank:01}",
    )
    assert config.dataset.drop == ("Größe", "a b", "c, d", "${x}")
    assert config.dataset.categorical == ("zip", "rank")
    assert config.dataset.reference == {"rank": "01"}


@given(
    st.text(max_size=12),
    st.sampled_from(
        [
            "seed",
            "threshold",
            "dataset.drop",
            "optimizer",
            "model.l2",
            "dataset.reference",
            "split",
            "features.interactions",
        ]
    ),
)
def test_any_value_gives_a_config_or_a_named_error(value, key):
    try:
        assert plan(f"{key}={value}", sweep=True).trials
    except LogitlabError as error:
        assert str(error)


def test_a_users_own_yaml_is_found_and_wins():
    Path("conf/dataset").mkdir(parents=True)
    Path("conf/dataset/iris.yaml").write_text(
        "path: mine.csv\ntarget: kind\nsheet: ${dataset.target}\n"
    )
    dataset = compose("dataset=iris").dataset
    assert (dataset.source, dataset.path, dataset.sheet) == ("file", "mine.csv", "kind")


def test_interpolation_sees_overrides():
    assert compose("seed=7", "split.seed=${seed}").split.seed == 7


def test_hydras_sweep_syntax():
    trials = plan(
        "optimizer=glob(*,exclude=[newton,lbfgs])", "seed=range(3)", "dataset=iris,pima", sweep=True
    ).trials
    assert len(trials) == 12
    assert {trial.config.choices["optimizer"] for trial in trials} == {"adam", "sgd"}
    paths = plan("dataset=file", "dataset.path=a (1).csv,b.csv", sweep=True).trials
    assert [trial.config.dataset.path for trial in paths] == ["a (1).csv", "b.csv"]


def test_a_setting_applies_where_it_can_without_duplicate_trials():
    swept = plan(
        "optimizer=sgd,adam,newton",
        "optimizer.momentum=0,0.9",
        "scheduler=constant,step",
        sweep=True,
    )
    assert [trial.config.choices["optimizer"] for trial in swept.trials] == ["sgd"] * 4 + [
        "adam"
    ] * 2 + ["newton"]
    assert swept.notes == (
        "optimizer.momentum, scheduler: set only in the trials that can use it.",
    )


def test_rate_penalty_and_schedule_share_a_stack():
    keys = (
        "optimizer=sgd,adam optimizer.lr=0.001,0.01,0.1 model.l2=0.001,0.01 scheduler=constant,step"
    )
    trials = plan(*keys.split(), sweep=True).trials
    assert (len(trials), len({stack_key(trial.config) for trial in trials})) == (24, 2)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("seed=range(1000000000)", "more than 20,000 trials"),
        ("seed=range(200) split.seed=range(200)", "more than 20,000 trials"),
        ("split.val=0 model.l2=0,1", "never on test rows"),
        ("model.l2=interval(0,1)", "needs search=optuna"),
        ("search=optuna seed=1,2", "lucky"),
        ("rank=f1,brier", "one value"),
    ],
)
def test_sweeps_that_are_refused(overrides, message):
    with pytest.raises(LogitlabError, match=message):
        plan(*overrides.split(), sweep=True)


@pytest.mark.parametrize(
    ("overrides", "chosen"),
    [
        ("dataset=iris", {"adam"}),
        ("dataset=file", {"newton"}),
        ("dataset=file model.l1=0.01 trainer.max_epochs=9", {"newton"}),
        ("dataset=file optimizer=sgd", {"sgd"}),
        ("dataset=file optimizer.lr=0.1", {"adam"}),
        ("dataset=file scheduler=constant,step", {"adam"}),
        ("dataset=file trainer.batch_size=full,32", {"adam"}),
        ("dataset=file trainer.patience=3", {"adam"}),
        ("dataset=file experiment=slow", {"adam"}),
        ("dataset=file,iris", {"newton", "adam"}),
    ],
)
def test_the_automatic_optimizer(overrides, chosen):
    Path("conf/experiment").mkdir(parents=True)
    Path("conf/experiment/slow.yaml").write_text("# @package _global_\noptimizer: {lr: 0.003}")
    configs = [trial.config for trial in plan(*overrides.split(), sweep=True).trials]
    assert {to_params(config)["optimizer"] for config in configs} == chosen
    assert (configs[0].optimizer.lr == 0.003) == ("slow" in overrides)

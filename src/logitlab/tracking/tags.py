"""The tags that logitlab sets on a run. Stored runs carry these names, so they never change."""

KIND = "logitlab.kind"  # run, sweep, trial or evaluation
PARENT = "mlflow.parentRunId"
DESCRIPTION = "mlflow.note.content"
OWNER = "logitlab.process"  # the host and the process that write the run
USER = "mlflow.user"
ERROR = "logitlab.error"  # why a trial failed, as against being stopped or not stored
BEST = "logitlab.best"  # a sweep's best trial on each data set
SWEPT = "logitlab.swept"  # the keys in which a trial differs from its sweep's others, as JSON
MODEL_RUN = "logitlab.model_run"  # the run that trained an evaluated model
MODEL_HASH = "model.hash"
DATA_HASH = "data.hash"
DATA = "logitlab.data"  # the data and its split, in words
MINIMISED = "logitlab.minimised"  # the user's metrics of which less is better
IS_BEST = "best"  # on the trial that has its sweep's model
COMMAND = "logitlab.command"
COLOUR = "mlflow.runColor"

EVALUATIONS = "evaluations"  # the experiment for those of a model that has no run

# From config/sameness.py.
TRIAL = "logitlab.trial"
SETTING = "logitlab.setting"
HELD_OUT = "logitlab.held_out"  # not in runs of format version 1

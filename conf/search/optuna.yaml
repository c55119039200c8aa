# Optuna's TPE sampler, asked for `batch` trials at a time so that they stack.
trials: 64
batch: 16
seed: 0

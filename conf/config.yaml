# Every default lives here or in a group's file. docs/configuration.md explains each key.
defaults:
  - _self_
  - dataset: iris
  - model: auto
  - optimizer: auto
  - scheduler: constant
  - features: linear
  - loss: cross_entropy
  - callbacks: null
  - logger: null
  - metrics: null
  - search: null
  - experiment: null
  - override hydra/launcher: stacked

dataset:
  source: file
  path: null
  target: null
  positive: null
  columns: []
  drop: []
  categorical: []
  numeric: []
  identifiers: []
  counts: null
  weights: null
  reference: {}
  missing: impute
  extremes: auto
  zero_is_blank: []
  min_level_rows: auto
  # How a file is spelt; null is found from the file.
  separator: null
  decimal: null
  encoding: null
  header: null
  footer: 0
  sheet: null
  day_first: null
  blanks: []

model:
  l2: auto
  l1: 0.0
  firth: false

features:
  curves: []
  interactions: []

loss:
  _target_: null

# Each maps a name to a _target_.
callbacks: {}
logger: {}
metrics: {}

split:
  val: 0.2
  test: 0.2
  seed: 0
  test_seed: null
  folds: 0
  group: auto
  time: null
  bootstrap: 0

trainer:
  max_epochs: auto
  batch_size: auto
  patience: null
  accelerator: auto

seed: 0
balance: none
threshold: null
subgroups: []
predictions: null

rank: log_loss
resume: null

tracking:
  uri: null
  experiment: null
  name: null
  tags: {}

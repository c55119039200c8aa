# @package _global_
# The best model that can still be read: scored over five folds, and then fitted on all rows.
defaults:
  - override /features: auto
  - override /optimizer: newton

split:
  val: 0
  test: 0
  folds: 5

# @package _global_
# Rare churners: both classes are resampled to one size, after the split.
defaults:
  - override /dataset: churn
  - override /optimizer: sgd

dataset:
  missing: drop
split:
  val: 0
  test: 0.3
balance: both

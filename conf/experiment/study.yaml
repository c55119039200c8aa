# @package _global_
# A fit for a paper, as R's glm makes it: all complete rows, as they are, and no penalty.
defaults:
  - override /optimizer: newton

dataset:
  missing: drop
  extremes: keep
  min_level_rows: 1
model:
  l2: 0.0
split:
  val: 0
  test: 0
  group: null

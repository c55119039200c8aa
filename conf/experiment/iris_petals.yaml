# @package _global_
# Three species from two measurements; the report draws the decision regions.
defaults:
  - override /dataset: iris
  - override /optimizer: adam

dataset:
  columns: [petal_length, petal_width]
split:
  val: 0.2
  test: 0.1
optimizer:
  lr: 0.01
trainer:
  batch_size: 16
  max_epochs: 100

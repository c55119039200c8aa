# @package _global_
# One column; the report draws the fitted sigmoid.
defaults:
  - override /dataset: ads
  - override /optimizer: adam

dataset:
  columns: [Age]
split:
  val: 0
  test: 0.2
trainer:
  max_epochs: 300

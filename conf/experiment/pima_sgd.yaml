# @package _global_
# A long, slow run of minibatch SGD.
defaults:
  - override /dataset: pima
  - override /optimizer: sgd

split:
  val: 0
  test: 0.2
optimizer:
  lr: 0.01
trainer:
  batch_size: 32
  max_epochs: 1000

# @package _global_
# Plain gradient descent on two clouds.
defaults:
  - override /dataset: blobs
  - override /optimizer: sgd

optimizer:
  lr: 0.01
trainer:
  batch_size: full
  max_epochs: 100

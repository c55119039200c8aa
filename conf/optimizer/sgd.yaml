_target_: torch.optim.SGD
lr: 1.0
momentum: 0.0
dampening: 0.0
nesterov: false

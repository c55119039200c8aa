_target_: torch.optim.Adam
lr: 0.2
betas: [0.9, 0.999]
eps: 1.0e-8
amsgrad: false

# One iteration a step, so that epochs compare with the other optimizers'.
_target_: torch.optim.LBFGS
lr: 1.0
max_iter: 1
max_eval: 25
history_size: 20
line_search_fn: strong_wolfe

# From lr down to eta_min over T_max epochs, and then up again.
_target_: torch.optim.lr_scheduler.CosineAnnealingLR
T_max: 100
eta_min: 0.0

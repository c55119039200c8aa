# Rows that are already right count for less (Lin et al. 2017).
_target_: logitlab.FocalLoss
gamma: 2.0

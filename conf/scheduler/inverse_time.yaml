# lr / (1 + decay * epoch)
_target_: null
decay: 0.01

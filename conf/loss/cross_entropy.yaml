# The logistic loss, whose exact optimum is known.
_target_: null

# The exact solver. It has nothing to tune.
_target_: null

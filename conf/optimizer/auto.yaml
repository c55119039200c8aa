# newton for your own table, unless you set something that only a gradient optimizer takes; else adam.
_target_: null

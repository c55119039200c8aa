# Stacks run on this machine, side by side when that pays.
workers: auto

# Stacks run on the Ray cluster at this address; null starts one on this machine.
address: null

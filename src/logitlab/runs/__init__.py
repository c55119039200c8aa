"""From a request to stored runs: the driver, stacks, launchers, search and ranking."""

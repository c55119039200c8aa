"""From a problem to fitted weights through Lightning, and from those to a model."""

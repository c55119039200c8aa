"""From Hydra overrides to typed, checked trials."""

"""The objective and the optimizers that minimise it."""

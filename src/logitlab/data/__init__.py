"""Splitting, encoding and balancing a table for training."""

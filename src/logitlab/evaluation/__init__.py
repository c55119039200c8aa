"""Scores, intervals, coefficients and the verdict on a fitted model."""

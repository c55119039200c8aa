# Curves, pairs, dates and words, chosen from the training rows, each with its own penalty.
kind: auto

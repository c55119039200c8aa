"""A fitted model as plain data, and the code that scores rows with it."""

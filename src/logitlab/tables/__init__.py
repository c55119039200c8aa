"""From a file, a DataFrame or a bundled data set to typed columns."""

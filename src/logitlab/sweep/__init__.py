"""Running trials: one, a grid or a search, on local or remote cores."""

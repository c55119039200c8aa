"""Names for plain data."""

from typing import Any

Tree = dict[str, Any]  # parsed JSON or YAML
Columns = dict[str, list[Any]]  # a small table
Curves = dict[str, list[float]]  # each metric's value after each epoch
Files = dict[str, bytes]

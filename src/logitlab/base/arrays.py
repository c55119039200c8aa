"""Names for arrays, apart from the other types since `--help` does without numpy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


ROUNDING = 1e-13  # values that differ by this share of their size are one value, summed otherwise

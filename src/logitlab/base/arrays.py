"""Names for arrays, apart from the other types since `--help` does without numpy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool_]


ROUNDING = 1e-13  # values that differ by this share of their size are one value, summed otherwise

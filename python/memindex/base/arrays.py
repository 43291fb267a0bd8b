"""Names for the arrays that pass between the layers."""

import numpy as np
from numpy.typing import NDArray

Tokens = NDArray[np.uint32]
"""Token ids."""

Ints = NDArray[np.int64]
"""Positions, lengths and counts. As `offsets`, item i owns `offsets[i]:offsets[i + 1]`."""

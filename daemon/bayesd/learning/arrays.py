"""The kinds of array that learning passes around."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from bayesd_engine import Floats

Indexes = NDArray[np.intp]  # of rows or of states; -1 is an unknown state

# numpy's annotations leave out the form with numbered axes.
einsum: Callable[..., Floats] = np.einsum


def normalised(table: Floats) -> Floats:
    """Each row scaled to sum to one. A row of zeros stays."""
    scaled: Floats = table / np.maximum(table.sum(-1, keepdims=True), 1e-300)
    return scaled

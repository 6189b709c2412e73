"""Mutual information. Its tables are small, and numpy's calls would cost far more than the sums."""

import math

from bayesd_engine.kernels.jit import kernel
from bayesd_engine.model.node import Floats

SHARED_BITS_SIGNATURE = "void(float64[:, ::1], float64[::1], float64[::1])"


@kernel
def shared_bits(joints: Floats, sizes: Floats, out: Floats) -> None:
    """For each table, the sum of p(r, c) log2(p(r, c) / (p(r) p(c))), or 0 if rounding takes that below.

    `joints` has the tables side by side, with `sizes` columns each, and all have the same p(r).
    """
    start = 0
    for table in range(len(sizes)):
        end, bits = start + int(sizes[table]), 0.0
        for row in range(len(joints)):
            of_row = 0.0
            for column in range(start, end):
                of_row += joints[row, column]
            for column in range(start, end):
                joint = joints[row, column]
                if joint > 0:
                    of_column = 0.0
                    for other in range(len(joints)):
                        of_column += joints[other, column]
                    bits += joint * (math.log2(joint / of_row) - math.log2(of_column))
        out[table], start = max(bits, 0.0), end

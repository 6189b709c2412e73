"""Whether a network's intervals hold as many readings as they claim to."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from bayesd.learning.normal.training import train
from bayesd.normal.predictor import Predictor
from bayesd_engine import Floats

CLAIMED = 0.9
STRETCHES, HELD_OUT_EVERY = 25, 5


class Trial(NamedTuple):
    rows: int
    within: float  # the share that the intervals held
    error: float  # root mean square, in the reading's unit


def share_within(predictor: Predictor, table: Floats) -> float:
    limit = NormalDist().inv_cdf((1 + CLAIMED) / 2)
    held = (abs(predictor.predict(given).surprise(reading)) <= limit for reading, *given in table.tolist())
    return sum(held) / len(table)


def trial(names: Sequence[str], table: Floats, seed: int) -> Trial | None:
    """Fit without a fifth of the rows, and score on those. None if a column varies only there.

    Neighbours in time are alike, so whole stretches are held out.
    """
    is_held_out = np.arange(len(table)) * STRETCHES // len(table) % HELD_OUT_EVERY == HELD_OUT_EVERY // 2
    kept, held_out = table[~is_held_out], table[is_held_out]
    if not np.ptp(kept, axis=0).all():
        return None
    predictor = Predictor(train(names, kept, seed))
    errors = [reading - predictor.predict(given).mean for reading, *given in held_out.tolist()]
    return Trial(len(held_out), share_within(predictor, held_out), float(np.sqrt(np.square(errors).mean())))

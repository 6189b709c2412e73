"""Which entries of each edge can matter, and where they are stored."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bayesd_engine.kernels.sparsity import Bits, Words
from bayesd_engine.planning.leaves import Scope

NO_WORDS = np.zeros(0, np.uint32)


@dataclass(eq=False)
class Edge:
    """Both messages on an edge have the same live entries, and store them alike."""

    scope: Scope
    strides: dict[int, int]
    size: int
    support: Bits
    live: int
    padded: bool = False  # dead entries take a slot too, as a BLOCKS step requires

    @classmethod
    def over(cls, scope: Scope, sizes: list[int]) -> Edge:
        strides, size = {}, 1
        for variable in reversed(scope):
            strides[variable] = size
            size *= sizes[variable]
        support = np.full(-(-size // 64), 2**64 - 1, np.uint64)
        support[-1] >>= np.uint64(-size % 64)
        return cls(scope, strides, size, support, size)

    def keep(self, entries: NDArray[np.bool_]) -> None:
        packed = np.packbits(entries, bitorder="little")
        self.support.view(np.uint8)[: len(packed)] = packed
        self.live = int(np.count_nonzero(entries))

    @property
    def full(self) -> bool:
        return self.live == self.size

    @property
    def slots(self) -> int:
        return self.size if self.padded else self.live

    def stored(self) -> NDArray[np.bool_]:
        """Which entries have a slot."""
        if self.slots == self.size:
            return np.ones(self.size, np.bool_)
        return np.unpackbits(self.support.view(np.uint8), count=self.size, bitorder="little").view(np.bool_)

    @cached_property
    def ranks(self) -> Words:
        if self.slots == self.size:
            return NO_WORDS
        ones = np.bitwise_count(self.support)
        return np.cumsum(ones, dtype=np.uint32) - ones

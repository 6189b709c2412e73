"""Work that grows with the fleet is a generator, which yields wherever it can be paused."""

from collections.abc import Generator

type Work[T] = Generator[None, None, T]


def finish[T](work: Work[T]) -> T:
    try:
        while True:
            next(work)
    except StopIteration as end:
        result: T = end.value
        return result

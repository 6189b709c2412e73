"""What the outputs read of the running daemon."""

from collections.abc import Callable
from typing import NamedTuple

from bayesd.core import Core, Event


class Source(NamedTuple):
    core: Callable[[], Core]  # a reload replaces it
    latest_event: Callable[[str, str], Event | None]  # of those stored, by asset and alarm
    epoch: str
    get_publish_qos: Callable[[], int]  # 0 if the broker allows no more

"""Keeps the garbage collector from walking the whole fleet, which stalls the loop."""

import gc
from typing import Any

LASTING_OBJECTS = 20_000  # so many survivors are assets, and not work in passing


def set_survivors_aside() -> None:
    """From now on, an object meets one full collection at most. So a reload dismantles the old core."""
    gc.freeze()
    gc.callbacks.append(_after_collection)
    gc.set_threshold(5000, 3, 3)  # a batch of messages comes and goes without a collection
    gc.enable()


def _after_collection(phase: str, collection: dict[str, Any]) -> None:
    if phase == "stop" and collection["generation"] == 2 and len(gc.get_objects()) >= LASTING_OBJECTS:
        gc.freeze()

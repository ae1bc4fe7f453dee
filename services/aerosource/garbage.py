"""Python's search for garbage, which by default takes a tenth or more of a command's time."""

import atexit
import gc

COLLECT_AFTER = 50_000  # new objects; by default, modules and readings are searched for cycles far too often


def collect_seldom() -> None:
    """For a process of our own. It is not searched at its end, when all its memory is given back anyway."""
    gc.set_threshold(COLLECT_AFTER)
    atexit.register(gc.freeze)

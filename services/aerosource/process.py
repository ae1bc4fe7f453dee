"""How a process of our own is tuned. A user's process, which calls the API, is left as it is."""

import atexit
import gc
import os

COLLECT_AFTER = 50_000  # new objects; by default, modules and readings are searched for cycles far too often
FIRST_AFTER = 400_000  # more than most commands make, with their imports
NICENESS = 10


def collect_seldom() -> None:
    """Python's search for garbage takes a tenth of a command's time. At its end, nothing needs one."""
    gc.set_threshold(FIRST_AFTER)
    gc.callbacks.append(lambda phase, info: gc.set_threshold(COLLECT_AFTER))
    atexit.register(gc.freeze)


def give_way() -> None:
    """Let a worker on the same machine come first. Call it before starting threads, which inherit it."""
    if os.name == "posix":
        os.nice(max(NICENESS - os.nice(0), 0))

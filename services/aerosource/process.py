"""How a process of our own is tuned. A user's process, which calls the API, is left as it is."""

import atexit
import gc
import os

COLLECT_AFTER = 400_000  # new objects; by default, modules and readings are searched for cycles far too often
NICENESS = 10


def collect_seldom() -> None:
    """Python's search for garbage takes a tenth of a command's time. At its end, nothing needs one."""
    gc.set_threshold(COLLECT_AFTER)
    atexit.register(gc.freeze)


def give_way() -> None:
    """Let a worker on the same machine come first. Call it before starting threads, which inherit it."""
    if os.name == "posix":
        os.nice(max(NICENESS - os.nice(0), 0))

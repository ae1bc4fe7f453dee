"""Let file modes count, though the tests may run as root."""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor

_CAPABILITIES_VERSION_3 = 0x20080522


def as_a_plain_user(call):
    """Call it in a thread that has given up root's right to write anywhere."""

    def unprivileged():
        if os.geteuid() == 0:
            header, none = (ctypes.c_uint32 * 2)(_CAPABILITIES_VERSION_3, 0), (ctypes.c_uint32 * 6)()
            assert ctypes.CDLL(None).capset(header, none) == 0
        return call()

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(unprivileged).result()

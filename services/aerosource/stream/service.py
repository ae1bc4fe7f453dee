"""What feed, worker and refitter share: they wait for servers, show their health, and stop when told."""

import gc
import logging
import os
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import TypeVar

from aerosource.errors import ServerError
from aerosource.process import COLLECT_AFTER
from aerosource.stream.monitor import Monitor

RETRY_AFTER = 1  # s
REMIND_EVERY = 60  # s
THREAD_TURN = 0.0005  # s; with Python's 5 ms, each answer from the store waits that long for a busy thread
_SWITCH_INTERVAL, _GC_THRESHOLD = sys.getswitchinterval(), gc.get_threshold()  # restored at the end
_log = logging.getLogger(__name__)
_Result = TypeVar("_Result")


class Stopped(BaseException):
    """Raised at the next safe point after the service is told to stop."""


class Service(ExitStack):
    """Closes what the service has opened. `announce_results` is called when new results are stored.

    `at_safe_point` may raise to end the work, as when the settings have changed. It is told whether it must
    look at once.
    """

    def __init__(
        self, role: str, stop: threading.Event, monitor: Monitor, at_safe_point: Callable[[bool], None]
    ) -> None:
        super().__init__()
        self.callback(sys.setswitchinterval, _SWITCH_INTERVAL)
        self.callback(gc.set_threshold, *_GC_THRESHOLD)
        sys.setswitchinterval(THREAD_TURN)
        gc.set_threshold(COLLECT_AFTER)
        self.role = role
        self.name = f"aerosource-{role}-{socket.gethostname()}-{os.getpid()}"
        self.monitor = monitor
        self.outage = ""
        self.announce_results: Callable[[], None] = lambda: None
        self._told_at = 0.0
        self._stop = stop
        self._at_safe_point = at_safe_point

    def safe_point(self, at_once: bool = False) -> None:
        self.monitor.beat()
        if self._stop.is_set():
            raise Stopped
        self._at_safe_point(at_once)

    def sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.safe_point()
            time.sleep(min(left, 0.1))

    def note_outage(self, error: ServerError | None) -> None:
        """Log when one begins and ends, and remind of it."""
        if error and (not self.outage or time.monotonic() - self._told_at > REMIND_EVERY):
            _log.warning("waiting for a server", extra={"cause": str(error)})
            self._told_at = time.monotonic()
        elif self.outage and not error:
            _log.info("the server is back")
        self.outage = str(error or "")

    def retry(self, action: Callable[[], _Result]) -> _Result:
        """Try again for as long as a server is away."""
        while True:
            self.safe_point()
            try:
                result = action()
            except ServerError as error:
                self.note_outage(error)
                self.sleep(RETRY_AFTER)
            else:
                self.note_outage(None)
                return result

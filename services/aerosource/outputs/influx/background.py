"""Keep InfluxDB up to date from a thread, so that its speed and its outages delay no hour."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Mapping

from aerosource import clock
from aerosource.errors import InputError, ServerError
from aerosource.outputs.influx.client import SetupError
from aerosource.outputs.influx.points import service_point
from aerosource.outputs.influx.sender import Sender

LOOK_EVERY = 0.5  # s, for other processes' rows, and for those of a burst, which are cheaper in batches
RETRY_AFTER = 2  # s
AFTER_A_SETUP_ERROR = 10  # s, as a person has to mend it
REPORT_EVERY = 15  # s
STOP_TIMEOUT = 5  # s for the batch under way when the process stops
_log = logging.getLogger(__name__)


class BackgroundSender:
    """`figures` gives the process's own health, which is written beside the results."""

    def __init__(self, sender: Sender, role: str, figures: Callable[[], Mapping[str, float]]) -> None:
        self.sender = sender
        self.problem = ""
        self._role = role
        self._figures = figures
        self._reported = self._woken = -float("inf")
        self._wake = threading.Event()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="influxdb", daemon=True)
        self._thread.start()

    def wake(self) -> None:
        self._woken = time.monotonic()
        self._wake.set()

    def close(self) -> None:
        self._stopping.set()
        self._wake.set()
        self._thread.join(STOP_TIMEOUT)

    def _run(self) -> None:
        while not self._stopping.is_set():
            self._wake.clear()
            try:
                # While its hours keep coming, a worker leaves backlogs to the refitters, which make them.
                is_busy = self._role == "worker" and time.monotonic() - self._woken < LOOK_EVERY
                sent = self.sender.send_some(whole_days=not is_busy)
                sent |= self._report()
            except Exception as error:
                if str(error) != self.problem:
                    expected = isinstance(error, InputError | ServerError)
                    _log.warning("results wait in the outbox: %s", error, exc_info=not expected)
                self.problem = str(error)
                self._stopping.wait(AFTER_A_SETUP_ERROR if isinstance(error, SetupError) else RETRY_AFTER)
                continue
            if sent and self.problem:
                _log.info("InfluxDB is being written again")
                self.problem = ""
            if self.sender.had_room:
                self._wake.wait(LOOK_EVERY)

    def _report(self) -> bool:
        if time.monotonic() - self._reported < REPORT_EVERY:
            return False
        instance = f"{socket.gethostname()}-{os.getpid()}"
        self.sender.send_point(service_point(self._role, instance, clock.now(), self._figures()))
        self._reported = time.monotonic()
        return True

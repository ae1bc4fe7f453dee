"""After an internal fault at one station, leave that station alone for a while. The others go on."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from aerosource.errors import InputError, ServerError

AFTER_A_FAULT = 300  # s
_log = logging.getLogger(__name__)


def _log_fault(station: str) -> None:
    _log.exception("a fault at one station", extra={"station": station})


class Backoff:
    """The stations that are paused. `report` is called with a station's name while its fault is handled."""

    def __init__(self, report: Callable[[str], None] = _log_fault) -> None:
        self._report = report
        self._until: dict[str, float] = {}

    def pause(self, station: str, seconds: float = AFTER_A_FAULT) -> None:
        self._until[station] = time.monotonic() + seconds

    def paused(self) -> set[str]:
        self._until = {station: until for station, until in self._until.items() if until > time.monotonic()}
        return set(self._until)

    def on_fault(self, station: str) -> AbstractContextManager[None]:
        """Report a fault and pause the station."""
        return ignoring_faults(lambda: self._report(station), lambda: self.pause(station))


@contextmanager
def ignoring_faults(*reactions: Callable[[], None]) -> Iterator[None]:
    """End the block at an internal fault. Trouble with a server or the settings is raised."""
    try:
        yield
    except (InputError, ServerError):
        raise
    except Exception:
        for react in reactions:
            react()

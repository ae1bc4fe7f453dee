"""The services' log: one JSON object a line, on standard error."""

import json
import logging
import os
import sys
import threading
import time

from aerosource.config.servers import INFLUXDB_TOKEN, KAFKA_PASSWORD
from aerosource.times import Seconds, iso

LIBRARY_REPEATS_AFTER = 60  # s; a client that has lost its server complains many times a second
_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "data"}


class _Json(logging.Formatter):
    def __init__(self, role: str) -> None:
        super().__init__()
        self._role = role
        given = (os.environ.get(name, "").strip() for name in (INFLUXDB_TOKEN, KAFKA_PASSWORD, "PGPASSWORD"))
        self._secrets = [secret for secret in given if secret]

    def format(self, record: logging.LogRecord) -> str:
        entry = {"message": record.getMessage()}
        entry |= {key: value for key, value in vars(record).items() if key not in _STANDARD}
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        head = {
            "time": iso(Seconds(record.created)),
            "level": record.levelname.lower(),
            "role": self._role,
            "logger": record.name,
        }
        return json.dumps(
            head | {key: self._censored(value) for key, value in entry.items()}, default=self._censored_text
        )

    def _censored(self, value: object) -> object:
        return self._censored_text(value) if isinstance(value, str) else value

    def _censored_text(self, value: object) -> str:
        """Our own lines hold no secret, but a library's error might quote one."""
        text = str(value)
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text


class _QuietLibraries(logging.Filter):
    def __init__(self) -> None:
        super().__init__()
        self._last: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name.startswith("aerosource"):
            return True
        place = record.pathname, record.lineno
        if time.monotonic() < self._last.get(place, -float("inf")) + LIBRARY_REPEATS_AFTER:
            return False
        self._last[place] = time.monotonic()
        return True


def start_logging(role: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Json(role))
    handler.addFilter(_QuietLibraries())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("aerosource").setLevel(logging.INFO)
    logging.getLogger("kafka.net.selector").setLevel(logging.ERROR)  # it warns of every busy moment
    logging.captureWarnings(True)
    sys.unraisablehook = threading.excepthook = _log_uncaught


def _log_uncaught(event: "sys.UnraisableHookArgs | threading.ExceptHookArgs") -> None:
    """Python would print these, of a thread or a destructor, as plain text."""
    logging.getLogger("python").error("an exception was not caught", exc_info=event.exc_value)

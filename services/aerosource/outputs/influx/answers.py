"""What InfluxDB's answers mean. Versions 1, 2 and 3 give the same causes other statuses and other words.

They are from each version's source: `services/httpd` and `coordinator` in 1, `http/legacy` and
`v1/coordinator` in 2, and `iox_v1_query_api` in 3. An answer may quote our points, and so our users' names:
each pattern is therefore matched from the start of the message.
"""

import json
import re
from enum import Enum, auto
from typing import Any, NamedTuple

_PREFIX = r"(?:[\w ]+: )*"  # such as "failure writing points to database: "
_PARTIAL = rf"{_PREFIX}partial write"


class Cause(Enum):
    NO_DATABASE = auto()
    CANNOT_DELETE = auto()
    NOT_ALLOWED = auto()
    TOO_LARGE = auto()
    BAD_POINT = auto()  # for which the other points of the request may have been dropped too
    TOO_OLD = auto()  # for the retention period; the other points were written
    SOME_REFUSED = auto()  # and the other points were written
    OTHER = auto()  # such as a timeout, a full cache or disk, or a limit on the rate: try again


_CAUSES = {  # the first that matches
    r"Cannot retrieve database|.*This feature is not implemented: DELETE$": Cause.CANNOT_DELETE,
    rf"{_PARTIAL}: shard \d+ is pending deletion": Cause.OTHER,
    rf"{_PARTIAL}: .* [1-9]\d* points outside write window": Cause.SOME_REFUSED,
    rf"{_PARTIAL}: (points beyond|dropped \d+ points outside) retention policy": Cause.TOO_OLD,
    _PARTIAL: Cause.SOME_REFUSED,
    rf"{_PREFIX}(unable to parse '|failed to parse line protocol|field type conflict)": Cause.BAD_POINT,
    r"(database|bucket|retention policy) not found|no dbrp mappings? found": Cause.NO_DATABASE,
    r"default retention policy not set": Cause.NO_DATABASE,
    r"insufficient permissions": Cause.NOT_ALLOWED,
}
_BY_STATUS = {401: Cause.NOT_ALLOWED, 403: Cause.NOT_ALLOWED, 413: Cause.TOO_LARGE}


class Answer(NamedTuple):
    """`version` is that of the header X-Influxdb-Version, or is empty."""

    status: int
    text: str
    version: str

    @property
    def content(self) -> dict[str, Any] | None:
        """None if it is no JSON object, as when a proxy answers."""
        try:
            parsed = json.loads(self.text)
        except ValueError:
            return None
        return parsed if isinstance(parsed, dict) else None

    @property
    def results(self) -> list[dict[str, Any]]:
        """One for each statement, except that InfluxDB 2 gives none for a deletion."""
        return (self.content or {}).get("results") or []

    @property
    def errors(self) -> list[str]:
        """A statement that fails does so with the status 200."""
        parts = [self.content or {}, *self.results]
        return [str(part[key]) for part in parts for key in ("error", "message") if key in part]

    @property
    def message(self) -> str:
        errors = [each for each in self.errors if each != "not executed"] or self.errors
        return errors[0] if errors else self.text.strip()

    @property
    def cause(self) -> Cause:
        message = self.message
        matching = (cause for pattern, cause in _CAUSES.items() if re.match(pattern, message))
        return next(matching, _BY_STATUS.get(self.status, Cause.OTHER))

    @property
    def major_version(self) -> int | None:
        """Of an answer to `/ping`. InfluxDB 3 has it in the body, and the cloud services give none."""
        stated = re.match(r"v?(\d+)\.", self.version or str((self.content or {}).get("version")))
        return int(stated[1]) if stated else None

    def __str__(self) -> str:
        return f"{self.status}: {' '.join(self.message.split()):.400}"

"""Stored messages give times in UTC. A page gives them in the station's civil time."""

import re
from datetime import datetime

from aerosource.config import zone

_UTC_TIME = re.compile(r"\b\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z")


def civil_text(time: datetime, timezone: str) -> str:
    """Such as 1 Mar 2025, 14:00 CET."""
    return f"{time.astimezone(zone(timezone)):%d %b %Y, %H:%M %Z}".lstrip("0")


def with_civil_times(message: str, timezone: str) -> str:
    """Reword each time such as 2025-03-01T13:00:00Z."""

    def reworded(found: re.Match[str]) -> str:
        try:
            return civil_text(datetime.fromisoformat(found[0]), timezone)
        except (ValueError, OverflowError):  # a message may quote a name that only looks like a time
            return found[0]

    return _UTC_TIME.sub(reworded, message)

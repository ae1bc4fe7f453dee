"""Fill a page's template, and word times and amounts for it."""

import math
from datetime import datetime, timedelta
from functools import cache
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, urlencode

import pandas as pd
from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment

from aerosource import clock
from aerosource.api.arguments import author_of
from aerosource.api.station import Station
from aerosource.console.accounts import Role
from aerosource.console.refusals import RefusalError, spelt
from aerosource.console.state import console_of
from aerosource.errors import InputError
from aerosource.outputs.report.civil_times import civil_text, with_civil_times
from aerosource.outputs.report.evidence import with_interval
from aerosource.outputs.report.html import templates
from aerosource.outputs.report.means import amount
from aerosource.times import SECONDS_PER_HOUR, datetime_of
from aerosource.version import __version__

RUN_ERRORS_FOR = SECONDS_PER_HOUR  # for which they are shown at a station that is up to date all the same
# The largest unit of which a time has at least two is used.
_AGES = ("years", 365.25 * 86400), ("months", 30.44 * 86400), ("days", 86400), ("h", 3600), ("min", 60)


def render(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    console, person = console_of(request), request.state.person
    shared = {
        "person": person,
        "is_operator": bool(person and person.role >= Role.operator),
        "is_analyst": bool(person and person.role >= Role.analyst),
        "login_name": _login_name() if person and not person.account else "",
        "complaint": console.network.complaint if person else "",
        "follower": console.follower,
    }
    return HTMLResponse(_templates().get_template(template).render(shared | values), status)


def station_values(request: Request, station: Station) -> dict[str, Any]:
    """What the head of each of a station's pages shows."""
    console, summary = console_of(request), station.summary()
    return {
        "summary": summary,
        "home": station_path(station.name),
        "api": "/api" + station_path(station.name),
        "running": [each for each in console.jobs.of(station.name) if each.state == "running"],
        "run_errors": run_errors(request, station.name, summary.fresh),
    }


def run_errors(request: Request, station: str | None, is_well: bool) -> list[tuple[datetime, str]]:
    """A run tells of an error once, and not that it is mended."""
    follower = console_of(request).follower
    told = follower.errors.get(station, []) if follower else []
    recent = [(at, text) for at, text in told if not is_well or clock.now() - at < RUN_ERRORS_FOR]
    return [(datetime_of(at), text) for at, text in recent]


def refusal_page(request: Request, refusal: RefusalError) -> HTMLResponse:
    """The login is shown at the address that was asked for, which it then loads again."""
    if refusal.status == HTTPStatus.UNAUTHORIZED:
        logins = console_of(request).logins
        page = render(request, "login.html", 401, token=bool(logins.token), accounts=bool(logins.accounts()))
    else:
        title = HTTPStatus(refusal.status).phrase.capitalize()
        back = request.url.path if request.url.query else "/"
        page = render(request, "refusal.html", refusal.status, title=title, detail=refusal.detail, back=back)
    page.headers.update(refusal.headers)
    return page


def station_path(name: str) -> str:
    return f"/stations/{quote(name, safe='')}"


def query(*given: dict[str, Any], **more: Any) -> str:
    """A URL's query, without what is unset."""
    pairs = {key: value for each in (*given, more) for key, value in each.items()}
    return "?" + urlencode({key: value for key, value in pairs.items() if value not in (None, "")})


def _when(time: datetime | None, timezone: str = "UTC") -> str:
    if pd.isna(time):
        return "–"
    return civil_text(time, timezone)


def _lasting(length: timedelta) -> str:
    """Empty if it is under two minutes."""
    seconds = length.total_seconds()
    return next((f"{seconds / size:.0f} {unit}" for unit, size in _AGES if seconds >= 2 * size), "")


def _ago(time: datetime) -> str:
    age = _lasting(datetime_of(clock.now()) - time)
    return f"{age} ago" if age else "just now"


def _sentence(text: str) -> str:
    """A message, which may begin with a name whose capitals matter."""
    text = spelt(text).rstrip(".")
    first = text.partition(" ")[0]
    return f"{text[:1].upper()}{text[1:]}." if first.isalpha() else f"{text}."


def _is_known(value: float | None) -> bool:
    return value is not None and not math.isnan(value)


def _login_name() -> str:
    try:
        return author_of(None)
    except InputError:
        return ""


@cache
def _templates() -> Environment:
    environment = templates("aerosource.console")
    environment.filters |= {
        "when": _when,
        "civil": with_civil_times,
        "lasting": _lasting,
        "ago": _ago,
        "sentence": _sentence,
        "spelt": spelt,
        "amount": amount,
        "with_interval": with_interval,
        "path": station_path,
        "rows": lambda table: table.to_dict("records"),
    }
    environment.tests["known"] = _is_known
    environment.globals |= {"query": query, "version": __version__}
    return environment

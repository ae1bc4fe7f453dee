"""The Alerts pages: the list with the silences, and one episode or fault."""

from typing import Annotated, Literal

import pandas as pd
from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from aerosource.api.alerts import ALERT_PATH
from aerosource.config import zone
from aerosource.console.pages.period import PagePeriod
from aerosource.console.pages.rendering import render, station_values
from aerosource.console.parameters import PageParameters, Word
from aerosource.console.state import TheNetwork, station_named

router = APIRouter()
USUAL_DAYS, ROWS_SHOWN = 30, 40
AROUND, LONGEST_LINKED = pd.Timedelta(days=2), pd.Timedelta(days=30)  # of the days that an alert links to


class Shown(PagePeriod):
    station: Word | None = None
    show: Literal["alerts", "unanswered", "open", "faults", "all"] = "alerts"
    page: Annotated[int, Field(ge=1, le=10**6)] = 1

    def of(self, table: pd.DataFrame) -> pd.DataFrame:
        raised = table["severity"] == "alert"
        chosen = {
            "alerts": raised,
            "unanswered": raised & (table["response"] == ""),
            "open": table["end"].isna(),
            "faults": table["kind"] == "fault",
        }
        return table[chosen[self.show]] if self.show in chosen else table


@router.get("/alerts")
def page(request: Request, shown: Annotated[Shown, Query()], network: TheNetwork) -> Response:
    station = station_named(network, shown.station) if shown.station else None
    group, stamp = station or network, network.stamp()
    stations = [station.summary()] if station else list(network.summaries().values())
    newest = max(filter(None, (each.newest_reading for each in stations)), default=None)
    bounds = shown.ending(newest, stations[0].timezone, USUAL_DAYS)
    table = shown.of(group.alerts.table(**bounds)) if newest else pd.DataFrame()
    return render(
        request,
        "alerts.html",
        **(station_values(request, station) if station else {"stamp": stamp}),
        shown=shown,
        bounds=bounds,
        days=shown.days_or(USUAL_DAYS),
        count=len(table),
        pages=-(-len(table) // ROWS_SHOWN),
        alerts=table.iloc[(shown.page - 1) * ROWS_SHOWN : shown.page * ROWS_SHOWN],
        silences=group.alerts.silences(),
        stations={each.station: each for each in stations},
    )


@router.get(ALERT_PATH)
def one(request: Request, id: Word, _: Annotated[PageParameters, Query()], network: TheNetwork) -> Response:
    alert = network.alerts.show(id)
    station = station_named(network, alert.station)
    first = alert.start.tz_convert(zone(station.timezone))
    last = min(alert.end or first + LONGEST_LINKED, first + LONGEST_LINKED).tz_convert(first.tz)
    return render(
        request,
        "alert.html",
        **station_values(request, station),
        alert=alert,
        around={"from": (first - AROUND).date(), "to": (last + AROUND).date()},
        instrument=next(iter(alert.instruments), None),
        silences=station.alerts.silences(),
    )

"""The five dashboards' names, and the frame of variables and links that each has."""

from collections.abc import Sequence
from dataclasses import dataclass

from grafana_foundation_sdk.builders.dashboard import CustomVariable, Dashboard, DashboardLink, QueryVariable
from grafana_foundation_sdk.models.dashboard import DashboardCursorSync, DashboardLinkType

from aerosource.outputs.grafana import links, variables

Choice = QueryVariable | CustomVariable


@dataclass(frozen=True)
class Page:
    """`choices` are the variables that a link to or from the page carries."""

    name: str
    title: str
    span: str
    refresh: str
    choices: tuple[str, ...]

    @property
    def uid(self) -> str:
        return links.uid(self.name)

    def url(self, origin: "Page") -> str:
        shared = [name for name in ("datasource", *self.choices) if name in ("datasource", *origin.choices)]
        return f"/d/{self.uid}?" + "&".join(f"var-{name}=${{{name}:percentencode}}" for name in shared)


NETWORK = Page("network", "Network", "24h", "1m", ("model",))
STATION = Page("station", "Station", "7d", "5m", ("station", "model"))
PROFILES = Page("profiles", "Profiles and drift", "90d", "1h", ("station", "model"))
QUALITY = Page("quality", "Data quality", "7d", "5m", ("station", "model"))
SERVICE = Page("service", "Service health", "6h", "30s", ())
PAGES = (NETWORK, STATION, PROFILES, QUALITY, SERVICE)


def blank(page: Page, description: str, datasource: str, choices: Sequence[Choice]) -> Dashboard:
    """A dashboard without panels. A link keeps the time range where both pages look at the same span."""
    others = [
        DashboardLink(other.title)
        .type(DashboardLinkType.LINK)
        .icon("dashboard")
        .url(other.url(page))
        .keep_time(other.span == page.span)
        for other in PAGES
        if other != page
    ]
    return (
        Dashboard(page.title)
        .uid(page.uid)
        .description(description)
        .tags(["aerosource"])
        .time(f"now-{page.span}", "now")
        .refresh(page.refresh)
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .variables([variables.datasource(datasource), *choices])
        .links(list(others))
    )

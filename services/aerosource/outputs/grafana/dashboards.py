"""All dashboards as JSON, and as files for Grafana's provisioning."""

import json
from pathlib import Path
from typing import Any

from grafana_foundation_sdk.builders.dashboard import Dashboard
from grafana_foundation_sdk.cog.encoder import JSONEncoder

from aerosource.outputs.files import check_folder, replacing, replacing_together
from aerosource.outputs.grafana import network, pages, profiles, quality, service, station


def dashboards(datasource: str) -> dict[str, dict[str, Any]]:
    """Each dashboard by its short name. `datasource` is the name or uid of the one that they open with."""
    builders = {
        pages.NETWORK: network.dashboard,
        pages.STATION: station.dashboard,
        pages.PROFILES: profiles.dashboard,
        pages.QUALITY: quality.dashboard,
        pages.SERVICE: service.dashboard,
    }
    return {page.name: _as_json(builder(datasource)) for page, builder in builders.items()}


def _as_json(dashboard: Dashboard) -> dict[str, Any]:
    """Number the panels, and take out the defaults that the SDK adds unasked."""
    plain = json.loads(JSONEncoder().encode(dashboard.build()))
    for number, panel in enumerate(plain["panels"], start=1):
        panel["id"] = number
        if panel["type"] == "table":
            del panel["options"]["footer"]  # Grafana's schema refuses it.
    for variable in plain["templating"]["list"]:
        del variable["auto"], variable["auto_min"], variable["auto_count"]  # And these.
    for control in [*plain["links"], *plain["annotations"].get("list", [])]:
        del control["placement"]  # It would be hidden in a menu.
    return plain


def write_dashboards(folder: Path, datasource: str) -> list[Path]:
    check_folder(folder)
    files = {f"{name}.json": dashboard for name, dashboard in dashboards(datasource).items()}
    with replacing_together(folder) as drafts:
        for name, dashboard in files.items():
            with replacing(drafts / name) as file:
                file.write(json.dumps(dashboard, indent=1, ensure_ascii=False) + "\n")
    return [folder / name for name in files]

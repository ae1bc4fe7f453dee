"""Maps of bearings, in km around a station. They have no background, so they need no server."""

from collections.abc import Mapping
from dataclasses import dataclass

from aerosource_models.figures.layouts import Figure, Panel, Trace, label, nth, panel_grid, titled

ACROSS, LEAST_MAP, ROW_HEIGHT = 2, 300, 440  # maps in a row, and pixels
ROOM = 0.3  # share of the extent that is added on each side, for names


@dataclass(frozen=True)
class Map:
    """Places are km east + 1j × km north. `wedges` and `crossings` are lists of corners."""

    stations: Mapping[str, complex]
    wedges: list[list[complex]]
    crossings: list[list[complex]]
    facilities: Mapping[str, complex]


def map_panels(maps: Mapping[str, Map]) -> Figure:
    """A map for each title."""
    panels = []
    for k, (title, each) in enumerate(maps.items()):
        traces = [_area(corners, "rgba(47,111,192,0.18)") for corners in each.wedges]
        traces += [_area(corners, "rgba(122,18,48,0.55)") for corners in each.crossings]
        traces += [
            _points(each.stations, "triangle-up", "#1f5fb0"),
            _points(each.facilities, "square", "#1d2430"),
        ]
        shown = [
            *each.stations.values(),
            *each.facilities.values(),
            *(c for own in each.crossings for c in own),
        ]
        east, north = [place.real for place in shown], [place.imag for place in shown]
        half = (0.5 + ROOM) * max(max(east) - min(east), max(north) - min(north), 1)
        x, y = (
            {"range": [(min(own) + max(own)) / 2 + side * half for side in (-1, 1)]} for own in (east, north)
        )
        plain = {"zeroline": False}
        panels.append(
            Panel(
                title,
                traces,
                x | plain | titled("km east"),
                y | plain | titled("km north") | {"scaleanchor": f"x{nth(k)}"},
            )
        )
    return panel_grid(panels, min(len(panels), ACROSS), ROW_HEIGHT, least_panel=LEAST_MAP)


def _places(places: list[complex]) -> Trace:
    return {"x": [round(each.real, 3) for each in places], "y": [round(each.imag, 3) for each in places]}


def _area(corners: list[complex], colour: str) -> Trace:
    return _places([*corners, corners[0]]) | {
        "mode": "none",
        "fill": "toself",
        "fillcolor": colour,
        "hoverinfo": "skip",
    }


def _points(places: Mapping[str, complex], symbol: str, colour: str) -> Trace:
    names = {"text": list(map(label, places)), "textposition": "top center", "hoverinfo": "text"}
    marker = {"symbol": symbol, "size": 10, "color": colour}
    return _places(list(places.values())) | names | {"mode": "markers+text", "marker": marker}

"""Bivariate polar plots: a concentration, or its probability of being high, by the wind."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from aerosource_models.figures.layouts import Figure, Layout, Panel, Trace, label, nth, panel_grid
from aerosource_models.polar_surface import Surface

ACROSS = 4  # plots in a row
LEAST_PLOT, ROW_HEIGHT, LONE_HEIGHT = 200, 300, 400  # pixels
EDGE = 1.2  # times the radius, to leave room for the compass
SCALE = [
    [0, "#2c5f9e"],
    [0.2, "#7fb9d4"],
    [0.4, "#e9f0c6"],
    [0.6, "#f6c559"],
    [0.8, "#e0662f"],
    [1, "#7a1230"],
]
_BAR = {
    "orientation": "h",
    "lenmode": "pixels",
    "len": 280,
    "thickness": 10,
    "y": 0,
    "yanchor": "top",
    "outlinewidth": 0,
    "tickangle": 0,
    "nticks": 5,
}
_AXIS = {"visible": False, "range": [-EDGE, EDGE], "fixedrange": True, "constrain": "domain"}
_GRID_LINE = {"color": "rgba(29,36,48,0.3)", "width": 0.7}


def polar_panels(
    panels: Mapping[str, Surface],
    unit: str = "probability",
    bearings: Mapping[str, Sequence[float]] | None = None,
) -> Figure:
    """A plot for each title, on one scale of this `unit`. Any `bearings` (degrees) are marked on the rim."""
    highest = max((float(np.nanmax(each.values)) for each in panels.values()), default=0) or 1
    decimals = 2 - math.floor(math.log10(abs(highest)))
    plots: list[Panel] = []
    shapes: list[Layout] = []
    for k, (title, surface) in enumerate(panels.items()):
        rings = _rings(surface.radius)
        traces = [_field(surface, decimals, unit), _letters(rings), _marks((bearings or {}).get(title, ()))]
        plots.append(Panel(title, traces, _AXIS, _AXIS | {"scaleanchor": f"x{nth(k)}"}))
        own = {"xref": f"x{nth(k)}", "yref": f"y{nth(k)}", "line": _GRID_LINE}
        shapes += [own | {"type": "circle", "x0": -r, "x1": r, "y0": -r, "y1": r} for r in rings.values()]
        shapes += [own | {"type": "line", "x0": -x, "x1": x, "y0": x - 1, "y1": 1 - x} for x in (0, 1)]
    bar = _BAR | {"title": {"text": label(unit), "side": "bottom", "font": {"size": 12}}}
    return panel_grid(
        plots,
        min(max(len(plots), 1), ACROSS),
        ROW_HEIGHT if len(plots) > 1 else LONE_HEIGHT,
        least_panel=LEAST_PLOT,
        centred=True,
        shapes=shapes,
        coloraxis={"colorscale": SCALE, "cmin": 0, "cmax": highest, "colorbar": bar},
    )


def _field(surface: Surface, decimals: int, unit: str) -> Trace:
    axis = np.linspace(-1, 1, len(surface.values)).round(3).tolist()
    return {
        "type": "heatmap",
        "x": axis,
        "y": axis,
        "z": np.where(np.isnan(surface.values), None, surface.values.round(decimals)).tolist(),  # type: ignore[call-overload]
        "zsmooth": "best",
        "coloraxis": "coloraxis",
        "hoverongaps": False,
        "hovertemplate": f"%{{z}} {label(unit)}<extra></extra>",
    }


def _rings(radius: float) -> dict[str, float]:
    """Round speeds, by their labels, as shares of the radius."""
    if math.isnan(radius):
        return {"": 1}
    step = next((each for each in (0.25, 0.5, 1, 2, 5, 10) if radius / each < 4.5), 20)
    speeds = np.arange(step, radius + 1e-9, step).tolist()
    return {f"{each:g}{' m/s' if each == speeds[-1] else ''}": round(each / radius, 3) for each in speeds}


def _letters(rings: Mapping[str, float]) -> Trace:
    along = [round(each / math.sqrt(2), 3) for each in rings.values()]
    return {
        "x": [0, 1.1, 0, -1.11, *along],
        "y": [1.1, 0, -1.1, 0, *along],
        "text": ["N", "E", "S", "W", *rings],
        "mode": "text",
        "textfont": {"size": [12] * 4 + [10] * len(rings), "color": "#1d2430"},
        "hoverinfo": "skip",
    }


def _marks(bearings: Sequence[float]) -> Trace:
    angles = np.radians(bearings)
    arrows = {"symbol": "triangle-down", "angle": [(each + 180) % 360 - 180 for each in bearings]}
    return {
        "x": np.sin(angles).round(3).tolist(),
        "y": np.cos(angles).round(3).tolist(),
        "mode": "markers",
        "marker": arrows | {"size": 13, "color": "#1d2430", "line": {"color": "#fff", "width": 1}},
        "hovertext": [f"bearing {each:.0f}°" for each in bearings],
        "hoverinfo": "text",
    }

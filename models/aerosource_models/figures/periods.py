"""Figures of means: by period, and by station."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from aerosource_models.arrays import Matrix, Vector
from aerosource_models.figures.charts import Colours, numbers
from aerosource_models.figures.colours import OTHERS, translucent
from aerosource_models.figures.layouts import GRID, Figure, Panel, Trace, figure, label, panel_grid, titled

ACROSS = 3  # panels in a row
STATION_COLOURS = ("#2f6fc0", "#ef8632", "#3c9a4b", "#7b3f9e", "#d6453d", "#4d4d4d", *OTHERS)


def stacked_bars(
    labels: Sequence[str],
    values: Matrix,
    colours: Colours,
    mass: ArrayLike,
    mass_name: str,
    unit: str,
    limit: float | None = None,
) -> Figure:
    """A bar of the parts for each label, and a dot for its mass. A `limit` is drawn as a dashed line."""
    names = [label(each) for each in labels]
    data: list[Trace] = [
        {"type": "bar", "x": names, "y": numbers(series), "name": label(name), "marker": {"color": colour}}
        for series, (name, colour) in zip(values.T, colours.items(), strict=True)
        if not np.isnan(series).all()
    ]
    dots = {"mode": "markers", "marker": {"color": "#000", "size": 7 if len(names) < 100 else 3}}
    data.append({"x": names, "y": numbers(mass), "name": label(mass_name)} | dots)
    line = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "line": {"width": 1, "dash": "dash"}}
    spare = max(6 - len(names), 0) / 2  # so that a few bars do not fill the page
    return figure(
        data,
        380,
        barmode="relative",
        xaxis=GRID
        | {
            "type": "category",
            "nticks": 16,
            "autotickangles": [0, -90],
            "range": [-0.5 - spare, len(names) - 0.5 + spare],
        },
        yaxis=GRID | titled(unit),
        shapes=[] if limit is None else [line | {"y0": limit, "y1": limit}],
        showlegend=True,
        hovermode="x unified",
    )


def share_bars(shares: Mapping[str, Vector], colours: Colours) -> Figure:
    """A bar across the page for each title, of its parts' `shares` in the order of the `colours`."""
    titles, percents = [label(each) for each in shares], 100 * np.array(list(shares.values()))
    data: list[Trace] = [
        {"type": "bar", "orientation": "h", "x": numbers(own), "y": titles, "name": label(name)}
        | {"marker": {"color": colour}, "hovertemplate": "%{x:.0f}%"}
        for own, (name, colour) in zip(percents.T, colours.items(), strict=True)
        if not np.isnan(own).all()
    ]
    y_axis = GRID | {"type": "category", "autorange": "reversed", "ticklabelstandoff": 6}
    return figure(
        data,
        70 + 42 * len(titles),
        barmode="relative",
        xaxis=GRID | {"ticksuffix": "%"},
        yaxis=y_axis,
        showlegend=True,
    )


def station_panels(periods: Sequence[str], means: Mapping[str, Mapping[str, Matrix]], unit: str) -> Figure:
    """A panel for each source. `means` has, by source and station, periods × (value, lower, upper)."""
    stations = list(dict.fromkeys(station for own in means.values() for station in own))
    ticks = list(periods)
    if len(periods) > 4:  # a narrow panel has room for two labels
        ticks = [periods[round(share * (len(periods) - 1))] for share in (0.25, 0.75)]
    panels, in_legend = [], set()
    for source, own in means.items():
        traces = []
        for station, estimates in own.items():
            colour = STATION_COLOURS[stations.index(station) % len(STATION_COLOURS)]
            name = {"name": label(station), "legendgroup": label(station)}
            traces.append(
                _with_errors(periods, estimates, colour) | name | {"showlegend": station not in in_legend}
            )
            in_legend.add(station)
        panels.append(Panel(source, traces, {"type": "category", "tickvals": ticks}, {"rangemode": "tozero"}))
    return panel_grid(panels, ACROSS, 185, unit, least_panel=200, showlegend=True)


def _with_errors(periods: Sequence[str], estimates: Matrix, colour: str) -> Trace:
    value, lower, upper = estimates.T
    errors = {"array": numbers(upper - value), "arrayminus": numbers(value - lower), "symmetric": False}
    return {
        "x": list(periods),
        "y": numbers(value),
        "mode": "lines+markers",
        "line": {"color": colour, "width": 1.2},
        "marker": {"size": 4},
        "error_y": errors | {"thickness": 1, "width": 0, "color": translucent(colour, 0.5)},
    }

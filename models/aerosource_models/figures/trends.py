"""Daily means with and without the weather, and the line that was fitted to them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from aerosource_models.arrays import Indices, Vector
from aerosource_models.figures.charts import numbers
from aerosource_models.figures.layouts import Figure, Panel, Trace, panel_grid

ACROSS, LEAST_PANEL, ROW_HEIGHT = 3, 260, 190  # panels in a row, and pixels


class Course(NamedTuple):
    """Daily means. `fit` has the days and the values of a line's corners."""

    measured: Vector
    normalised: Vector | None
    colour: str
    fit: tuple[Indices, Vector] | None


def course_panels(days: Indices, courses: Mapping[str, Course], unit: str) -> Figure:
    """A panel for each title. `days` are counted from 1970."""
    panels = []
    for title, each in courses.items():
        traces = [_line(days, each.measured, "as measured", "#aab1bb", 1)]
        if each.normalised is not None:
            traces.append(_line(days, each.normalised, "without the weather", each.colour, 1.4))
        if each.fit:
            traces.append(_line(*each.fit, "fit", "#000", 1.6))
        panels.append(Panel(title, traces, {"type": "date", "nticks": 5}, {"rangemode": "tozero"}))
    return panel_grid(panels, ACROSS, ROW_HEIGHT, unit, LEAST_PANEL)


def _line(days: Indices, values: Vector, name: str, colour: str, width: float) -> Trace:
    dates = np.datetime_as_string(np.asarray(days).astype("M8[D]")).tolist()
    return {
        "x": dates,
        "y": numbers(values),
        "name": name,
        "mode": "lines",
        "line": {"color": colour, "width": width},
    }

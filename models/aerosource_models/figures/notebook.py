"""Figures as Plotly objects, which a notebook shows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from aerosource_models.figures.charts import Figure

if TYPE_CHECKING:
    from plotly import graph_objects

CELL_WIDTH = 700  # pixels that a notebook is sure to give a figure; a wider one states its width


def plotly_figure(figure: Figure, times: Sequence[str | int] = ()) -> "graph_objects.Figure":
    """Return the figure as an object. Traces with no `x` of their own are drawn against `times`."""
    from plotly import graph_objects  # it is slow to load, and the reports do not need it

    data = [{"x": list(times)} | trace for trace in figure["data"]]
    layout = figure["layout"] | {"template": "none"}
    # A notebook draws the first layout only, which is for frames too wide for the next.
    if "least_width" in figure and (width := figure["narrower"][0]["below"]) > CELL_WIDTH:
        layout["width"] = width
    return graph_objects.Figure(data, layout)


class Figures(Mapping[str, "graph_objects.Figure"]):
    """Plotly figures by name. Each is drawn when it is first asked for, and is then kept.

    Attributes
    ----------
    times
        The x values of the time series.
    """

    def __init__(self, drawings: Mapping[str, Callable[[], Figure]], times: Sequence[str | int] = ()) -> None:
        self.times = times
        self._drawings = drawings
        self._drawn: dict[str, graph_objects.Figure] = {}

    def as_data(self, name: str) -> Figure:
        """Return the figure as plain data, without its `times`, as a report holds it."""
        if name not in self:
            raise KeyError(f"there is no figure '{name}'; there are: {', '.join(self)}")
        return self._drawings[name]()

    def __getitem__(self, name: str) -> "graph_objects.Figure":
        if name not in self._drawn:
            self._drawn[name] = plotly_figure(self.as_data(name), self.times)
        return self._drawn[name]

    def __contains__(self, name: object) -> bool:
        return name in self._drawings

    def __iter__(self) -> Iterator[str]:
        return iter(self._drawings)

    def __len__(self) -> int:
        return len(self._drawings)

    def __repr__(self) -> str:
        return f"<Figures: {', '.join(self)}>"

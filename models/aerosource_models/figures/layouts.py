"""The layout that all figures share, and the ways to arrange panels.

Beside Plotly's `data` and `layout`, a figure may tell a page how to fit it to a narrow frame: `narrower` has
further layouts, each for frames `below` so many pixels, and under its `least_width` it scrolls.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any

Figure = dict[str, Any]
Trace = dict[str, Any]
Layout = dict[str, Any]

GRID = {"gridcolor": "#eceef2", "zerolinecolor": "#c9ced6", "automargin": True}

# In pixels
MARGIN = {"l": 46, "r": 10, "t": 26, "b": 26}
SIDES = MARGIN["l"] + MARGIN["r"]
PANEL_GAP = 52  # between two rows of a grid, for ticks and titles
COLUMN_GAP = 36  # between two columns, at the least
LEAST_PANEL = 140  # the width of a grid's panel
TITLE_LETTER = 7.5  # the width of a letter in a panel's title
SPECIES_FONT, SMALL_SPECIES_FONT = 11, 10  # each is also the least room of an upright label
SPECIES_LETTER = 6.2
PERCENT_AXIS = 40

# Below the plot, as a notebook's toolbar is above it. A page draws a legend of its own.
_LEGEND = {
    "orientation": "h",
    "x": 0,
    "yref": "container",
    "y": 0,
    "yanchor": "bottom",
    "traceorder": "normal",
}
_HOVER = {
    "bgcolor": "#fff",
    "bordercolor": "#9aa2ae",
    "font": {"color": "#1d2430", "size": 12},
    "namelength": -1,
}


def label(text: str) -> str:
    """The `text` escaped, so that Plotly shows it as it is."""
    return escape(text, quote=False)


def figure(data: list[Trace], height: int, **layout: Any) -> Figure:
    """A figure of these traces, `height` pixels high, with the common layout and any further keys."""
    plain = {
        "height": height,
        "margin": MARGIN,
        "font": {"size": 12},
        "legend": _LEGEND,
        "hoverlabel": _HOVER,
    }
    return {"data": data, "layout": plain | {"xaxis": GRID, "showlegend": False} | layout}


def titled(text: str) -> Layout:
    """The settings that give an axis a title, close to its ticks."""
    return {"title": {"text": label(text), "standoff": 5, "font": {"size": 12}}}


def reflowing(arrange: Callable[[int], Figure], columns: int, least_panel: float) -> Figure:
    """The figure that `arrange` makes of so many columns, with its layouts for frames that hold fewer."""
    narrower = [
        {"below": SIDES + (fewer + 1) * least_panel + fewer * COLUMN_GAP, "layout": arrange(fewer)["layout"]}
        for fewer in range(columns - 1, 0, -1)
    ]
    return arrange(columns) | {"narrower": narrower}


def panel_width(titles: Sequence[str], least: float) -> float:
    """The least width of a grid's panels, in pixels, at which no title runs into the next."""
    return max([least, *(TITLE_LETTER * len(title) - COLUMN_GAP for title in titles)])


def title_at(text: str, x: float, y: float) -> dict[str, Any]:
    """A panel's title. `x` and `y` are shares of the figure's width and height."""
    place = {"xref": "paper", "yref": "paper", "x": x, "y": y, "xanchor": "left", "yanchor": "bottom"}
    return place | {"text": f"<b>{label(text)}</b>", "showarrow": False}


def panel_rows(titles: Sequence[str], axis: Layout, gap: float = 0.22) -> Layout:
    """The layout of panels, one under another, that share their x axis. `gap` is a share of each row."""
    layout: Layout = {"annotations": []}
    for row, title in enumerate(titles):
        bottom, top = domain(len(titles) - 1 - row, len(titles), gap)
        layout[f"yaxis{nth(row)}"] = GRID | axis | {"domain": [bottom, top]}
        layout["annotations"].append(title_at(title, 0, top))
    return layout | {"xaxis": GRID | {"anchor": f"y{nth(len(titles) - 1)}"}}


def species_panels(
    data: list[Trace],
    titles: Sequence[str],
    species: Sequence[str],
    axis: Layout,
    height: int = 100,
    **more: Any,
) -> Figure:
    """Panels, one under another and `height` pixels high, that each label every species.

    A trace is put in a panel by its `xaxis` and `yaxis`. `axis` has the settings of the y axes.
    """
    labels = 14 + math.ceil(SPECIES_LETTER * max(map(len, species)))
    gap = labels + MARGIN["t"]
    layout = panel_rows(titles, axis, gap / (height + gap))
    ticks = {"type": "category", "tickangle": -90, "dtick": 1, "ticklabelstandoff": 3}
    axes = {}
    for row in range(len(titles)):
        own = {"anchor": f"y{nth(row)}", "range": [-0.6, len(species) - 0.4], "showgrid": False}
        axes[f"xaxis{nth(row)}"] = ticks | own | ({"matches": "x"} if row else {})
        layout[f"yaxis{nth(row)}"]["anchor"] = f"x{nth(row)}"
    margin = MARGIN | {"b": labels, "r": PERCENT_AXIS}

    def lettered(size: int) -> Figure:
        sized = {name: each | {"tickfont": {"size": size}} for name, each in axes.items()}
        drawn = figure(data, (height + gap) * len(titles), margin=margin, **layout | sized | more)
        return drawn | {"least_width": margin["l"] + margin["r"] + size * len(species)}

    usual, small = lettered(SPECIES_FONT), lettered(SMALL_SPECIES_FONT)
    narrower = [{"below": usual["least_width"], "layout": small["layout"]}]
    return usual | {"narrower": narrower, "least_width": small["least_width"]}


@dataclass(frozen=True)
class Panel:
    """One plot of a grid. `x` and `y` are the settings of its own axes."""

    title: str
    traces: list[Trace]
    x: dict[str, Any] = field(default_factory=dict)
    y: dict[str, Any] = field(default_factory=dict)


def panel_grid(
    panels: Sequence[Panel],
    columns: int = 4,
    row_height: int = 165,
    unit: str = "",
    least_panel: float = LEAST_PANEL,
    centred: bool = False,
    **more: Any,
) -> Figure:
    """Lay out panels row by row, each with its own axes. `unit` labels the first y axis of each row.

    `row_height` is in pixels. So is `least_panel`, the width under which a page draws fewer columns.
    Titles are `centred` above round plots.
    """
    data = [
        trace | {"xaxis": f"x{nth(k)}", "yaxis": f"y{nth(k)}"}
        for k, panel in enumerate(panels)
        for trace in panel.traces
    ]
    least = panel_width([panel.title for panel in panels], least_panel)
    gap = PANEL_GAP + (20 if any("title" in panel.x for panel in panels) else 0)

    def arrange(across: int) -> Figure:
        rows = max(math.ceil(len(panels) / across), 1)
        layout: Layout = {"annotations": [], "margin": MARGIN | {"b": gap - MARGIN["t"]}}
        for k, panel in enumerate(panels):
            row, column = divmod(k, across)
            left, right = domain(column, across, COLUMN_GAP / (least + COLUMN_GAP))
            bottom, top = domain(rows - 1 - row, rows, gap / row_height)
            x = {"domain": [left, right], "anchor": f"y{nth(k)}"}
            y = {"domain": [bottom, top], "anchor": f"x{nth(k)}"} | (
                titled(unit) if unit and not column else {}
            )
            layout[f"xaxis{nth(k)}"], layout[f"yaxis{nth(k)}"] = GRID | x | panel.x, GRID | y | panel.y
            middle = {"x": (left + right) / 2, "xanchor": "center"} if centred else {}
            layout["annotations"].append(title_at(panel.title, left, top) | middle)
        return figure(data, row_height * rows, **layout | more)

    return reflowing(arrange, columns, least)


def domain(index: int, count: int, gap: float) -> list[float]:
    """The ends, from 0 to 1, of one of `count` panels in a line. `gap` is a share of each one's room."""
    return [round(edge / (count - gap), 5) for edge in (index, index + 1 - gap)]


def nth(index: int) -> str:
    """Plotly's suffix for an axis: the first is 'x', and the second 'x2'."""
    return str(index + 1) if index else ""

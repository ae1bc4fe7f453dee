import json
import subprocess
import sys
from itertools import combinations, product

import numpy as np
import pytest

from aerosource_models.figures import charts, colours, periods
from aerosource_models.figures.colours import source_colours
from aerosource_models.figures.notebook import plotly_figure
from aerosource_models.figures.polar import polar_panels
from aerosource_models.polar_surface import cbpf_surface

RNG = np.random.default_rng(0)
COLOURS = source_colours(["dust", "traffic", "a", "b", "c"])
HOURS = np.arange(240)
TIMES = [str(np.datetime64("2025-01-01T00:00") + np.timedelta64(hour, "h")) for hour in HOURS]
VALUES = RNG.exponential(size=(240, 5))
VALUES[HOURS % 24 == 3] = np.nan
MASS = VALUES.sum(axis=1)
PROFILES = RNG.exponential(size=(5, 3))
SHARES = PROFILES / PROFILES.sum(axis=0)
MONTHS = ["Jan", "Feb", "Mar", "Apr", "May"]
STACKED = charts.stacked(VALUES, COLOURS, MASS, "PM", "µg/m³")
FIGURES = {
    "stacked": STACKED,
    "with_overview": charts.with_overview(STACKED, STACKED, TIMES),
    "series_panels": charts.series_panels(VALUES, COLOURS, "", (VALUES / 2, VALUES * 2), ("other", VALUES)),
    "profile_panels": charts.profile_panels(
        PROFILES, SHARES, ["Fe", "Cu", "S"], COLOURS, "", (0 * PROFILES, 2 * PROFILES), {1: PROFILES[:2]}
    ),
    "daily_cycles": charts.daily_cycles(VALUES, HOURS % 24, COLOURS, "µg/m³"),
    "weekly_cycles": charts.weekly_cycles(VALUES, HOURS // 24 % 7, COLOURS, "µg/m³"),
    "fit_panels": charts.fit_panels(VALUES[:, :2], VALUES[:, 2:4], ["Fe", "Cu"], "#4d4d4d", "µg/m³", 3),
    "categories": charts.categories(RNG.integers(5, size=(240, 2)), ["xact", "acsm"], COLOURS),
    "agreement": charts.agreement(MASS, MASS, "PM", "µg/m³"),
    "stacked_bars": periods.stacked_bars(MONTHS, VALUES[:5], COLOURS, MASS[:5], "PM", "µg/m³", 25),
    "station_panels": periods.station_panels(
        MONTHS, {name: {"harbour": PROFILES, "valley": PROFILES} for name in COLOURS}, "µg/m³"
    ),
    "polar_panels": polar_panels(
        {"dust": cbpf_surface(HOURS / 9, RNG.uniform(0, 360, 240), 1 + HOURS % 5.0, 75)}
    ),
}


@pytest.mark.parametrize("name", FIGURES)
def test_plotly_accepts_every_figure(name):
    assert len(plotly_figure(FIGURES[name], TIMES).data) == len(FIGURES[name]["data"]) > 0


def test_only_a_time_series_is_given_the_times():
    assert list(plotly_figure(FIGURES["stacked"], TIMES).data[0].x) == TIMES
    assert list(plotly_figure(FIGURES["stacked_bars"], TIMES).data[0].x) == MONTHS


def test_a_diurnal_cycle_has_each_hours_quartiles_and_a_gap_where_there_are_none():
    lower, upper, median = FIGURES["daily_cycles"]["data"][3:6]
    expected = np.quantile(VALUES[8::24, 1], [0.25, 0.75, 0.5])
    assert [trace["y"][8] for trace in (lower, upper, median)] == pytest.approx(expected, rel=1e-3)
    assert (median["name"], median["y"][3]) == ("traffic", None)


def test_under_the_pointer_the_stack_tells_no_value_and_a_negative_one_from_zero():
    parts = np.array([[1.0, 0, 1], [np.nan, -2.5, 1]])
    stack = charts.stacked(parts, source_colours(["dust", "a", "b"]), np.ones(2), "PM", "")
    told = [trace.get("text") for trace in stack["data"] if trace.get("hoverinfo") != "skip"]
    assert told == [["1", "no value"], ["0", "-2.5"], None, None]


def test_numbers_keep_four_digits_and_print_no_more():
    values = RNG.normal(size=5000) * 10.0 ** RNG.integers(-15, 15, 5000)
    assert charts.numbers(values) == [float(f"{value:.4g}") for value in values]
    assert json.dumps(charts.numbers([0, 9.99996, np.nan, np.inf])) == "[0.0, 10.0, null, null]"


@pytest.mark.parametrize("name", ["daily_cycles", "fit_panels", "station_panels", "polar_panels"])
def test_plotly_accepts_the_narrower_layouts_in_which_no_panels_overlap(name):
    for each in [FIGURES[name], *FIGURES[name]["narrower"]]:
        layout = plotly_figure(FIGURES[name] | {"layout": each["layout"]}).layout
        panels = [(layout[x].domain, layout[f"y{x[1:]}"].domain) for x in layout if x.startswith("xaxis")]
        for one, other in combinations(panels, 2):
            assert any(a[1] < b[0] or b[1] < a[0] for a, b in zip(one, other, strict=True))


def test_in_a_notebook_each_profile_labels_its_species_and_many_widen_the_figure():
    species, shares = [f"m/z {n}" for n in range(110)], RNG.uniform(size=(5, 110))
    figure = plotly_figure(charts.profile_panels(shares, shares, species, COLOURS, ""))
    axes = list(figure.select_xaxes())
    assert [axis.anchor for axis in axes] == [bars.yaxis for bars in figure.select_traces({"type": "bar"})]
    assert figure.layout.width > 110 * 11


def test_a_source_of_any_name_differs_in_colour_from_every_other():
    def oklab(colour):  # Ottosson (2020)
        rgb = np.array(list(bytes.fromhex(colour[1:]))) / 255
        linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
        cones = (
            np.array([[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.63]]) @ linear
        )
        mixing = [[0.2105, 0.7936, -0.0041], [1.978, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]]
        return np.array(mixing) @ np.cbrt(cones)

    known = [*colours.KNOWN.values(), colours.LEFT_OPEN]
    for one, other in [*combinations(colours.OTHERS, 2), *product(colours.OTHERS, known)]:
        assert np.linalg.norm(oklab(one) - oklab(other)) > 0.11, (one, other)


def test_the_figures_load_no_heavy_package():
    script = (
        "import sys; from aerosource_models.figures import charts, colours, notebook, periods, polar; "
        "print(*{'numba', 'pandas', 'plotly', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []

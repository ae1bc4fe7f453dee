import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from plotly import graph_objects

from aerosource_models.workbench import Bootstrap, BsDisp, Dataset, Disp, Expanded, Options, Rolling, analyse
from support.workbench_cases import town, windy

ALWAYS = ["profiles", "contributions", "explained_variation", "residuals", "sample_residuals"]
WITH_EVERYTHING = [
    *ALWAYS,
    *("g_space", "diurnal_cycles", "weekly_cycles", "wind", "scan", "fpeak", "error_estimates"),
    *("expanded", "rolling_contributions", "rolling_profiles"),
]


@pytest.fixture(scope="module")
def result():
    options = Options(
        sources=3,
        scan=(2, 3),
        starts=2,
        wind_direction="wd",
        wind_speed="ws",
        fpeak_sweep=[-0.5, 0.5],
        bootstrap=Bootstrap(runs=12),
        disp=Disp(species=["s0"]),
        bs_disp=BsDisp(species=["s0"], levels=[1]),
        expanded=Expanded(),
        rolling=Rolling(days=3, shift=2, runs=10),
    )
    return analyse(windy(0, hours=168).dataset, options)


def drawn(values):
    """A figure keeps four digits."""
    return pytest.approx(np.asarray(values, dtype=float), rel=1e-3, abs=1e-9, nan_ok=True)


def ys(trace):
    return np.array(trace.y, dtype=float)


def traces(figure, **selector):
    return list(figure.select_traces(selector))


def test_each_part_that_was_asked_for_has_a_plotly_figure_and_the_manual_names_it(result):
    assert list(result.figures) == WITH_EVERYTHING
    for name, figure in result.figures.items():
        assert isinstance(figure, graph_objects.Figure)
        assert figure.data
        assert f"``{name}``" in type(result).figures.__doc__


def test_profiles_have_their_shares_and_intervals(result):
    held = result.profiles.mul(result.contributions.mean(), axis=0)
    for name in result.names:
        bars, dots = traces(result.figures["profiles"], name=name)
        assert list(bars.x) == list(result.profiles.columns)
        assert ys(bars) == drawn(result.profiles.loc[name])
        assert ys(dots) == drawn(100 * held.loc[name] / held.sum())
        upper = result.intervals.profiles_upper.loc[name]
        assert ys(bars) + bars.error_y.array == drawn(upper)


def test_contributions_are_drawn_at_their_times_within_their_intervals(result):
    tables = result.intervals.contributions_lower, result.intervals.contributions_upper, result.contributions
    for name in result.names:
        for trace, table in zip(traces(result.figures["contributions"], name=name), tables, strict=True):
            assert list(pd.to_datetime(trace.x)) == list(table.index)
            assert ys(trace) == drawn(table[name])


@pytest.mark.parametrize(("figure", "level"), [("diurnal_cycles", "hour"), ("weekly_cycles", "day_of_week")])
def test_cycles_have_each_sources_quartiles_and_mean(result, figure, level):
    groups = result.contributions["source_2"].groupby(getattr(result.contributions.index, level))
    expected = groups.quantile(0.25), groups.quantile(0.75), groups.median(), groups.mean()
    for trace, values in zip(traces(result.figures[figure], yaxis="y2"), expected, strict=True):
        assert ys(trace) == drawn(values)


def test_residuals_are_counted_by_species_and_averaged_by_sample(result):
    measured = windy(0, hours=168).dataset.concentrations
    scaled = (measured - result.contributions @ result.profiles) / result.uncertainties
    for bars, species in zip(result.figures["residuals"].data, scaled, strict=True):
        within = ys(bars)[np.abs(bars.x) < 1].sum()
        assert (ys(bars).sum(), within) == (168, (scaled[species].abs() < 1).sum())
    assert ys(result.figures["sample_residuals"].data[0]) == drawn((scaled**2).mean(axis=1))


def test_error_estimates_are_shares_of_the_species(result):
    means = result.contributions.mean()
    percent = 100 * means["source_2"] / (means @ result.profiles)["s0"]
    intervals = {
        "bootstrap": result.bootstrap.profiles,
        "DISP": result.disp.intervals.loc[4.0],
        "BS-DISP": result.bs_disp.intervals.loc[1.0],
    }
    for method, table in intervals.items():
        [bars] = traces(result.figures["error_estimates"], name=method, yaxis="y2")
        ends = table.loc[("source_2", "s0"), ["lower", "upper"]]
        assert np.array([bars.base[0], bars.base[0] + bars.y[0]]) == drawn(percent * ends)


def test_the_other_parts_draw_their_tables(result):
    figures, first = result.figures, result.names[0]
    assert ys(figures["scan"].data[0]) == drawn(result.scan.table["q_over_expected"])
    assert ys(figures["fpeak"].data[0]) == drawn(result.fpeak.summary["q_rise"])
    assert ys(traces(figures["g_space"], visible=True)[0]) == drawn(result.contributions.iloc[:, 1])
    assert sum(map(ys, figures["explained_variation"].data)) == drawn([100] * 15)
    assert ys(figures["expanded"].data[0]) == drawn(result.expanded.effects.loc["wind_direction", first])
    assert ys(figures["rolling_contributions"].data[2]) == drawn(result.rolling.contributions[first])
    marker = figures["rolling_profiles"].data[0]
    in_windows = result.rolling.profiles["value"].xs((first, marker.name), level=(1, 2))
    assert ys(marker) == drawn(in_windows / result.profiles.loc[first, marker.name])
    probability = result.interpretation.cbpf.loc[first, "probability"].dropna()
    smooth = np.array(figures["wind"].data[0].z, dtype=float)
    assert probability.min() <= np.nanmin(smooth) < 0.25 < np.nanmax(smooth) <= probability.max()


def test_samples_with_no_times_are_numbered_and_a_missing_figure_names_the_others():
    values = town(hours=40).dataset.concentrations.reset_index(drop=True)
    figures = analyse(Dataset(values), Options(sources=1, starts=1)).figures
    assert list(figures) == ALWAYS
    assert list(figures["contributions"].data[0].x) == list(range(1, 41))
    with pytest.raises(KeyError, match="no figure 'wind'; there are: profiles, contributions"):
        figures["wind"]


def test_no_line_joins_two_campaigns_and_the_gap_is_cut_out():
    winter, summer = (pd.date_range(day, periods=20, freq="h") for day in ("2025-01-01", "2025-07-01"))
    times = winter.append(summer)
    result = analyse(replace(town(hours=40).dataset, times=times), Options(sources=2, starts=1))
    figure = result.figures["contributions"]
    line = pd.Series(ys(figure.data[0]), pd.to_datetime(figure.data[0].x))
    assert line[times].to_numpy() == drawn(result.contributions.iloc[:, 0])
    assert list(np.flatnonzero(line.isna())) == [20, 21]
    assert len(figure.layout.xaxis.rangebreaks) == 1


def test_a_figure_keeps_its_changes_and_the_result_can_still_be_pickled(result):
    result.figures["scan"].update_layout(title="mine")
    assert pickle.loads(pickle.dumps(result)).figures["scan"].layout.title.text == "mine"
    assert "title" not in result.figures.as_data("scan")["layout"]

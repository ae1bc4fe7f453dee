"""Reports in a real browser, with the network off."""

from itertools import pairwise

import pandas as pd
import pytest

from aerosource import StaleResultsWarning, fit
from aerosource.api.setup.demo import INLAND
from aerosource.simulator.air import TIMEZONE
from aerosource.simulator.sources import SOURCES
from aerosource.station.readings.log import LogEntry
from aerosource_models.figures import charts
from support.accessibility import serious_findings
from support.log_entries import write_log

HOSTILE = '=</script><img src=x onerror="window.broken=1"><b>a,"b"'
FITTED = """[...document.querySelectorAll('.js-plotly-plot')].every((holder) =>
    holder._fullLayout.width == holder.parentElement.clientWidth || holder.parentElement.tabIndex == 0)"""


@pytest.fixture
def view(browser):
    context = browser.new_context(offline=True, viewport={"width": 1250, "height": 900})
    faults = []

    def open_page(path):
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith("http") and faults.append(request.url))
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-drawn=all]", timeout=120_000)
        return page

    yield open_page
    context.close()
    assert faults == []


def report_of(station, folder, scorecard=False):
    """The scorecard is slow, and the demo's report has one."""
    with station.open() as town:
        return town.report(folder / "r.html", scorecard=scorecard).path


def rows_of(page, title):
    """A section's table, by its first column."""
    header, *rows = page.locator(f"section:has(h3:has-text('{title}')) tr").evaluate_all(
        "(rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent))"
    )
    return {row[0]: dict(zip(header, row, strict=True)) for row in rows}


def test_the_demo_names_every_source_and_ends_with_a_whole_report(tutorial, view):
    folder, said = tutorial
    assert f"{folder.name}/report.html" in said["demo"]
    assert said["demo"].endswith(f"serve {folder.name}/network.toml\n")
    page = view(folder / "report.html")
    assert page.locator("h2").all_inner_texts() == ["The stations compared", "harbour", "valley"]
    harbour = page.locator("article").nth(1)
    assert harbour.locator(".figure .main-svg .cartesianlayer").count() == 13  # with BAMF+HS's
    legend = harbour.locator(".chart").first.locator(".key button").all_text_contents()
    assert set(legend) == {*SOURCES, "fireworks", "unexplained", "not_apportioned", "PM2.5"}
    compared = rows_of(page, "Categories by station")
    for station, article in (("harbour", harbour), ("valley", page.locator("article").last)):
        own = rows_of(article, "Sources against")["dust"]["Mean, µg/m³ (90% interval)"]
        assert compared[station]["dust"].split()[0] == own.split()[0]
    assert compared["valley"]["sea_salt"] == "–"
    grades = {
        name: row["Grade"] for name, row in rows_of(page.locator("article").last, "The evidence").items()
    }
    assert {name for name, grade in grades.items() if grade != "poor"} == set(INLAND)
    assert "KNN" in harbour.inner_text()


def test_the_stack_draws_the_exported_values_and_the_charts_zoom_together(finished, tmp_path, view):
    page = view(report_of(finished, tmp_path))
    drawn = page.evaluate("document.querySelector('.figure').data.find((trace) => trace.name == 'dust').y")
    assert drawn == pytest.approx(finished.export().query("source == 'dust'").value.tolist(), rel=1e-3)

    charts = "[...document.querySelectorAll('.figure:is([aria-label^=Sources], [aria-label^=Each])')]"
    ranges = f"{charts}.map((each) => String(each.layout.xaxis.range))"
    assert page.evaluate(f"{charts}.length") == 2
    before, box = page.evaluate(ranges), page.locator(".figure").first.bounding_box()
    page.mouse.move(400, box["y"] + 200)
    page.mouse.down()
    page.mouse.move(600, box["y"] + 200, steps=5)
    page.mouse.up()
    page.wait_for_function(f"(old) => {ranges}[0] != old && new Set({ranges}).size == 1", arg=before[0])


def boxes(locator):
    return locator.evaluate_all("(all) => all.map((each) => each.getBoundingClientRect().toJSON())")


def test_the_report_reads_well_on_a_desktop_and_on_a_phone(finished, tmp_path, view):
    page = view(report_of(finished, tmp_path))
    episode = page.locator("section:has(h3:text('Episodes')) details").first
    episode.locator("summary").click()
    episode.locator(".heatmaplayer image").first.wait_for()
    stack = page.locator(".chart").first
    profiles, cycles = (
        page.locator(f".figure[aria-label^={title}]").first for title in ("Profiles", "Diurnal")
    )
    for width, columns in ((1280, 4), (390, 2)):
        page.set_viewport_size({"width": width, "height": 844})
        page.wait_for_function(FITTED)
        assert page.evaluate("document.documentElement.scrollWidth") == width

        stack.locator(".figure").hover()
        [whole], [plot] = boxes(stack), boxes(stack.locator(".nsewdrag"))
        assert plot["height"] > 0.6 * whole["height"]
        assert plot["width"] > 0.75 * width
        [key], [tools] = boxes(stack.locator(".key")), boxes(stack.locator(".tools, .modebar"))
        assert key["top"] >= plot["bottom"]
        assert tools["left"] >= key["right"] or tools["top"] >= key["bottom"]

        names, panels = (
            profiles.evaluate("(holder) => holder.data[0].x"),
            boxes(profiles.locator(".annotation")),
        )
        ticks = profiles.locator(".xaxislayer-above:has(text)").all()
        assert len(ticks) == len(panels) > 1
        for axis, below in zip(ticks, [*panels[1:], {"top": boxes(profiles)[0]["bottom"]}], strict=True):
            assert axis.locator("text").all_text_contents() == names
            labels = boxes(axis.locator("text"))
            assert min(right["left"] - left["left"] for left, right in pairwise(labels)) >= 9
            assert max(label["bottom"] for label in labels) <= below["top"]

        assert len({round(box["left"]) for box in boxes(cycles.locator(".nsewdrag"))}) == columns
        course, rose = boxes(episode.locator(".chart"))
        assert (rose["top"] >= course["bottom"]) == (width == 390)
        assert serious_findings(page) == []


def test_evidence_and_episodes_have_their_pages_on_which_a_hostile_name_stays_text(running, view):
    with running.open() as town:
        town.libraries.rename("dust", HOSTILE)
    running.configure("window_days", "limits = { dust = 3 }\nwindow_days")
    running.run()
    assert f"'{HOSTILE}" in set(running.export().source)
    assert HOSTILE in set(running.status().contributions.source)
    page = view(report_of(running, running.folder))
    evidence = page.locator("details", has_text=f"All the evidence for {HOSTILE}")
    evidence.locator("summary").click()
    evidence.locator(".heatmaplayer image").first.wait_for()
    with running.open() as town:
        shown = town.libraries.show()
    grades = {name: row["Grade"] for name, row in rows_of(page, "The evidence").items()}
    assert grades == dict(zip(shown.sources.source, shown.sources.grade, strict=True))
    notes = page.locator("section:has(h3:text('Notes on the fit')) li").all_inner_texts()
    assert notes == ["fitted to 18 Oct 2025, 02:00 CEST – 28 Oct 2025, 01:00 CET", *shown.notes[1:]]
    assert HOSTILE in page.locator("td").all_inner_texts()
    assert any("<b>a," in text for text in page.locator(".key button").all_text_contents())

    episodes = running.export("episodes")
    pages = page.locator("section:has(h3:text('Episodes')) details")
    assert pages.count() == len(episodes)
    newest = pages.filter(has_text=HOSTILE).first
    newest.locator("summary").click()
    newest.locator(".heatmaplayer image").first.wait_for()
    course = newest.locator(".figure").first.evaluate("(holder) => holder.data.at(-1).y")
    peak = episodes.query("severity == 'alert'").dropna(subset="limit").peak.iloc[-1]
    assert any(each == pytest.approx(peak, rel=1e-3) for each in course)
    assert page.evaluate("window.broken") is None


def test_a_station_without_results_says_why(station, view):
    station.deliver(1)
    station.run()
    assert "4 more days" in view(report_of(station, station.folder, scorecard=True)).inner_text("article")


def test_the_report_of_a_fit(finished, tmp_path, view):
    fit(finished.path("acsm_org.csv"), finished.path("acsm_err.csv"), sources=3, out=tmp_path)
    page = view(tmp_path / "report.html")
    assert page.locator(".figure").first.locator(".barlayer .point").count() == 3 * 18
    assert "Q robust" in page.inner_text("dl")
    page.set_viewport_size({"width": 390, "height": 844})
    page.wait_for_function(FITTED)
    assert serious_findings(page) == []


def test_the_report_sets_the_bayesian_refit_beside_the_rolling_one(bayesian, tmp_path, view):
    section = view(report_of(bayesian, tmp_path)).locator(
        "section", has_text="BAMF+HS beside the rolling PMF"
    )
    dust = bayesian.export("contributions", model="bamf-hs").query("source == 'dust'").value
    cells = section.locator("tr", has_text="dust").locator("td").all_inner_texts()
    assert (cells[1], cells[3]) == ("96", f"{dust.mean():.2f}")
    assert "proposes the library bamf-hs-2025-10-30" in section.inner_text()


def test_a_period_limits_the_report_which_shows_its_days_over_the_limit_and_its_log(running, view):
    start = int(pd.Timestamp("2025-10-22", tz=TIMEZONE).timestamp())
    write_log(
        running,
        LogEntry(1, "invalidate", "A. B.", HOSTILE, "xact", start, start + 3600),
        LogEntry(2, "invalidate", "A. B.", "too early", "xact", start - 86400 * 3, start - 86400 * 2),
        apply=False,
    )
    period = {"start": "2025-10-21", "end": "2025-10-27"}
    mass = running.export("readings", **period).query("species == 'PM2.5'").set_index("time").value
    mass = mass.groupby(mass.index.tz_convert(TIMEZONE).strftime("%Y-%m-%d")).mean()
    limit = round(mass.sort_values()[2:4].mean(), 1)
    with running.open() as town, pytest.warns(StaleResultsWarning, match="is pending"):
        report = town.report(running.folder / "r.html", scorecard=False, limit=limit, **period)
    assert "from 2025-10-21 00:00 up to 2025-10-28 00:00 (Europe/Amsterdam)" in report.period
    page = view(report.path)
    assert len(page.evaluate("document.querySelector('.figure').data[0].y")) == 7 * 24 + 1
    assert list(rows_of(page, "Daily means")) == mass.index.tolist()
    assert rows_of(page, "Instruments")["site"]["Readings"] == "169"

    over = mass[mass > limit]
    days = {day: float(row["PM2.5"]) for day, row in rows_of(page, "Each day over").items()}
    assert (len(days), days) == (4, pytest.approx(over.to_dict(), abs=0.05))
    nitrate = running.export("contributions", **period).query("source == 'nitrate'").set_index("time").value
    polluted = nitrate.index.tz_convert(TIMEZONE).strftime("%Y-%m-%d").isin(over.index)
    shown = rows_of(page, "Days over")["nitrate"]
    for column, hours in (("On those days", polluted), ("On other days", ~polluted)):
        assert float(shown[column].split()[0]) == pytest.approx(nitrate[hours].mean(), abs=0.05)

    assert [(row["Reason"], row["State"]) for row in rows_of(page, "Station log").values()] == [
        (HOSTILE, "pending")
    ]
    assert "entry 1 (xact: invalidate) is pending" in page.inner_text(".caution")


def test_a_long_report_shows_days_until_it_is_zoomed(finished, tmp_path, view, monkeypatch):
    monkeypatch.setattr(charts, "HOURS_DRAWN", 100)
    page = view(report_of(finished, tmp_path))
    dust = "document.querySelector('.figure').data.find((t) => t.name == 'dust')"
    daily = finished.export("contributions", mean="day").query("source == 'dust'").value
    assert page.evaluate(f"{dust}.y")[:-1] == pytest.approx(daily.tolist()[:-1], rel=1e-3)
    page.evaluate(
        "Plotly.relayout(document.querySelector('.figure'), {'xaxis.range': ['2025-10-21', '2025-10-23']})"
    )
    page.wait_for_function(f"{dust}.x.includes('2025-10-22 03:30')")
    hourly = finished.export().query("source == 'dust'").set_index("time").value
    drawn = page.evaluate(f"{dust}.y[{dust}.x.indexOf('2025-10-22 03:30')]")
    assert drawn == pytest.approx(hourly["2025-10-22T01:00Z"], rel=1e-3)
    page.locator(".figure").first.dblclick()
    page.wait_for_function(f"{dust}.y.length == {len(daily)}")

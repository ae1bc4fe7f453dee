"""Each page in Chromium, on a real station, at a desktop's width and a phone's."""

import re
import sqlite3
from contextlib import ExitStack, closing
from shutil import copytree

import pandas as pd
import pytest
from playwright.sync_api import expect

from aerosource.console.accounts import add_account
from support.commands import says
from support.console import DESKTOP, PHONE, Served, Visit, client_with_token, fill, finished_job, hold_jobs
from support.processes import wait_for
from support.servers.process import HOST, free_port
from support.servers.receivers import Webhook, route
from support.winter import VISIT, WinterStation, clock_set_to

HOSTILE = '</script><img src=x onerror="window.broken=1">'
HOME = "/stations/taichung"
expect.set_options(timeout=120_000)
pytestmark = pytest.mark.filterwarnings("ignore::aerosource.StaleResultsWarning")
on_both = pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["desktop", "phone"])


@pytest.fixture(autouse=True)
def winter_clock():
    with clock_set_to(VISIT):
        yield


@pytest.fixture
def visiting(browser):
    """Serves a station and opens its link. The browser's console must have no error at the end."""
    with ExitStack() as stack:
        visits = []

        def visit(station, device, *options):
            served = stack.enter_context(Served(station.config, *options))
            visits.append(stack.enter_context(closing(Visit(browser, served.url, device))))
            visits[-1].open(served.link)
            return served, visits[-1]

        yield visit
        for each in visits:
            assert (each.faults, each.page.evaluate("window.broken")) == ([], None)


def point_at(page, figure, time):
    """Where on the screen a time of a figure is."""
    figure.scroll_into_view_if_needed()
    box = figure.bounding_box()
    along = figure.evaluate(
        "(at, time) => at._fullLayout.xaxis.d2p(time) + at._fullLayout.xaxis._offset", time
    )
    return box["x"] + along, box["y"] + box["height"] / 2


def drag(page, figure, *times):
    start, end = (point_at(page, figure, time) for time in times)
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=5)
    page.mouse.up()


def days_ago(days, time=""):
    return f"{VISIT - pd.Timedelta(days=days):%Y-%m-%d} {time}".strip()


@on_both
def test_the_network_and_a_station_follow_the_hours_and_an_alert_opens_from_its_message(
    winter, visiting, device
):
    port = free_port()
    with closing(Webhook()) as hook:
        console = f'\n[console]\nurl = "http://{HOST}:{port}"\n'
        winter.config.write_text(winter.config.read_text() + route("duty", hook.url) + console)
        served, visit = visiting(winter, device, "--run", "--port", port)
        page, summary = visit.page, served.api.get(HOME).json()
        assert "token" not in page.url
        card = page.locator(".station").inner_text()
        assert f"{pd.Timestamp(summary['newest_hour']).tz_convert('Asia/Taipei'):%H:%M} CST" in card
        assert all(
            text in card for text in ("ocec at taichung: silent", "A new source is offered", "a draft")
        )
        assert visit.blemishes() == []

        visit.follow(page.get_by_role("link", name="taichung", exact=True))
        hours = "document.querySelector('.figure').data?.[0].x.length ?? 0"
        before = page.evaluate(hours)
        winter.deliver()
        wait_for(lambda: page.evaluate(hours) > before, "the new hours")
        [message] = wait_for(lambda: [each for each in hook.messages if "Pb" in each["title"]], "the alert")

    visit.open(re.search(r"http://\S+", message["message"])[0])
    assert "Pb at taichung" in page.inner_text("#alert h2")
    assert visit.blemishes() == []
    fill(page.locator("#response"), note=HOSTILE, author="Mei")
    visit.follow(visit.button("Acknowledge"))
    assert HOSTILE in page.inner_text("#response")
    fill(page.locator("#response"), note="a lead seal fell into the inlet")
    visit.follow(visit.button("Mark false"))
    assert "Marked false" in page.inner_text("#alert")
    responses = served.api.get(page.url.replace("/alerts", "/api/alerts")).json()["responses"]
    assert [(each["author"], each["response"]) for each in responses] == [
        ("Mei", "acknowledged"),
        ("Mei", "false"),
    ]

    visit.decide(visit.button("Set a silence"), "Set the silence", instrument="xact", reason=HOSTILE)
    visit.follow(page.get_by_role("navigation", name="Station").get_by_role("link", name="Alerts"))
    assert "a lead seal fell" in page.inner_text("#alerts")
    assert f"set by Mei: {HOSTILE}" in page.inner_text("#silences")
    assert visit.blemishes() == []
    visit.follow(visit.button("End it"))
    assert served.api.get("/silences").json() == []


@on_both
def test_a_period_is_shown_an_hour_explained_and_what_is_shown_downloaded(winter, visiting, device):
    _, visit = visiting(winter, device)
    page, period = visit.open(HOME), {"start": days_ago(20), "end": days_ago(17)}
    fill(page.locator(".period"), from_=period["start"], to=period["end"])
    visit.follow(visit.button("Show"))
    exported, figure = winter.export(**period), page.locator(".figure").first
    drawn = figure.evaluate("(at) => at.data.find((trace) => trace.name == 'nitrate').y")
    nitrate = exported.query("source == 'nitrate'").set_index("time").value
    assert pd.Series(drawn, dtype=float).tolist() == pytest.approx(nitrate.tolist(), rel=1e-3, nan_ok=True)
    assert visit.blemishes() == []

    def downloaded():
        with page.expect_download() as download:
            page.get_by_role("link", name="CSV").click()
        return download.value.path()

    assert downloaded().read_bytes() == (winter.folder / "exported.out").read_bytes()

    hour = days_ago(19, "14:30")
    (page.touchscreen.tap if device is PHONE else page.mouse.click)(*point_at(page, figure, hour))
    panel = page.locator("#hour-panel")
    expect(panel.locator("h2")).to_contain_text("14:00 CST")
    assert re.search(r"PM25 [\d.]+ µg/m³", panel.inner_text())
    value = nitrate[pd.Timestamp(hour, tz="Asia/Taipei").floor("h")]
    shown = panel.locator("li", has_text="nitrate").first.locator("b").inner_text()
    assert float(shown.rstrip("*")) == pytest.approx(value, abs=0.05)
    panel.get_by_text("Readings", exact=True).first.click()
    assert "EPB.csv" in panel.inner_text()
    assert visit.blemishes() == []
    panel.get_by_role("link", name="Later").click()
    expect(panel.locator("h2")).to_contain_text("15:00 CST")
    visit.button("Close").click()

    drag(page, figure, days_ago(19, "00:30"), days_ago(19, "23:30"))
    expect(page.get_by_role("link", name="CSV")).to_have_attribute("href", re.compile("T00%3A00"))
    assert pd.read_csv(downloaded()).time.nunique() == 24


@on_both
def test_sources_are_read_edited_previewed_accepted_and_rolled_back(winter, visiting, device):
    served, visit = visiting(winter, device)
    page, button = visit.open(f"{HOME}/sources"), visit.button

    def sources(version=""):
        return {
            each["source"] for each in served.api.get(f"{HOME}/library?version={version}").json()["sources"]
        }

    def edit(name, /, **fields):
        button(name).click()
        fill(dialog := page.locator("dialog[open]"), **fields)
        count = served.api.get("/pulse").json()["jobs"]
        button("Preview", dialog).click()
        expect(page.locator("#said")).to_contain_text(f"Done: {name.lower()[:4]}")
        assert len(served.api.get("/pulse").json()["jobs"]) == len(count) + 1
        visit.drawn()

    page.get_by_text("All the evidence for dust").click()
    page.locator("details[open] .heatmaplayer image").first.wait_for()
    visit.decide(button("Rename"), "Rename", old="dust", new=HOSTILE, reason=HOSTILE)
    assert HOSTILE in page.inner_text("#library")
    first, published = sources(), winter.export()

    edit("Merge", sources=["industry", "industry_zinc_lead"], name="works", reason="one plume")
    edit("Weight", species="Hg", weight="off")
    edit("Split", source="traffic", by="Cu, Ba", names="exhaust, brakes")
    proposed = first - {"industry", "industry_zinc_lead", "traffic"} | {"works", "exhaust", "brakes"}
    assert (sources(), sources("proposed")) == (first, proposed)
    pd.testing.assert_frame_equal(winter.export(), published)
    assert all(text in page.inner_text("#proposal") for text in ("works", "Hg", "brakes", "Q/Qexp"))
    assert page.locator("#proposal .main-svg").count()
    hidden = "(table) => table.scrollWidth - table.clientWidth"
    for card in ("#library", "#proposal", "#evidence"):
        assert page.locator(f"{card} .table").first.evaluate(hidden) == 0, card
    assert visit.blemishes() == []

    button("Accept", page.locator("#proposal")).click()
    assert visit.blemishes() == []
    visit.follow(button("Accept", page.locator("dialog[open]")))
    assert sources() == proposed
    assert "not yet up to date" in page.inner_text("#notices")
    visit.decide(button("Roll back"), "Roll back", reason="too hasty")
    assert sources() == first
    assert "too hasty" in page.inner_text("#history")
    visit.decide(button("Dismiss", page.locator("#proposal")), "Dismiss")
    assert page.locator("#proposal").count() == 0

    visit.decide(button("Dismiss", page.locator(".candidate")), "Dismiss")
    assert page.locator(".candidate").count() == 0
    visit.decide(button("Roll back"), "Roll back")
    visit.decide(button("Add it"), "Add and accept", name="smelter")
    assert sources() == first | {"smelter"}


@on_both
def test_a_range_is_selected_previewed_through_a_reload_and_corrected(winter, visiting, device):
    held = hold_jobs(winter.config)
    served, visit = visiting(winter, device)
    page = visit.open(f"{HOME}/data?days=92")
    assert all(text in page.inner_text("#readings") for text in ("Coverage", "Below limit", ".csv, line"))
    assert visit.blemishes() == []
    visit.open(f"{HOME}/data?from={days_ago(9)}&to={days_ago(8)}")
    with page.expect_navigation():
        fill(page.locator(".period"), instrument="ions")
    drag(visit.drawn(), page.locator(".figure").first, days_ago(9, "06:00"), days_ago(9, "18:00"))
    form, before = page.locator("#correction"), winter.export()
    assert form.locator("[name=from]").input_value() == days_ago(9, "06:00").replace(" ", "T")
    action = {"action": "invalidate"} if device is PHONE else {"action": "rescale", "factor": "2"}
    fill(form, species="", reason=HOSTILE, **action)
    visit.follow(visit.button("Preview"))
    page.reload()
    expect(page.locator("#progress progress")).to_be_visible()
    held.unlink()
    expect(page.locator("#plan")).to_contain_text("nitrate")
    assert HOSTILE in visit.drawn().inner_text("#pending")
    assert visit.blemishes() == []
    pd.testing.assert_frame_equal(winter.export(), before)

    visit.button("Apply the corrections").click()
    expect(page.locator("#said")).to_contain_text("Done: applying")
    [entry] = served.api.get(f"{HOME}/log").json()
    hours = (pd.Timestamp(entry["end"]) - pd.Timestamp(entry["start"])) / pd.Timedelta("1h")
    assert (entry["state"], entry["kind"], entry["instrument"], hours) == (
        "applied",
        action["action"],
        "ions",
        12,
    )
    assert not winter.export().equals(before)


def test_two_people_log_in_and_the_second_to_decide_is_told_of_the_first(winter, visiting, browser):
    for name in ("Ana", "Bo"):
        add_account(winter.config.with_suffix(".accounts.toml"), name, "analyst", "a long password")
    served, _ = visiting(winter, DESKTOP)
    ana, bo = (Visit(browser, served.url, device) for device in (DESKTOP, PHONE))
    for name, visit in {"Ana": ana, "Bo": bo}.items():
        fill(visit.open(f"{HOME}/sources"), name=name, password="a long password")
        assert [each for each in visit.blemishes() if "401" not in each] == []
        visit.follow(visit.button("Log in"))
    ana.decide(ana.button("Rename"), "Rename", old="dust", new="soil")
    bo.button("Accept this library").click()
    bo.button("Accept", bo.page.locator("dialog[open]")).click()
    expect(bo.page.locator("dialog[open] .error")).to_contain_text("Ana")
    bo.follow(bo.button("Reload the page"))
    assert "soil" in bo.page.inner_text("#library")
    assert [each["author"] for each in served.api.get(f"{HOME}/library/history").json()] == ["Ana"]
    bo.follow(bo.button("Log out"))
    assert bo.page.inner_text("h1") == "Log in"
    ana.close()
    bo.close()


def test_the_console_the_command_and_the_api_leave_the_same_record(winter, visiting, tmp_path):
    by_command, by_api = (WinterStation(copytree(winter.folder, tmp_path / name)) for name in ("cli", "api"))
    served, visit = visiting(winter, DESKTOP)
    alert = served.api.get("/alerts").json()[0]["id"]
    span, signed = (
        {"from": days_ago(9, "06:00"), "to": days_ago(9, "18:00")},
        {"author": "Mei", "reason": "why"},
    )

    page = visit.open(f"{HOME}/sources")
    visit.decide(visit.button("Merge"), "Preview", sources=["industry", "heavy_oil"], name="port", **signed)
    visit.decide(visit.button("Accept", page.locator("#proposal")), "Accept", **signed)
    fill(visit.open(f"/alerts/{alert}").locator("#response"), note="seen")
    visit.follow(visit.button("Acknowledge"))
    times = {key: value.replace(" ", "T") for key, value in span.items()}
    fill(visit.open(f"{HOME}/data?instrument=xact&species=Fe").locator("#correction"), **times, **signed)
    visit.follow(visit.button("Preview"))

    flags = "--author", "Mei", "--reason", "why"
    says(by_command, "library merge", "industry", "heavy_oil", "--name", "port", *flags)
    says(by_command, "library accept", "proposed", *flags)
    says(by_command, "alerts acknowledge", alert, "--note", "seen", "--author", "Mei")
    says(
        by_command,
        "log invalidate",
        "xact",
        "--from",
        span["from"],
        "--to",
        span["to"],
        "--species",
        "Fe",
        *flags,
    )

    with client_with_token(by_api.config) as client:
        merge = {"sources": ["industry", "heavy_oil"], "name": "port"}
        finished_job(client, client.post(f"/api{HOME}/library/merge", json=merge | signed))
        client.post(f"/api{HOME}/library/accept", json={"what": "proposed"} | signed)
        client.post(f"/api/alerts/{alert}/acknowledge", json={"note": "seen", "author": "Mei"})
        client.post(
            f"/api{HOME}/log/invalidate", json={"instrument": "xact", "species": ["Fe"]} | span | signed
        )

    def record(station):
        with closing(sqlite3.connect(station.folder / "network.db")) as store:
            tables = ("libraries", "decisions", "responses", "log")
            return [pd.read_sql(f"SELECT * FROM {name}", store).drop(columns="committed") for name in tables]

    for tables in zip(*map(record, (winter, by_command, by_api)), strict=True):
        assert len(tables[0])
        pd.testing.assert_frame_equal(tables[0], tables[1])
        pd.testing.assert_frame_equal(tables[0], tables[2])


@on_both
def test_each_question_is_answered_as_the_api_answers_it(winter, visiting, device):
    served, visit = visiting(winter, device)
    page = visit.page
    visit.open(HOME)
    visit.follow(page.get_by_role("link", name="Answers"))
    assert served.api.get(f"{HOME}/answers/summary").json()["sentences"][1] in page.inner_text("#answer")
    with page.expect_download() as download:
        page.get_by_role("link", name="as PDF").click()
    assert download.value.path().read_bytes().startswith(b"%PDF")

    for label, fields, words in (
        ("A bad day", {"date": "2020-12-13"}, "On 13 December 2020, PM25 averaged 45 µg/m³"),
        ("Where from", {"of": "Zn"}, "Zn"),
        ("Local or regional", {}, "name it with 'background'"),
        ("Trends", {}, "A trend needs"),
        ("What if", {"source": "nitrate", "percent": "50"}, "With 50% less nitrate"),
        ("Health", {}, "Arsenic averaged"),
    ):
        visit.follow(page.get_by_role("link", name=label))
        if fields:
            fill(page.locator("form.period"), **fields)
            visit.follow(page.locator("form.period button"))
        assert words in page.inner_text("#answer .part > p")
        if fields or label == "Health":
            assert visit.blemishes() == []
    for question, parameter in (("scenario?cuts=traffic", "cuts"), ("day", "date"), ("toxics?of=Zn", "of")):
        refused = served.api.get(f"{HOME}/answers/{question}")
        assert (refused.status_code, refused.json()["parameter"]) == (400, parameter)

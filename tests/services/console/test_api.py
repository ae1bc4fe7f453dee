"""The JSON API: its answers, its refusals, and the record that it leaves."""

import io
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import pytest

from aerosource import Network, RunError
from aerosource.api.station import Station
from aerosource.console.routes import results
from support.console import Served, client_with_token, finished_job
from support.processes import wait_for
from support.runs import assert_same_results
from support.stations import SimulatedStation

TOWN = "/api/stations/town"
PERIOD = {"from": "2025-10-21", "to": "2025-10-27"}
ODD = "", " ", "0", "-1", "1e999", "NaN", "x" * 300, "\x00", "\ud800", "</script>", "%", "../..", "٣"
ODD += "0001-01-01", "9999-12-31T23:59", "1970", "2999", "2025-02-30", "2025-10-26T02:30", "9" * 40


@pytest.fixture(scope="module")
def client(finished):
    with client_with_token(finished.config) as client:
        yield client


@pytest.mark.parametrize("mean", ["", "day"])
def test_contributions_are_the_rows_of_the_export(client, finished, mean):
    exported = finished.export(start=PERIOD["from"], end=PERIOD["to"], mean=mean or None)
    rows = client.get(f"{TOWN}/contributions", params=PERIOD | {"mean": mean}).json()
    written = (finished.folder / "exported.out").read_bytes()
    assert rows[0]["time"] == "2025-10-20T22:00:00Z"
    times = ["time", "end"] if mean else ["time"]
    table = pd.read_csv(io.StringIO(pd.DataFrame(rows).to_csv(index=False)), parse_dates=times)
    pd.testing.assert_frame_equal(table, exported, rtol=1e-5, check_dtype=False)
    file = client.get(f"{TOWN}/contributions", params=PERIOD | {"mean": mean, "format": "csv"})
    assert file.content == written


def test_every_route_that_reads_answers_and_is_described(client):
    document = client.get("/api/openapi.json").json()
    needs = {f"{TOWN}/hour": {"time": "2025-10-25T12:00"}}
    paths = [path.replace("{station}", "town") for path, each in document["paths"].items() if "get" in each]
    for path in (each for each in paths if "{" not in each and not each.endswith("preview")):
        response = client.get(path, params=needs.get(path))
        assert response.status_code == 200, (path, response.text)
        if path.endswith("brief"):
            assert response.content.startswith(b"%PDF")
        else:
            json.loads(response.text, parse_constant=pytest.fail)
    page = client.get("/api").text
    assert all(path in page for path in document["paths"])


@pytest.mark.parametrize(
    ("path", "status", "parameter"),
    [
        (f"{TOWN}/contributions?from=yesterday", 400, "from"),
        (f"{TOWN}/contributions?from=2025-11&to=2025-10", 400, "to"),
        (f"{TOWN}/contributions?mean=week", 400, "mean"),
        (f"{TOWN}/contributions?start=2025-10-21", 400, "start"),
        (f"{TOWN}/readings?mean=day", 400, "mean"),
        (f"{TOWN}/hour", 400, "time"),
        (f"{TOWN}/data?instrument=xcat", 400, "instrument"),
        ("/api/stations/twon/contributions", 404, "station"),
        ("/api/jobs/1", 404, "job"),
    ],
)
def test_a_bad_parameter_is_named(client, path, status, parameter):
    response = client.get(path)
    assert (response.status_code, response.json()["parameter"]) == (status, parameter)
    assert response.json()["detail"].startswith(f"{parameter}: ")


def test_an_answer_is_bounded_by_the_days_that_the_record_has(client, monkeypatch):
    monkeypatch.setitem(results.MOST_DAYS, "contributions", 5)
    assert "at most 5 days" in client.get(f"{TOWN}/contributions").json()["detail"]
    for asked in ("from=2025-10-28&to=2999", "mean=day"):
        assert client.get(f"{TOWN}/contributions?{asked}").status_code == 200


def test_no_odd_value_in_a_query_is_an_internal_fault(client):
    short = {"from": "2025-10-21", "to": "2025-10-21"}
    asked = {
        f"{TOWN}/contributions": short | {"mean": "", "as_of": "", "first": ""},
        f"{TOWN}/readings": short,
        f"{TOWN}/hour": {"time": "2025-10-21T12:00", "source": "", "revision": ""},
        f"{TOWN}/library/preview": {"version": ""},
        "/stations/town": short | {"days": ""},
        "/stations/town/hour": {"time": ""},
        "/stations/town/data": short | {"species": ""},
        "/alerts": short | {"station": "", "page": ""},
    }
    for odd in (quote(each, safe="", errors="surrogatepass") for each in ODD):
        urls = [f"/api/stations/{odd}", f"/api/alerts/{odd}", f"/alerts/{odd}", f"/static/{odd}"]
        for path, good in asked.items():
            urls += ["?".join([path, "&".join(map("=".join, (good | {key: odd}).items()))]) for key in good]
        assert [url for url in urls if client.get(url).status_code >= 500] == []


def test_no_odd_value_in_a_body_is_an_internal_fault(running):
    entry = {"instrument": "xact", "from": "2025-10-21", "to": "2025-10-22", "reason": "odd"}
    asked = {
        "log/rescale": entry | {"factor": 2, "species": ["Fe"], "author": "a", "seen": 10**6},
        "log/undo": {"number": 99, "reason": "odd"},
        "silence": {"duration": "1h", "from": "2025-10-21", "instrument": "xact", "reason": ""},
        "unsilence": {"id": "1"},
        "reprocess/apply": {"job": "1"},
        "library/merge": {"sources": ["dust", "x"], "name": "x", "reason": "", "seen": "0"},
        "library/split": {"source": "x", "by": ["x"], "names": ["x", "x"]},
        "library/add": {"archetype": "x", "name": "x"},
        "library/weight": {"species": "x", "weight": "off"},
        "library/pull": {"source": "dust", "species": "x", "to": "up"},
        "library/accept": {"what": "x", "from": "2025-10", "months": "1"},
        "library/rename": {"old": "x", "new": "x"},
    }
    json_type = {"Content-Type": "application/json"}
    with client_with_token(running.config) as client:
        for path, good in asked.items():
            odd = [*ODD[2:], None, True, [], [[]], {}, 10**30, float("nan"), -1]
            bodies = [json.dumps(good | {key: each}) for key in good for each in odd]
            for body in [*bodies, "", "[]", "{", "null", "[" * 20_000, '{"\\ud800": 1}']:
                response = client.post(f"{TOWN}/{path}", content=body, headers=json_type)
                assert response.status_code < 500, (path, body[:200])


def test_a_station_may_have_any_name(running):
    name = 'Zürich </script>/"Nord" 50% ?#'
    running.configure("stations.town", f"stations.{json.dumps(name, ensure_ascii=False)}")
    with running.network() as network:
        network.rename_station("town", name)
    with client_with_token(running.config) as client:
        home = f"/stations/{quote(name, safe='')}"
        assert f'href="{home}"' in client.get("/").text
        for page in (home, f"{home}/sources", f"{home}/data"):
            response = client.get(page)
            assert (response.status_code, "Zürich </script>" in response.text) == (200, False)
        file = client.get(f"/api{home}/contributions?format=xlsx&mean=day")
        assert (
            file.headers["content-disposition"]
            == 'attachment; filename="Z_rich_script_Nord_50_-contributions.xlsx"'
        )


def test_of_two_who_decide_at_once_one_is_told_of_the_other(running):
    with client_with_token(running.config) as client, ThreadPoolExecutor(2) as pool:
        seen = client.get(f"{TOWN}/library").json()["stamp"]

        def rename(author):
            body = {"old": "dust" if author == "Ana" else "traffic", "new": author, "author": author}
            return client.post(f"{TOWN}/library/rename", json=body | {"seen": seen})

        won, lost = sorted(pool.map(rename, ["Ana", "Bo"]), key=lambda each: each.status_code)
        [decision] = client.get(f"{TOWN}/library/history").json()
    assert (won.status_code, lost.status_code) == (200, 409)
    assert decision["author"] in lost.json()["detail"]


def test_one_job_at_a_time_shows_its_progress_and_a_failure_is_kept(running, monkeypatch):
    go_on = threading.Event()

    def revise(self, on_progress):
        on_progress("issuing, days", 3, 9)
        go_on.wait(60)
        raise OSError("a secret path")

    monkeypatch.setattr(Station, "revise", revise)
    with client_with_token(running.config) as client:
        job = client.post(f"{TOWN}/revise", json={"author": "Ana"}).json()
        assert "Ana is at work" in client.post(f"{TOWN}/reprocess", json={}).json()["detail"]
        [shown] = client.get("/api/pulse?station=town").json()["jobs"]
        assert (shown["state"], shown["done"], shown["total"]) == ("running", 3, 9)
        go_on.set()
        assert client.get(f"/api/jobs/{job['id']}?wait=20").json()["state"] == "failed"
        page = client.get("/stations/town/data").text
        assert ("up to date failed: an internal fault" in page, "a secret path" in page) == (True, False)


@pytest.mark.filterwarnings("ignore::aerosource.StaleResultsWarning")
def test_a_preview_is_not_applied_once_the_log_has_changed(running):
    entry = {"instrument": "xact", "from": "2025-10-30T12:00", "to": "2025-10-30T15:00", "reason": "tape"}
    with client_with_token(running.config) as client:
        client.post(f"{TOWN}/log/invalidate", json=entry)
        assert "is pending" in client.get(f"{TOWN}/contributions").headers["aerosource-warnings"]
        job = finished_job(client, client.post(f"{TOWN}/reprocess", json={}))
        assert job["result"]["plan"]["corrected_hours"] == 3
        client.post(f"{TOWN}/log/rescale", json=entry | {"instrument": "marga", "factor": 2})
        assert client.post(f"{TOWN}/reprocess/apply", json={"job": job["id"]}).status_code == 409
        assert [each["state"] for each in client.get(f"{TOWN}/log").json()] == ["pending"] * 2


def test_killing_the_console_while_it_applies_a_correction_loses_nothing(running, tmp_path_factory):
    entry = {"instrument": "marga", "from": "2025-10-19", "to": "2025-10-29", "factor": 1.3, "reason": "flow"}
    with Served(running.config) as served:
        api = served.api
        api.post("/stations/town/log/rescale", json=entry).raise_for_status()
        undisturbed = SimulatedStation(tmp_path_factory.mktemp("undisturbed"))
        undisturbed.deliver()
        with running.network() as network:
            network.backup(undisturbed.folder / "network.db")
        preview = finished_job(api, api.post("/stations/town/reprocess", json={}), "")
        job = api.post("/stations/town/reprocess/apply", json={"job": preview["id"]}).json()
        assert job["state"] == "running"
    with client_with_token(running.config) as client:
        assert client.get(f"/api/jobs/{job['id']}").status_code == 404
        assert client.get(TOWN).json()["work_due"]
        assert "Bring them up to date" in client.get("/stations/town").text
        finished_job(client, client.post(f"{TOWN}/revise", json={}))
        assert not client.get(TOWN).json()["work_due"]
    with undisturbed.open() as town:
        town.reprocess().apply()
    assert_same_results(running, undisturbed)


def test_a_run_ends_with_its_console_and_its_errors_are_shown(station):
    with Served(station.config, "--run") as served:
        page = served.link.replace("/?", "/stations/town?")
        wait_for(lambda: "no file matches" in served.api.get(page).text, "the run's error")
        assert "No readings have arrived yet" in served.api.get(page).text
        station.deliver(1)
        wait_for(lambda: "4 more days" in served.api.get(page).text, "the commissioning")
        for other in ("/", "/alerts", "/stations/town/sources", "/stations/town/data"):
            assert served.api.get(served.url + other).status_code == 200
        children = Path(f"/proc/{served.process.pid}/task/{served.process.pid}/children").read_text().split()
    assert children
    wait_for(lambda: not any(map(is_alive, children)), "the run to end", 30)


def is_alive(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def test_edited_settings_are_taken_up_and_a_bad_edit_is_told(running):
    with client_with_token(running.config) as client:
        running.configure("timezone", "timezon")
        assert "the earlier ones stay in use" in client.get("/").text
        running.configure('timezon = "Europe/Amsterdam"', 'timezone = "Europe/Lisbon"')
        assert client.get(TOWN).json()["timezone"] == "Europe/Lisbon"
        assert "the earlier ones stay in use" not in client.get("/").text


def test_a_failed_station_says_why_and_can_be_rolled_back(running):
    running.accept()
    running.configure('mass = "PM2.5"', "")
    with pytest.raises(RunError):
        running.run()
    with client_with_token(running.config) as client:
        assert client.get(TOWN).json()["state"] == "failed"
        pages = [client.get(f"/stations/town{page}") for page in ("", "/sources", "/data")]
        assert [page.status_code for page in pages] == [200] * 3
        assert all("sources are PM2.5, but the station" in page.text for page in pages)
        assert "Roll back" in pages[1].text


def test_a_silence_shows_at_a_station_that_has_no_readings_yet(station):
    with client_with_token(station.config) as client:
        assert "No silence is running" in client.get("/alerts").text
        assert not station.config.with_suffix(".db").exists()
        client.post(f"{TOWN}/silence", json={"duration": "4h", "reason": "installing"}).raise_for_status()
        assert "installing" in client.get("/alerts?station=town").text


def test_the_sources_page_gives_stored_times_in_civil_time(client):
    notes = " ".join(client.get(f"{TOWN}/library").json()["notes"])
    start = pd.Timestamp(re.search(r"fitted to (\S+Z)", notes)[1]).tz_convert("Europe/Amsterdam")
    page = client.get("/stations/town/sources").text
    assert f"fitted to {start.day} {start:%b %Y, %H:%M %Z}" in page
    assert ":00:00Z" not in page


def test_a_card_says_when_its_sources_exceed_the_mass(client, monkeypatch):
    summaries = Network.summaries

    def card(unexplained):
        def with_it(network):
            found = summaries(network)
            table = found["town"].contributions
            table.loc[table["source"] == "unexplained", "value"] = unexplained
            return found

        monkeypatch.setattr(Network, "summaries", with_it)
        return client.get("/").text

    assert "exceed the PM2.5 by 7.50 µg/m³" in card(-7.5)
    assert "exceed" not in card(7.5)

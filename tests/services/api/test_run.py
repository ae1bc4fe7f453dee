import subprocess
import sys
import threading
from contextlib import closing

import pytest

from aerosource import open_network
from aerosource.api.connection import Connection
from aerosource.api.run import CaughtUp, Following, LibraryInUse, Message, RunError
from aerosource.api.upkeep import send_to_influxdb
from aerosource.cli.printing.run import run_and_print
from aerosource.errors import InputError, ServerError
from aerosource.runner.embedded import StationRunner
from support.runs import query
from support.servers.process import free_port
from support.simulated_network import simulate_network


@pytest.fixture
def connect(request):
    def connect(config):
        network = open_network(config)
        request.addfinalizer(network.close)
        return network

    return connect


@pytest.fixture
def young(tmp_path):
    """Two stations with one day of readings, which is too little for any fit."""
    network = simulate_network(tmp_path, ["north", "south"])
    network.deliver(1)
    return network


def test_a_run_returns_what_it_did_tells_it_as_news_and_prints_nothing(station, connect, capsys):
    station.deliver(6)
    network, news, progress = connect(station.config), [], []
    result = network.run(on_news=news.append, on_progress=lambda *step: progress.append(step))
    town = result["town"]
    assert capsys.readouterr() == ("", "")
    exported = station.export()
    assert town.newest_hour == exported.time.max() and str(town.newest_hour.tz) == "UTC"
    assert [(town.results_written,)] == query(
        station, "SELECT count(*) FROM results"
    ) and town.new_readings > 0
    assert {town.library} == set(exported.library) and set(town.sources) <= set(exported.source)
    assert town.sources and town.notes and not town.errors
    assert "a new record begins" in news.pop(0).text
    assert news[:2] == [
        CaughtUp("town", town.new_readings, town.results_written, town.newest_hour),
        LibraryInUse("town", town.library, town.sources, town.notes),
    ]
    assert progress[0][0].startswith("town: ") and progress[-1][1] == progress[-1][2]
    again = network.run()["town"]
    assert (again.new_readings, again.results_written, again.library) == (0, 0, town.library)


def test_a_station_with_too_little_data_says_so_and_is_no_error(young, connect):
    result = connect(young.config)["south"].run()
    assert list(result.stations) == ["south"]
    assert (result["south"].library, result["south"].newest_hour) == (None, None)
    assert "more days" in result["south"].notes[0]


def test_bad_input_at_one_station_is_raised_after_the_others_have_run(young, connect, capsys):
    young.stations["north"].path("xact.csv").write_text("not,an\nxact,file\n1,2\n")
    network = connect(young.config)
    with pytest.raises(RunError, match=r"north: .*xact\.csv") as raised:
        network.run()
    result = raised.value.result
    assert raised.value.only_input and result["south"].new_readings and not result["south"].errors
    assert run_and_print(network, once=True, time_limit=1) == 2
    printed = capsys.readouterr()
    assert printed.err.count("error: north: ") == 1 and "south: 0 new readings" in printed.out


def test_an_internal_fault_at_one_station_is_raised_after_the_others_have_run(young, connect, monkeypatch):
    catch_up = StationRunner.catch_up
    monkeypatch.setattr(
        StationRunner,
        "catch_up",
        lambda self, *hooks: 1 / 0 if self.name == "north" else catch_up(self, *hooks),
    )
    network = connect(young.config)
    with pytest.raises(RunError, match="ZeroDivisionError") as raised:
        network.run()
    assert not raised.value.only_input and raised.value.result["south"].new_readings
    assert run_and_print(network, once=True, time_limit=1) == 1


def test_results_that_influxdb_did_not_get_are_an_error_that_carries_the_result(young, connect):
    with closing(Connection(young.config)) as connection:
        send_to_influxdb(connection, ["north"])  # there is no [influxdb] yet
    assert not young.config.with_suffix(".db").exists()
    away = f'\n[influxdb]\nurl = "http://127.0.0.1:{free_port()}"\ndatabase = "air"\n'
    young.config.write_text(young.config.read_text() + away)
    network, news = connect(young.config), []
    with pytest.raises(RunError, match="the next run sends them") as raised:
        network["north"].run(on_news=news.append)
    assert not raised.value.only_input and raised.value.result["north"].new_readings
    assert news[-1] == Message(None, "error", str(raised.value))
    with (
        closing(Connection(young.config)) as connection,
        pytest.raises(ServerError, match="cannot be reached"),
    ):
        send_to_influxdb(connection, ["north"])


def test_following_takes_new_readings_until_it_is_stopped(young, connect):
    stop, counts = threading.Event(), []

    def on_news(news):
        if news == Following():
            young.deliver(2)
        elif isinstance(news, CaughtUp):
            counts.append(news.new_readings)
            if len(counts) == 2:
                stop.set()

    result = connect(young.config)["north"].run(follow=True, stop=stop, on_news=on_news)
    assert min(counts) > 0 and result["north"].new_readings == sum(counts)


def test_following_returns_its_result_after_a_keyboard_interrupt(young, connect):
    def on_news(news):
        if news == Following():
            raise KeyboardInterrupt

    assert connect(young.config)["north"].run(follow=True, on_news=on_news)["north"].new_readings


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("nrth", {}, "the nearest is 'north'"),
        ("north", {"time_limit": 0}, "`time_limit`: it must be above 0"),
        ("north", {"stop": threading.Event()}, "only together with `follow`"),
    ],
)
def test_bad_arguments_are_refused_before_a_store_is_made(young, connect, name, options, message):
    with pytest.raises(InputError, match=message):
        connect(young.config)[name].run(**options)
    assert not young.config.with_suffix(".db").exists()


def test_a_script_with_no_main_guard_runs_once_though_a_fit_needs_a_child_process(running):
    running.configure("bayesian_days = 0", "bayesian_days = 3\nbayesian_iterations = 100")
    script = running.folder / "script.py"
    script.write_text(
        "import aerosource\n"
        "print('started', flush=True)\n"
        f"print(*aerosource.open_network({str(running.config)!r}).run()['town'].notes)\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert done.stdout.count("started") == 1 and "not converged after" in done.stdout


def test_migrating_makes_a_store_that_is_missing(young, connect):
    migration = connect(young.config).migrate()
    assert migration.store == str(young.config.with_suffix(".db")) and migration.migrated_from is None

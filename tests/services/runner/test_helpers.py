"""Other cores only work ahead, so they change no result, and nothing depends on them."""

import os
from concurrent.futures import wait
from functools import partial
from multiprocessing.context import SpawnProcess

import pandas as pd
import pytest

from aerosource import open_network
from aerosource.api.running import backlogs
from aerosource.runner import helpers
from aerosource.runner.child import Child, TaskFailedError
from aerosource.station.jobs.pmf import RefitJob
from support.runs import assert_same_results, query
from support.simulated_network import simulate_network


@pytest.fixture
def tasks_done(monkeypatch):
    """Any backlog gets helpers, which are never too late. The list gains each of their outcomes."""
    outcomes, do, submit = [], Child.do, helpers.Helpers.submit

    def noted(child, *given):
        outcomes.append(do(child, *given))
        return outcomes[-1]

    def submit_and_wait(own, *given):
        wait([begun := submit(own, *given)])
        return begun

    monkeypatch.setattr(Child, "do", noted)
    monkeypatch.setattr(helpers.Helpers, "submit", submit_and_wait)
    for module in (helpers, backlogs):
        monkeypatch.setattr(module, "LEAST_BACKLOG", 2)
        monkeypatch.setattr(module, "usable_cores", lambda: 2)
    return outcomes


def test_fits_that_a_helper_did_give_the_same_results(station, finished, tasks_done):
    station.deliver()
    station.run()
    assert any(each and each.refits for each in tasks_done)
    assert_same_results(station, finished)


def test_stations_that_catch_up_at_once_get_the_results_of_one_after_another(
    tmp_path, tasks_done, monkeypatch
):
    network = simulate_network(tmp_path, ["north", "south"])
    network.deliver(6)
    with open_network(network.config) as together:
        outcome, results = together.run(), together.contributions()
    written = query(network, "SELECT count(*) FROM results GROUP BY station")
    assert len(tasks_done) == 2 and all(tasks_done)
    assert [(outcome[name].results_written,) for name in network.stations] == written
    assert outcome["south"].new_readings > 0 and outcome["south"].sources

    monkeypatch.setattr(backlogs, "usable_cores", lambda: 1)
    with open_network(network.config, store=tmp_path / "in turn.db") as in_turn:
        in_turn.run()
        pd.testing.assert_frame_equal(in_turn.contributions(), results, check_exact=True)


def test_a_helper_that_fails_midway_is_told_of_and_its_results_are_counted(tmp_path, tasks_done, monkeypatch):
    def until_a_result(child, task, on_news):
        def report(news):
            on_news(news)
            if news[1]:
                raise TaskFailedError("its process ended with status -9")

        return task(report)

    monkeypatch.setattr(Child, "do", until_a_result)
    network = simulate_network(tmp_path, ["north", "south"])
    network.deliver(6)
    with open_network(network.config) as opened:
        north = opened.run()["north"]
    assert [(north.results_written,)] == query(
        network, "SELECT count(*) FROM results WHERE station = 'north'"
    )
    assert any("a helper failed" in each and "-9" in each for each in north.warnings)


def test_shared_tasks_come_in_order_and_a_helper_does_the_last(tasks_done):
    with helpers.shared_out([*(partial(abs, -each) for each in range(6)), os.getpid]) as outcomes:
        *numbers, process = outcomes
    assert numbers == [0, 1, 2, 3, 4, 5] and process != os.getpid()


def test_the_work_is_done_here_if_no_process_can_be_started(tasks_done, monkeypatch):
    def refuse(process):
        raise AssertionError("daemonic processes are not allowed to have children")

    monkeypatch.setattr(SpawnProcess, "start", refuse)
    with helpers.shared_out([os.getpid] * 6) as outcomes:
        assert list(outcomes) == [os.getpid()] * 6


def test_a_changed_setting_is_computed_once_for_its_preview_and_the_store(running, monkeypatch):
    fitted, run = [], RefitJob.run
    monkeypatch.setattr(helpers, "usable_cores", lambda: 1)
    monkeypatch.setattr(RefitJob, "run", lambda job: fitted.append(job.inputs) or run(job))
    (before,) = query(running, "SELECT count(*) FROM refits")[0]
    running.configure("window_runs = 10", "window_runs = 11")
    assert running("reprocess", "--yes").status == 0
    assert len(fitted) == len(set(fitted)) == query(running, "SELECT count(*) FROM refits")[0][0] - before > 0

"""Episodes, faults and the inbox of simulated stations, whose truth is known."""

import re
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from aerosource import InputError
from aerosource.config import load_settings
from aerosource.outputs.influx.sender import Sender
from aerosource.simulator.air import Plume, simulate_air
from aerosource.station.episodes.tracking import replay
from aerosource.station.state.baseline import carried_over, learn_baseline
from aerosource.station.state.episode import Detail, HourSignals, Signal, Strength, Topic, follow
from aerosource.station.suspect_values import every_column
from aerosource.station.work import keep_up
from aerosource.store.store import Store
from aerosource.store.stored_station import StoredStation
from support.analyst import adopt_true_profiles, copy_of
from support.influx_view import View
from support.runs import remarks
from support.stations import SOURCES, START, SimulatedStation, readings_in

DAYS, DUST = 18, Plume("dust", 9 * 24 + 20, 14, 60)


def eventful_air():
    return simulate_air(
        "2025-10-18", DAYS, 7, SOURCES, fireworks_days=[7], plumes=[DUST], smelter_from_day=10
    )


def hour(number):
    return START + pd.Timedelta(hours=number)


@pytest.fixture(scope="module")
def signed_off(tmp_path_factory):
    """Its fireworks and smelter come after its library was signed off."""
    station = SimulatedStation(tmp_path_factory.mktemp("signed_off"), eventful_air())
    station.configure("window_days = 4", "window_days = 7")
    station.deliver(6)
    station.run()
    station.accept()
    return station


@pytest.fixture(scope="module")
def eventful(signed_off, tmp_path_factory):
    station = copy_of(signed_off, tmp_path_factory.mktemp("eventful"))
    station.deliver(DAYS)
    station.run()
    return station


@pytest.fixture
def copy(eventful, tmp_path):
    return copy_of(eventful, tmp_path)


def test_hysteresis_opens_once_raises_to_an_alert_and_closes_after_quiet_hours():
    strengths, topic = "1.2131.....1......1.2", Topic("source", "dust")
    episodes, closed = {}, []
    for number, mark in enumerate(strengths):
        signals = (
            {}
            if mark == "."
            else {topic: Signal(Strength(int(mark)), Detail((10.0 * int(mark), None, None), 5))}
        )
        closed += follow(episodes, number, HourSignals(signals, wind=1j))
    (first,) = closed
    assert (first.start, first.opened, first.until, first.severity, first.peak_hour) == (2, 4, 12, "alert", 4)
    assert (first.dose, first.wind) == (15 + 5 + 25 + 5 + 5, 90)
    assert (episodes[topic].start, episodes[topic].severity) == (20, "notice")


def test_an_episode_records_its_peak_dose_evidence_and_wind(signed_off, tmp_path):
    station = copy_of(signed_off, tmp_path)
    adopt_true_profiles(station, eventful_air)
    station.deliver(11)
    station.run()
    (found,) = station.export("episodes").query("source == 'dust' and severity == 'alert'").itertuples()
    during = station.air.contributions.dust[hour(DUST.start) : hour(DUST.start + DUST.hours - 1)]
    assert (found.opened, found.looks_like) == (hour(DUST.start), "desert dust")
    assert found.start <= during.index[0] and during.index[-1] < found.end
    assert found.lower <= during.max() <= found.upper
    assert found.dose == pytest.approx(during.sum(), rel=0.3)
    assert {"Si", "Ti"} <= set(found.evidence.split())
    direction = np.angle(during @ np.exp(1j * np.radians(station.air.site.WD[during.index])), deg=True)
    assert (
        found.wind
        == ["north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west"][
            round(direction / 45) % 8
        ]
    )


@pytest.mark.parametrize("first", [False, True])
def test_fireworks_are_named_on_first_sight_and_page_alone(eventful, first):
    assert "fireworks" not in set(eventful.export().source)
    alerts = eventful.export("episodes", first=first).query("severity == 'alert'")
    (found,) = alerts[alerts.opened.between(hour(7 * 24 + 22), hour(8 * 24 + 6))].itertuples()
    assert (found.source, found.opened) == ("fireworks", hour(7 * 24 + 22))
    assert {"K", "Ba", "Sr"} <= set(found.evidence.split())
    assert found.peak == pytest.approx(45, rel=0.3)


def alerts_in(station):
    return station.export("episodes").query("severity == 'alert'")


def test_an_ordinary_fortnight_has_no_fault_or_candidate_and_its_rush_hours_page_nobody(finished):
    traffic = finished.air.contributions.traffic
    assert (traffic.resample("D").max() > 3 * traffic.median()).sum() >= 5
    assert "traffic" not in set(alerts_in(finished).source)
    assert finished.export("faults").empty
    assert candidates(finished) == {}


def test_smoke_pages_by_its_potassium_while_the_acsm_is_down(tmp_path):
    sources, smoke = (*SOURCES[1:], "biomass_burning"), Plume("biomass_burning", 6 * 24 + 13, 8, 90)
    station = SimulatedStation(tmp_path, simulate_air("2025-10-18", 7, 7, sources, plumes=[smoke]))
    station.deliver(6, ["acsm_org.csv", "acsm_err.csv"])
    station.deliver(7, ["xact.csv", "marga.csv", "site.csv"])
    station.run()
    opened = hour(smoke.start)
    assert alerts_in(station).set_index("opened").source[[opened]].tolist() == ["biomass_burning"]


def test_episodes_do_not_depend_on_how_the_readings_came(signed_off, eventful, tmp_path):
    station = copy_of(signed_off, tmp_path)
    for days in (8.1, 9.9):  # during the fireworks and the dust
        station.deliver(days, ["xact.csv", "site.csv"])
        station.run()
    station.deliver(DAYS)
    station.run()
    for what in ("episodes", "faults"):
        pd.testing.assert_frame_equal(station.export(what), eventful.export(what))


def candidates(station):
    with station.open() as town:
        return {each.name: each for each in town.libraries.inbox() if not each.dismissed}


def live_hour(stored, readings, number):
    now = hour(number + 1).timestamp()
    with stored.editing() as engine:
        engine.receive(each for each in readings if now - 3600 < each.end <= now)
        engine.advance(now)
        keep_up(engine, now)
    stored.save()
    return now, engine


def test_hours_that_are_followed_one_by_one_give_the_episodes_of_whole_days(signed_off, tmp_path):
    """A worker alone: it goes on from the last hour, and leaves learning what is usual to a refitter."""
    station = copy_of(signed_off, tmp_path)
    station.deliver(DAYS)
    readings, settings = readings_in(station.config, "town"), load_settings(station.config).stations["town"]
    with closing(Store(str(tmp_path / "network.db"))) as store:
        stored = StoredStation(store, "town", settings, store.overview()["town"].runner_settings)
        left_over = []
        for number in range(6 * 24, 10 * 24 + 12):
            now, engine = live_hour(stored, readings, number)
            if number % 24 == 1:
                left_over.append(engine.progress.episodes_from is not None)
                stored.catch_up(lambda job: job.run(), lambda step: None, lambda now=now: now)
        with store.snapshot("town") as snapshot:
            live, results = snapshot.episodes(), {each.hour: each for each in snapshot.revisions()}
            whole = replay(snapshot.station(settings), results).episodes
            told = [alert.name for alert in snapshot.alerts_since(0) if alert.episode.of_air]
    assert live == sorted(whole, key=lambda each: (each.start, each.topic))
    assert not next(each for each in live if each.topic.subject == "dust" and each.dose > 100).closed
    assert left_over == [True] * 5
    assert [told.count(name) for name in ("fireworks", "dust")] == [1, 1]


def test_influxdb_follows_episodes_hour_by_hour_to_their_end(signed_off, tmp_path, influxdb, monkeypatch):
    station = copy_of(signed_off, tmp_path)
    view = View(station, influxdb, monkeypatch)
    with station.open() as town:
        town.rebuild_influxdb()
    station.deliver(DAYS)
    readings, network = readings_in(station.config, "town"), load_settings(station.config)
    with (
        closing(Store(str(tmp_path / "network.db"))) as store,
        closing(Sender(store, network.stations, network.influxdb)) as sender,
    ):
        stored = StoredStation(
            store, "town", network.stations["town"], store.overview()["town"].runner_settings
        )
        for number in range(6 * 24, 11 * 24):
            live_hour(stored, readings, number)
            sender.send_all(lambda depth: None)
    assert {"fireworks", "dust"} <= set(view["episode"].query("open == 0 and severity == 'alert'").source)
    view.assert_a_rebuild_changes_nothing(station)


def test_the_baseline_is_carried_over_to_the_next_draft_of_the_same_sources(finished):
    settings = load_settings(finished.config).stations["town"]
    with closing(Store(str(finished.folder / "network.db"))) as store, store.snapshot("town") as snapshot:
        (old, new), timeline = snapshot.libraries().values(), snapshot.station(settings).timeline
        span = timeline.span
        hours = timeline.hours(
            span.start, span.stop, every_column(settings, timeline.species(span.start, span.stop))
        )
    sources = [each.model_copy(update={"mean": 2 * each.mean}) for each in reversed(old.sources)]
    learnt = learn_baseline(settings, hours, old)
    doubled = carried_over(learnt, old, old.but(sources=sources))
    assert doubled.peak == pytest.approx([*(2 * each for each in learnt.peak[-2::-1]), learnt.peak[-1]])
    assert carried_over(learnt, old, new).peak == pytest.approx(
        learn_baseline(settings, hours, new).peak, rel=0.5
    )
    sources[0] = sources[0].model_copy(update={"id": "another"})
    assert carried_over(learnt, old, old.but(sources=sources)) is None


def test_candidates_are_accepted_as_regular_or_event_only_and_revise_the_past(copy):
    offered, moment = candidates(copy), pd.Timestamp.now("UTC").isoformat()
    (smelter,) = (name for name, each in offered.items() if "As" in each.facts["Tracers"])
    assert set(offered) == {"fireworks", smelter}
    assert offered[smelter].facts["Wind"].startswith("from the north")
    with pytest.raises(InputError, match="already named 'dust'"):
        copy.accept(smelter, name="dust")
    copy.accept(smelter, name="smelter")
    assert "event-only source 'fireworks'" in copy.accept("fireworks").description
    copy.run()
    values, truth = (
        copy.export().pivot(index="time", columns="source", values="value"),
        copy.air.contributions,
    )
    assert values.corrwith(truth)[["smelter", "fireworks"]].min() >= 0.9
    assert (values.fireworks[truth.fireworks == 0] == 0).mean() > 0.99
    assert "smelter" not in set(copy.export("contributions", as_of=moment).source)
    assert candidates(copy) == {}
    assert "fireworks" in set(alerts_in(copy).source)


def test_a_dismissed_candidate_stays_away_until_that_is_rolled_back(copy):
    with copy.open() as town:
        with pytest.raises(InputError, match="the nearest is 'fireworks'"):
            town.libraries.dismiss("firework")
        town.libraries.dismiss("fireworks")
        assert "fireworks" not in candidates(copy)
        assert "back in the inbox" in town.libraries.rollback().description
    assert "fireworks" in candidates(copy)


def test_a_limit_that_names_nothing_is_pointed_out(running):
    running.configure("window_days", "limits = { duts = 5 }\nwindow_days")
    assert "the limit 'duts' names no measured species, and no source; the nearest is 'dust'" in remarks(
        running.run()
    )


FAULTY = slice(10 * 24 + 6, 11 * 24 + 6)


def scaled(columns, factor):
    def change(table):
        own = columns or table.columns[1:]
        table.loc[FAULTY, own] = (table.loc[FAULTY, own].replace("", "nan").astype(float) * factor).astype(
            str
        )
        return table

    return change


def frozen(columns):
    def change(table):
        own = columns or table.columns[1:]
        table.loc[FAULTY, own] = table.loc[FAULTY.start, own].to_numpy()
        return table

    return change


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (scaled(None, 1000), "unit jump"),
        (scaled(None, 0.001), "unit jump"),
        (frozen(None), "stuck"),
        (scaled(["SO42-"], 0), "stuck"),
    ],
    ids=["in ng", "in mg", "frozen", "no sulfate"],
)
def test_false_values_are_a_fault_and_count_as_missing(running, finished, change, fault):
    running.edit("marga.csv", change)
    running.run()
    (found,) = running.export("faults").query("fault == @fault").itertuples()
    assert (found.instrument, found.severity) == ("marga", "alert")
    assert abs(found.start - hour(FAULTY.start)) <= pd.Timedelta(hours=1)
    assert abs(found.end - hour(FAULTY.stop + 1)) <= pd.Timedelta(hours=1)
    assert set(alerts_in(running).id) <= set(alerts_in(finished).id)
    late = hour(FAULTY.start + 12)
    assert running.export("filled").query("time == @late and species == 'SO42-'").origin.tolist() == [
        "filled"
    ]
    ours, clean = (
        each.export().query("source == 'sulfate'").set_index("time").value for each in (running, finished)
    )
    assert (ours / clean)[late : hour(FAULTY.stop)].mean() == pytest.approx(1, abs=0.15)


def edit_xact(station, change):
    title, *lines = station.path("xact.csv").read_text().splitlines(keepends=True)
    table = pd.DataFrame(
        [line.rstrip().split(",") for line in lines[1:]], columns=lines[0].rstrip().split(",")
    )
    late = pd.to_datetime(table.TIME) >= hour(10 * 24).tz_localize(None)
    station.path("xact.csv").write_text(title + change(table, late).to_csv(index=False))


def times(column, factor):
    return lambda table, late: table.assign(
        **{column: table[column].astype(float) * np.where(late, factor, 1)}
    )


def test_traces_and_glitches_page_nobody_but_a_plume_of_metals_does(running, finished):
    """Each has an hour of the last two days, and none shows in the mass."""
    ions, trace, metals = (hour(11 * 24 + each) for each in (8, 20, 32))

    def in_marga(table):
        ended = (ions + pd.Timedelta(hours=1)).tz_convert("Europe/Zurich")
        table.loc[table.time == f"{ended:%Y-%m-%d %H:%M}", ["Mg2+", "Na+"]] = "1.6", "1.1"
        return table

    def in_xact(table, late):
        start = pd.to_datetime(table.TIME).dt.tz_localize("Etc/GMT-1")
        table.loc[start == trace, ["V 23 (ng/m3)", "Bi 83 (ng/m3)", "Cd 48 (ng/m3)"]] = "1500", "8", "9"
        table.loc[start == metals, ["V 23 (ng/m3)", "Ni 28 (ng/m3)"]] = "1500", "500"
        return table

    running.edit("marga.csv", in_marga)
    edit_xact(running, in_xact)
    running.run()
    new = running.export("episodes").query(
        "id not in @known", local_dict={"known": set(finished.export("episodes").id)}
    )
    assert new.query("severity == 'alert'")[["source", "start"]].to_numpy().tolist() == [["V", metals]]
    assert new.query("source == 'Mg2+'").start.tolist() == [ions]
    assert not new.evidence.str.contains("Cd").any()


def two_hours_early(table, late):
    stamps = pd.to_datetime(table.TIME) - pd.to_timedelta(2 * late, unit="h")
    text = stamps.dt.strftime("%m/%d/%Y %H:%M:%S")
    return table.assign(TIME=text, **{"PUMP START TIME": text})[~stamps.duplicated(keep="last")]


@pytest.mark.parametrize(
    ("change", "fault", "instrument", "note"),
    [
        (times("Nb 41(ng/m3)", 0.85), "drifting standard", "xact", "-1[456]% from"),
        (
            times("S 16 (ng/m3)", 0.5),
            "sulfur parts from sulfate",
            "xact marga",
            r"is (2|1\.[89]|2\.[12]) times",
        ),
        (two_hours_early, "shifted clock", "xact", "2 h behind"),
        (lambda table, late: table.assign(ALARM=np.where(late, 105, 0)), "alarm", "xact", "alarm 105"),
        (lambda table, late: table[~late | (table.index == len(table) - 1)], "silent", "xact", "no readings"),
    ],
    ids=["standard", "sulfur", "clock", "alarm", "silent"],
)
def test_an_ailing_xact_is_one_fault_whose_values_move_no_profile(running, change, fault, instrument, note):
    running.accept()
    edit_xact(running, change)
    running.run()
    (found,) = running.export("faults").itertuples()
    assert (found.fault, found.instrument, found.severity) == (fault, instrument, "alert")
    assert re.search(note, found.note)
    assert hour(9 * 24 + 22) <= found.opened <= hour(12 * 24)
    assert not found.end < hour(12 * 24 + 20)
    if fault.startswith("sulfur"):
        sulfur = running.export("profiles").query("source == 'sulfate' and species == 'S'").value
        assert sulfur.min() > 0.95 * sulfur.iloc[0]
    else:  # of the last window's four days, one is sound
        last = running.status().windows.set_index("window_end").loc[hour(13 * 24)]
        assert not last.accepted
        assert re.match(r"only [12]?\d usable hours", last.reason)

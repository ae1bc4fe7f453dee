"""Which silences page, at a station too young for a library. It is told the time."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from aerosource.station.readings.log import LogEntry
from aerosource.station.readings.reading import Reading
from aerosource.station.state.records import Changes
from aerosource.station.status import library_status
from aerosource.station.work import keep_up
from aerosource.store.store import Store
from aerosource.store.stored_station import StoredStation
from support.following import TABLE, settings_of

FIRST = 20_000 * 24


def reading(instrument, hour):
    start, value = 3600 * (FIRST + hour), np.array([1 + hour * 7 % 11 / 10])
    return Reading(instrument, start, start + 3600, (f"X{instrument}",), value, value / 10, value < 0, seen=1)


class Young:
    def __init__(self, store, wait=1.5):
        self.store = store
        self.settings = settings_of(a=TABLE, b=TABLE).model_copy(update={"wait": int(3600 * wait)})

    def receive(self, readings, hour):
        stored, now = StoredStation(self.store, "town", self.settings, None), 3600 * (FIRST + hour) + 1900
        with stored.current(), stored.editing() as station:
            station.receive(readings)
            station.advance(now)
            keep_up(station, now)
            self.warnings = " ".join(library_status(station, now).warnings)
        stored.save()

    def live(self, hours, **reporting):
        """Each instrument reports in its own hours. Returns who was paged as silent, and since when."""
        for hour in hours:
            due = range(hour - hours.step, hour)
            self.receive([reading(k, h) for k, own in reporting.items() for h in due if h in own], hour)
        with self.store.snapshot("town") as snapshot:
            paged = (alert.episode for alert in snapshot.alerts_since(0))
            return [(*each.topic.instruments, each.start - FIRST) for each in paged]

    def faults(self):
        with self.store.snapshot("town") as snapshot:
            return [(*each.topic.instruments, each.start - FIRST) for each in snapshot.episodes()]


@pytest.fixture
def store(tmp_path):
    with closing(Store(str(tmp_path / "s.db"), create=True)) as store:
        yield store


def test_an_instrument_is_silent_only_once_it_has_started(store):
    station = Young(store)
    assert station.live(range(3, 13, 3), a=range(99)) == []
    assert "'b' has not started" in station.warnings
    assert station.live(range(15, 28, 3), a=range(99), b=range(13, 16)) == [("b", 16)]
    assert (station.faults(), station.warnings) == ([("b", 16)], "")

    taken_back = [Reading.withdrawal("b", reading("b", hour).start, "", 2) for hour in range(13, 16)]
    station.receive(taken_back, 27)
    assert station.faults() == []
    station.receive([replace(reading("b", 2), seen=3)], 27)
    assert station.faults() == [("b", 3)]


def test_an_instrument_that_does_not_start_when_the_log_says_so_pages(store):
    entry = LogEntry(1, "maintenance", "me", "being installed", "b", 3600 * FIRST, 3600 * (FIRST + 9))
    store.commit_beside("town", Changes(log=[entry], applied=[1]))
    assert Young(store).live(range(3, 22, 3), a=range(99)) == [("b", 9)]


@pytest.mark.parametrize("wait", [6, 24])
@pytest.mark.parametrize(("a", "paged"), [(range(99), ("b", 6)), (range(6), (6,))], ids=["one", "all"])
def test_a_long_wait_delays_the_page_and_does_not_lose_it(store, wait, a, paged):
    assert Young(store, wait).live(range(3, wait + 19, 3), a=a, b=range(6)) == [paged]

import pytest

from aerosource.config import load_settings
from aerosource.station.state.records import Changes
from aerosource.store.stored_station import StoredStation, change_together
from support.stations import readings_in


@pytest.fixture
def pair(store, finished):
    settings = load_settings(finished.config).stations["town"]
    return [StoredStation(store, name, settings, None) for name in "ab"]


def counts(store):
    with store.snapshot("a") as a, store.snapshot("b") as b:
        return [(each.sequence(), len(list(each.readings()))) for each in (a, b)]


def test_only_the_station_that_another_writer_changed_is_changed_again(store, pair, finished):
    readings, tried = readings_in(finished.config, "town")[:3], []

    def change(station):
        tried.append(station.name)
        station.receive(readings[1:])
        if tried == ["a"]:
            store.commit("a", 0, Changes(readings=[readings[0]]))

    change_together(store, dict.fromkeys(pair, change))
    assert (tried, counts(store)) == (["a", "b", "a"], [(2, 3), (1, 2)])


def test_after_a_failure_no_station_remembers_what_was_not_stored(store, pair, finished):
    readings = readings_in(finished.config, "town")[:3]

    def receive(station):
        assert len(station.receive(readings)) == 3

    with pytest.raises(ZeroDivisionError):
        change_together(store, {pair[0]: receive, pair[1]: lambda station: 1 / 0})
    assert counts(store) == [(0, 0), (0, 0)]
    change_together(store, dict.fromkeys(pair, receive))
    assert counts(store) == [(1, 3), (1, 3)]

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest
from sqlalchemy import delete, update

from aerosource.station.readings.day_index import Day
from aerosource.station.state.episode import DayEpisodes, Detail, Episode, Topic
from aerosource.station.state.episode_cache import EpisodeCache
from aerosource.station.state.records import Changes, Progress
from aerosource.store import schema
from aerosource.store.commits import Commit
from aerosource.store.influx_outbox import InfluxOutbox, queue_anew


@pytest.fixture
def senders(store):
    with ExitStack() as stack:
        yield [stack.enter_context(closing(InfluxOutbox(store.database, ["a", "b"]))) for _ in range(2)]


def touch(store, station, hours):
    with store.snapshot(station) as snapshot:
        sequence = snapshot.sequence()
    store.commit(station, sequence, Changes(touched=hours))


def spans(entries):
    return [(entry.station, entry.start, entry.end) for entry in entries]


def test_changes_to_one_day_share_a_row(store, senders):
    for hour in (30, 26, 28, 30):
        touch(store, "a", [hour])
    assert spans(senders[0].take()) == [("a", 26, 31)]


def test_a_new_hour_goes_before_a_backlog(store, senders):
    touch(store, "a", range(240))
    touch(store, "b", [100])
    taken = senders[0].take()
    assert spans(taken) == [("b", 100, 101)]
    senders[0].finish(taken)
    assert senders[0].take(whole_days=False) == []
    assert spans(senders[0].take()) == [("a", 216, 240), ("a", 192, 216)]


def test_the_rows_of_other_stations_are_left_and_hold_none_up(store, senders):
    for number in range(100):
        touch(store, f"other {number}", [5])
    touch(store, "a", [5, 6])
    assert (senders[0].depth(), spans(senders[0].take())) == (1, [("a", 5, 7)])


def test_an_hour_that_changes_while_it_is_sent_is_sent_again(store, senders):
    touch(store, "a", [5])
    taken = senders[0].take()
    touch(store, "a", [5])
    senders[0].finish(taken)
    taken = senders[0].take()
    assert spans(taken) == [("a", 5, 6)]
    senders[0].finish(taken)
    assert senders[0].depth() == 0


def test_a_station_has_one_sender_at_a_time(store, senders):
    first, second = senders
    touch(store, "a", [5])
    first.take()
    touch(store, "a", [50])
    touch(store, "b", [5])
    assert spans(second.take()) == [("b", 5, 6)]


def test_what_a_sender_wrote_after_losing_its_lease_is_written_over(store, senders):
    slow, quick = senders
    touch(store, "a", [5])
    outdated = slow.take()
    with store.database.writing() as connection:
        connection.execute(update(schema.leases).values(until=0))
    quick.finish(quick.take())
    assert quick.depth() == 0
    slow.finish(outdated)
    assert spans(quick.take()) == [("a", 5, 6)]


OPEN = Episode(Topic("source", "dust"), 100, 190, 100, 100, "alert", Detail(library="one"), 100)
NOTICE, CLOSED = replace(OPEN, severity="notice"), replace(OPEN, closed=True)
SHORT, DAY = replace(CLOSED, until=110), 168


def newest(*episodes):
    return DayEpisodes("", episodes, newest=True)


@pytest.mark.parametrize(
    ("days", "hours"),
    [
        pytest.param([(newest(replace(OPEN, until=189)), newest(OPEN))], {195}, id="it goes on"),
        pytest.param([(newest(OPEN), newest(CLOSED))], {*range(190, 196)}, id="it ends"),
        pytest.param([(newest(NOTICE), newest(OPEN))], {*range(100, 196)}, id="it becomes an alert"),
        pytest.param([(newest(OPEN), newest(NOTICE))], {*range(100, 196)}, id="it is a notice again"),
        pytest.param(
            [(newest(OPEN), DayEpisodes("", (OPEN,))), (DayEpisodes(), newest(OPEN))], {195}, id="midnight"
        ),
        pytest.param(
            [(DayEpisodes("", (OPEN,)), DayEpisodes("", (SHORT,))), (newest(CLOSED), newest())],
            {100, *range(110, 190)},
            id="it ended days earlier",
        ),
    ],
)
def test_a_revised_episode_sends_the_hours_that_begin_or_cease_to_list_it(store, senders, days, hours):
    cache, found = EpisodeCache(None), set()
    for old, new in days:
        cache.record_day(DAY, new, old, ())
    store.commit("a", 0, Changes(progress=Progress(episodes_until=196), detected=cache.unsaved()))
    while taken := senders[0].take():
        found.update(*(range(each.start, each.end) for each in taken))
        senders[0].finish(taken)
    assert hours <= found <= hours | {*range(min(hours), 110)}


def test_an_erasure_that_is_finished_beside_a_group_of_commits_locks_in_their_order(store, senders):
    changes = Changes(touched=[5], days={0: Day(1, 1, b"")})
    with ThreadPoolExecutor() as pool:
        for sequence in range(0, 80, 2):
            store.commit_each([Commit(name, sequence, changes) for name in "ab"])
            with store.database.writing() as connection:
                connection.execute(delete(schema.outbox).filter_by(station="a"))
                queue_anew(connection, "a")
            taken = senders[0].take()
            assert [each.station for each in taken] == ["a", "b"]
            finishing = pool.submit(senders[0].finish, taken)
            time.sleep(sequence % 16 / 4000)
            assert not store.commit_each([Commit(name, sequence + 1, changes) for name in "ab"])
            finishing.result()

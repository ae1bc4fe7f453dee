"""A network under load, on real processes: one worker, one refitter and the three servers, on this machine.

python benchmarks/network.py load CONFIG [STATIONS]    latency, and one hour of every station at once
python benchmarks/network.py history CONFIG [TIMES]    time per hour with TIMES the history, beside 1
python benchmarks/network.py link CONFIG [STATIONS]    a week's backlog at 100 kbit/s, cut each 2 to 10 s

CONFIG names one station with two months of files or more. Memory is read from /proc, so it needs Linux.
"""

import re
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import numpy as np
from sqlalchemy import delete, literal, select, text

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from aerosource.config import load_settings
from aerosource.station.readings.reading import Reading
from aerosource.store import schema
from aerosource.store.spool import Spool, Spooled
from aerosource.store.store import Store
from aerosource.store.stored_station import StoredStation
from aerosource.stream.broker import Broker, Record
from aerosource.stream.message import encode, messages_of
from aerosource.times import HOURS_PER_DAY, SECONDS_PER_DAY, SECONDS_PER_HOUR, midnight_before
from support.processes import Network, Process
from support.servers import InfluxDB, Kafka, PostgreSQL
from support.servers.link import Link
from support.stations import readings_in, shifted

STORED_DAYS = 42  # of each station under load
ARRIVALS = 10  # stations a second, while latency is measured
TIMED = 300  # stations whose latency is measured
LIVE_HOURS = 5
WARM_DAYS, TIMED_DAYS = 2, 4  # the former start the caches, and may bring a new draft


@contextmanager
def network_of(config: Path, names: Sequence[str], keys: str = "") -> Iterator[Network]:
    """The one station's settings under each of the names."""
    (own,) = load_settings(config).stations
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        settings = config.read_text().replace(f"[stations.{own}]\n", f"[stations.{own}]\n{keys}")
        copies = (settings.replace(f"[stations.{own}", f"[stations.{name}") for name in names)
        (folder / "network.toml").write_text("\n".join(copies))
        kafka, influxdb, postgresql = (
            stack.enter_context(server(folder / server.__name__)) for server in (Kafka, InfluxDB, PostgreSQL)
        )
        network = Network(folder / "network.toml", kafka, influxdb, postgresql.new_database(), "")
        influxdb.query(None, f'CREATE DATABASE "{network.name}"')
        yield stack.enter_context(network)


def store_history(network: Network, name: str, readings: Sequence[Reading]) -> None:
    with closing(Store(network.store, create=True)) as store:
        stored = StoredStation(store, name, load_settings(network.config).stations[name], None)
        with stored.editing() as station:
            station.receive(readings)
            station.advance(readings[-1].end)
        stored.catch_up(lambda job: job.run(), lambda step: None)
        with store.database.writing() as connection:
            connection.execute(delete(schema.outbox))
            connection.execute(text("ANALYZE"))


def copy_history(network: Network, original: str, names: Iterable[str]) -> None:
    """Fingerprints hold the station's name, so every fit of a copy is due: the refitter never rests."""
    with closing(Store(network.store)) as store, store.database.writing() as connection:
        for name in names:
            for table in (each for each in schema.metadata.sorted_tables if "station" in each.primary_key.c):
                columns = [literal(name) if each.name == "station" else each for each in table.c]
                rows = select(*columns).where(table.c.station == original)
                connection.execute(table.insert().from_select(table.c.keys(), rows))
        connection.execute(text("ANALYZE"))


def of_hour(readings: Sequence[Reading], hour: int) -> list[Reading]:
    return [each for each in readings if (each.end - 1) // SECONDS_PER_HOUR == hour]


def publish(broker: Broker, names: Iterable[str], readings: Sequence[Reading]) -> None:
    records = [Record(name.encode(), encode(name, each)) for name in names for each in readings]
    broker.publish(broker.settings.topic, records)


def stations_shown(network: Network, hour: int) -> set[str]:
    start = hour * SECONDS_PER_HOUR
    query = f"SELECT station, state FROM contribution WHERE time = {start}s AND source = 'unexplained'"
    return {row["station"] for row in network.influxdb.query(network.name, query)}


def arrivals(network: Network, hour: int, count: int, look_every: float) -> dict[str, float]:
    """When each station's contributions were first seen in InfluxDB."""
    seen: dict[str, float] = {}
    while len(seen) < count:
        time.sleep(look_every)
        found = stations_shown(network, hour)
        seen = dict.fromkeys(found, time.monotonic()) | seen
    return seen


def peak_megabytes(process: Process) -> float:
    """With its children."""
    pid = process.popen.pid
    children = " ".join(each.read_text() for each in Path(f"/proc/{pid}/task").glob("*/children")).split()
    statuses = (Path(f"/proc/{each}/status").read_text() for each in (pid, *children))
    return sum(int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) for status in statuses) / 1024


def load(config: Path, readings: Sequence[Reading], count: int = 500) -> None:
    names = [f"s{number}" for number in range(count)]
    first = int(time.time() // SECONDS_PER_HOUR) - LIVE_HOURS
    readings = shifted(
        readings,
        midnight_before(first)
        - midnight_before(readings[0].start // SECONDS_PER_HOUR)
        - STORED_DAYS * HOURS_PER_DAY,
    )
    with (
        network_of(config, names, "bayesian_days = 0\n") as network,
        closing(Broker(load_settings(network.config).kafka, "load")) as broker,
    ):
        store_history(network, names[0], [each for each in readings if each.end <= first * SECONDS_PER_HOUR])
        copy_history(network, names[0], names[1:])
        worker, refitter = network.start("worker").ready(), network.start("refitter").ready()
        refitter.wait_for(lambda: refitter.entries("fit"), "fits")
        for hour, label in (
            (first, "the first, which loads each from the store"),
            (first + 1, "the second"),
        ):
            began = time.monotonic()
            publish(broker, names, of_hour(readings, hour))
            took = max(arrivals(network, hour, count, 0.5).values()) - began
            print(f"one hour of {count} stations at once, {label}: {took:.1f} s", flush=True)

        delays, fits = [], len(refitter.entries("fit"))
        for hour in range(first + 2, first + 4):
            sent: dict[str, float] = {}

            def trickle(news: list[Reading], sent: dict[str, float]) -> None:
                for name in names[:TIMED]:
                    sent[name] = time.monotonic()
                    publish(broker, [name], news)
                    time.sleep(max(sent[name] + 1 / ARRIVALS - time.monotonic(), 0))

            threading.Thread(target=trickle, args=(of_hour(readings, hour), sent)).start()
            delays += [
                moment - sent[name]
                for name, moment in arrivals(network, hour, min(count, TIMED), 0.05).items()
            ]
        median, p99, worst = np.percentile(delays, [50, 99, 100])
        print(f"latency of {len(delays)} hours: median {median:.2f} s, p99 {p99:.2f} s, worst {worst:.2f} s")
        print(f"fits meanwhile: {len(refitter.entries('fit')) - fits}")
        print(
            f"peak memory: worker {peak_megabytes(worker):.0f} MB, refitter {peak_megabytes(refitter):.0f} MB"
        )


def history(config: Path, readings: Sequence[Reading], times: int = 10) -> None:
    """Both stations get the same new days, hour by hour. The files repeat to make the longer past."""
    start = midnight_before(readings[0].start // SECONDS_PER_HOUR) + HOURS_PER_DAY
    length = midnight_before(readings[-1].end // SECONDS_PER_HOUR) - start
    readings = [each for each in readings if start <= each.start // SECONDS_PER_HOUR < start + length]
    news = shifted(readings, length)
    with (
        network_of(config, ["short", "long"], "window_runs = 10\nbayesian_days = 0\n") as network,
        closing(Broker(load_settings(network.config).kafka, "history")) as broker,
    ):
        store_history(network, "short", readings)
        store_history(
            network, "long", [each for k in range(1 - times, 1) for each in shifted(readings, k * length)]
        )
        worker, _ = network.start("worker").ready(), network.start("refitter").ready()
        took: dict[str, list[float]] = {"short": [], "long": []}
        for hour in range(start + length, start + length + (WARM_DAYS + TIMED_DAYS) * HOURS_PER_DAY):
            if hour == start + length + WARM_DAYS * HOURS_PER_DAY:
                network.settle()
            for name, seconds in took.items():
                began = time.monotonic()
                publish(broker, [name], of_hour(news, hour))
                while name not in stations_shown(network, hour):
                    time.sleep(0.005)
                seconds.append(time.monotonic() - began)
        for name, repeats in (("short", 1), ("long", times)):
            timed = took[name][-TIMED_DAYS * HOURS_PER_DAY :]
            days = repeats * length // HOURS_PER_DAY
            print(f"{days} days stored: median {np.median(timed):.3f} s an hour, mean {np.mean(timed):.3f} s")
        ratios = [
            statistic(took["long"][-TIMED_DAYS * HOURS_PER_DAY :])
            / statistic(took["short"][-TIMED_DAYS * HOURS_PER_DAY :])
            for statistic in (np.median, np.mean)
        ]
        print("ratio: median {:.2f}, mean {:.2f}".format(*ratios))
        print(f"peak memory: worker {peak_megabytes(worker):.0f} MB")


def link(config: Path, readings: Sequence[Reading], count: int = 10) -> None:
    """The week is put straight into the spool. The link's bytes include those that a cut wasted."""
    week = [each for each in readings if each.end <= readings[0].end + 7 * SECONDS_PER_DAY]
    names = [f"s{number}" for number in range(count)]
    waiting = [
        Spooled(sample.end, name, sample.instrument, sample.start, sample.seen, message)
        for name in names
        for reading in week
        for sample, message in messages_of(name, reading)
    ]
    with network_of(config, names) as network:
        kafka, size = network.kafka, sum(len(each.message) for each in waiting)
        network.config.write_text(
            network.config.read_text().replace(kafka.bootstrap, kafka.address("DISTANT"))
        )
        with closing(Spool(str(network.config.with_suffix(".feed.db")), names)) as spool:
            spool.add(names[0], {}, 0, (), waiting)
            with closing(Link(kafka.link_port, kafka.ports["DISTANT"], 100_000, (2, 10))) as wire:
                began, feed = time.monotonic(), network.start("feed")
                feed.wait_for(lambda: not spool.depth(), "the backlog drains", 3600)
                took = time.monotonic() - began
        times = Counter(value.replace(b',"more":true', b"") for _, value in network.published())
    assert set(times) == {each.message for each in waiting}
    print(
        f"{len(waiting):,} messages of {size / 1e6:.2f} MB drained in {took:.0f} s, through {wire.cuts} cuts"
    )
    print(f"the link carried {wire.sent / 1e6:.2f} MB; times published: {dict(Counter(times.values()))}")


if __name__ == "__main__":
    what, path, *size = sys.argv[1:]
    (station,) = load_settings(Path(path)).stations
    {"load": load, "history": history, "link": link}[what](
        Path(path), readings_in(Path(path), station), *map(int, size)
    )

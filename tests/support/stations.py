"""A small simulated station whose files a test can deliver piece by piece."""

import time
import warnings
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import pandas as pd

from aerosource import StaleResultsWarning, open_network
from aerosource.config import load_settings
from aerosource.readers.ingest.scan import scan_station
from aerosource.simulator.air import TIMEZONE, Air, Plume, simulate_air
from aerosource.simulator.instruments import write_station
from support.commands import command

START, DAYS = pd.Timestamp("2025-10-18", tz="UTC"), 13  # the clocks go back on day 8
SOURCES = ("traffic", "dust", "sulfate", "nitrate", "industry")
QUICK = "sources = 5\ncommissioning_days = 5\nwindow_days = 4\nwindow_runs = 10\nbayesian_days = 0\n"
# For each file: its header lines, its clock, and the minutes from a row's stamp to the sample's end.
FILES = {
    "xact.csv": (2, "Etc/GMT-1", 30),
    "marga.csv": (1, TIMEZONE, 0),
    "acsm_org.csv": (1, "UTC", 0),
    "acsm_err.csv": (1, "UTC", 0),
    "site.csv": (1, "UTC", 60),
}


def read_export(stations, out, what, **options):
    """Write an export, stale or not, and read it back with the file's own digits."""
    with warnings.catch_warnings(action="ignore", category=StaleResultsWarning):
        stations.export(what, out, **options)
    times = {"time", "start", "end", "opened"}
    return pd.read_csv(out, parse_dates=[name for name in pd.read_csv(out, nrows=0) if name in times])


@cache
def simulated_air():
    return simulate_air("2025-10-18", DAYS, seed=7, sources=SOURCES)


def readings_in(config, name):
    """What a station's files hold, in the order in which the samples ended."""
    scan = scan_station(config.parent, load_settings(config).stations[name], {}, time.time(), 0)
    return sorted(scan.readings, key=lambda reading: reading.end)


def shifted(readings, hours):
    return [replace(each, start=each.start + 3600 * hours, end=each.end + 3600 * hours) for each in readings]


class ConfiguredStation:
    """Each call opens the network and closes it, so that tests may edit the settings and copy the store."""

    def __init__(self, folder, config, name, store=None):
        self.folder, self.config, self.name, self.store = folder, config, name, store

    def network(self, store=None):
        return open_network(self.config, store or self.store)

    @contextmanager
    def open(self, store=None):
        with self.network(store) as network:
            yield network[self.name]

    def run(self, store=None, **options):
        """Run the whole network, and return this station's outcome."""
        with self.network(store) as network:
            return network.run(**options)[self.name]

    def export(self, what="contributions", *, store=None, **options):
        with self.network(store) as network:
            return read_export(network, self.folder / "exported.out", what, **options)

    def status(self):
        with self.open() as station:
            return station.status()

    def library(self):
        with self.open() as station:
            return station.libraries.show()

    def accept(self, what=None, **options):
        with self.open() as station:
            return station.libraries.accept(what, **options)

    def __call__(self, verb, *words):
        """Run a command on its settings. This is for tests of the command line."""
        return command(*verb.split(), self.config, *words)


class SimulatedStation(ConfiguredStation):
    def __init__(self, folder, air=None, name="town"):
        super().__init__(folder, folder / "network.toml", name)
        self.air = air or simulated_air()
        settings = write_station(folder / "whole", name, self.air, seed=7)
        self.config.write_text(settings.replace("\n", "\n" + QUICK, 1))
        (folder / name).mkdir(exist_ok=True)

    def path(self, file):
        return self.folder / self.name / file

    def deliver(self, days=DAYS, files=tuple(FILES)):
        """Write the rows of the first `days` days."""
        for file in files:
            headers, clock, minutes = FILES[file]
            lines = (self.folder / "whole" / self.name / file).read_text().splitlines(keepends=True)
            stamps = pd.to_datetime([line.split(",")[0] for line in lines[headers:]])
            ends = stamps.tz_localize(clock, ambiguous="infer") + pd.Timedelta(minutes=minutes)
            self.path(file).write_text(
                "".join(lines[: headers + (ends <= self.air.site.index[0] + pd.Timedelta(days=days)).sum()])
            )

    def edit(self, file, change):
        """Apply `change` to a table whose cells are text."""
        table = pd.read_csv(self.path(file), dtype=str, keep_default_na=False)
        change(table).to_csv(self.path(file), index=False)

    def configure(self, old, new):
        assert old in self.config.read_text()
        self.config.write_text(self.config.read_text().replace(old, new))


class LiveStation(SimulatedStation):
    """Its eight days end with the last full hour, and desert dust blows in for the last three."""

    HOURS = 8 * 24

    @staticmethod
    @cache
    def dusty_air():
        start = pd.Timestamp.now("UTC").floor("h") - pd.Timedelta(hours=LiveStation.HOURS)
        plume = Plume("dust", LiveStation.HOURS - 3, 5, 90)
        air = simulate_air("2025-06-02", 8, seed=6, sources=SOURCES, plumes=[plume])  # whenever the test runs
        return Air(*(table.set_axis(table.index + (start - table.index[0])) for table in vars(air).values()))

    def __init__(self, folder, name="town"):
        super().__init__(folder, self.dusty_air(), name)

    def deliver_all_but(self, hours, files=tuple(FILES)):
        self.deliver((self.HOURS - hours) / 24 + 1e-6, files)

    def add(self, settings):
        self.config.write_text(self.config.read_text() + settings)

"""Four simulated stations with awkward names and gaps, run into InfluxDB, and what their exports say."""

import json
from contextlib import closing
from functools import cached_property

import pandas as pd

from aerosource import open_network
from aerosource.api.connection import Connection
from aerosource.simulator.air import simulate_air
from aerosource.simulator.instruments import write_station
from support.stations import QUICK, SOURCES

START, HOUR, DAY = pd.Timestamp("2025-06-02", tz="UTC"), pd.Timedelta(hours=1), pd.Timedelta(days=1)
DAYS = 12
END = START + DAYS * DAY

QUAY = '1 St. Mary\'s "Quay", east/west (A+B) & #2'
SILENT = "1 St. Mary's"  # stopped after a week; its name is the start of the other's
UNPLACED = "hill"  # has no coordinates
NEW = "new, with no library"
PLACES = {QUAY: (52.37, 4.9), SILENT: (-33.9, 151.2), NEW: (1.5, 2.5)}
KILN = '5 "Joe\'s" kiln, A/B <i>'  # QUAY's industry, renamed
XACT = "Xact 625/i, 'roof'"
ALARM = 999  # makes one reading questionable

# Hours from START, first and last, in which an instrument of QUAY delivers nothing.
OUTAGES = {
    "xact.csv": [(100, 139), (250, 252)],
    "marga.csv": [(180, 181), (246, 258)],
    "acsm_org.csv": [(248, 256)],
    "acsm_err.csv": [(248, 256)],
    "site.csv": [(190, 193)],
}


class Network:
    def __init__(self, folder, extra_settings):
        self.folder, self.config = folder, folder / "network.toml"
        self.config.write_text(
            self._station(QUAY, "quay", 0, DAYS, fireworks_days=[6])
            + self._station(SILENT, "silent", 0, 7)
            + self._station(UNPLACED, "hill", DAYS - 6, 6)
            + self._station(NEW, "new", DAYS - 2, 2)
        )
        for file, spans in OUTAGES.items():
            self._cut(folder / "quay" / file, spans)
        xact = folder / "quay" / "xact.csv"
        xact.write_text(xact.read_text().replace(",982,60,0,", f",982,60,{ALARM},", 1))
        with open_network(self.config) as network:
            network.run()
            network[QUAY].libraries.rename("industry", KILN)
        self.config.write_text(self.config.read_text() + extra_settings)
        with open_network(self.config) as network:
            network.run()

    def _station(self, name, short, first_day, days, **events):
        start = f"{START + first_day * DAY:%Y-%m-%d}"
        air = simulate_air(start, days, seed=7 + days, sources=SOURCES, **events)
        place = "latitude = {}\nlongitude = {}\n".format(*PLACES[name]) if name in PLACES else ""
        settings = write_station(self.folder, short, air, seed=7).replace("\n", f"\n{QUICK}{place}", 1)
        settings = settings.replace("instruments.xact]", f"instruments.{json.dumps(XACT)}]")
        return settings.replace(f"[stations.{short}", f"[stations.{json.dumps(name)}")

    @staticmethod
    def _cut(path, spans):
        """By the file's own clock, which is up to three hours ahead."""

        def kept(line):
            stamp = line.partition(",")[0]
            hour = (pd.Timestamp(stamp, tz="UTC") - START) // HOUR if stamp[:1].isdigit() else -1
            return not any(first <= hour <= last for first, last in spans)

        path.write_text("".join(filter(kept, path.read_text().splitlines(keepends=True))))

    def _export(self, what, *times):
        with open_network(self.config) as network:
            network.export(what, self.folder / "export.out")
        table = pd.read_csv(self.folder / "export.out", low_memory=False)
        return table.assign(**{name: pd.to_datetime(table[name], utc=True) for name in times})

    @cached_property
    def contributions(self):
        return self._export("contributions", "time")

    @cached_property
    def filled(self):
        return self._export("filled", "time")

    @cached_property
    def profiles(self):
        return self._export("profiles", "window_end")

    @cached_property
    def episodes(self):
        return self._export("episodes", "start", "end").fillna({"evidence": "", "looks_like": "", "wind": ""})

    @cached_property
    def faults(self):
        return self._export("faults", "start", "end")

    @cached_property
    def readings(self):
        return self._export("readings", "time", "end")

    def stored(self, station, read):
        """What no export holds, straight from the store."""
        with closing(Connection(self.config)) as connection, connection.snapshot(station) as snapshot:
            return read(snapshot)

"""Freeze a small simulated station in this release's formats, which every later release must open whole.

Run `PYTHONPATH=tests python -m support.freezing` for each release.
It writes `tests/frozen/VERSION/`, which then never changes.
"""

import hashlib
import json
import lzma
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pandas as pd

from aerosource import __version__
from aerosource.simulator.air import Plume, simulate_air
from aerosource.simulator.instruments import write_station
from aerosource.store.store import Store
from aerosource.stream.message import messages_of
from support.audits import REPROCESSED_SITE, enter, now
from support.commands import command
from support.stations import SimulatedStation

FROZEN = Path(__file__).parents[1] / "frozen"
SMALL = "sources = 3\ncommissioning_days = 3\nwindow_days = 3\nwindow_runs = 10\nbayesian_days = 4\n"
MINUTES = """
[stations.town.instruments.gas]
format = "table"
files = "town/gas.csv"
clock = "UTC"
stamp = "start"
interval = "1min"
unit = "ug/m3"
species = []
tracers = ["CO"]
"""
EXPORTS = (
    *(f"export {what}" for what in ("readings", "corrected", "log", "filled", "contributions")),
    *(f"export {what}" for what in ("profiles", "episodes", "faults")),
    "export contributions --first",
    "export contributions --model bamf-hs",
)


class SmallStation(SimulatedStation):
    """Five days of ions and mass, with a plume, a stuck ion, some minutes of a gas, and reprocessed hours."""

    def __init__(self, folder):
        self.folder, self.name, self.config, self.store = folder, "town", folder / "network.toml", None
        air = simulate_air(
            "2025-03-03", 5, 3, ("sulfate", "nitrate", "dust"), plumes=[Plume("dust", 100, 5, 90)]
        )
        settings = write_station(folder, "town", air, 3, ("marga", "site")).replace("\n", "\n" + SMALL, 1)
        self.edit(
            "marga.csv",
            lambda table: table.assign(**{"NH4+": table["NH4+"].mask(table.index > 110, "1.234")}),
        )
        self.path("gas.csv").write_text(
            "time,CO\n" + "".join(f"2025-03-03 10:0{m},20{m}\n" for m in range(5))
        )
        pd.read_csv(self.path("site.csv"))[30:32].to_csv(self.path("final.csv"), index=False)
        self.config.write_text(settings + REPROCESSED_SITE + MINUTES)


def exported(config, line, *more):
    """The bytes that a command such as `export filled` writes, as the frozen digests are kept by command."""
    words, out = line.split(), config.with_name("out.json" if line == "library export" else "out.csv")
    at = 1 if words[0] == "export" else 2
    done = command(*words[:at], config, *words[at:], "--out", out, *more)
    assert done.status == 0, done.text
    return out.read_bytes()


def digest(content):
    return hashlib.sha256(content).hexdigest()[:16]


def columns_of(config, line, *more):
    """A digest for each column, as later releases may add some."""
    exported(config, line, *more)
    table = pd.read_csv(config.with_name("out.csv"), dtype=str, keep_default_na=False)
    if "flag" in table:  # the quality check's flags are worked out anew, and are not stored
        table.loc[table.reason == "stuck", ["flag", "reason"]] = "valid", ""
    return {"rows": len(table)} | {name: digest("\n".join(table[name]).encode()) for name in table}


def reading_facts(reading):
    """Through JSON, so that NaN equals NaN."""
    numbers = [each.tolist() for each in (reading.values, reading.uncertainty, reading.below_limit)]
    plain = [
        getattr(reading, key) for key in ("instrument", "start", "end", "seen", "status", "reason", "origin")
    ]
    return json.dumps([*plain, reading.names, *numbers])


def _live_through(station):
    """Returns a moment before the last corrections."""
    with station.open() as town:
        town.run()
        town.libraries.accept()
        town.libraries.rename("nitrate", "Nitrat µ")
        town.run()
        town.release("march", start="2025-03-04T12:00", end="2025-03-04T18:00", author="lab")
    moment = now()
    enter(station, "rescale", "marga", "2025-03-07 20:00", 2, factor=1.1, columns=("NO3-",))
    enter(station, "invalidate", "site", "2025-03-07 22:00", 1, applied=False)
    station.edit("site.csv", lambda table: table.drop(index=117))
    station.run()
    return moment


def _messages(database):
    """One of each instrument and status."""
    with closing(Store(str(database))) as store, store.snapshot("town") as snapshot:
        kinds = {(each.instrument, each.status): each for each in snapshot.readings()}
    pairs = (messages_of("town", each)[0] for each in kinds.values())
    return [{"message": message.decode(), "reading": reading_facts(sample)} for sample, message in pairs]


def freeze(target):
    with tempfile.TemporaryDirectory() as folder:
        station = SmallStation(Path(folder))
        moment, config, database = _live_through(station), station.config, Path(folder, "network.db")
        expected = {
            "exports": {
                line: columns_of(config, line)
                for line in (*EXPORTS, f"export contributions --as-of {moment}")
            },
            "release": digest(exported(config, "releases export march")),
            "messages": _messages(database),
        }
        with closing(sqlite3.connect(database)) as connection:
            dump = "\n".join(connection.iterdump())
        assert folder not in dump
        target.mkdir(parents=True, exist_ok=True)
        (target / "store.sql.xz").write_bytes(lzma.compress(dump.encode(), preset=9 | lzma.PRESET_EXTREME))
        (target / "network.toml").write_bytes(config.read_bytes())
        (target / "library.json").write_bytes(exported(config, "library export"))
        (target / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    freeze(FROZEN / __version__)

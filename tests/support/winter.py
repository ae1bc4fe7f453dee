"""Six weeks of the real station taichung-winter, and a clock that is set back to their end.

The sources and the alerts depend on the hour and the weekday at which the record ends, so it is the clock
that moves, and never the data.
"""

import time
from types import SimpleNamespace
from unittest.mock import patch

import pandas as pd

from support.stations import ConfiguredStation

DAYS, END = 40, pd.Timestamp("2020-12-18 12:00", tz="Etc/GMT-8")
FIRST_RUN, VISIT = END + pd.Timedelta(minutes=15), END + pd.Timedelta(minutes=30)
METALS = "Si Ti V Cr Mn Fe Co Ni Cu Zn Ga As Se Br Sr Ag Cd Sn Sb Ba Hg Tl Pb"
INSTRUMENTS = {
    "xact": ("EPB", METALS, 'blank = "below_limit"'),
    "ions": ("EPB", "Na+ NH4+ K+ Mg2+ Ca2+ Cl- NO3- SO42-", 'blank = "below_limit"'),
    "ocec": ("IMPACT", "T_OC T_EC", 'blank = "below_limit"'),
    "site": (
        "EPB",
        "",
        'mass = "PM25"\nwind_speed = "WS"\nwind_direction = "WD"\ntracers = ["NOx", "CO"]\n'
        'temperature = "AT"\nhumidity = "RH"',
    ),
}
SETTINGS = """\
[stations.taichung]
timezone = "Asia/Taipei"
daily_limit = 35
limits = { Pb = 0.5 }
commissioning_days = 28
window_days = 7
window_runs = 10
bayesian_days = 0
""" + "".join(
    f"""
[stations.taichung.instruments.{name}]
format = "table"
files = "{file}.csv"
clock = "UTC+08:00"
stamp = "start"
unit = "ug/m3"
species = {species.split()}
{more}
"""
    for name, (file, species, more) in INSTRUMENTS.items()
)
HELD_BACK = 2  # hours, which `deliver` adds


def clock_set_to(moment):
    """The product's clock runs on from this moment, in this process and in a console that it serves."""
    behind = time.time() - moment.timestamp()
    return patch("aerosource.clock.time", SimpleNamespace(time=lambda: time.time() - behind))


class WinterStation(ConfiguredStation):
    """Two things are planted: a smelter on three days of the last week, and lead in the hours held back."""

    def __init__(self, folder):
        super().__init__(folder, folder / "network.toml", "taichung")

    def write(self, data):
        self.config.write_text(SETTINGS)
        for file in ("EPB", "IMPACT"):
            table = pd.read_csv(data / "taichung-winter" / f"{file}.csv", dtype=str, keep_default_na=False)
            times = pd.to_datetime(table["Time"]).dt.tz_localize(END.tz)
            table["Time"] = times.dt.strftime("%Y-%m-%d %H:%M")
            if file == "EPB":
                days_ago = (END.normalize() - times.dt.normalize()).dt.days
                smelter = days_ago.isin([3, 5, 6]) & times.dt.hour.between(9, 17)
                for species, raised in {"As": 0.03, "Sn": 0.15, "Cd": 0.04}.items():
                    usual = pd.to_numeric(table[species], errors="coerce").fillna(0)
                    table.loc[smelter, species] = (usual + raised * times.dt.hour / 12).round(6).astype(str)
                table.loc[times >= END - pd.Timedelta(hours=HELD_BACK), "Pb"] = "0.9"
            table = table[times.between(END.normalize() - pd.Timedelta(days=DAYS), END, inclusive="left")]
            table[:-HELD_BACK].to_csv(self.folder / f"{file}.csv", index=False)
            table[-HELD_BACK:].to_csv(self.folder / f"{file}.later", index=False, header=False)

    def run(self, store=None, **options):
        with clock_set_to(FIRST_RUN):
            return super().run(store, **options)

    def deliver(self):
        for later in self.folder.glob("*.later"):
            with later.with_suffix(".csv").open("a") as file:
                file.write(later.read_text())

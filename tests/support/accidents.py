"""Ordinary accidents, written into the files of the twin or of Taichung."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

IONS = ["Na+", "NH4+", "K+", "Mg2+", "Ca2+", "Cl-", "NO3-", "SO42-"]
EARLY, LATE = 3 * 24, 16 * 24 + 8  # h from the first: within the 14 days of commissioning, and after them


class Place(NamedTuple):
    file: str
    columns: list[str]


def places(station):
    site, ions = ("site.csv", "marga.csv") if station == "twin" else ("taichung.csv", "taichung.csv")
    return {
        "mass": Place(site, ["PM2.5"]),
        "wind": Place(site, ["WD"]),
        "speed": Place(site, ["WS"]),
        "gas": Place(site, ["NOx"]),
        "ions": Place(ions, IONS),
        "anions": Place(ions, IONS[5:]),
        "nitrate": Place(ions, ["NO3-"]),
        "potassium": Place(ions, ["K+"]),
        "zinc": Place("xact.csv", ["Zn 30 (ng/m3)"]) if station == "twin" else Place(site, ["Zn"]),
    }


@dataclass(frozen=True)
class Accident:
    """`change` gives the text of each cell from its number, or None to leave it."""

    place: str
    start: int
    hours: int
    change: Callable[[float], object]
    blank_is_low: bool = False


ACCIDENTS = {
    "mass in ng": Accident("mass", EARLY, 8 * 24, lambda x: x * 1000),
    "mass in mg": Accident("mass", EARLY, 8 * 24, lambda x: x / 1000),
    "mass zero in commissioning": Accident("mass", EARLY, 8 * 24, lambda x: 0),
    "mass stuck in commissioning": Accident("mass", EARLY, 8 * 24, lambda x: 22.0),
    "ions in ng": Accident("ions", EARLY, 8 * 24, lambda x: x * 1000),
    "ions in mg": Accident("ions", EARLY, 8 * 24, lambda x: x / 1000),
    "mass 985": Accident("mass", LATE, 3, lambda x: 985),
    "mass 500": Accident("mass", LATE, 2, lambda x: 500 + x),
    "mass tenfold": Accident("mass", LATE, 30, lambda x: 10 * x),
    "mass tenfold in commissioning": Accident("mass", EARLY, 8 * 24, lambda x: 10 * x),
    "mass flickers": Accident("mass", LATE, 30, lambda x: 75 + x % 2 / 20),
    "ions tenfold": Accident("ions", LATE, 8, lambda x: 10 * x),
    "ions a fiftieth": Accident("ions", LATE, 24, lambda x: x / 50),
    "nitrate zero": Accident("nitrate", LATE, 48, lambda x: 0),
    "mass stuck": Accident("mass", LATE, 30, lambda x: 22.0),
    "mass zero": Accident("mass", LATE, 72, lambda x: 0),
    "mass -15": Accident("mass", LATE, 72, lambda x: -15),
    "mass -1": Accident("mass", LATE, 5, lambda x: -1),
    "nitrate of a million": Accident("nitrate", LATE, 1, lambda x: 1e6),
    "nitrate of 300": Accident("nitrate", LATE, 1, lambda x: 300),
    "nitrate 999": Accident("nitrate", LATE, 4, lambda x: 999),
    "potassium -1": Accident("potassium", LATE, 4, lambda x: -1),
    "zinc 999": Accident("zinc", LATE, 2, lambda x: 999),
    "NOx 999.9": Accident("gas", LATE, 2, lambda x: 999.9),
    "ions at 99": Accident("ions", LATE, 1, lambda x: 99),
    "ions at 1": Accident("ions", LATE, 2, lambda x: 1),
    "wind from 990": Accident("wind", LATE, 5, lambda x: 990),
    "wind of 99.9": Accident("speed", LATE, 5, lambda x: 99.9),
    "anions out": Accident("anions", LATE, 4 * 24, lambda x: "", blank_is_low=True),
    "limit of 1": Accident("ions", LATE, 4 * 24, lambda x: "<1.0" if x < 1 else None),
    "limit of 1 in commissioning": Accident("ions", EARLY, 8 * 24, lambda x: "<1.0" if x < 1 else None),
}


@cache
def _cells_of(path):
    """A file's title, its cells as text, and each row's hours from the first."""
    lines = path.read_text().splitlines()
    title = lines.pop(0) + "\n" if path.name == "xact.csv" else ""
    names = lines[0].split(",")
    table = pd.DataFrame([line.split(",")[: len(names)] for line in lines[1:]], columns=names)
    if path.name == "taichung.csv":  # most of its columns are not used, and take time to read
        settings = path.with_name("network.toml").read_text()
        table = table[[names[0], *(name for name in names[1:] if f'"{name}"' in settings)]]
    times = pd.to_datetime(table.iloc[:, 0])
    return title, table, (times - times.iloc[0]) / pd.Timedelta(hours=1)


def write_station(data, station, folder, accident=None, emptied=False, days=22):
    """Write the station's first days, with the accident or with its cells `emptied`. Returns the settings."""
    folder.mkdir(parents=True, exist_ok=True)
    place = accident and places(station)[accident.place]
    for path in (data / station).glob("*.csv"):
        title, table, hours = _cells_of(path)
        table = table.copy()
        if place and place.file == path.name:
            rows = hours.between(accident.start, accident.start + accident.hours, inclusive="left")
            for column in place.columns:
                numbers = pd.to_numeric(table.loc[rows, column], errors="coerce").dropna()
                texts = pd.Series([accident.change(each) for each in numbers], numbers.index, object).dropna()
                table.loc[texts.index, column] = "NaN" if emptied else texts.map(_text)
                if accident.blank_is_low and emptied:
                    table.loc[rows, column] = "NaN"
        (folder / path.name).write_text(title + table[hours < days * 24].to_csv(index=False))
    config = shutil.copyfile(data / station / "network.toml", folder / "network.toml")
    settings = config.read_text().replace("commissioning_days = 28\n", "")
    settings = settings.replace("timezone", "bayesian_days = 0\nwindow_runs = 10\ntimezone", 1)
    if accident and accident.blank_is_low:
        for heading in ("marga]\n", "ions]\n"):
            settings = settings.replace(heading, heading + 'blank = "below_limit"\n')
    config.write_text(settings)
    return config


def _text(cell):
    return cell if isinstance(cell, str) else np.format_float_positional(round(float(cell), 9), trim="0")

"""Does an accident give the sources that empty cells give, one fault, and no episode?

    python benchmarks/accidents.py [--only NAME ...] [--jobs 2]

Each accident is written into three or four weeks of the twin and of Taichung, which are then run
beside a copy with those cells empty.
`moved` is the largest change of a source's mean over the accident's hours, and `first_moved`
that of the first issues, as shares of the mean mass. The exit status is 1 if a case misses.
"""

import argparse
import os
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.accidents import ACCIDENTS, EARLY, LATE, write_station
from support.stations import ConfiguredStation

MOST_MOVED = 0.02


def commission(data: Path, sound: Path, station: str) -> None:
    """Run the days before the late accidents, which all of those share."""
    config = write_station(data, station, sound / station, days=LATE // 24)
    ConfiguredStation(config.parent, config, station).run()


def compare(data: Path, sound: Path, station: str, name: str) -> dict[str, object]:
    accident = ACCIDENTS[name]
    # Taichung without its ions for eight days has too few complete hours for a first draft.
    days = 29 if (station, accident.place, accident.start) == ("taichung", "ions", EARLY) else 22
    with tempfile.TemporaryDirectory() as folder:
        for each in "01" if accident.start == LATE and not accident.blank_is_low else "":
            shutil.copytree(sound / station, Path(folder, each))
        configs = [
            write_station(data, station, Path(folder, str(each)), accident, each, days) for each in (0, 1)
        ]
        runs = [ConfiguredStation(each.parent, each, station) for each in configs]
        for each in runs:
            each.run()
        final, first = (
            [each.export(first=first).pivot(index="time", columns="source", values="value") for each in runs]
            for first in (False, True)
        )
        faults, known = (each.export("faults") for each in runs)
        episodes, expected = (set(each.export("episodes").id) for each in runs)
    hours, mass = final[1].index[accident.start :][: accident.hours + 2], final[1].sum(axis=1).mean()

    def moved(tables: list[pd.DataFrame]) -> float:
        ours, theirs = (each.drop(columns="unexplained").reindex(hours).fillna(0).mean() for each in tables)
        return float(ours.sub(theirs, fill_value=0).abs().max() / mass)

    # A silence of the station's own may lie within the longer one of the empty cells.
    new = faults[~faults.id.isin(known.id) & ((faults.fault != "silent") | accident.blank_is_low)]
    return {
        "station": station,
        "accident": name,
        "moved": moved(final),
        "first_moved": moved(first),
        "faults": len(new),
        "episodes": len(episodes - expected),
        "fault": "; ".join(new.fault + ": " + new.note),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=ACCIDENTS, default=list(ACCIDENTS))
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    data, stations = Path(os.environ["AEROSOURCE_DATA"]), ("twin", "taichung")
    with tempfile.TemporaryDirectory() as sound, ProcessPoolExecutor(options.jobs) as pool:
        list(pool.map(partial(commission, data, Path(sound)), stations))
        cases = zip(*product(stations, options.only), strict=True)
        table = pd.DataFrame(pool.map(partial(compare, data, Path(sound)), *cases))
    print(table.round(4).to_string(index=False))
    return int(((table.moved > MOST_MOVED) | (table.faults != 1) | (table.episodes > 0)).any())


if __name__ == "__main__":
    sys.exit(main())

"""Time and memory of the slowest commands, at a usual size and at ten times that.

python benchmarks/scaling.py DATA
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from speed import ROOT, Cost, Version, simulated, without_bayesian

Costs = Iterator[tuple[str, Cost]]


def repeated(version: Version, pattern: Path, rows: int, species: int, times: int, step: str) -> list[str]:
    """Write a table's first rows so many `times` over, each with fresh noise, and return the files' names."""
    values, sigma = (
        pd.concat([pd.read_csv(str(pattern).format(kind), index_col=0).iloc[:rows, :species]] * times)
        for kind in ("con", "unc")
    )
    values += sigma * np.random.default_rng(0).normal(0, 0.3, sigma.shape)
    for name, table in (("con.csv", values), ("unc.csv", sigma)):
        table.set_axis(pd.date_range("2006-01-02", periods=len(table), freq=step, name="Date")).to_csv(
            version.folder / name
        )
    return ["con.csv", "unc.csv"]


def run_simulated(version: Version, stations: int, days: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        return version.run("net", without_bayesian(simulated(Path(folder), stations, days)), Path(folder))


def station(version: Version, data: Path, times: int) -> Costs:
    yield "`run --once`, 60 days", run_simulated(version, 1, 60 * times)
    yield "Its `report`", version.aerosource("report", "net/network.toml", "--out", "report.html")
    yield "Its `status`", version.aerosource("status", "net/network.toml")


def stations(version: Version, data: Path, times: int) -> Costs:
    yield "`run --once`, 2 stations of 22 days", run_simulated(version, 2 * times, 22)


def filters(version: Version, data: Path, times: int) -> Costs:
    files = repeated(version, data / "csn/250250042_{}.csv", 121, 41, times, "3D")
    version.aerosource("init", *files, "--clock", "UTC-05:00")
    yield "`run --once`, a year of filters", version.aerosource("run", "network.toml", "--once")


def disp(version: Version, data: Path, times: int) -> Costs:
    files = repeated(version, data / "epa/Dataset-BatonRouge-{}.csv", 126, 36, times, "h")
    words = ["--sources", "6", "--floor", "-0.2", "--disp", "--out", "out"]
    yield "`fit --floor -0.2 --disp`, 126 × 36 × 6", version.aerosource("fit", *files, *words)


def sampler(version: Version, data: Path, times: int) -> Costs:
    files = repeated(version, data / "organics/megacity/{}.csv", 336, 100, times, "h")
    words = ["--sources", "5", "--method", "bamf-hs", "--iterations", "1400", "--out", "out"]
    yield "BAMF+HS, 1,400 iterations on megacity", version.aerosource("fit", *files, *words)


def costs_of(case: Callable[[Version, Path, int], Costs], data: Path, times: int) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as folder:
        return dict(case(Version(ROOT, Path(folder)), data, times))


def main(data: Path) -> None:
    print("| Work | At that size | At ten times | Time grows by |\n|---|---|---|---|")
    for case in (sampler, filters, disp, station, stations):
        usual, large = (costs_of(case, data, times) for times in (1, 10))
        for work, cost in usual.items():
            print(f"| {work} | {cost} | {large[work]} | {large[work].wall / cost.wall:.1f} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())

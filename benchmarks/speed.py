"""All that users wait for, timed beside the first release (commit b2ed919) in the same run.

python benchmarks/speed.py DATA [CASE...]

The cases are the functions in `CASES`; by default all are run, which takes some 45 minutes on two cores.
Both versions run in this environment, one after the other, with their kernels compiled beforehand. The first
release is unpacked into build/. It needs Linux, git, and for `network` the servers of the tests.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from aerosource.simulator.air import simulate_air
from aerosource.simulator.instruments import write_station

COMMIT, ROOT = "b2ed919", Path(__file__).parents[1]
FIRST = ROOT / "build" / COMMIT
SEEDS, FIRST_SEEDS, SAMPLER_LIMIT = range(111, 121), 2, 30  # none was tuned on; s
REPEATS = 5  # of a quick command, whose median counts
NO_BAYESIAN = "\nbayesian_days = 0\n"
Row = tuple[str, str, str, float]  # the work, the first release's figures, today's, and how many times faster


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float  # of the largest process
    output: str

    def __str__(self) -> str:
        return f"{self.wall:.3g} s, {self.cpu:.3g} CPU s, {self.megabytes:.0f} MB"


class Version(NamedTuple):
    """Some code, and a folder for its files."""

    code: Path
    folder: Path

    @property
    def environment(self) -> dict[str, str]:
        paths = (str(self.code / each) for each in ("services", "models", "stan"))
        return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}

    def python(self, *words: object) -> Cost:
        began, command = time.monotonic(), [sys.executable, *map(str, words)]
        with tempfile.TemporaryFile("w+") as log:
            process = subprocess.Popen(command, cwd=self.folder, env=self.environment, stdout=log, stderr=log)
            _, status, used = os.wait4(process.pid, 0)
            wall, _ = time.monotonic() - began, log.seek(0)
            output = log.read()
        assert status == 0, output
        return Cost(wall, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, output)

    def aerosource(self, *words: object) -> Cost:
        return self.python("-m", "aerosource", *words)

    def run(self, name: str, settings: str, files: Path) -> Cost:
        """Run some stations into a new store. Their settings are then `name`/network.toml."""
        shutil.copytree(
            files, self.folder / name, ignore=shutil.ignore_patterns("truth"), copy_function=shutil.copyfile
        )
        (self.folder / name).chmod(0o755)
        (self.folder / name / "network.toml").write_text(settings)
        return self.aerosource("run", f"{name}/network.toml", "--once")


Both = tuple[Version, Version]


def row(work: str, costs: list[Cost]) -> Row:
    return work, str(costs[0]), str(costs[1]), costs[0].wall / costs[1].wall


def without_bayesian(settings: str) -> str:
    return re.sub(r"^(\[stations\.\w+\])\n", r"\1" + NO_BAYESIAN, settings, flags=re.MULTILINE)


def simulated(folder: Path, stations: int, days: int) -> str:
    """Write the stations' files, and return their settings."""
    return "\n".join(
        write_station(folder, f"s{each}", simulate_air("2025-01-01", days, 50 + each, seasons=True), each)
        for each in range(stations)
    )


def sampler(both: Both, data: Path) -> Iterator[Row]:
    for name in ("megacity", "milan", "krakow"):
        texts, rates = [], []
        for version, seeds in zip(both, (SEEDS[:FIRST_SEEDS], SEEDS), strict=True):
            found = version.python(
                ROOT / "benchmarks/speed_probes.py", "sampler", data / "organics" / name, *seeds
            )
            fits = pd.DataFrame(json.loads(found.output))
            done = (fits.converged & (fits.seconds <= SAMPLER_LIMIT)).sum()
            texts.append(
                f"{done} of {len(fits)} in {SAMPLER_LIMIT} s; median {fits.seconds.median():.0f} s, "
                f"R̂ {fits.rhat.median():.2f}, sample {fits.ess.median():.0f}; "
                f"{fits.modes.sum()} with other modes"
            )
            rates.append((fits.ess / fits.seconds).median())
        yield f"BAMF+HS, {name} (ratio of effective draws a second)", texts[0], texts[1], rates[1] / rates[0]


def twin(both: Both, data: Path) -> Iterator[Row]:
    settings = without_bayesian((data / "twin/network.toml").read_text())
    yield row("The twin, `run --once`", [each.run("twin", settings, data / "twin") for each in both])
    config = "twin/network.toml"
    yield row("Its `report`", [each.aerosource("report", config, "--out", "report.html") for each in both])
    for command in (f"status {config}", f"explain {config} twin 2025-02-01T12:00", f"library show {config}"):
        tries = [[each.aerosource(*command.split()) for each in both] for _ in range(REPEATS)]
        medians = [sorted(own)[REPEATS // 2] for own in zip(*tries, strict=True)]
        yield row(f"`{command.partition(' twin/')[0]}`", medians)
    for each in both:
        (each.folder / config).write_text(settings.replace(NO_BAYESIAN, f"{NO_BAYESIAN}window_runs = 20\n"))
    yield row(
        "`reprocess` of a changed setting", [each.aerosource("reprocess", config, "--yes") for each in both]
    )


def year(both: Both, data: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        settings = simulated(Path(folder), 1, 366)
        yield row("A station's year", [each.run("year", settings, Path(folder)) for each in both])


def stations(both: Both, data: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        settings = without_bayesian(simulated(Path(folder), 10, 28))
        yield row("Ten stations of 28 days", [each.run("ten", settings, Path(folder)) for each in both])


def filters(both: Both, data: Path) -> Iterator[Row]:
    files, costs = [data / f"epa/Dataset-Baltimore_{each}.txt" for each in ("con", "unc")], []
    both[1].aerosource("init", *files, "--clock", "UTC-05:00")
    for each in both:
        costs.append(
            each.aerosource("run", both[1].folder / "network.toml", "--once", "--store", "filters.db")
        )
    work, *texts, ratio = row("Baltimore's filters as a station", costs)
    sizes = [(each.folder / "filters.db").stat().st_size / 1e6 for each in both]
    yield work, f"{texts[0]}; store {sizes[0]:.0f} MB", f"{texts[1]}; store {sizes[1]:.1f} MB", ratio


def disp(both: Both, data: Path) -> Iterator[Row]:
    """The first 126 samples and 36 species of EPA's Baton Rouge set."""
    costs, found = [], []
    for each in both:
        for kind in ("con", "unc"):
            table = pd.read_csv(data / f"epa/Dataset-BatonRouge-{kind}.csv", index_col=0)
            table.iloc[:126, :36].to_csv(each.folder / f"{kind}.csv")
        as_given = [] if each.code == FIRST else ["--no-check-values"]  # the first kept every value
        options = "--sources", 11, "--floor", -0.2, "--disp", "--out", "disp"
        costs.append(each.aerosource("fit", "con.csv", "unc.csv", *options, *as_given))
        ends = pd.read_csv(each.folder / "disp/disp_intervals.csv").set_index(["source", "dq", "species"])
        found.append(np.array([own.sort_index().to_numpy() for _, own in ends.groupby("source")]))
    then, now = found
    now = now[linear_sum_assignment(np.abs(then[:, None, :, 0] - now[:, :, 0]).sum(axis=2))[1]]
    apart = np.abs(now - then)[..., 1:].max(axis=2) / np.maximum(then[..., 2] - then[..., 1], 1e-12)
    work, first, today, ratio = row("`fit --floor -0.2 --disp`, 126 × 36 × 11", costs)
    yield (
        work,
        first,
        f"{today}; {(apart <= 0.05).mean():.1%} of the intervals within 5% of their width",
        ratio,
    )


def pmf(both: Both, data: Path) -> Iterator[Row]:
    then, now = (
        json.loads(each.python(ROOT / "benchmarks/speed_probes.py", "pmf", data).output) for each in both
    )
    for name, (seconds, q) in now.items():
        texts = (f"{1000 * each:.1f} ms, Q {least:,.0f}" for each, least in (then[name], (seconds, q)))
        yield f"A PMF start, {name}", *texts, then[name][0] / seconds


def network(both: Both, data: Path, count: int = 1000) -> Iterator[Row]:
    """Each one's own benchmarks/network.py. The first's has a stand-in for Kafka, and is cut short."""
    texts, seconds = [], []
    for each, last in zip(both, ("the second", "peak memory"), strict=True):
        command = [
            sys.executable,
            "-u",
            each.code / "benchmarks/network.py",
            "load",
            data / "twin/network.toml",
            str(count),
        ]
        with subprocess.Popen(command, env=each.environment, stdout=subprocess.PIPE, text=True) as process:
            lines = ""
            while last not in lines:
                lines += (line := process.stdout.readline())
                assert line, lines
            process.send_signal(signal.SIGINT if each.code == FIRST else 0)
        seconds.append(float(re.findall(r"the second: (\S+) s", lines)[0]))
        texts.append("; ".join(re.sub(r".*at once, ", "", line) for line in lines.splitlines()))
    yield f"One hour of {count:,} stations", texts[0], texts[1], seconds[0] / seconds[1]


CASES = {each.__name__: each for each in (pmf, sampler, twin, year, stations, filters, disp, network)}


def main(data: Path, names: list[str]) -> None:
    if not FIRST.exists():
        archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True, check=True)
        FIRST.mkdir(parents=True)
        subprocess.run(["tar", "-x"], cwd=FIRST, input=archive.stdout, check=True)
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        both = Version(FIRST, Path(one)), Version(ROOT, Path(other))
        for each in both:
            each.python(ROOT / "benchmarks/speed_probes.py", "compile")
        print(f"| Work | At {COMMIT} | Now | Times faster |\n|---|---|---|---|", flush=True)
        for name in names or CASES:
            for *texts, ratio in CASES[name](both, data):
                print(f"| {' | '.join(texts)} | {ratio:.1f} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])

"""Time and peak memory of reading files through the commands, beside pandas reading the same files.

python benchmarks/reading_files.py [year] [ten-years] [one-file] [correction] [folder] [limits] [declared]

Each command runs in a process with 1 GB of address space. Times are CPU seconds, start-up included.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from aerosource.config import load_settings
from aerosource.runner.embedded import StationRunner
from aerosource.store.store import Store
from aerosource.text import LARGEST_FILE, LONGEST_LINE, MOST_COLUMNS, MOST_LINES

MEMORY_CAP = 2**30  # bytes of address space
CHANNELS = range(1, 8)
AE33_HEAD = "AETHALOMETER\nSerial number = AE33-S01-00001\n\n" + "; ".join([
    "Date(yyyy/MM/dd)", "Time(hh:mm:ss)", "Timebase",
    *(f"{kind}Ch{each}" for each in CHANNELS for kind in ("Ref", "Sen1", "Sen2")),
    "Flow1", "Flow2", "FlowC", "Pressure(Pa)", "Temperature(°C)", "BB(%)", "ContTemp", "SupplyTemp", "Status",
    "ContStatus", "DetectStatus", "LedStatus", "ValveStatus", "LedTemp",
    *(f"BC{each}{spot}" for each in CHANNELS for spot in ("1", "2", "")),
    *(f"K{each}" for each in CHANNELS), "TapeAdvCount;\n\n\n",
])  # fmt: skip
PANDAS = (
    "import glob, pandas as pd\n"
    "for path in glob.glob('*.dat'):\n"
    "    table = pd.read_csv(path, sep=' ', skiprows=6, header=None)\n"
    "    pd.to_datetime(table[0] + ' ' + table[1])"
)
SETTINGS = '[stations.s]\ntimezone = "UTC"\n[stations.s.instruments.i]\nfiles = "*.dat"\nclock = "UTC"\n'
TABLE = SETTINGS + 'format = "table"\nstamp = "start"\nunit = "ug/m3"\n'
AE33 = SETTINGS + 'format = "ae33"\ntracers = ["BC1", "BC2", "BC3", "BC4", "BC5", "BC7"]\n'


def measure(label: str, folder: Path, *words: str) -> float:
    def cap() -> None:
        if "aerosource" in words:
            resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))

    began = time.perf_counter()
    with (folder / "log").open("w") as log:
        child = subprocess.Popen(
            [sys.executable, *words],
            cwd=folder,
            stdout=log,
            stderr=log,
            preexec_fn=cap,
        )
        _, status, usage = os.wait4(child.pid, 0)
    cpu, wall = usage.ru_utime + usage.ru_stime, time.perf_counter() - began
    figures = f"{cpu:.1f} s ({wall:.1f} s by the clock), {usage.ru_maxrss / 1024:.0f} MB"  # kB on Linux
    print(f"{label}: {figures}, status {os.waitstatus_to_exitcode(status)}", flush=True)
    return cpu


def run_once(label: str, folder: Path) -> float:
    return measure(label, folder, "-m", "aerosource", "run", "n.toml", "--once")


def ae33_days(rng: np.random.Generator, variety: int = 30) -> list[list[str]]:
    """Rows as long as the instrument's, without their dates, with a tape advance each day."""
    counts, loadings = " ".join(["771941"] * 21), " ".join(["0.00129676"] * 7)
    days = []
    for _ in range(variety):
        carbon = np.exp(6.5 + rng.normal(0, 0.03, 1440).cumsum())[:, None] + rng.normal(0, 80, (1440, 21))
        days.append([
            f" {minute // 60:02}:{minute % 60:02}:00 60 {counts} 4023 974 4997 101325 21.11 0.0 31 38 "
            f"{int(300 < minute < 305)} 0 10 10 00000 33 {' '.join(map(str, row))} {loadings} 1034 5 0 0\n"
            for minute, row in enumerate(carbon.astype(int).tolist())
        ])  # fmt: skip
    return days


def write_ae33(folder: Path, years: int, one_file: bool) -> None:
    (folder / "n.toml").write_text(AE33)
    days = ae33_days(np.random.default_rng(1))
    for i, day in enumerate(pd.date_range("2015-01-01", periods=365 * years).strftime("%Y/%m/%d")):
        path = folder / ("all.dat" if one_file else f"{i:04}.dat")
        with path.open("a", encoding="utf-8") as file:
            file.write(AE33_HEAD * (not file.tell()) + day + day.join(days[i % len(days)]))


def minutes(years: int, one_file: bool = False) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, label = Path(scratch), f"AE33, {years} y in {'one file' if one_file else 'daily files'}"
        write_ae33(folder, years, one_file)
        ours = run_once(f"{label}, run --once", folder)
        print(f"  store: {(folder / 'n.db').stat().st_size / 2**20:.0f} MB")
        print(f"  {ours / measure('  pandas, parsing alone', folder, '-c', PANDAS):.1f} times pandas")
        if not one_file:
            measure("  check", folder, "-m", "aerosource", "check", "n.toml")


def correction() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_ae33(folder, 1, one_file=False)
        run_once("AE33, 1 y in daily files, run --once", folder)
        for path in sorted(folder.glob("*.dat"))[:-30]:
            path.unlink()
        (folder / "n.toml").write_text(AE33.replace('clock = "UTC"', 'clock = "UTC+01:00"'))
        run_once("  with another clock, and only the last 30 files", folder)
        print(f"  store: {(folder / 'n.db').stat().st_size / 2**20:.0f} MB")


def small_files(count: int = 10_000) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "n.toml").write_text(TABLE + 'species = ["Fe", "Cu"]\n')
        for i, hour in enumerate(pd.date_range("2020-01-01", periods=count, freq="h")):
            (folder / f"{i:05}.dat").write_text(f"time,Fe,Cu\n{hour},{i % 97 / 8},{i % 89 / 8}\n")
        run_once(f"{count:,} files, first run", folder)
        store = Store(str(folder / "n.db"))
        runner = StationRunner(folder, "s", load_settings(folder / "n.toml").stations["s"], store)
        polls, listings = [], []
        for _ in range(6):
            began = time.process_time()
            runner.catch_up()
            polls.append(time.process_time() - began)
            began = time.process_time()
            for path in folder.glob("*.dat"):
                path.stat()
            listings.append(time.process_time() - began)
        store.close()
        poll = np.median(polls[1:])
        print(f"  a poll with no news: {poll:.3f} s, {poll / np.median(listings):.1f} times a glob with stat")
        print(f"  the first poll after a restart: {polls[0]:.3f} s")


def limits() -> None:
    row = "2025-01-13 10:00,1.5\n"
    cases = {
        "size": lambda: row * (LARGEST_FILE // len(row) + 1),
        "lines": lambda: row * (MOST_LINES + 1),
        "one line of 200 MB": lambda: "1," * 100 * 2**20,
        "a long line after 200 MB": lambda: ("1," * 100 + "\n") * 2**20 + "1" * (LONGEST_LINE + 1),
        "columns": lambda: ("a," * MOST_COLUMNS + "b\n") * 20_000,
    }
    for name, text in cases.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            (folder / "n.toml").write_text(TABLE)
            (folder / "a.dat").write_text(text())
            measure(f"past the limit ({name}), check", folder, "-m", "aerosource", "check", "n.toml")
            run_once("  run --once", folder)
            print(f"  {(folder / 'log').read_text().partition('a.dat')[2].splitlines()[0]}")


def declared() -> None:
    """Small files that stand for huge ones."""
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from support.oversized import write_far_formatting, write_netcdf

    cases = {
        "a.nc": (
            write_netcdf,
            '[stations.s]\ntimezone = "UTC"\ninstruments.i = {format = "arm", files = "a.nc"}\n',
        ),
        "a.xlsx": (write_far_formatting, TABLE.replace("*.dat", "a.xlsx")),
    }
    for name, (write, settings) in cases.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            (folder / "n.toml").write_text(settings)
            with ProcessPoolExecutor(1) as pool:  # a command's peak memory starts from this process's
                pool.submit(write, folder / name).result()
            print(f"{name}, {(folder / name).stat().st_size:,} bytes")
            commands = ["check n.toml", f"init {name} --out new.toml", "run n.toml --once"]
            if name == "a.xlsx":
                commands.append("fit a.xlsx a.xlsx --sources 3 --out fit")
            for command in commands:
                measure(f"  {command.split()[0]}", folder, "-m", "aerosource", *command.split())
                assert "the limit" in (folder / "log").read_text()


PARTS = {
    "year": lambda: minutes(1),
    "ten-years": lambda: minutes(10),
    "one-file": lambda: minutes(1, one_file=True),
    "correction": correction,
    "folder": small_files,
    "limits": limits,
    "declared": declared,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()

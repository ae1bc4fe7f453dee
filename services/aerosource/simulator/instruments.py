"""Write simulated air as an Xact, a MARGA, an ACSM and a site logger would record it."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from aerosource.simulator.air import TIMEZONE, Air
from aerosource_models.chemistry import SULFATE_PER_SULFUR

# Atomic number, and noise in ng/m³.
XACT = {
    "Si": (14, 30), "S": (16, 8), "Cl": (17, 5), "K": (19, 3), "Ca": (20, 1.5), "Ti": (22, 0.5),
    "V": (23, 0.3), "Cr": (24, 0.3), "Mn": (25, 0.4), "Fe": (26, 1), "Ni": (28, 0.25), "Cu": (29, 0.3),
    "Zn": (30, 0.3), "As": (33, 0.15), "Se": (34, 0.2), "Br": (35, 0.25), "Sr": (38, 0.4), "Cd": (48, 4),
    "Ba": (56, 1.2), "Pb": (82, 0.4), "Bi": (83, 0.3),
}  # fmt: skip
# The component that each ion shows, and its soluble share.
MARGA = {
    "Na+": ("Na", 1), "NH4+": ("NH4", 1), "K+": ("K", 0.85), "Mg2+": ("Mg", 1), "Ca2+": ("Ca", 0.6),
    "Cl-": ("Cl", 1), "NO3-": ("NO3", 1), "SO42-": ("SO4", 1),
}  # fmt: skip
MARGA_NOISE = 0.015  # µg/m³
ACSM_NOISE = 0.012  # µg/m³
WEATHER = {"mixing_height": "MLH", "temperature": "AT", "humidity": "RH", "rain": "rain"}
OUTAGE_EVERY = 20 * 24  # h


def write_station(
    folder: Path,
    station: str,
    air: Air,
    seed: int,
    instruments: Sequence[str] = ("xact", "marga", "acsm", "site"),
    place: tuple[float, float] | None = None,
) -> str:
    """Write the files under `folder`/`station`, and return the station's settings as TOML."""
    (folder / station).mkdir(parents=True, exist_ok=True)
    settings = f'[stations.{station}]\ntimezone = "{TIMEZONE}"\n'
    if place:
        settings += f"latitude = {place[0]}\nlongitude = {place[1]}\n"
    for name in instruments:
        rng = np.random.default_rng([seed, list(_WRITERS).index(name)])
        keys = _WRITERS[name](folder / station, air, _running(len(air.site), rng), rng)
        keys = {key: f"{station}/{value}" if key.endswith("files") else value for key, value in keys.items()}
        settings += f"\n[stations.{station}.instruments.{name}]\n"
        settings += "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
    return settings


def _running(hours: int, rng: np.random.Generator) -> list[bool]:
    running = np.ones(hours, dtype=bool)
    for first in rng.integers(24, hours - 48, hours // OUTAGE_EVERY) if hours >= OUTAGE_EVERY else ():
        running[first : first + rng.integers(3, 30)] = False
    return running.tolist()


def _write_xact(folder: Path, air: Air, running: list[bool], rng: np.random.Generator) -> dict[str, object]:
    components = air.components.assign(S=air.components["SO4"] / SULFATE_PER_SULFUR)
    true = 1000 * components.reindex(columns=list(XACT), fill_value=0)[running]
    noise = np.hypot([noise for _, noise in XACT.values()], 0.04 * true.to_numpy())
    values = np.maximum(rng.normal(true, noise), 0)
    lines = [
        "," * 7 + ",,".join([*XACT, "Nb"]),
        "TIME,PUMP START TIME,FLOW ACT (lpm),VOLUME (L),SAMPLE TIME (min),ALARM,XC VER,Sample Type,"
        + "".join(f"{symbol} {z} (ng/m3),{symbol} Uncert (ng/m3)," for symbol, (z, _) in XACT.items())
        + "Nb 41(ng/m3),Nb Uncert (ng/m3)",
    ]

    def line(time: pd.Timestamp, volume: int, kind: int, cells: str) -> str:
        stamp = time.strftime("%m/%d/%Y %H:%M:%S")
        return f"{stamp},{stamp},16.7,{volume},60,0,1.2.2.124,{kind},{cells},{rng.normal(252, 3):.2f},16.00"

    for time, row, errors in zip(
        pd.DatetimeIndex(true.index) + pd.Timedelta(hours=1), values, noise, strict=True
    ):
        cells = ",".join(
            f"{value:.2f},{error * (value > 0):.2f}" for value, error in zip(row, errors, strict=True)
        )
        if time.hour == 0:
            rod = ",".join(
                "90000.00,5000.00" if symbol in ("Cr", "Cd", "Pb") else "0.00,0.00" for symbol in XACT
            )
            lines.append(line(time + pd.Timedelta(minutes=15), 1000, 2, rod))
            lines.append(line(time + pd.Timedelta(minutes=30), 484, 1, cells))
        else:
            lines.append(line(time, 982, 1, cells))
    (folder / "xact.csv").write_text("\n".join(lines) + "\n", "utf-8")
    return {"format": "xact", "files": "xact*.csv", "clock": "UTC+01:00"}


def _write_marga(folder: Path, air: Air, running: list[bool], rng: np.random.Generator) -> dict[str, object]:
    true = pd.DataFrame(
        {ion: soluble * air.components.get(component, 0) for ion, (component, soluble) in MARGA.items()}
    )[running]
    ions = (
        (true + rng.normal(0, np.hypot(MARGA_NOISE, 0.05 * true)))
        .clip(lower=0)
        .mask(rng.random(true.shape) < 0.01)
    )
    ends = (pd.DatetimeIndex(ions.index) + pd.Timedelta(hours=1)).tz_convert(TIMEZONE)
    _write_table(folder / "marga.csv", ions.set_axis(ends), "%.3f")
    keys = {"format": "table", "files": "marga*.csv", "clock": TIMEZONE, "stamp": "end", "unit": "ug/m3"}
    return {**keys, "detection_limit": 3 * MARGA_NOISE}


def _write_acsm(folder: Path, air: Air, running: list[bool], rng: np.random.Generator) -> dict[str, object]:
    hourly = air.components.filter(regex="^mz")[running]
    true = pd.concat([hourly.shift(minutes, freq="min") for minutes in (30, 60)]).sort_index()
    noise = (ACSM_NOISE**2 + (0.04 * true) ** 2) ** 0.5
    _write_table(folder / "acsm_org.csv", true + rng.normal(0, noise), "%.4f")
    _write_table(folder / "acsm_err.csv", noise, "%.4f")
    keys = {"format": "table", "files": "acsm_org*.csv", "uncertainty_files": "acsm_err*.csv"}
    return {**keys, "clock": "UTC", "stamp": "end", "interval": "30min", "unit": "ug/m3"}


def _write_site(folder: Path, air: Air, running: list[bool], rng: np.random.Generator) -> dict[str, object]:
    _write_table(folder / "site.csv", air.site[running], "%.1f")
    keys = {"format": "table", "files": "site*.csv", "clock": "UTC", "stamp": "start", "unit": "ug/m3"}
    return {
        **keys,
        "species": [],
        "mass": "PM2.5",
        "wind_speed": "WS",
        "wind_direction": "WD",
        **{key: column for key, column in WEATHER.items() if column in air.site},
        "tracers": ["NOx"],
    }


def _write_table(path: Path, table: pd.DataFrame, number_format: str) -> None:
    table.to_csv(path, index_label="time", date_format="%Y-%m-%d %H:%M", float_format=number_format)


_WRITERS: dict[str, Callable[[Path, Air, list[bool], np.random.Generator], dict[str, object]]] = {
    "xact": _write_xact,
    "marga": _write_marga,
    "acsm": _write_acsm,
    "site": _write_site,
}

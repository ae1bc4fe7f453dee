"""The air at a simulated station, hour by hour."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from aerosource.simulator.sources import FIREWORKS, FRAGMENTS, SMELTER, SOURCES, SimulatedSource
from aerosource_models.arrays import Vector

TIMEZONE = "Europe/Amsterdam"
SITE_SPREAD = 0.15  # how far, in logarithms, a site's profiles differ from the catalogue's
PROFILE_VARIABILITY = 0.08  # how far, in logarithms, they move from hour to hour


@dataclass(frozen=True)
class Air:
    """Tables by UTC hour, in µg/m³. `contributions` is the truth that a station should find."""

    contributions: pd.DataFrame
    components: pd.DataFrame
    site: pd.DataFrame


class Plume(NamedTuple):
    """More of a source for some hours, such as a wildfire. `start` counts hours from the first."""

    source: str
    start: int
    hours: int
    peak: float  # µg/m³


class ProfileChange(NamedTuple):
    """On some `days`, counted from 0, a source holds so many times as much of these components."""

    source: str
    factors: Mapping[str, float]
    days: range


class Turn(NamedTuple):
    """From this `day` on, these sources emit so many times as much, and the wind is so many times as fast."""

    day: int
    emissions: Mapping[str, float]
    wind: float = 1.0


def simulate_air(
    start: str,
    days: int,
    seed: int,
    sources: Sequence[str] = tuple(SOURCES),
    fireworks_days: Sequence[int] = (),
    seasons: bool = False,
    plumes: Sequence[Plume] = (),
    smelter_from_day: int | None = None,
    changes: Sequence[ProfileChange] = (),
    turn: Turn | None = None,
    bearings: Mapping[str, float] | None = None,
    weather: bool = False,
) -> Air:
    """`bearings` replace the sources' own. With `weather`, mixing and rain act on them too."""
    rng = np.random.default_rng(seed)
    times = pd.date_range(start, periods=24 * days, freq="h", tz="UTC", unit="s")
    civil = times.tz_convert(TIMEZONE)
    speed = 2.8 * np.exp(
        0.45 * _red_noise(rng, len(times), 14) + 0.2 * np.cos((civil.hour.to_numpy() - 14) / 24 * 2 * np.pi)
    )
    direction = (230 + 110 * _red_noise(rng, len(times), 20)) % 360
    regional = _red_noise(rng, len(times), 48)

    if turn:
        speed[24 * turn.day :] *= turn.wind
    sky = _sky(np.random.default_rng([seed, 1]), civil) if weather else pd.DataFrame(index=civil)

    strength = {}
    catalogue = SOURCES | {"fireworks": FIREWORKS, "smelter": SMELTER}
    for name in sources if smelter_from_day is None else [*sources, "smelter"]:
        source = catalogue[name]
        level = np.exp(
            source.spread * _red_noise(rng, len(times), source.autocorrelation_time) + 0.2 * regional
        )
        level *= speed**-source.local * _daily_cycle(source, civil)
        if (wind_from := (bearings or {}).get(name, source.wind_from)) is not None:
            level *= 0.25 + np.exp(2 * (np.cos(np.radians(direction - wind_from)) - 1))
        if weather:
            level *= sky["MLH"].to_numpy() ** (-0.6 * source.local) * np.where(sky["rain"] > 0, 0.7, 1)
        strength[name] = source.mean * rng.lognormal(0, 0.2) * level / level.mean()
        if turn:
            strength[name][24 * turn.day :] *= turn.emissions.get(name, 1)
        if seasons:
            strength[name] *= np.exp(
                source.winter * np.cos((times.day_of_year.to_numpy() - 15) / 365 * 2 * np.pi)
            )
    if smelter_from_day is not None:
        strength["smelter"][: 24 * smelter_from_day] = 0
    for plume in plumes:
        shape = np.sin(np.linspace(0, np.pi, plume.hours + 4)[2:-2])
        during = strength[plume.source][plume.start : plume.start + plume.hours]
        during += plume.peak * shape[: len(during)]
    if fireworks_days:
        since = np.arange(len(times))[:, None] - (24 * np.array(fireworks_days) + 22)
        strength["fireworks"] = (45 * np.exp(-np.abs(since) / 2) * (since >= 0) * (since < 8)).sum(axis=1)

    components = pd.DataFrame(0.0, index=times, columns=[f"mz{mass}" for mass in FRAGMENTS])
    for name, series in strength.items():
        source = catalogue[name]
        shares = source.composition | dict(zip(components.columns, source.spectrum(), strict=False))
        here = np.array(list(shares.values())) / 100 * rng.lognormal(0, SITE_SPREAD, len(shares))
        here *= sum(shares.values()) / 100 / here.sum()
        variation = rng.lognormal(-(PROFILE_VARIABILITY**2) / 2, PROFILE_VARIABILITY, (len(times), len(here)))
        emitted = series[:, None] * here * variation
        table = pd.DataFrame(emitted, index=times, columns=list(shares))
        for _, factors, during in (each for each in changes if each.source == name):
            table.loc[np.isin(np.arange(len(times)) // 24, during), list(factors)] *= list(factors.values())
        components = pd.concat([components, table], axis=1).T.groupby(level=0, sort=False).sum().T

    contributions = pd.DataFrame(strength, index=times)
    exhaust = strength.get("traffic", np.zeros(len(times)))
    site = pd.DataFrame(
        {
            "PM2.5": contributions.sum(axis=1) * rng.normal(1, 0.05, len(times))
            + rng.normal(0, 1, len(times)),
            "NOx": (4 + 11 * exhaust) * rng.lognormal(0, 0.15, len(times)),
            "WS": speed,
            "WD": direction,
        }
    )
    return Air(contributions, components, site.join(sky.set_axis(times)))


def _sky(rng: np.random.Generator, civil: pd.DatetimeIndex) -> pd.DataFrame:
    """The mixing height in m, temperature in °C, humidity in % and rain in mm."""
    afternoon = np.cos((civil.hour.to_numpy() - 14) / 24 * 2 * np.pi)
    summer = -np.cos((civil.day_of_year.to_numpy() - 15) / 365 * 2 * np.pi)
    mixing, warmth, wetness = (_red_noise(rng, len(civil), hours) for hours in (24, 60, 10))
    return pd.DataFrame(
        {
            "MLH": 550 * np.exp(0.6 * afternoon + 0.25 * summer + 0.35 * mixing),
            "AT": 11 + 8 * summer + 3 * afternoon + 3 * warmth,
            "RH": np.clip(75 - 12 * afternoon + 10 * wetness, 20, 100),
            "rain": np.maximum(wetness - 1.3, 0) * 3,
        }
    )


def _red_noise(rng: np.random.Generator, hours: int, autocorrelation_time: float) -> Vector:
    keep = np.exp(-1 / autocorrelation_time)
    shocks = rng.normal(size=hours) * np.sqrt(1 - keep**2)
    shocks[0] = rng.normal()
    return np.asarray(scipy.signal.lfilter([1], [1, -keep], shocks), dtype=float)


def _daily_cycle(source: SimulatedSource, civil: pd.DatetimeIndex) -> Vector:
    distance = (civil.hour.to_numpy()[:, None] - np.array(source.peaks) + 12) % 24 - 12
    if len(source.peaks) > 1:  # rush hours, which weekends lack
        return 0.25 + np.exp(-((distance / 2.5) ** 2)).sum(axis=1) * np.where(civil.day_of_week < 5, 1.5, 0.6)
    return 0.6 + np.exp(-((distance / 4) ** 2)).sum(axis=1)
